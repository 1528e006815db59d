package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestFailingListsAreNeitherLossNorSteady(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(lab(`fail_rate = 0`, `poll_interval = "200ms"`), scaler(100), quorum())
		s.edit("fail_rate = 0", "fail_rate = 1")
		s.stop()
		time.Sleep(time.Second)
		began := time.Now()
		s.start()

		time.Sleep(time.Minute)
		assert.Contains(t, s.web().awaitPhase(fleet.Unknown, "cannot be listed").Reason, "fail_rate")
		calls := s.journal().Judge(cluster, began).Calls
		assert.GreaterOrEqual(t, calls["List"], 20)
		assert.LessOrEqual(t, calls["List"], int(time.Since(began)/(200*time.Millisecond))+2, "more than a list for each poll")
		assert.Zero(t, calls["Create"]+calls["Destroy"])

		s.edit("fail_rate = 1", "fail_rate = 0")
		s.restart()
		s.awaitAllSteady()
		s.web().expectOnly(100)
		s.db().expectOnly(3)
	})
}

func TestFailingLaunchesBackOffAndSayWhy(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.limit(map[string]int{"": 0})
		s.write(lab(`poll_interval = "100ms"`), scaler(100))
		s.start()

		time.Sleep(2 * time.Second)
		s.web().awaitPhase(fleet.Converging, "had room for 0")
		assert.LessOrEqual(t, s.cloud.calls("Create"), 9, "seven halve the count from 100 to 1")

		s.cloud.limit(nil)
		s.awaitAllSteady()
		s.web().expectOnly(100)
	})
}

func TestFailingProviderDelaysNoOther(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.write(lab(), scaler(3), block(`instance "mock" "down"`, `dir = "down"`, "fail_rate = 1"),
			block(`group "stranded"`, "provider = instance.mock.down", "size = 3", `template { image = "v1" }`))
		s.start()
		web := s.web()
		web.awaitSteady()
		s.group("stranded").awaitPhase(fleet.Unknown, "cannot be listed")
		web.finish(web.scale(5))
		web.expectOnly(5)
	})
}

func TestMissingInstanceIsFoundByPolling(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.settle(lab(`watch = false`, `list_lag = "500ms"`), scaler(3), quorum())
		for _, g := range []group{s.web(), s.db()} {
			s.cloud.kill(g.ids()[0])
			g.awaitCreates(4)
			g.awaitSteady()
			g.expect(harness.Limits{MaxLive: 3}, 4, 0)
		}
	})
}

func TestRolloutNeedsNoPoll(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(lab(neverPoll, `boot_time = "10ms"`, `stop_time = "10ms"`), scaler(30, update("max_surge = 1")), quorum())
		s.web().finish(s.web().change("v1", "v2"))
		s.db().awaitSteady()
		s.web().expect(surgeOfOne(30), 60, 30)
		s.db().expect(quorumOfThree, 6, 3)
		assert.Equal(t, map[string]int{"v2": 30}, s.web().images())
		assert.Equal(t, map[string]int{"v2": 3}, s.db().images())
	})
}

func TestInstanceThatCannotBeDestroyedHoldsUpNoOther(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		web := s.steadyScaler(8)
		stubborn := web.ids()[3]
		s.cloud.script(func(f *faults) { f.undeletable = stubborn })
		web.scale(0)
		s.eventually("the others to be destroyed", func() bool { return len(web.ids()) == 1 })
		web.awaitPhase(fleet.Blocked, stubborn)
	})
}

func TestDestroyedGroupIsNotResurrected(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(lab(), scaler(2), quorum())
		web := s.web()
		web.do(fleet.VerbDestroy)
		web.awaitGone()
		s.restart()
		s.db().awaitSteady()
		s.idle(time.Minute)
		_, err := s.core.Group("web")
		assert.ErrorContains(t, err, `no group "web"`)
		web.expect(harness.Limits{MaxLive: 2}, 2, 2)

		s.apply()
		web.awaitSteady()
		web.expect(harness.Limits{MaxLive: 2}, 4, 2)
	})
}

func TestProviderThatSeesAnotherScopeBlocksItsGroups(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(3)
		s.edit(`dir = "cloud"`, `dir = "elsewhere"`)
		s.restart()
		assert.Contains(t, web.awaitPhase(fleet.Blocked, "mock:elsewhere").Reason, "mock:cloud")
		s.apply()
		s.idle(time.Minute)
		assert.Zero(t, s.cloudIn("elsewhere").calls("Create"))

		s.edit(`dir = "elsewhere"`, `dir = "cloud"`)
		s.restart()
		web.awaitSteady()
		web.expectOnly(3)
	})
}

func TestGroupsMoveToAnotherProvider(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, scaler(3), quorum(), `instance "mock" "new" { dir = "new" }`)
		s.web().finish(s.web().change("instance.mock.lab", "instance.mock.new"))
		s.db().awaitSteady()

		for _, name := range []string{"web", "db"} {
			assert.Empty(t, s.cloud.journal().Judge(cluster, time.Time{}).Group(name).Live)
			assert.Len(t, s.cloudIn("new").journal().Judge(cluster, time.Time{}).Group(name).Live, 3)
		}
		s.web().check(surgeOfOne(3))
		s.db().check(quorumOfThree)
	})
}

func TestRenamingAProviderReplacesNothing(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.settle(lab(), scaler(3), quorum())
		s.edit(`"mock" "lab"`, `"mock" "renamed"`)
		s.edit("instance.mock.lab", "instance.mock.renamed")
		s.restart()
		s.web().awaitPhase(fleet.Blocked, "no provider instance.mock.lab")
		s.apply()
		s.awaitAllSteady()
		s.web().expectOnly(3)
		s.db().expectOnly(3)
	})
}
