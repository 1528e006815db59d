package acceptance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (g group) poolBy(key func(harness.Machine) string) map[string]int {
	return lo.CountValuesBy(g.verdict().Pool, key)
}

func imageOf(m harness.Machine) string { return m.Template.Image }
func zoneOf(m harness.Machine) string  { return m.Template.Zone }

func TestAPoolInstanceServesOnlyOnceItIsTaken(t *testing.T) {
	forEach(t, map[string]bool{"stopped": false, "suspended": true}, func(t *testing.T, s *site, suspended bool) {
		web := s.live(slowBoot(), scaler(2, probed, everyHook, warmPool(2, lo.Ternary(suspended, `state = "suspended"`, ""))))
		warm := web.verdict().Pool
		require.Len(t, warm, 2)
		assert.Equal(t, 2, web.status().Warm)
		assert.Len(t, slices.Collect(s.core.SelectNodes(fleet.Query{})), 2)
		s.idle(5 * time.Minute)

		began := moment()
		web.finish(web.scale(4))
		assert.Less(t, time.Since(began), 5*time.Second, "a launch takes 20 s")
		web.awaitRest()
		for _, m := range warm {
			assert.Equal(t, "true", m.Tags[instance.TagWarming])
			assert.Equal(t, suspended, m.Suspended)
			assert.Equal(t, "create, power_off, power_on, register, after_healthy join, serve", s.life(m.ID, ever))
		}
		for _, refill := range web.pool() {
			assert.Equal(t, "create, power_off", s.life(refill, ever))
			assert.True(t, s.when("create", refill).After(s.when("power_on", warm[1].ID)), "the pool refills afterwards")
		}
		assert.Equal(t, deeds{creates: 6, stops: 4, starts: 2}, deedsOf(web.check(harness.Limits{MaxLive: 4, MaxPool: 2})))
		assert.NotEmpty(t, s.entries("before_create warm"))
	})
}

func TestAnInstanceThatFailsItsHealthCheckNeverEntersThePool(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.script(func(f *faults) { f.mute = func(l launch) bool { return l.Tags[instance.TagWarming] != "" } })
		s.watchLives()
		s.settle(slowBoot(), scaler(2, probed, warmPool(2)))
		web := s.web()
		time.Sleep(30 * time.Minute)
		verdict := web.check(harness.Limits{MaxLive: 2, MaxPool: 2})
		assert.Zero(t, verdict.Stops)
		assert.Less(t, verdict.Creates, 40, "launches that fail are paced")
		assert.Equal(t, fleet.Steady, web.status().Phase)
		assert.Contains(t, web.told(fleet.Warning), "warm pool")

		s.cloud.script(func(f *faults) { f.mute = nil })
		web.awaitRest()
		assert.Equal(t, 2, web.verdict().Stops)
	})
}

func TestRepairTakesFromThePool(t *testing.T) {
	forEach(t, map[string]func(*cloud, ...string){"killed": (*cloud).kill, "stopped": (*cloud).stop, "unhealthy": (*cloud).silence},
		func(t *testing.T, s *site, harm func(*cloud, ...string)) {
			web := s.live(slowBoot(), scaler(3, probed, warmPool(1)))
			warm, began := web.pool()[0], moment()
			harm(s.cloud, web.ids()[0])
			s.awaitOp("power_on", 1)
			web.awaitRest()
			assert.Less(t, s.when("serve", warm).Sub(began), 15*time.Second)
			assert.Equal(t, 1, web.since(began, harness.Limits{MaxLive: 3, MaxPool: 1}).Creates)
			assert.Len(t, web.pool(), 1)
		})
}

func TestWhatThePoolLacksIsLaunched(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, warmPool("50%")))
		began := moment()
		web.finish(web.scale(6))
		assert.Less(t, time.Since(began), 25*time.Second, "starts and launches run side by side")
		web.awaitRest()
		assert.Equal(t, deeds{creates: 3 + 3, stops: 3, starts: 1}, deedsOf(web.since(began, harness.Limits{MaxLive: 6, MaxPool: 3})))
	})
}

func TestAStartThatFindsNoCapacityLaunchesCold(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, warmPool(2)))
		warm, began := web.pool(), moment()
		s.cloud.refuse("PowerOn", sdk.Errorf(sdk.NoCapacity, "the host is full"))
		web.finish(web.scale(4))
		assert.Less(t, time.Since(began), 25*time.Second)
		web.awaitRest()
		assert.Equal(t, deeds{creates: 2}, deedsOf(web.since(began, harness.Limits{MaxLive: 4})))
		assert.Equal(t, warm, web.pool())
		assert.Contains(t, web.told(fleet.Warning), "the host is full")

		s.cloud.refuse("PowerOn", nil)
		s.idle(2 * time.Minute)
		web.finish(web.scale(6))
		assert.Subset(t, web.ids(), warm)
	})
}

