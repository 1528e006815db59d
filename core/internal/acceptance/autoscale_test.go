package acceptance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// autoscaled is the group "web", sized by the given settings.
func autoscaled(settings []string, body ...string) string {
	return groupBlock("web", append(body, block("autoscale", append(settings, `interval = "1s"`)...))...)
}

var queueMetric = block(`metric "queue"`, `command = ["queue"]`, "per_instance = 10")

// awaitSize waits until the group is steady with so many instances, and returns them.
func (g group) awaitSize(size int) []string {
	g.t.Helper()
	g.await(fmt.Sprint("the size ", size), func(s fleet.GroupStatus) bool { return s.Phase == fleet.Steady && s.Desired == size })
	require.Len(g.t, g.ids(), size)
	return g.ids()
}

func (g group) awaitWarning(text string) {
	g.t.Helper()
	g.await("a warning of "+text, func(s fleet.GroupStatus) bool { return strings.Contains(strings.Join(s.Warnings, "\n"), text) })
}

func TestAGroupGoesToZeroAndComesBack(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.commands.read(20)
		s.settle(unhurried, autoscaled([]string{"min = 0", "max = 5", `scale_in_after = "1s"`, queueMetric}))
		web := s.web()
		web.awaitSize(2)

		s.commands.read(math.NaN())
		web.awaitWarning("metric queue")
		s.idle(time.Minute)

		s.commands.read(0)
		web.awaitSize(0)
		s.restart()
		web.awaitSize(0)
		s.commands.read(1)
		web.awaitSize(1)
	})
}

func TestANoisyMetricSizesAGroupWithoutFlapping(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.commands.read(40)
		s.settle(unhurried, autoscaled([]string{"min = 1", "max = 6", `scale_in_after = "30s"`, queueMetric}))
		web := s.web()
		peak := web.awaitSize(4)

		noise := rand.New(rand.NewPCG(1, 2))
		s.commands.follow(func() float64 { return []float64{3, 17, 38, 40, 42}[noise.IntN(5)] })
		demands := map[string]bool{}
		for range 60 {
			s.idle(time.Second)
			demands[web.status().SizeReason] = true
		}
		require.Greater(t, len(demands), 2, "the noise should have reached the core")

		// The metric goes while the group is waiting to shrink.
		s.commands.read(20)
		s.idle(5 * time.Second)
		s.commands.follow(nil)
		web.awaitWarning("metric queue")
		s.idle(time.Minute)

		s.commands.read(20)
		assert.Subset(t, peak, web.awaitSize(2))
	})
}

func TestAScheduleHoldsAcrossARestart(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		now := time.Now().In(time.FixedZone("Kathmandu", (5*60+45)*60))
		shift := func(name string, from time.Duration, size int) string {
			start := now.Add(from)
			return block(fmt.Sprintf("schedule %q", name), fmt.Sprintf(`cron = "%d %d * * *"`, start.Minute(), start.Hour()),
				`duration = "1h"`, `timezone = "Asia/Kathmandu"`, fmt.Sprint("min = ", size))
		}
		s.settle(lab(), autoscaled([]string{
			"min = 1", "max = 9", `scale_in_after = "2s"`,
			shift("over", -2*time.Hour, 8), shift("now", -20*time.Minute, 3), shift("later", time.Hour, 9),
		}))
		web := s.web()
		old := web.awaitSize(3)

		s.crash()
		s.cloud.kill(old[0])
		s.start()
		web.awaitSteady()
		s.idle(time.Minute)
		web.expect(harness.Limits{MaxLive: 3}, 4, 0)
		assert.Len(t, web.ids(), 3)
		assert.Contains(t, web.status().SizeReason, "schedule now sets a minimum of 3")
	})
}

func TestTheScheduleExampleGrowsAndShrinksWithinAMinute(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.copyExample("schedule")
		s.start()
		desktops := s.group("desktops")
		desktops.awaitSize(12)
		desktops.awaitSize(0) // fake time begins on a Saturday night
		assert.Equal(t, 12, desktops.verdict().PeakLive)
	})
}

func TestARolloutDoesNotMoveAnAutoscaledSize(t *testing.T) {
	type rollout struct {
		min    int
		budget string
		limits harness.Limits
	}
	forEach(t, map[string]rollout{
		"surge":       {8, "", harness.Limits{MaxLive: 10, MinHealthy: 8}},
		"unavailable": {1, "max_surge = 0\nmax_unavailable = 2", harness.Limits{MaxLive: 8, MinHealthy: 6}},
	}, func(t *testing.T, s *site, r rollout) {
		s.commands.read(57)
		s.settle(unhurried, groupBlock("web", update(r.budget, `min_healthy_time = "500ms"`), block("autoscale",
			"min = 8", "max = 40", `interval = "100ms"`, `scale_in_after = "100ms"`, block(`metric "memory"`, `command = ["memory"]`, "target = 60"))))
		web := s.web()
		web.finish(web.change("min = 8", fmt.Sprint("min = ", r.min)))
		web.finish(web.change("v1", "v2"))

		assert.Equal(t, map[string]int{"v2": 8}, web.images())
		web.expect(r.limits, 16, 8)
	})
}
