package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

const webFile = `cluster "demo" {}
instance "mock" "lab" { dir = "cloud" }
variable "image" { default = "v1" }

group "web" {
  provider = instance.mock.lab
  size     = 2
  template {
    image = var.image
  }
}
`

// plannedCore returns a core that was started from the file, and that would change its group.
func plannedCore(t *testing.T) (core *apitest.Core, file string) {
	t.Helper()
	file = writeFile(t, "fleet.hcl", webFile)
	loaded, err := config.Load([]string{file}, config.Options{})
	require.NoError(t, err)
	state := holding(steadyWeb())
	state.Wiring = loaded.Fingerprints()
	state.Schemas = map[string][]schema.Field{"mock.lab": {{Name: "image", Type: schema.Type{Kind: schema.String}}}}
	state.Preview = fleet.Preview{Changed: true, Basis: "b1", Kept: []string{"db"}, Groups: []fleet.GroupPreview{{
		Name: "web", Kind: fleet.Scaler, Action: fleet.ActionUpdate,
		Diff:      []fleet.Difference{{Path: "template.image", Old: `"v1"`, New: `"v2"`}, {Path: "max_age", New: `"1h"`}},
		Instances: []fleet.InstanceChange{{Action: fleet.ActionReplace, Count: 2, IDs: []string{"p-1", "p-2"}, Why: "the template changed"}},
	}}}
	return startCore(t, state), file
}

func TestPlan(t *testing.T) {
	core, file := plannedCore(t)
	assert.Equal(t, result{stdout: `~ web (scaler): update
    ~ template.image = "v1" -> "v2"
    + max_age = "1h"

    ± replace 2 instances (p-1, p-2): the template changed

Not in these files, and kept (--prune would destroy them): db

Groups:    1 to update
Instances: 2 to replace
`}, remuda(t, "plan", file))

	detailed := remuda(t, "plan", file, "--detailed-exitcode", "--json")
	assert.Equal(t, 2, detailed.code)
	assert.Equal(t, core.State().Preview, decode[fleet.Preview](t, detailed))

	core.Update(func(s *apitest.State) { s.Preview = fleet.Preview{} })
	assert.Zero(t, remuda(t, "plan", file, "--detailed-exitcode").code)
	assert.Zero(t, core.Count("Apply"))
}

func TestApplyCommitsThePlanThatItShowed(t *testing.T) {
	core, file := plannedCore(t)
	assert.Equal(t, 1, answering(t, "n\n", "apply", file).code)
	assert.Zero(t, core.Count("Apply"))

	got := answering(t, "y\n", "apply", file, "--var", "image=a,b=c", "--prune", "--reset-scale", "--wait", "--json")
	assert.Zero(t, got.code)
	assert.Contains(t, got.stderr, "replace 2 instances", "the plan comes before the question")
	assert.EqualValues(t, "steady", decode[applyResult](t, got).Wait.Outcome)

	require.Len(t, core.State().Proposals, 1)
	proposal := core.State().Proposals[0]
	assert.JSONEq(t, `{"image": "a,b=c"}`, string(proposal.Groups[0].Slots[0].Template))
	proposal.Groups = nil
	assert.Equal(t, fleet.Proposal{Basis: "b1", Prune: true, ResetScale: true}, proposal)
}

func TestApplyWaitsForPrunedGroupsToGo(t *testing.T) {
	core, file := plannedCore(t)
	pruned := steadyWeb()
	pruned.Name = "db"
	core.Update(func(s *apitest.State) { s.Groups = append(s.Groups, pruned) })

	apply := inBackground(t, "apply", file, "--prune", "--yes", "--wait")
	apply.awaitOutput(t, "the group still exists")
	core.Update(func(s *apitest.State) { s.Groups = s.Groups[:1] })
	assert.Zero(t, <-apply.code)
	assert.Contains(t, apply.String(), "1 group steady, 1 gone.")
}

func TestDifferentWiringIsAWarning(t *testing.T) {
	plannedCore(t)
	got := remuda(t, "plan", writeFile(t, "fleet.hcl", strings.Replace(webFile, `"cloud"`, `"other"`, 1)))
	assert.Zero(t, got.code)
	assert.Contains(t, got.stderr, "the wiring differs from the core's: instance.mock.lab\n")

	_, groupsOnly, _ := strings.Cut(webFile, "\"cloud\" }\n")
	assert.Empty(t, remuda(t, "plan", writeFile(t, "groups.hcl", groupsOnly)).stderr)
}

func TestAPluginsObjectionIsShownAtItsLine(t *testing.T) {
	core, file := plannedCore(t)
	core.Update(func(s *apitest.State) {
		s.Err = fleet.Problems{{Group: "web", Field: "image", Message: "no such image"}}
	})
	got := remuda(t, "apply", file, "--yes")
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "no such image")
	assert.Contains(t, got.stderr, "image = var.image")
	assert.Zero(t, core.Count("Apply"))
}

func TestFmt(t *testing.T) {
	const untidy = "group \"web\" {\nsize=2\n}\n"
	file, broken := writeFile(t, "fleet.hcl", untidy), writeFile(t, "broken.hcl", "group {{")
	assert.Equal(t, result{code: 1, stdout: file + "\n"}, remuda(t, "fmt", "--check", file))
	assert.Equal(t, untidy, readFile(t, file))

	assert.Equal(t, 1, remuda(t, "fmt", broken, file).code)
	assert.Equal(t, "group {{", readFile(t, broken))
	assert.Equal(t, "group \"web\" {\n  size = 2\n}\n", readFile(t, file))
	assert.Equal(t, result{}, remuda(t, "fmt", "--check", file))
}