func TestAStartInAFullZoneGoesToAnother(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, inZones, warmPool(2)))
		s.cloud.limit(map[string]int{"a": 1})
		web.finish(web.scale(4))
		assert.Equal(t, map[string]int{"a": 1, "b": 3}, web.zones())
		assert.Equal(t, 1, web.check(harness.Limits{MaxLive: 4, MaxPool: 2}).Starts)
	})
}

func TestThePoolFollowsPlacements(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, inZones, warmPool(4)))
		require.Equal(t, map[string]int{"a": 2, "b": 2}, web.poolBy(zoneOf))
		web.finish(web.scale(4))
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, web.zones())
		web.awaitRest()
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, web.poolBy(zoneOf))

		web.finish(web.change(`"b"`, `"c"`))
		web.awaitRest()
		assert.Equal(t, map[string]int{"a": 2, "c": 2}, web.poolBy(zoneOf))
		assert.Equal(t, map[string]int{"a": 2, "c": 2}, web.zones())
	})
}

func TestAPoolInstanceDoesNotOustOneThatWasOnlyRebootedOrSetAside(t *testing.T) {
	forEach(t, map[string][]fleet.Verb{
		"reboot":  {fleet.VerbReboot},
		"standby": {fleet.VerbEnterStandby, fleet.VerbExitStandby},
	}, func(t *testing.T, s *site, verbs []fleet.Verb) {
		web := s.live(slowBoot(), scaler(0, warmPool(1)))
		s.cloud.refuse("PowerOn", sdk.Errorf(sdk.NoCapacity, "the host is full"))
		web.finish(web.scale(1))
		s.cloud.refuse("PowerOn", nil)
		s.idle(2 * time.Minute)

		newerThanThePool := web.ids()
		for _, verb := range verbs {
			web.finish(web.doTo(verb, newerThanThePool[0]))
		}
		assert.Equal(t, newerThanThePool, web.ids())
	})
}

func TestAnInstanceThatExpiresIsNotReplacedByOneAsOld(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(4, `max_age = "10m"`, warmPool(4)))
		time.Sleep(15 * time.Minute)
		assert.Equal(t, deeds{creates: 16, destroys: 8, stops: 8}, deedsOf(web.verdict()))
	})
}

func TestAPoolThatCannotBeStoppedSaysSo(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.refuse("PowerOff", sdk.Errorf(sdk.Denied, "no right to stop"))
		s.settle(slowBoot(), scaler(1, probed, warmPool(1), update(`deadline = "1m"`)))
		web := s.web()
		time.Sleep(30 * time.Second)
		assert.Contains(t, fmt.Sprint(web.status().Warnings), "no right to stop")
		s.awaitOp("destroy", 1)
		assert.Contains(t, web.told(fleet.Warning), "it is still not stopped")
	})
}

func TestThePoolIsReplacedOnceARevisionIsProven(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(4, probed, warmPool(2), update("max_surge = 1", "canary = 1")))
		old := web.pool()
		s.edit("v1", "v2")
		assert.Equal(t, &fleet.PoolPreview{Size: 2, Holds: 2, Outdated: 2}, s.plan().Groups[0].Pool)
		s.apply()
		web.awaitCanary()
		s.idle(10 * time.Minute)
		assert.Equal(t, old, web.pool(), "the canary may yet fail")

		web.do(fleet.VerbPromote)
		web.awaitRest()
		assert.Equal(t, map[string]int{"v2": 2}, web.poolBy(imageOf))
		assert.Equal(t, map[string]int{"v2": 4}, web.images())
		for _, id := range old {
			assert.Equal(t, "create, power_off, destroy", s.life(id, ever))
		}
		web.check(harness.Limits{MaxLive: 5, MinHealthy: 4, MaxPool: 2})
	})
}

func TestAnOutdatedPoolInstanceNeverServes(t *testing.T) {
	forEach(t, map[string]func(group){
		"scaled out in the rollout": func(web group) {
			web.change("v1", "v2")
			time.Sleep(30 * time.Second)
			web.scale(5)
		},
		"changed while it was empty": func(web group) {
			web.finish(web.scale(0))
			web.change("v1", "v2")
			time.Sleep(time.Minute)
			web.failOver()
			web.scale(5)
		},
		"restarted": func(web group) {
			web.finish(web.do(fleet.VerbRestart))
			web.scale(5)
		},
	}, func(t *testing.T, s *site, grow func(group)) {
		web := s.live(slowBoot(), scaler(2, probed, warmPool(3)))
		old := web.pool()
		grow(web)
		web.awaitRest()
		assert.Len(t, web.ids(), 5)
		assert.Len(t, web.pool(), 3)
		for _, id := range old {
			assert.Equal(t, "create, power_off, destroy", s.life(id, ever))
		}
	})
}

