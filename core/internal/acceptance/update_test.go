package acceptance

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestARolloutUsesItsBudgetAndNoMore(t *testing.T) {
	type budget struct {
		surge, unavailable string
		limits             harness.Limits
	}
	forEach(t, map[string]budget{
		"surge":       {"1", "0", harness.Limits{MaxLive: 7, MinHealthy: 6}},
		"unavailable": {"0", "2", harness.Limits{MaxLive: 6, MinHealthy: 4}},
		"percentages": {"25%", "25%", harness.Limits{MaxLive: 8, MinHealthy: 5}},
	}, func(t *testing.T, s *site, b budget) {
		web := s.steadyScaler(6, update(fmt.Sprintf("max_surge = %q\nmax_unavailable = %q", b.surge, b.unavailable)))
		web.finish(web.change("v1", "v2"))

		assert.Equal(t, map[string]int{"v2": 6}, web.images())
		verdict := web.check(b.limits)
		assert.Equal(t, b.limits, harness.Limits{MaxLive: verdict.PeakLive, MinHealthy: verdict.LeastHealthy})
		assert.Equal(t, 12, verdict.Creates)
	})
}

func TestAutoPromotionAwaitsTheCanarysHealth(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, update("canary = 1", "auto_promote = true", "max_surge = 4"))
		web.finish(web.change("v1", "v2"))

		creates := s.entries("create")
		require.Len(t, creates, 8)
		canary, next := creates[4], creates[5]
		assert.False(t, next.Time.Before(canary.RunningAt), "the rollout went on before its canary was healthy")
		assert.Equal(t, map[string]int{"v2": 4}, web.images())
		web.check(harness.Limits{MaxLive: 8, MinHealthy: 4})
	})
}

func TestAnOldInstanceStaysForMinHealthyTime(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(2, update("max_surge = 1", `min_healthy_time = "1500ms"`))
		web.finish(web.change("v1", "v2"))

		successors, destroys := s.entries("create")[2:], s.entries("destroy")
		require.Len(t, successors, 2)
		require.Len(t, destroys, 2)
		for i, successor := range successors {
			assert.GreaterOrEqual(t, destroys[i].Time.Sub(successor.RunningAt), 1500*time.Millisecond)
		}
	})
}

func TestIgnoredChangesReachOnlyNewInstances(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(2, update("ignore_changes = [image]"))
		web.finish(web.change("v1", "v2"))
		web.finish(web.scale(3))
		assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, web.images())
		assert.Zero(t, web.verdict().Destroys)

		web.finish(web.change("[image]", "[]"))
		assert.Equal(t, map[string]int{"v2": 3}, web.images())
		assert.Equal(t, 2, web.check(surgeOfOne(3)).Destroys)
	})
}

func TestScalingInKeepsAProtectedInstance(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(1)
		web.finish(web.scale(2))
		newest := web.ids()[1]
		web.doTo(fleet.VerbProtect, newest)
		web.finish(web.scale(1))
		assert.Equal(t, []string{newest}, web.ids())

		web.scale(0)
		web.awaitPhase(fleet.Blocked, "protected")
		assert.Equal(t, []string{newest}, web.ids())
	})
}

func TestAPausedRolloutChangesNothingButIsStillWatched(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(3, drainHook)
		rollout := web.rollUntilDrain()
		web.do(fleet.VerbPause)
		web.awaitPhase(fleet.Paused, "remuda resume web")
		rollout.release()

		s.cloud.kill(web.ids()[3])
		web.await("to notice the loss", func(status fleet.GroupStatus) bool { return status.UpToDate == 0 })
		s.idle(time.Minute)
		assert.Equal(t, map[string]int{"v1": 3}, web.images())
		assert.Equal(t, fleet.Paused, web.status().Phase)

		web.do(fleet.VerbResume)
		web.finish(rollout.change)
		assert.Equal(t, map[string]int{"v2": 3}, web.images())
		web.check(surgeOfOne(3))
	})
}

func TestANewApplyInAQuorumStillTakesOneMemberAtATime(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(drainHook)
		rollout := db.rollUntilDrain()
		second := db.change("v2", "v3")
		db.await("the first change to be superseded", func(status fleet.GroupStatus) bool { return status.Change > rollout.change.Change })
		rollout.release()
		db.finish(second)

		assert.Equal(t, map[string]int{"v3": 3}, db.images())
		assert.Equal(t, []string{"-a", "+a", "-b", "+b", "-c", "+c"}, db.steps()[3:])
		db.check(quorumOfThree)
	})
}

func TestScalingInMidRollout(t *testing.T) {
	forEach(t, map[string]int{"from 4 to 2": 2, "from 4 to 7": 7}, func(t *testing.T, s *site, size int) {
		web := s.steadyScaler(4, update("max_surge = 1"), drainHook)
		rollout := web.rollUntilDrain()
		web.scale(size)
		rollout.release()
		web.finish(rollout.change)

		assert.Equal(t, map[string]int{"v2": size}, web.images())
		verdict := web.check(harness.Limits{MaxLive: max(4, size) + 1, MinHealthy: min(4, size)})
		assert.Equal(t, 4+size, verdict.Creates, "every new instance should have had the new image, and stayed")
	})
}
