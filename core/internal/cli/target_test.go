package cli

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/api/apitest"
	"github.com/remuda/remuda/core/internal/fleet"
)

const stackFile = webFile + `
group "db" {
  provider = instance.mock.lab
  size     = 1
}

group "lb" {
  provider   = instance.mock.lab
  size       = 1
  depends_on = [group.web]
}
`

func TestTargetTakesAGroupAndItsDependencies(t *testing.T) {
	core, _ := plannedCore(t)
	file := writeFile(t, "stack.hcl", stackFile)
	got := remuda(t, "apply", file, "--yes", "--target", "lb")
	require.Zero(t, got.code, got.stderr)
	assert.Equal(t, []string{"lb", "web"}, lo.Map(core.State().Proposals[0].Groups, func(s fleet.Spec, _ int) string { return s.Name }))
	assert.Contains(t, got.stderr, "what its groups depend on: web")
	assert.Equal(t, []string{"db"}, core.State().Proposals[0].Untargeted)

	for _, flags := range [][]string{{"--target", "wbe"}, {"--target", ""}, {"--target", "web", "--prune"}} {
		assert.Equal(t, 1, remuda(t, append([]string{"apply", file, "--yes"}, flags...)...).code, flags)
	}
	assert.Equal(t, 1, core.Count("Apply"))
}

func TestApplyDoesNotWaitForAGroupThatWasStuckAlready(t *testing.T) {
	for _, test := range []struct {
		phase  fleet.Phase
		action fleet.Action
		code   int
		says   string
	}{
		{fleet.Blocked, fleet.ActionNone, 0, "db was already blocked"},
		{fleet.Paused, fleet.ActionNone, 0, "db was already paused"},
		{fleet.Blocked, fleet.ActionUpdate, 1, "db is blocked"},
	} {
		core, _ := plannedCore(t)
		db := steadyWeb()
		db.Name, db.Phase = "db", test.phase
		core.Update(func(s *apitest.State) {
			s.Groups, s.Preview.Groups = append(s.Groups, db), append(s.Preview.Groups, fleet.GroupPreview{Name: "db", Action: test.action})
		})
		got := remuda(t, "apply", writeFile(t, "stack.hcl", stackFile), "--target", "web", "--target", "db", "--yes", "--wait")
		assert.Equal(t, test.code, got.code)
		assert.Contains(t, got.stderr, test.says)
		assert.Contains(t, got.stdout, "web: steady")
	}
}

func TestAWaitEndsAtTheCanaryOfADependency(t *testing.T) {
	web := steadyWeb()
	web.Phase, web.WaitsFor = fleet.Updating, &fleet.WaitStatus{Groups: []string{"api"}, Canary: "db"}
	startCore(t, holding(web))
	got := remuda(t, "wait", "web")
	assert.Equal(t, 3, got.code)
	assert.Contains(t, got.stdout, "awaits `remuda rollout promote db`")
}
