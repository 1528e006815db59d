package spine_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestScaleHoldsUntilTheFilesSizeChanges(t *testing.T) {
	r := startSteady(t, mock(), web(2), db)
	r.core.Must("scale", "web", "4", "--wait")
	assert.Contains(t, r.core.Must("plan", "--detailed-exitcode"), "scale")
	r.core.Restart()
	r.apply()
	assert.Len(t, r.live("web"), 4)

	r.Edit(file, "size = 2", "size = 3")
	oldest := r.live("web")[:2]
	r.apply()
	assert.Len(t, r.live("web"), 3)
	assert.Subset(t, r.live("web"), oldest)

	r.core.Must("scale", "web", "0", "--wait")
	assert.Empty(t, r.live("web"))
	r.apply("--reset-scale")
	assert.Len(t, r.live("web"), 3)
	refused(t, r.core.Run("scale", "db", "5"), "is a quorum")
}

func TestUnknownIDsRemoveNothing(t *testing.T) {
	r := startSteady(t, mock(), web(3), db)
	for _, id := range []string{"m-nothing", r.live("web")[0][:8], r.live("db")[0], r.cloud.Add()} {
		refused(t, r.core.Run("replace", "web", id, "--force", "--yes"), "no instance")
	}
	refused(t, r.core.Run("destroy", "wbe", "--yes"), `no group "wbe"`)
	refused(t, r.core.Run("abandon", "web", "0123abcd", "--yes"), "0123abcd")
	r.idle()
	r.expectOnly("web", 3)
	r.expectOnly("db", 3)
}

func TestReplaceTakesJustThatInstance(t *testing.T) {
	r := startSteady(t, mock(`boot_time = "100ms"`, `stop_time = "100ms"`), web(3), db)
	for name, limits := range map[string]harness.Limits{"web": {MaxLive: 4, MinHealthy: 3}, "db": dbLimits} {
		before := r.live(name)
		r.core.Must("replace", name, before[0], "--yes", "--wait")
		assert.Equal(t, before[1:], r.live(name)[:2])
		r.expect(name, limits, 4, 1)
	}
}

func TestOnlyForceTakesAQuorumsMajority(t *testing.T) {
	r := startSteady(t, mock(`boot_time = "0s"`), db)
	r.Edit(file, `boot_time = "0s"`, `boot_time = "1h"`)
	r.core.Restart()
	r.cloud.Hand("kill", r.member("db-0"))
	r.awaitCreates("db", 4)

	victim := r.member("db-1")
	r.core.Must("replace", "db", victim, "--yes")
	r.idle()
	r.expect("db", dbLimits, 4, 0)

	r.core.Must("replace", "db", victim, "--yes", "--force")
	r.awaitCreates("db", 5)
	r.expect("db", harness.Limits{MaxLive: 3, MinHealthy: 1}, 5, 1)
}

func TestAdoptTakesInAnUntaggedInstance(t *testing.T) {
	r := startSteady(t, mock(), web(1), db)
	worker, member, others := r.cloud.Add(), r.cloud.Add(), r.cloud.Add("remuda-cluster=other", ourGroup+"web")
	refused(t, r.core.Run("adopt", "web", others, "--yes"), `cluster "other"`)
	refused(t, r.core.Run("adopt", "web", "m-nothing", "--yes"), "m-nothing")
	refused(t, r.core.Run("adopt", "db", member, "--yes"), "--member")
	refused(t, r.core.Run("adopt", "db", member, "--member", "db-0", "--yes"), "never has two instances")

	r.core.Must("pause", "web")
	r.core.Must("scale", "web", "2")
	r.core.Must("adopt", "web", worker, "--yes")
	r.core.Must("resume", "web", "--wait")

	r.core.Must("pause", "db")
	r.cloud.Hand("kill", r.member("db-0"))
	r.core.Must("adopt", "db", member, "--member", "db-0", "--yes")
	r.core.Must("resume", "db", "--wait")

	assert.Equal(t, []string{worker, member}, r.judge().Claimed)
	assert.Contains(t, r.live("web"), worker)
	assert.Equal(t, member, r.member("db-0"))
	r.expectOnly("web", 1)
	r.expectOnly("db", 3)
}

func TestAbandonFreesAStuckGroup(t *testing.T) {
	r := startSteady(t, mock(`stop_time = "1h"`), db)
	r.core.Must("replace", "db", r.member("db-0"), "--yes")
	status := r.core.Await("db", "waiting on a destroy", func(s fleet.GroupStatus) bool {
		return len(s.Intents) == 1 && s.Intents[0].Stage == "destroy"
	})
	r.idle()
	r.expect("db", dbLimits, 3, 1)
	assert.Contains(t, r.core.Must("status", "db"), status.Intents[0].ID[:8])

	r.core.Must("abandon", "db", status.Intents[0].ID[:8], "--yes", "--wait")
	verdict := r.judge().Group("db")
	assert.Len(t, verdict.Live, 3)
	assert.Equal(t, []string{"db-0"}, verdict.Twins, "abandoning waives the guarantee for that member alone")
}

