package acceptance

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	spotWarning = 2 * time.Minute
	day         = 24 * time.Hour
	// nightly is a maintenance window. Fake time starts at midnight.
	nightly = "maintenance {\n cron = \"0 2 * * *\"\n duration = \"1h\"\n}"
)

func TestWarningFourOfSixNeverLeavesFewerThanSixInService(t *testing.T) {
	forEach(t, map[string][]string{
		"by default":           nil,
		"with a surge of one":  {update("max_surge = 1")},
		"with no surge":        {update("max_surge = 0", "max_unavailable = 2")},
		"with a pool":          {warmPool(2)},
		"with a drain time":    {`drain_time = "30s"`},
		"with a tight breaker": {block("repair", "max_unhealthy = 1")},
	}, func(t *testing.T, s *site, body []string) {
		web := s.live(slowBoot(), scaler(6, append(body, probed, drainHook)...))
		warned, began := web.ids()[:4], moment()
		s.cloud.warn(instance.Termination, spotWarning, warned...)
		time.Sleep(time.Second)
		assert.Len(t, web.ids(), 10, "the substitutes come at once")

		time.Sleep(spotWarning)
		web.awaitRest()
		assert.Equal(t, 6, s.leastServing(began))
		verdict := web.since(began, harness.Limits{MaxLive: 10, MinHealthy: 6, MaxPool: 2})
		assert.Equal(t, 4, verdict.Creates)
		for _, id := range warned {
			assert.Equal(t, "notice, withdraw, before_destroy replace, deregister, destroy", s.life(id, began))
		}
	})
}

func TestAFailoverAfterAWarningCostsNoService(t *testing.T) {
	atEveryStep(t, 6*time.Second, func(t *testing.T, s *site, interrupt func()) {
		web := s.live(distant(), scaler(6, probed))
		began := moment()
		s.cloud.warn(instance.Termination, spotWarning, web.ids()[:4]...)
		interrupt()
		web.awaitSteady()
		assert.Equal(t, 6, s.leastServing(began))
		assert.Equal(t, deeds{creates: 4, destroys: 4}, deedsOf(web.since(began, harness.Limits{MaxLive: 10, MinHealthy: 6})))
	})
}

func TestAWarningToALargeGroupCostsNoService(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot("max_batch = 100", `poll_interval = "10s"`), scaler(1500))
		began := moment()
		s.cloud.warn(instance.Termination, spotWarning, web.ids()[:1000]...)
		time.Sleep(spotWarning)
		assert.Equal(t, 1500, s.leastServing(began))
		assert.Equal(t, deeds{creates: 1000, destroys: 1000}, deedsOf(web.since(began, harness.Limits{MaxLive: 2500, MinHealthy: 1500})))
	})
}

func TestASubstituteIsLaunchedInAnotherPlacement(t *testing.T) {
	forEach(t, map[string]string{"cold": "", "with a pool": warmPool(2)}, func(t *testing.T, s *site, pool string) {
		web := s.live(slowBoot(), scaler(4, inZones, pool))
		warned := lo.Filter(web.verdict().Live, func(m harness.Machine, _ int) bool { return zoneOf(m) == "a" })
		s.cloud.warn(instance.Termination, spotWarning, warned[0].ID, warned[1].ID)
		time.Sleep(spotWarning)
		assert.Equal(t, map[string]int{"b": 4}, web.zones())
	})
}

func TestAWarnedInstanceIsDrainedInTimeEvenIfItsSubstituteIsNotReady(t *testing.T) {
	forEach(t, map[string]func(group){
		"it boots slowly":   func(g group) { g.cloud.script(func(f *faults) { f.extraBootTime = 5 * time.Minute }) },
		"there is no room":  func(g group) { g.cloud.limit(map[string]int{"": 0}) },
		"the leader is new": func(g group) { g.cloud.limit(map[string]int{"": 0}); time.Sleep(time.Minute); g.failOver() },
	}, func(t *testing.T, s *site, hinder func(group)) {
		web := s.live(slowBoot(`latency = "100ms"`), scaler(2, probed, drainHook, `drain_time = "10s"`))
		warned, began := web.ids()[0], moment()
		end := s.cloud.warn(instance.Termination, spotWarning, warned)
		hinder(web)
		time.Sleep(time.Until(end))
		assert.Equal(t, "notice, withdraw, before_destroy replace, deregister, destroy", s.life(warned, began))
		assert.Greater(t, s.when("withdraw", warned).Sub(began), time.Minute, "it serves for most of its time")
		assert.GreaterOrEqual(t, s.when("before_destroy replace", warned).Sub(s.when("withdraw", warned)), 10*time.Second)
	})
}

