package spine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestFailingListsAreNeitherLossNorSteady(t *testing.T) {
	r := startSteady(t, mock(`fail_rate = 0`), web(100), db)
	r.Edit(file, "fail_rate = 0", "fail_rate = 1")
	r.core.Stop()
	began := time.Now()
	r.core.Start()

	r.cloud.AwaitLists(20)
	r.core.AwaitPhase("web", fleet.Unknown, "cannot be listed")
	refused(t, r.core.Run("wait", "--timeout", "1s"), "fail_rate")
	calls := r.cloud.Journal().Judge("demo", began).Calls
	assert.LessOrEqual(t, calls["List"], int(time.Since(began)/(200*time.Millisecond))+2, "more than a list for each poll")
	assert.Zero(t, calls["Create"]+calls["Destroy"])

	r.Edit(file, "fail_rate = 1", "fail_rate = 0")
	r.core.Restart()
	r.awaitSteady()
	r.expectOnly("web", 100)
	r.expectOnly("db", 3)
}

func TestFailingLaunchesBackOffAndSayWhy(t *testing.T) {
	r := prepare(t, mock(`poll_interval = "100ms"`), web(100))
	r.Edit(file, `template { image = "v1" }`, `template { zone = "a" }`)
	r.cloud.Hand("capacity", "a", "0")
	r.core.Start()

	r.cloud.AwaitLists(20)
	r.core.AwaitPhase("web", fleet.Converging, "had room for 0")
	assert.LessOrEqual(t, r.judge().Calls["Create"], 6)

	r.cloud.Hand("capacity", "a", "none")
	r.awaitSteady()
	r.expectOnly("web", 100)
}

func TestFailingProviderDelaysNoOther(t *testing.T) {
	r := start(t, mock(), web(3), `
instance "mock" "down" {
  dir       = "down"
  fail_rate = 1
}

group "stranded" {
  provider = instance.mock.down
  size     = 3
  template { image = "v1" }
}`)
	r.core.AwaitSteady("web")
	r.core.AwaitPhase("stranded", fleet.Unknown, "cannot be listed")
	r.core.Must("scale", "web", "5", "--wait")
	r.expectOnly("web", 5)
}

func TestDeadInstancesAreReplacedWithoutAPoll(t *testing.T) {
	r := startSteady(t, mock(neverPoll, `stop_time = "500ms"`), web(3), db)
	for _, name := range []string{"web", "db"} {
		ids := r.live(name)
		r.cloud.Hand("kill", ids[0])
		r.awaitCreates(name, 4)
		r.cloud.Hand("stop", ids[1])
		r.awaitCreates(name, 5)
		r.core.AwaitSteady(name)
		r.expect(name, harness.Limits{MaxLive: 3, MinHealthy: 3}, 5, 1)
	}
}

func TestMissingInstanceIsFoundByPolling(t *testing.T) {
	r := startSteady(t, mock(`watch = false`, `list_lag = "500ms"`), web(3), db)
	for _, name := range []string{"web", "db"} {
		r.cloud.Hand("kill", r.live(name)[0])
		r.awaitCreates(name, 4)
		r.core.AwaitSteady(name)
		r.expect(name, harness.Limits{MaxLive: 3}, 4, 0)
	}
}

func TestRolloutNeedsNoPoll(t *testing.T) {
	r := startSteady(t, mock(neverPoll, `boot_time = "10ms"`, `stop_time = "10ms"`), web(30, `update { max_surge = 1 }`), db)
	r.Edit(file, `"v1"`, `"v2"`)
	r.apply()
	r.expect("web", harness.Limits{MaxLive: 31, MinHealthy: 30}, 60, 30)
	r.expect("db", dbLimits, 6, 3)
	assert.Equal(t, map[string]int{"v2": 30}, images(r.judge().Group("web")))
	assert.Equal(t, map[string]int{"v2": 3}, images(r.judge().Group("db")))
}
