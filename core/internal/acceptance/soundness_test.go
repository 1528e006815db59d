package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// mishaps outlast a deadline of 30s, and say nothing about the revision.
var mishaps = map[string]func(group){
	"no core runs": func(g group) {
		g.crash()
		time.Sleep(time.Minute)
		g.start()
	},
	"a pause": func(g group) {
		g.do(fleet.VerbPause)
		time.Sleep(time.Minute)
		g.do(fleet.VerbResume)
	},
	"lists fail": func(g group) {
		g.edit("fail_rate = 0", "fail_rate = 1")
		g.restart()
		time.Sleep(time.Minute)
		g.edit("fail_rate = 1", "fail_rate = 0")
		g.restart()
	},
	"a slow hook": func(g group) {
		release := g.commands.hold(fleet.AfterHealthy)
		time.Sleep(time.Minute)
		release()
	},
	"two lists are empty": func(g group) {
		g.cloud.omit(2, g.ids()...)
		time.Sleep(time.Minute)
	},
}

func TestASoundRevisionOutlastsAMishap(t *testing.T) {
	t.Parallel()
	body := []string{probed, everyHook, update(`deadline = "30s"`, `min_healthy_time = "3s"`)}
	type kind struct {
		file   string
		size   int
		limits harness.Limits
	}
	for name, k := range map[string]kind{"web": {scaler(4, body...), 4, surgeOfOne(4)}, "db": {quorum(body...), 3, quorumOfThree}} {
		t.Run(name, func(t *testing.T) {
			forEach(t, mishaps, func(t *testing.T, s *site, mishap func(group)) {
				s.settle(lab(`boot_time = "2s"`, "fail_rate = 0"), k.file)
				g := s.group(name)
				change := g.change("v1", "v2")
				time.Sleep(1500 * time.Millisecond)
				mishap(g)
				g.finish(change)
				assert.Equal(t, map[string]int{"v2": k.size}, g.images())
				g.expect(k.limits, 2*k.size, k.size)
			})
		})
	}
}

func TestASoundRevisionCuresAGroupWhoseBreakerIsOpen(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed)
		ill := g.ids()
		s.cloud.silence(ill...)
		g.awaitPhase(fleet.Blocked, "max_unhealthy")
		g.change("v1", "v2")
		assert.Nil(t, g.awaitSteady().Reverted)
		assert.Equal(t, map[string]int{"v2": len(ill)}, g.images())
	})
}

func TestAMendedImageTakesOverFromABrokenOneInMidTrial(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed)
		size := len(g.ids())
		g.change("v1", muteImage)
		time.Sleep(5 * time.Second)
		g.finish(g.change(muteImage, "v2"))
		assert.Equal(t, map[string]int{"v2": size}, g.images())
		assert.Equal(t, 1, g.createsOf(muteImage))
	})
}

func TestARevertSkipsACanaryThatWasNeverPromoted(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, update("canary = 1", shortDeadline))
		size := len(g.ids())
		g.change("v1", "v2")
		g.awaitCanary()
		g.awaitRevert(g.change("v2", brokenImage))
		g.awaitSteady()
		assert.Equal(t, map[string]int{"v1": size}, g.images())
		assert.Equal(t, 1, g.createsOf("v2"))
	})
}

func TestAPromotionDoesNotPassToTheNextRevision(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, update("canary = 1", `min_healthy_time = "5s"`))
		g.change("v1", "v2")
		g.awaitCanary()
		g.do(fleet.VerbPromote)
		time.Sleep(time.Second)
		g.change("v2", "v3")
		time.Sleep(time.Minute)
		g.awaitCanary()
		assert.Equal(t, 1, g.peakOf("v3"))
	})
}

func TestEmptyingAGroupDoesNotEndATrial(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, probed, update("max_surge = 1", `deadline = "30s"`))
		change := web.change("v1", muteImage)
		time.Sleep(5 * time.Second)
		web.finish(web.scale(0))
		s.failOver()
		web.scale(8)
		web.awaitRevert(change)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v1": 8}, web.images())
		assert.Equal(t, 1, web.peakOf(muteImage))
	})
}

func TestATrialIsNotCoveredByARevisionThatNeverWorked(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.write(unhurried, scaler(4, probed, update(`deadline = "30s"`)))
		s.edit("v1", muteImage)
		s.start()
		web := s.web()
		web.awaitPhase(fleet.Blocked, "")
		launched := web.createsOf(muteImage)
		web.change(muteImage, "v2")
		web.scale(8)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 8}, web.images())
		assert.Equal(t, launched, web.createsOf(muteImage))
	})
}