func TestAWarnedInstanceThatIsProtectedIsDrainedAndNotDestroyed(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2))
		warned, began := web.ids()[0], moment()
		web.doTo(fleet.VerbProtect, warned)
		s.cloud.warn(instance.Termination, spotWarning, warned)
		time.Sleep(spotWarning)
		web.awaitSteady()
		assert.Equal(t, "notice, withdraw, deregister", s.life(warned, began))
		assert.Equal(t, 2, s.leastServing(began))
		assert.Zero(t, web.status().Standby)
	})
}

func TestWarnedInstancesThatFailDoNotTripTheBreaker(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(6, probed))
		ids := web.ids()
		s.cloud.script(func(f *faults) { f.extraBootTime = time.Minute })
		s.cloud.warn(instance.Termination, spotWarning, ids[:3]...)
		s.cloud.silence(ids[:4]...)
		time.Sleep(15 * time.Second)
		assert.NotContains(t, web.ids(), ids[3], "the one that merely failed is repaired")
		web.awaitSteady()
		assert.NotContains(t, web.told(fleet.Warning), "max_unhealthy")
	})
}

func TestNoticesDoNotFailARollout(t *testing.T) {
	forEach(t, map[string]time.Duration{"announced": spotWarning, "short": 2 * time.Second, "unannounced": 0}, func(t *testing.T, s *site, ahead time.Duration) {
		web := s.live(slowBoot(), scaler(4, probed, update("max_surge = 1", `min_healthy_time = "10s"`, `bake_time = "2m"`)))
		change, began := web.change("v1", "v2"), moment()
		// They are taken while they boot, while they warm up, and once they serve.
		for _, age := range []time.Duration{time.Second, time.Second, 25 * time.Second, 25 * time.Second, 40 * time.Second, 40 * time.Second} {
			launched := len(s.entries("create"))
			if len(web.idsOf("v1")) > 0 {
				s.awaitOp("create", launched+1)
			}
			victim, _ := lo.Last(web.idsOf("v2"))
			time.Sleep(age)
			s.cloud.warn(instance.Termination, ahead, victim)
		}
		time.Sleep(ahead)
		web.finish(change)
		assert.Equal(t, map[string]int{"v2": 4}, web.images())
		if ahead == spotWarning {
			assert.Equal(t, 4, s.leastServing(began))
		}
	})
}

func TestAWarningDuringACanarySpreadsItNoFurther(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(6, probed, update("canary = 1")))
		web.change("v1", "v2")
		web.awaitCanary()
		began := moment()
		s.cloud.warn(instance.Termination, spotWarning, slices.Concat(web.idsOf("v1")[:3], web.idsOf("v2"))...)
		time.Sleep(spotWarning)
		web.awaitCanary()
		assert.Equal(t, map[string]int{"v1": 5, "v2": 1}, web.images())
		assert.Equal(t, 6, s.leastServing(began))
	})
}

func TestAWarningAsAGroupScalesToZeroAndBackLeavesNoSurplus(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(4, probed, warmPool(2, "reuse = true")))
		warned := web.ids()[:3]
		s.cloud.warn(instance.Termination, spotWarning, warned...)
		web.finish(web.scale(0))
		web.awaitRest()
		assert.Empty(t, lo.Intersect(warned, web.pool()))
		web.finish(web.scale(4))
		web.awaitRest()
		s.idle(spotWarning)
		assert.Len(t, web.ids(), 4)
		assert.Empty(t, web.verdict().Reclaimed)
	})
}