func TestPausedGroupIsWatchedButNotChanged(t *testing.T) {
	r := startSteady(t, mock(), web(3))
	r.core.Must("pause", "web")
	r.core.Kill()
	r.core.Start()
	r.cloud.Hand("stop", r.live("web")[0])
	r.core.Await("web", "paused with 2 running", func(s fleet.GroupStatus) bool { return s.Phase == fleet.Paused && s.Running == 2 })
	r.Edit(file, "size = 3", "size = 4")
	refused(t, r.core.Run("apply", "--yes", "--timeout", "1s"), "remuda resume")
	r.expectOnly("web", 3)

	r.core.Must("resume", "web", "--wait")
	r.expect("web", harness.Limits{MaxLive: 4}, 5, 1)
}

func TestReleaseKeepsTheInstances(t *testing.T) {
	r := startSteady(t, mock(), web(3), db)
	r.core.Must("release", "web", "--yes", "--wait")
	r.cloud.Hand("kill", r.live("web")[0])
	r.core.Restart()
	r.core.AwaitSteady("db")
	r.idle()
	refused(t, r.core.Run("status", "web"), `no group "web"`)
	r.expectOnly("web", 3)

	r.apply()
	r.expect("web", harness.Limits{MaxLive: 3}, 4, 0)
}

func TestGroupsLeftOutStayUnlessPruned(t *testing.T) {
	r := startSteady(t, mock(), web(2), db)
	r.Write(file, mock()+web(2))
	assert.Contains(t, r.apply(), "db")
	assert.Equal(t, 2, r.core.Run("plan", "--prune", "--detailed-exitcode").Code)
	r.expectOnly("db", 3)

	r.apply("--prune")
	r.expect("db", harness.Limits{MaxLive: 3}, 3, 3)
	r.expectOnly("web", 2)
}

func TestChangesNeedAYes(t *testing.T) {
	r := startSteady(t, mock(), web(2))
	r.Edit(file, "size = 2", "size = 3")
	for _, args := range [][]string{{"apply"}, {"destroy", "web"}, {"release", "web"}, {"replace", "web", r.live("web")[0]}} {
		refused(t, r.core.Run(args...), "--yes")
		refused(t, r.answering(strings.NewReader("no\n"), args...).Wait(), "nothing was changed")
	}
	r.core.AwaitSteady("web")
	r.expectOnly("web", 2)

	r.answering(strings.NewReader("yes\n"), "apply", "--wait").Must()
	r.expectOnly("web", 3)
}

func (r *rig) answering(answer io.Reader, args ...string) *harness.Process {
	return r.Spawn(harness.Command{Args: append([]string{"--data-dir", r.core.DataDir}, args...), Input: answer})
}

func TestStalePlanIsNotApplied(t *testing.T) {
	r := startSteady(t, mock(), web(2))
	r.Edit(file, "size = 2", "size = 1")
	question, answer := io.Pipe()
	defer answer.Close()
	apply := r.answering(question, "apply")
	harness.Eventually(t, "the question", func() bool { return strings.Contains(apply.Stderr(), "[y/N]") })

	_, err := r.core.API.Command(t.Context(), "web", fleet.Command{Verb: fleet.VerbScale, Size: new(5)})
	require.NoError(t, err)
	_, err = io.WriteString(answer, "yes\n")
	require.NoError(t, err)
	require.NoError(t, answer.Close())
	refused(t, apply.Wait(), "has changed since the plan")
	r.core.AwaitSteady("web")
	r.expectOnly("web", 5)
}

func TestPlanNamesTheInstancesThatApplyReplaces(t *testing.T) {
	r := startSteady(t, mock(), db)
	r.Edit(file, `image = "v1"`, `image = each.key == "db-1" ? "v2" : "v1"`)
	outdated := r.member("db-1")
	var preview fleet.Preview
	r.core.Spawn("plan", "--json").Decode(&preview)
	require.Len(t, preview.Groups[0].Instances, 1)
	assert.Equal(t, []string{outdated}, preview.Groups[0].Instances[0].IDs)
	r.expectOnly("db", 3)

	r.apply()
	r.expect("db", dbLimits, 4, 1)
	assert.NotContains(t, r.live("db"), outdated)
}

// Scripts depend on these names, so they are spelt out here and not taken from the core's types.
func TestStatusAsJSONAgreesWithTheProvider(t *testing.T) {
	r := startSteady(t, mock(), db)
	var cluster, status map[string]json.RawMessage
	r.core.Spawn("status", "--json").Decode(&cluster)
	r.core.Spawn("status", "db", "--json").Decode(&status)
	for name, want := range map[string]string{"cluster": `"demo"`, "core": `"a"`, "leader": `"a"`} {
		assert.JSONEq(t, want, string(cluster[name]), name)
	}
	for name, want := range map[string]string{
		"name": `"db"`, "kind": `"quorum"`, "phase": `"steady"`, "reason": `""`, "revision": "1", "generation": "1",
		"observed_generation": "1", "desired": "3", "running": "3", "healthy": "3", "up_to_date": "3", "intents": "[]",
	} {
		assert.JSONEq(t, want, string(status[name]), name)
	}

	type row struct{ ID, Member, Address, State, Health string }
	var got, want []row
	require.NoError(t, json.Unmarshal(status["instances"], &got))
	for _, m := range r.judge().Group("db").Live {
		want = append(want, row{m.ID, m.Member(), m.Address, "running", "healthy"})
	}
	assert.ElementsMatch(t, want, got)
}
