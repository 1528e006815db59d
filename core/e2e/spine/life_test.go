package spine_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestWarningFourOfSixNeverLeavesFewerThanSixInService(t *testing.T) {
	r := startSteady(t, mock(neverPoll, `boot_time = "1s"`), web(6))
	warned := r.live("web")[:4]
	for _, id := range warned {
		r.cloud.Hand("notice", id, "10m")
	}
	harness.Eventually(t, "the warned instances to go", func() bool {
		serving := slices.DeleteFunc(r.core.Group("web").Instances, func(i fleet.InstanceStatus) bool { return !i.InService })
		assert.GreaterOrEqual(t, len(serving), 6)
		return r.judge().Group("web").Destroys == 4
	})
	r.core.AwaitSteady("web")
	r.expect("web", harness.Limits{MaxLive: 10, MinHealthy: 6}, 10, 4)
	assert.NotSubset(t, r.live("web"), warned)
	assert.Contains(t, r.core.Must("events", "web"), "a notice for "+warned[0]+": the provider will end it at")
}

func TestRebootsByRepairAndByHand(t *testing.T) {
	r := startSteady(t, mock(`boot_time = "300ms"`), group("db", `members = ["db-0", "db-1", "db-2"]`, "repair { reboots = 1 }"))
	ids := r.live("db")
	r.core.Must("reboot", "db", ids[0], "--wait")
	assert.Equal(t, 1, r.judge().Group("db").Reboots)

	r.cloud.Hand("impair", ids[0])
	harness.Eventually(t, "repair's reboot", func() bool { return r.judge().Group("db").Reboots == 2 })
	r.core.AwaitSteady("db")
	r.expect("db", dbLimits, 3, 0)

	r.core.Kill()
	r.cloud.Hand("impair", ids[0])
	r.core.Start()
	r.awaitCreates("db", 4)
	r.core.AwaitSteady("db")
	r.expect("db", dbLimits, 4, 1)
	assert.Equal(t, 2, r.judge().Group("db").Reboots)
}

func TestWaitingForARebootThatEndsInAReplacementFails(t *testing.T) {
	r := startSteady(t, mock(), group("db", `members = ["db-0", "db-1", "db-2"]`, `update { deadline = "2s" }`))
	doomed := r.core.Group("db").Instances[0]
	r.core.Must("pause", "db")
	r.cloud.Hand("impair", doomed.ID, "--lasting")
	reboot := r.core.Spawn("reboot", "db", doomed.Member, "--wait")
	r.awaitEvent("reboot " + doomed.ID)
	r.core.Must("resume", "db")
	refused(t, reboot.Wait(), doomed.ID+" was replaced")
	assert.NotContains(t, r.live("db"), doomed.ID)
}

func TestARebootedServerKeepsItsIDAndPort(t *testing.T) {
	r := startServers(t)
	before := r.core.Group("db").Instances[0]
	pid := r.InstancePIDs()[before.ID]
	r.core.Must("reboot", "db", before.Member, "--wait")
	r.awaitServing([]fleet.InstanceStatus{before})
	harness.Eventually(t, "a new process", func() bool { return len(r.launches()) == 7 })
	assert.False(t, r.Alive(pid))
	assert.Equal(t, before.ID, r.launches()[6])
}

func TestStandby(t *testing.T) {
	r := startSteady(t, mock(), web(2), db)
	worker, member := r.live("web")[0], r.live("db")[0]
	r.core.Must("standby", "enter", "web", worker, "--wait")
	assert.Contains(t, r.core.Must("standby", "enter", "db", member, "--wait"), "is on standby")
	assert.Len(t, r.discovered(), 2+2)
	assert.Regexp(t, worker+` .* standby `, r.core.Must("status", "web"))
	refused(t, r.core.Run("reboot", "web", worker), "remuda standby exit web "+worker)

	r.cloud.Hand("impair", worker)
	r.core.Must("rollout", "restart", "web", "--yes", "--wait")
	assert.Contains(t, r.live("web"), worker)

	r.core.Must("standby", "exit", "db", member, "--wait")
	r.core.Must("standby", "exit", "web", worker, "--wait")
	refused(t, r.core.Run("standby", "exit", "db", member), "is not on standby")
	assert.ElementsMatch(t, slices.Concat(r.live("web"), r.live("db")), r.discovered())
	r.expectOnly("db", 3)
	r.expect("web", harness.Limits{MaxLive: 2 + 1 + 1, MinHealthy: 2}, 5, 3)
}
