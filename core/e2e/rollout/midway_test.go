package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestANewApplySupersedesARollout(t *testing.T) {
	t.Parallel()
	s := scaler(t, 3, drainHook)
	rollout := s.rollUntilDrain()
	second := s.change("v2", "v3")
	exits(t, rollout.apply, 1, "superseded")
	rollout.release()
	second.Must()

	assert.Equal(t, map[string]int{"v3": 3}, s.images())
	assert.Equal(t, 3+1+3, s.check(surgeOfOne(3)).Creates, "v2 should have gone no further")
}

func TestARolloutOutlastsACoreKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]struct {
		start  func(t *testing.T) *site
		limits harness.Limits
	}{
		"scaler": {func(t *testing.T) *site { return scaler(t, 3, drainHook) }, surgeOfOne(3)},
		"quorum": {func(t *testing.T) *site { return quorum(t, drainHook) }, quorumOfThree},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := kind.start(t)
			rollout := s.rollUntilDrain()
			s.Kill()
			rollout.release()
			for steps := len(s.steps()); steps < 9; steps = len(s.steps()) {
				s.Start()
				harness.Eventually(t, "another step", func() bool { return len(s.steps()) > steps })
				s.Kill()
			}
			s.Start()
			rollout.apply.Must()

			assert.Equal(t, map[string]int{"v2": 3}, s.images())
			assert.Equal(t, 6, s.check(kind.limits).Creates)
			drains := map[string]int{}
			for _, run := range s.hookRuns(fleet.BeforeDestroy) {
				drains[run.ID]++
			}
			assert.Len(t, drains, 3)
			assert.Greater(t, drains[rollout.draining.ID], 1, "the drain that was cut short should have run again")
		})
	}
}
