package acceptance

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// setAside puts an instance on standby, and waits as --wait does.
func (g group) setAside(id string) {
	g.t.Helper()
	g.doTo(fleet.VerbEnterStandby, id)
	g.awaitSettled()
	require.Contains(g.t, g.life(id, ever), "deregister")
}

func (g group) awaitSettled() {
	g.t.Helper()
	g.await("steady but for standby", func(s fleet.GroupStatus) bool { return s.Phase == fleet.Steady || s.AwaitingStandby })
}

func TestAScalerLaunchesASubstituteForAnInstanceOnStandby(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(3, probed, everyHook))
		aside, began := web.ids()[0], moment()
		web.setAside(aside)
		assert.Equal(t, "withdraw, before_destroy standby, deregister", s.life(aside, began))
		assert.Len(t, web.inService(), 3)
		assert.Equal(t, 1, web.status().Standby)
		s.idle(5 * time.Minute)

		left := moment()
		web.finish(web.doTo(fleet.VerbExitStandby, aside))
		assert.Equal(t, "register, after_healthy standby, serve", s.life(aside, left))
		assert.Equal(t, deeds{creates: 1, destroys: 1}, deedsOf(web.since(began, surgeOfOne(3))))
		assert.Equal(t, 3, s.leastServing(began))
	})
}

func TestAnInstanceOnStandbyIsLeftAloneAndBlocksNothing(t *testing.T) {
	forEach(t, map[string]func(web group, aside string){
		"it fails": func(web group, aside string) { web.cloud.impair(aside) },
		"it stops": func(web group, aside string) { web.cloud.stop(aside) },
		"a rollout": func(web group, _ string) {
			web.finish(web.change("v1", "v2"))
			assert.Equal(web.t, map[string]int{"v1": 1, "v2": 3}, web.images())
		},
		"a restart": func(web group, _ string) { web.finish(web.do(fleet.VerbRestart)) },
		"expiry":    func(web group, _ string) { web.change("size = 3", "size = 3\nmax_age = \"4m\"") },
		"to zero and back": func(web group, aside string) {
			web.finish(web.scale(0))
			assert.Equal(web.t, []string{aside}, web.ids())
			web.failOver()
			web.finish(web.scale(3))
		},
		"another fails with it": func(web group, aside string) {
			web.cloud.silence(aside, web.ids()[1])
			web.awaitOp("destroy", 1)
		},
	}, func(t *testing.T, s *site, meanwhile func(group, string)) {
		web := s.live(slowBoot(), scaler(3, probed, update("max_surge = 1")))
		aside := web.ids()[0]
		web.setAside(aside)
		began := moment()
		meanwhile(web, aside)
		time.Sleep(5 * time.Minute)
		s.failOver()
		web.awaitSteady()
		assert.Contains(t, []string{"", "impair", "stop"}, s.life(aside, began))
		assert.Len(t, web.inService(), 3)
		assert.Len(t, web.ids(), 4)
	})
}

func TestAnOutdatedInstanceIsReplacedOnceItLeavesStandby(t *testing.T) {
	forEach(t, bothKinds(probed), func(t *testing.T, s *site, groupBlock string) {
		g := s.live(slowBoot(), groupBlock)
		aside := g.ids()[0]
		g.setAside(aside)
		began := moment()
		g.change("v1", "v2")
		time.Sleep(5 * time.Minute)
		g.doTo(fleet.VerbExitStandby, aside)
		g.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 3}, g.images())
		assert.GreaterOrEqual(t, s.leastServing(began), 2)
	})
}

func TestAMemberOnStandbyGetsNoSubstituteAndCountsAsUnavailable(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), quorum(probed))
		members, began := db.members(), moment()
		db.setAside(members["a"])
		assert.Equal(t, fleet.Converging, db.status().Phase)
		db.doTo(fleet.VerbReplace, "b")
		db.doTo(fleet.VerbEnterStandby, "c")
		s.idle(5 * time.Minute)
		s.failOver()
		s.idle(5 * time.Minute)
		assert.ElementsMatch(t, []string{members["b"], members["c"]}, db.inService())

		db.doTo(fleet.VerbExitStandby, "c")
		db.doTo(fleet.VerbExitStandby, "a")
		db.awaitSteady()
		assert.Equal(t, []string{"-b", "+b"}, db.steps()[3:])
		assert.Equal(t, 2, s.leastServing(began))
	})
}

