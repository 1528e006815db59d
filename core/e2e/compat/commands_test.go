//go:build compat

package compat_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// The same commands are run with each pairing of versions. Whatever a script could read from the released
// command and core, it must be able to read from the others.
func TestCommandsAcrossVersions(t *testing.T) {
	t.Parallel()
	reference := takeTour(newSite(t), released(t), released(t))
	require.Contains(t, reference, "status web: .instances[].id string")
	for name, pair := range map[string]struct{ command, core build }{
		"released command, today's core": {released(t), today(t)},
		"today's command, released core": {today(t), released(t)},
		"today's command and core":       {today(t), today(t)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fields := takeTour(newSite(t), pair.command, pair.core)
			missing := slices.DeleteFunc(slices.Clone(reference), func(field string) bool { return slices.Contains(fields, field) })
			assert.Empty(t, missing, "the release prints these")
		})
	}
}

// tour is a user's day with one version of the command.
type tour struct {
	*site
	core    *core
	program build
	// fields are the JSON fields that were printed with a value, and the types of event.
	fields map[string]bool
}

func takeTour(s *site, command, core build) []string {
	s.group("web", scaler(2, canary))
	s.group("db", quorum())
	tr := &tour{site: s, core: s.core("a").lead(core), program: command, fields: map[string]bool{}}
	tr.json("wait", 0, "wait")
	tr.rollOut()
	tr.operate()
	tr.look()
	tr.run(0, "ledger", "export", "ledger.json")
	tr.json("release", 0, "release", "db", "--yes")
	tr.json("destroy", 0, "destroy", "web", "--yes", "--wait")
	assert.Contains(s.t, tr.run(1, "status", "web").Stderr, `there is no group "web"`)
	tr.json("import", 0, "ledger", "import", "ledger.json", "--yes")
	tr.run(0, "resume", "db", "--wait")

	s.expect("web", outcome{8, 9, images{}, harness.Limits{MaxLive: 4}})
	s.expect("db", outcome{6, 3, images{"v1": 3}, harness.Limits{MaxLive: 3, MinHealthy: 2}})
	return slices.Sorted(maps.Keys(tr.fields))
}

func (tr *tour) rollOut() {
	tr.run(0, "plan", "--detailed-exitcode")
	tr.Edit("web.hcl", "v1", "v2")
	assert.Regexp(tr.t, `image.*"v1".*"v2"`, tr.run(2, "plan", "--detailed-exitcode").Stdout)
	tr.json("plan", 0, "plan")
	assert.Contains(tr.t, tr.json("apply", 3, "apply", "--yes", "--wait"), `"awaiting_promotion"`)
	tr.json("rollout status", 3, "rollout", "status", "web")
	tr.json("promote", 0, "rollout", "promote", "web", "--wait")
	tr.expect("web", outcome{4, 2, images{"v2": 2}, harness.Limits{MaxLive: 3, MinHealthy: 2}})
	tr.json("undo", 0, "rollout", "undo", "web", "--yes", "--wait")
	tr.expect("web", outcome{6, 4, images{"v1": 2}, harness.Limits{MaxLive: 3, MinHealthy: 2}})
	tr.json("restart", 0, "rollout", "restart", "db", "--yes", "--wait")
}

func (tr *tour) operate() {
	tr.json("scale", 0, "scale", "web", "3", "--wait")
	oldest := tr.live("web")[0]
	tr.json("protect", 0, "protect", "web", oldest)
	assert.Contains(tr.t, tr.run(1, "replace", "web", oldest, "--yes").Stderr, "unprotect")
	tr.json("unprotect", 0, "unprotect", "web", oldest)
	tr.json("replace", 0, "replace", "web", oldest, "--yes", "--wait")
	assert.NotContains(tr.t, tr.live("web"), oldest)

	tr.json("pause", 0, "pause", "web")
	tr.run(0, "scale", "web", "4")
	byHand := tr.cloud.Hand("add")
	tr.json("adopt", 0, "adopt", "web", byHand, "--yes")
	tr.json("resume", 0, "resume", "web", "--wait")
	assert.Contains(tr.t, tr.live("web"), byHand)
}

func (tr *tour) look() {
	assert.Regexp(tr.t, `web .*steady`, tr.run(0, "status").Stdout)
	tr.json("status", 0, "status")
	assert.Contains(tr.t, tr.run(0, "cluster").Stdout, "leader")
	tr.json("cluster", 0, "cluster")
	tr.json("history", 0, "rollout", "history", "web")
	assert.Contains(tr.t, tr.run(0, "ledger", "export").Stdout, `"web"`)

	harness.Eventually(tr.t, "the nodes to be in service", func() bool {
		return strings.Count(tr.run(0, "nodes", "web", "--in-service", "--format", "hosts").Stdout, ".web.demo.remuda") == 4
	})
	for _, printed := range []string{
		tr.run(0, "status", "web").Stdout, tr.json("status web", 0, "status", "web"),
		tr.run(0, "nodes").Stdout, tr.json("nodes", 0, "nodes"), tr.run(0, "nodes", "--format", "ansible").Stdout,
	} {
		for _, id := range tr.live("web") {
			assert.Contains(tr.t, printed, id)
		}
	}

	var events []fleet.Event
	require.NoError(tr.t, json.Unmarshal([]byte(tr.json("events", 0, "events")), &events))
	for _, event := range events {
		tr.fields["an event of type "+event.Type] = true
	}
	follower := tr.core.command(tr.program, "events", "web", "--follow")
	harness.Eventually(tr.t, "past events", func() bool { return follower.Stdout() != "" })
	before := follower.Stdout()
	tr.run(0, "pause", "web")
	harness.Eventually(tr.t, "a new event", func() bool { return strings.Count(follower.Stdout(), "pause") > strings.Count(before, "pause") })
	follower.Stop()
	tr.run(0, "resume", "web")
}

func (tr *tour) run(code int, args ...string) harness.Result {
	tr.t.Helper()
	result := tr.core.command(tr.program, args...).Wait()
	require.Equal(tr.t, code, result.Code, "remuda %s: %s", strings.Join(args, " "), result)
	return result
}

// json runs a command with --json, notes its fields under a label, and returns what it printed.
func (tr *tour) json(label string, code int, args ...string) string {
	tr.t.Helper()
	printed := tr.run(code, append(args, "--json")...).Stdout
	var document any
	require.NoError(tr.t, json.Unmarshal([]byte(printed), &document), "the output of %s", label)
	tr.note(label+": ", document)
	return printed
}

// note leaves out empty values, since a command prints those even for a field that the core no longer sends.
func (tr *tour) note(path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			tr.note(path+"."+name, field)
		}
	case []any:
		for _, element := range value {
			tr.note(path+"[]", element)
		}
	default:
		if !slices.Contains([]any{nil, "", 0.0, false}, value) {
			tr.fields[fmt.Sprintf("%s %T", path, value)] = true
		}
	}
}
