package acceptance

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

func reboots(n string) string { return block("repair", "reboots = "+n) }

// bothKinds are groups of three, with the given blocks.
func bothKinds(body ...string) map[string]string {
	return map[string]string{"scaler": scaler(3, body...), "quorum": quorum(body...)}
}

const rebooted = "withdraw, before_destroy reboot, deregister, reboot, register, after_healthy reboot, serve"

func TestRepairRebootsBeforeItReplaces(t *testing.T) {
	forEach(t, bothKinds(probed, everyHook, reboots("1")), func(t *testing.T, s *site, groupBlock string) {
		g := s.live(slowBoot(), groupBlock)
		ill, began := g.ids()[0], moment()
		s.cloud.silence(ill)
		s.awaitOp("reboot", 1)
		g.awaitSteady()
		assert.Equal(t, "impair, "+rebooted, s.life(ill, began))
		assert.Equal(t, deeds{reboots: 1}, deedsOf(g.since(began, quorumOfThree)))

		s.cloud.impair(ill)
		g.awaitCreates(4)
		g.awaitSteady()
		assert.Equal(t, deeds{reboots: 1, destroys: 1, creates: 1}, deedsOf(g.since(began, quorumOfThree)), "it has had its reboot")
	})
}

func TestAnInstanceThatHasServedForAnHourHasItsRebootsAgain(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(`poll_interval = "1m"`), scaler(3, reboots("1")))
		for range 3 {
			s.cloud.impair(web.ids()[0])
			time.Sleep(65 * time.Minute)
		}
		assert.Equal(t, deeds{creates: 3, reboots: 3}, deedsOf(web.verdict()))
	})
}

func TestARebootedInstanceHasTheDeadlineToBeHealthyAgain(t *testing.T) {
	forEach(t, bothKinds(probed, reboots("2"), update(`deadline = "2m"`)), func(t *testing.T, s *site, groupBlock string) {
		g := s.live(slowBoot(), groupBlock)
		ill := g.ids()[0]
		s.cloud.cripple(ill)
		g.awaitCreates(4)
		g.awaitSteady()
		assert.Equal(t, deeds{creates: 4, destroys: 1, reboots: 2}, deedsOf(g.check(quorumOfThree)))
		steps := s.entries("reboot", "destroy")
		for i := range steps[1:] {
			assert.InDelta(t, 125, steps[i+1].Time.Sub(steps[i].Time).Seconds(), 5)
		}
	})
}

func TestTheCountOfRebootsSurvivesAFailover(t *testing.T) {
	forEach(t, bothKinds(probed, reboots("2"), update(`deadline = "2m"`)), func(t *testing.T, s *site, groupBlock string) {
		g := s.live(slowBoot(), groupBlock)
		s.cloud.cripple(g.ids()[0])
		for range 15 {
			time.Sleep(50 * time.Second)
			s.failOver()
		}
		assert.Equal(t, deeds{creates: 4, destroys: 1, reboots: 2}, deedsOf(g.check(quorumOfThree)))
	})
}

func TestRepairRebootsNothingWhileTheBreakerIsOpen(t *testing.T) {
	forEach(t, eitherKind, func(_ *testing.T, s *site, start func(*site, ...string) group) {
		start(s, probed, reboots("1")).openBreaker()
		s.idle(time.Minute)
		assert.Zero(s.t, s.cloud.calls("Reboot"))
	})
}

func TestRepairReplacesWhatCannotBeRebooted(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(3, probed, reboots("1"), update(`deadline = "2m"`)))
		s.cloud.refuse("Reboot", sdk.Errorf(sdk.Denied, "no right to reboot"))
		s.cloud.silence(web.ids()[0])
		web.awaitCreates(4)
		web.awaitSteady()
		assert.Contains(t, web.told(fleet.Warning), "no right to reboot")
	})
}