func TestAQuorumThatCanSpareTwoRollsPastAMemberOnStandby(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), groupBlock("db", `members = ["a", "b", "c", "d", "e"]`, probed, update("max_unavailable = 2")))
		db.setAside(db.members()["a"])
		began := moment()
		db.change("v1", "v2")
		db.awaitSettled()
		assert.Equal(t, map[string]int{"v1": 1, "v2": 4}, db.images())
		assert.Equal(t, 3, s.leastServing(began))
	})
}

func TestAMemberThatDiesOnStandbyIsLaunchedAgain(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), quorum(probed))
		db.setAside(db.members()["a"])
		s.cloud.kill(db.members()["a"])
		db.awaitCreates(4)
		db.awaitSteady()
		db.expect(quorumOfThree, 4, 0)
	})
}

func TestAnInstanceOnStandbyGoesWhenAPersonSaysSo(t *testing.T) {
	forEach(t, bothKinds(probed), func(t *testing.T, s *site, groupBlock string) {
		g := s.live(slowBoot(), groupBlock)
		aside := g.ids()[0]
		g.setAside(aside)
		began := moment()
		g.finish(g.doTo(fleet.VerbReplace, aside))
		assert.NotContains(t, g.ids(), aside)
		assert.NotContains(t, s.life(aside, began), "serve")

		g.setAside(g.ids()[0])
		_, err := g.try(fleet.Command{Verb: fleet.VerbRelease})
		assert.ErrorContains(t, err, "standby exit")
		g.do(fleet.VerbDestroy)
		g.awaitGone()
		assert.Empty(t, g.ids())
	})
}

func TestACrashAtAnyStepOfStandbyCostsNoService(t *testing.T) {
	atEveryStep(t, 6*time.Second, func(t *testing.T, s *site, interrupt func()) {
		web := s.live(distant(), scaler(2, probed, everyHook))
		ids, began := web.ids(), moment()
		web.doTo(fleet.VerbEnterStandby, ids[0])
		interrupt()
		web.awaitSteady()
		assert.NotContains(t, web.inService(), ids[0])
		web.doTo(fleet.VerbExitStandby, ids[0])
		interrupt()
		web.awaitSteady()
		assert.Equal(t, ids, web.ids())
		assert.Equal(t, deeds{creates: 1, destroys: 1}, deedsOf(web.since(began, surgeOfOne(2))))
		assert.Equal(t, 2, s.leastServing(began))
	})
}

func TestALargeGroupRollsPastAnInstanceOnStandby(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(`poll_interval = "10s"`), scaler(1500))
		web.setAside(web.ids()[0])
		began := moment()
		web.finish(web.change("v1", "v2"))
		assert.Equal(t, map[string]int{"v1": 1, "v2": 1500}, web.images())
		assert.Equal(t, 1500, s.leastServing(began))
	})
}

func TestAnExportKeepsThePoolStandbyAndTheCountOfReboots(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(5, probed, reboots("1"), warmPool(2, "reuse = true")))
		web.finish(web.scale(4))
		web.awaitRest()
		aside, ill := web.ids()[0], web.ids()[1]
		web.setAside(aside)
		s.cloud.silence(ill)
		s.awaitOp("reboot", 1)
		web.finish(web.scale(3))
		web.awaitRest()
		require.Contains(t, web.ids(), ill)
		pool, serving, began := web.pool(), web.inService(), moment()
		require.True(t, slices.ContainsFunc(pool, func(id string) bool { return s.life(id, ever) != "create, power_off" }), "one has been used")

		s.moveLedger(slowBoot())
		web.finish(web.do(fleet.VerbResume))
		s.idle(10 * time.Minute)
		assert.Equal(t, []int{2, 1}, []int{web.status().Warm, web.status().Standby})
		assert.ElementsMatch(t, serving, web.inService())
		assert.Empty(t, s.life(aside, began))

		s.cloud.silence(ill)
		time.Sleep(time.Minute)
		assert.Equal(t, deeds{destroys: 1, starts: 1, creates: 1, stops: 1}, deedsOf(web.since(began, harness.Limits{MaxLive: 4, MaxPool: 2})))
	})
}
