package rollout_test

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
	t.Parallel()
	for _, budget := range []struct {
		surge, unavailable string
		limits             harness.Limits
	}{
		{"1", "0", harness.Limits{MaxLive: 7, MinHealthy: 6}},
		{"0", "2", harness.Limits{MaxLive: 6, MinHealthy: 4}},
		{"25%", "25%", harness.Limits{MaxLive: 8, MinHealthy: 5}},
	} {
		t.Run(fmt.Sprintf("surge %s unavailable %s", budget.surge, budget.unavailable), func(t *testing.T) {
			t.Parallel()
			s := scaler(t, 6, update(fmt.Sprintf("max_surge = %q\nmax_unavailable = %q", budget.surge, budget.unavailable)))
			s.change("v1", "v2").Must()

			assert.Equal(t, map[string]int{"v2": 6}, s.images())
			verdict := s.check(budget.limits)
			assert.Equal(t, budget.limits, harness.Limits{MaxLive: verdict.PeakLive, MinHealthy: verdict.LeastHealthy})
			assert.Equal(t, 12, verdict.Creates)
		})
	}
}

func TestACanaryAwaitsPromotionEvenAcrossACrash(t *testing.T) {
	t.Parallel()
	s := scaler(t, 4, update("canary = 1"))
	exits(t, s.change("v1", "v2"), 3, "remuda rollout promote web")
	assert.Equal(t, map[string]int{"v1": 3, "v2": 1}, s.images())

	s.Kill()
	s.Start()
	exits(t, s.Spawn("wait", "web"), 3)
	s.idle()
	assert.Equal(t, map[string]int{"v1": 3, "v2": 1}, s.images())

	s.Must("rollout", "promote", "web", "--wait")
	assert.Equal(t, map[string]int{"v2": 4}, s.images())
	assert.Equal(t, 8, s.check(surgeOfOne(4)).Creates)
	exits(t, s.Spawn("rollout", "promote", "web"), 1, "no canary")
}

func TestAQuorumsCanaryCanBeUndone(t *testing.T) {
	t.Parallel()
	s := quorum(t, update("canary = 1"))
	exits(t, s.change("v1", "v2"), 3)
	assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, s.images())

	s.Must("rollout", "undo", "db", "--yes", "--wait")
	assert.Equal(t, map[string]int{"v1": 3}, s.images())
	assert.Equal(t, []string{"-a", "+a", "-a", "+a"}, s.steps()[3:])
	s.check(quorumOfThree)
}

func TestAutoPromotionAwaitsTheCanarysHealth(t *testing.T) {
	t.Parallel()
	s := scaler(t, 4, update("canary = 1", "auto_promote = true", "max_surge = 4"))
	s.change("v1", "v2").Must()

	creates := s.entries("create")
	require.Len(t, creates, 8)
	canary, next := creates[4], creates[5]
	assert.False(t, next.Time.Before(canary.RunningAt), "the rollout went on before its canary was healthy")
	assert.Equal(t, map[string]int{"v2": 4}, s.images())
	s.check(harness.Limits{MaxLive: 8, MinHealthy: 4})
}

func TestAnOldInstanceStaysForMinHealthyTime(t *testing.T) {
	t.Parallel()
	s := scaler(t, 2, update("max_surge = 1", `min_healthy_time = "1500ms"`))
	s.change("v1", "v2").Must()

	successors, destroys := s.entries("create")[2:], s.entries("destroy")
	require.Len(t, successors, 2)
	require.Len(t, destroys, 2)
	for i, successor := range successors {
		assert.GreaterOrEqual(t, destroys[i].Time.Sub(successor.RunningAt), 1500*time.Millisecond)
	}
}

func TestIgnoredChangesReachOnlyNewInstances(t *testing.T) {
	t.Parallel()
	s := scaler(t, 2, update("ignore_changes = [image]"))
	s.change("v1", "v2").Must()
	s.Must("scale", "web", "3", "--wait")
	assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, s.images())
	assert.Zero(t, s.verdict().Destroys)

	s.change("[image]", "[]").Must()
	assert.Equal(t, map[string]int{"v2": 3}, s.images())
	assert.Equal(t, 2, s.check(surgeOfOne(3)).Destroys)
}

func TestAProtectedInstanceHoldsUpTheEndOfARollout(t *testing.T) {
	t.Parallel()
	s := scaler(t, 3)
	kept := s.verdict().IDs()[0]
	s.Must("protect", "web", kept)
	exits(t, s.change("v1", "v2"), 1, "remuda unprotect web "+kept)
	assert.Equal(t, map[string]int{"v1": 1, "v2": 2}, s.images())
	exits(t, s.Spawn("replace", "web", kept, "--yes"), 1, "unprotect")
	exits(t, s.Spawn("destroy", "web", "--yes"), 1, "unprotect")
	s.idle()
	assert.Contains(t, s.verdict().IDs(), kept)

	s.Must("unprotect", "web", kept)
	s.Must("wait", "web")
	assert.Equal(t, map[string]int{"v2": 3}, s.images())
	s.check(surgeOfOne(3))
}

func TestScalingInSparesAProtectedInstance(t *testing.T) {
	t.Parallel()
	s := scaler(t, 1)
	s.Must("scale", "web", "2", "--wait")
	newest := s.verdict().IDs()[1]
	s.Must("protect", "web", newest)
	s.Must("scale", "web", "1", "--wait")
	assert.Equal(t, []string{newest}, s.verdict().IDs())

	s.Must("scale", "web", "0")
	s.AwaitPhase("web", fleet.Blocked, "protected")
	assert.Equal(t, []string{newest}, s.verdict().IDs())
}