func TestThePoolStandsInForLaunchesOfTheStableRevisionDuringACanary(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, probed, warmPool(2), update("canary = 1")))
		warm := web.pool()
		web.change("v1", "v2")
		web.awaitCanary()
		web.scale(4)
		time.Sleep(5 * time.Second)
		assert.Subset(t, web.inService(), warm)
		assert.Equal(t, map[string]int{"v1": 3, "v2": 1}, web.images())

		web.do(fleet.VerbPromote)
		web.awaitRest()
		assert.Equal(t, map[string]int{"v2": 4}, web.images())
		assert.Equal(t, map[string]int{"v2": 2}, web.poolBy(imageOf))
	})
}

func TestAFailedRolloutLeavesThePoolAsItWas(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, probed, warmPool(2)))
		old := web.pool()
		web.awaitRevert(web.change("v1", muteImage))
		web.awaitRest()
		assert.Equal(t, old, web.pool())
		assert.Equal(t, map[string]int{"v1": 2}, web.images())
	})
}

func TestThePoolOutlastsAScaleToZero(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(2, probed, warmPool(2)))
		warm := web.pool()
		web.finish(web.scale(0))
		s.failOver()
		s.idle(5 * time.Minute)
		require.Equal(t, warm, web.pool())

		web.finish(web.scale(2))
		assert.Equal(t, warm, web.ids())
	})
}

func TestAGroupThatStartsEmptyFillsItsPool(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(0, probed, warmPool(2)))
		assert.Equal(t, deeds{creates: 2, stops: 2}, deedsOf(web.check(harness.Limits{MaxPool: 2})))
	})
}

func TestScaleInReturnsInstancesToThePool(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(3, probed, everyHook, `drain_time = "5s"`, warmPool(2, "reuse = true")))
		used, began := web.ids(), moment()
		web.finish(web.scale(0))
		web.awaitRest()
		returned := web.pool()
		require.Len(t, returned, 2)
		require.Subset(t, used, returned)
		s.failOver()
		s.idle(5 * time.Minute)

		web.finish(web.scale(2))
		assert.Equal(t, returned, web.ids())
		for _, id := range returned {
			assert.Equal(t, "withdraw, before_destroy retire, deregister, power_off, power_on, register, after_healthy join, serve", s.life(id, began))
			assert.GreaterOrEqual(t, s.when("power_off", id).Sub(s.when("withdraw", id)), 5*time.Second)
		}
	})
}

func TestThePoolGoesWithItsBlockOrItsGroup(t *testing.T) {
	forEach(t, map[string]func(group){
		"block": func(web group) { web.change(warmPool(2), ""); time.Sleep(time.Minute) },
		"group": func(web group) { web.do(fleet.VerbDestroy); web.awaitGone() },
	}, func(t *testing.T, s *site, remove func(group)) {
		web := s.live(slowBoot(), scaler(1, everyHook, warmPool(2)))
		warm := web.pool()
		remove(web)
		for _, id := range warm {
			assert.Regexp(t, "^create, power_off, destroy, after_destroy (warm|destroy)$", s.life(id, ever))
		}
	})
}

func TestThePoolReplacesWhatItLoses(t *testing.T) {
	forEach(t, map[string]func(*cloud, string){
		"killed": func(c *cloud, id string) { c.kill(id) },
		"warned": func(c *cloud, id string) { c.warn(instance.Termination, time.Hour, id) },
	}, func(t *testing.T, s *site, harm func(*cloud, string)) {
		web := s.live(slowBoot(), scaler(1, warmPool(2)))
		lost := web.pool()[0]
		harm(s.cloud, lost)
		web.awaitCreates(4)
		web.awaitRest()
		assert.NotContains(t, web.pool(), lost)
		assert.Equal(t, 4, web.check(harness.Limits{MaxLive: 1, MaxPool: 2}).Creates)
	})
}

// distantClouds take long enough over a call for a crash to fall before its effect, or after.
var distantClouds = map[string]struct {
	wiring string
	// span is about how long a start, a launch and a stop take together.
	span time.Duration
}{
	"prompt":  {distant(), 6 * time.Second},
	"lagging": {distant(`list_lag = "2s"`, "watch = false", "idempotent = false"), 16 * time.Second},
}