func TestRebootsThatAreAskedForKeepToTheBudget(t *testing.T) {
	type budget struct {
		group  string
		limits harness.Limits
	}
	forEach(t, map[string]budget{
		"a quorum":                {quorum(probed, everyHook), quorumOfThree},
		"one may be unavailable":  {scaler(3, probed, everyHook, update("max_surge = 0", "max_unavailable = 1")), quorumOfThree},
		"none may be unavailable": {scaler(3, probed, everyHook, update("max_surge = 1")), surgeOfOne(3)},
	}, func(t *testing.T, s *site, b budget) {
		g := s.live(slowBoot(), b.group)
		ids, began := g.ids(), moment()
		for _, id := range ids {
			g.doTo(fleet.VerbReboot, id)
		}
		g.awaitSteady()
		assert.Equal(t, ids, g.ids())
		for _, id := range ids {
			assert.Equal(t, rebooted, s.life(id, began))
		}
		g.since(began, b.limits)
		assert.Equal(t, b.limits.MinHealthy, s.leastServing(began))
	})
}

func TestARebootWaitsForAQuorumThatCannotSpareTheMember(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), quorum(probed))
		members := db.members()
		db.doTo(fleet.VerbProtect, members["a"])
		s.cloud.silence(members["a"])
		db.doTo(fleet.VerbReboot, "b")
		s.idle(5 * time.Minute)
		s.cloud.revive(members["a"])
		db.awaitSteady()
		assert.Equal(t, deeds{creates: 3, reboots: 1}, deedsOf(db.check(quorumOfThree)))
	})
}

func TestALeaderHandsOverBeforeItsReboot(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.live(slowBoot(), quorum(probed, hasLeader))
		leader, began := db.members()["a"], moment()
		s.cloud.elect(leader)
		db.finish(db.doTo(fleet.VerbReboot, "a"))
		assert.Regexp(t, `^handover \w+, withdraw, deregister, reboot, register, serve$`, s.life(leader, began))
	})
}

func TestACrashAtAnyStepOfARebootLeavesTheInstanceInService(t *testing.T) {
	atEveryStep(t, 8*time.Second, func(t *testing.T, s *site, interrupt func()) {
		db := s.live(distant(), quorum(probed, everyHook))
		ids, began := db.ids(), moment()
		db.doTo(fleet.VerbReboot, ids[0])
		db.doTo(fleet.VerbReboot, ids[1])
		interrupt()
		db.awaitSteady()
		s.idle(10 * time.Second)
		assert.ElementsMatch(t, ids, db.inService())
		for _, id := range ids[:2] {
			// A new leader cannot know whether its predecessor's call arrived.
			life := strings.Replace(s.life(id, began), "reboot, reboot, register", "reboot, register", 1)
			assert.Regexp(t, "^withdraw, .*deregister, reboot, register, .*after_healthy reboot, serve$", life)
		}
		db.since(began, quorumOfThree)
		assert.Equal(t, 2, s.leastServing(began))
	})
}

func TestARebootCrossesARolloutOrAScaleToZero(t *testing.T) {
	forEach(t, map[string]func(group){
		"rollout": func(web group) { web.finish(web.change("v1", "v2")) },
		"to zero": func(web group) {
			web.finish(web.scale(0))
			require.Empty(web.t, web.ids())
			web.change("v1", "v2")
			web.scale(3)
		},
	}, func(t *testing.T, s *site, meanwhile func(group)) {
		web := s.live(slowBoot(), scaler(3, probed, update("max_surge = 1", "max_unavailable = 1")))
		web.doTo(fleet.VerbReboot, web.ids()[0])
		web.doTo(fleet.VerbReboot, web.ids()[1])
		s.awaitOp("reboot", 1)
		meanwhile(web)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 3}, web.images())
		assert.Equal(t, 6, web.check(harness.Limits{MaxLive: 4}).Creates)
	})
}

func TestRebootsDoNotHideABadRevision(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), scaler(3, probed, reboots("3")))
		web.awaitRevert(web.change("v1", muteImage))
		web.awaitSteady()
		assert.Zero(t, web.check(surgeOfOne(3)).Reboots)
	})
}

func TestManyInstancesOfALargeGroupAreRebootedInAFewCalls(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot("max_batch = 100", `poll_interval = "10s"`), scaler(1500, reboots("1")))
		s.cloud.impair(web.ids()[:500]...)
		time.Sleep(time.Minute)
		web.awaitSteady()
		assert.Equal(t, deeds{creates: 1500, reboots: 500}, deedsOf(web.verdict()))
		assert.Len(t, web.inService(), 1500)
		assert.Less(t, s.cloud.calls("Reboot"), 50)
	})
}