func TestAWarnedLeaderHandsOverFirst(t *testing.T) {
	forEach(t, map[string][]string{"alone": {"b"}, "with a follower": {"a", "b"}}, func(t *testing.T, s *site, warned []string) {
		db := s.live(slowBoot(), quorum(probed, hasLeader, drainHook))
		members := db.members()
		s.cloud.elect(members["b"])
		time.Sleep(5 * time.Second)
		began := moment()
		s.cloud.warn(instance.Termination, spotWarning, lo.Values(lo.PickByKeys(members, warned))...)
		time.Sleep(spotWarning)
		db.awaitSteady()
		assert.Equal(t, "notice, handover replace, withdraw, before_destroy replace, deregister, destroy", s.life(members["b"], began))
		assert.Len(t, s.hookRuns(fleet.HandoverPoint), 1, "the lead goes to a member that is not warned")
		assert.Equal(t, len(warned), db.since(began, quorumOfThree).Destroys)
		assert.Equal(t, 2, s.leastServing(began))
	})
}

func TestWarnedMembersGoWithinTheMajorityRule(t *testing.T) {
	forEach(t, map[string]time.Duration{"with time for all": 5 * time.Minute, "with time for one": 15 * time.Second}, func(t *testing.T, s *site, ahead time.Duration) {
		db := s.live(slowBoot(), quorum(probed))
		began := moment()
		s.cloud.warn(instance.Termination, ahead, db.ids()...)
		time.Sleep(ahead)
		db.awaitSteady()
		verdict := db.since(began, quorumOfThree)
		assert.Equal(t, 3, verdict.Creates)
		assert.Len(t, verdict.Reclaimed, lo.Ternary(ahead > time.Minute, 0, 2))
	})
}

func TestAdviceReplacesWithinTheBudget(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(`poll_interval = "1m"`), scaler(4, update("max_surge = 1")))
		time.Sleep(61 * time.Minute)
		began := moment()
		s.cloud.warn(instance.Advice, 0, web.ids()...)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, deeds{creates: 4, destroys: 4}, deedsOf(web.since(began, surgeOfOne(4))))
	})
}

func TestAdviceNeverLoops(t *testing.T) {
	forEach(t, map[string]string{"scaler": scaler(3), "quorum": quorum(), "pool": scaler(3, warmPool(1))}, func(t *testing.T, s *site, groupBlock string) {
		g := s.live(slowBoot(`poll_interval = "1m"`), groupBlock)
		time.Sleep(61 * time.Minute)
		old, began, advised := g.ids(), moment(), map[string]bool{}
		for minute := range 80 {
			for _, id := range g.ids() {
				if !advised[id] {
					s.cloud.warn(instance.Advice, 0, id)
					advised[id] = true
				}
			}
			if time.Sleep(time.Minute); minute == 70 {
				s.failOver()
			}
		}
		verdict := g.since(began, harness.Limits{MaxLive: 4, MinHealthy: 2, MaxPool: 1})
		assert.Equal(t, len(old), verdict.Destroys)
		assert.Empty(t, lo.Intersect(old, g.ids()))
	})
}

func TestMaintenanceDaysAheadWaitsForTheWindow(t *testing.T) {
	notices := map[string]instance.NoticeKind{"maintenance": instance.Maintenance, "retirement": instance.Termination}
	for name, kind := range notices {
		t.Run(name, func(t *testing.T) {
			forEach(t, map[string]string{"scaler": scaler(3, nightly), "quorum": quorum(nightly)}, func(t *testing.T, s *site, groupBlock string) {
				g := s.live(slowBoot(`poll_interval = "10m"`), groupBlock)
				began := moment()
				s.cloud.warn(kind, 5*day, g.ids()[:2]...)
				s.idle(5 * time.Minute)
				s.failOver()
				s.idle(time.Until(began.Truncate(day).Add(2*time.Hour - time.Second)))
				assert.Equal(t, fleet.Steady, g.status().Phase)
				time.Sleep(10 * time.Minute)
				assert.Equal(t, deeds{creates: 2, destroys: 2}, deedsOf(g.since(began, harness.Limits{MaxLive: 4, MinHealthy: 2})))
			})
		})
	}
}

func TestMaintenanceDoesNotWaitForAWindowThatComesTooLate(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		monthly := block("maintenance", `cron = "0 2 15 * *"`, `duration = "1h"`)
		web := s.live(slowBoot(`poll_interval = "10m"`), scaler(2, monthly))
		began := moment()
		s.cloud.warn(instance.Maintenance, day+time.Hour, web.ids()[0])
		s.idle(59 * time.Minute)
		time.Sleep(5 * time.Minute)
		require.Equal(t, deeds{creates: 1, destroys: 1}, deedsOf(web.since(began, surgeOfOne(2))))
	})
}