func TestACrashAtAnyStepLeaksNoPoolInstanceAndStartsNoneTwice(t *testing.T) {
	for name, c := range distantClouds {
		t.Run(name, func(t *testing.T) {
			atEveryStep(t, c.span, func(t *testing.T, s *site, interrupt func()) {
				web := s.live(c.wiring, scaler(1, probed, warmPool(2)))
				warm := web.pool()
				web.scale(3)
				interrupt()
				web.awaitRest()
				s.idle(10 * time.Second)
				assert.Equal(t, deeds{creates: 5, stops: 4, starts: 2}, deedsOf(web.check(harness.Limits{MaxLive: 3, MaxPool: 2})))
				assert.Subset(t, web.inService(), warm)
				for _, refill := range web.pool() {
					assert.Equal(t, "create, power_off", s.life(refill, ever))
				}
			})
		})
	}
}

func TestACrashWhileInstancesReturnToThePoolLosesNone(t *testing.T) {
	for name, c := range distantClouds {
		t.Run(name, func(t *testing.T) {
			atEveryStep(t, c.span, func(t *testing.T, s *site, interrupt func()) {
				web := s.live(c.wiring, scaler(3, probed, warmPool(2, "reuse = true")))
				used, began := web.ids(), moment()
				web.scale(1)
				interrupt()
				web.awaitRest()
				s.idle(10 * time.Second)
				assert.Equal(t, deeds{destroys: 2, stops: 2}, deedsOf(web.since(began, harness.Limits{MinHealthy: 1})))
				assert.ElementsMatch(t, used, slices.Concat(web.inService(), web.pool()))
			})
		})
	}
}

func TestThePoolWorksThroughFailingCallsAndLostReplies(t *testing.T) {
	seeds := lo.SliceToMap(lo.Range(4), func(seed int) (string, int) { return fmt.Sprint("seed ", seed), seed })
	forEach(t, seeds, func(t *testing.T, s *site, seed int) {
		wiring := slowBoot(fmt.Sprint("seed = ", seed), "fail_rate = 0.15", "lost_reply_rate = 0.15", `list_lag = "2s"`, "max_batch = 2")
		web := s.live(wiring, scaler(2, probed, warmPool(4, "reuse = true")))
		for _, size := range []int{6, 1, 4} {
			web.scale(size)
			web.awaitRest()
			assert.Len(t, web.pool(), 4)
			assert.Len(t, web.ids(), size)
			assert.ElementsMatch(t, web.ids(), web.inService())
		}
		web.check(harness.Limits{MaxLive: 6, MaxPool: 4, MinHealthy: 1})
	})
}

func TestALargePoolStartsInAFewCalls(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot("max_batch = 100", `poll_interval = "10s"`), scaler(500, inZones, warmPool(1000)))
		began := moment()
		web.finish(web.scale(1500))
		assert.Less(t, time.Since(began), 5*time.Second)
		assert.Equal(t, 10, s.cloud.calls("PowerOn"))
		web.awaitRest()
		assert.Equal(t, deeds{creates: 2500, stops: 2000, starts: 1000}, deedsOf(web.check(harness.Limits{MaxLive: 1500, MaxPool: 1000})))
		assert.Equal(t, map[string]int{"a": 750, "b": 750}, web.zones())
	})
}

func TestAPoolInstanceTakesNoOrderThatWouldPutItInService(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(1, warmPool(1)))
		warm := web.pool()[0]
		for _, verb := range []fleet.Verb{fleet.VerbReboot, fleet.VerbEnterStandby, fleet.VerbExitStandby, fleet.VerbProtect} {
			_, err := web.try(fleet.Command{Verb: verb, Instance: warm})
			assert.ErrorContains(t, err, "is in the warm pool", verb)
		}
		web.doTo(fleet.VerbReplace, warm)
		web.awaitCreates(3)
		web.awaitRest()
		assert.Equal(t, "create, power_off, destroy", s.life(warm, ever))
	})
}

func TestAScaleOutWhileInstancesReturnToThePoolMakesNoneTooMany(t *testing.T) {
	forEach(t, map[string]time.Duration{"draining": 100 * time.Millisecond, "stopping": 2 * time.Second, "stopped": time.Minute},
		func(t *testing.T, s *site, delay time.Duration) {
			web := s.live(distant(), scaler(2, warmPool(2, "reuse = true")))
			first, began := web.ids(), moment()
			web.scale(0)
			time.Sleep(delay)
			web.scale(2)
			web.awaitRest()
			assert.Len(t, web.ids(), 2)
			assert.Len(t, web.pool(), 2)
			assert.Subset(t, append(web.ids(), web.pool()...), first)
			assert.LessOrEqual(t, web.since(began, harness.Limits{MaxLive: 2, MaxPool: 4}).Creates, 2)
		})
}
