package autoscale

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/measure"
)

// simulation is a group on fake time, which starts at midnight UTC on 1 January 2000.
type simulation struct {
	policy fleet.Autoscale
	size   int
	// load and ready are given the time since the start.
	load  func(elapsed time.Duration) (float64, error)
	ready func(elapsed time.Duration) bool
}

// changes runs one leader after another, each for its term, and lists each change of size.
func (s simulation) changes(t *testing.T, terms ...time.Duration) (changes []string) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		options := Options{
			Policy:  s.policy,
			Current: func() (int, int, bool) { return s.size, s.size, s.ready == nil || s.ready(time.Since(start)) },
			Decided: func(decision Decision) {
				if decision.Size != s.size {
					changes = append(changes, fmt.Sprintf("%d at %s", decision.Size, time.Since(start)))
				}
				s.size = decision.Size
			},
		}
		for _, term := range terms {
			ctx, cancel := context.WithTimeout(t.Context(), term)
			run(ctx, options, func(context.Context, fleet.Metric) (float64, error) { return s.load(time.Since(start)) })
			cancel()
		}
	})
	return changes
}

func idle(time.Duration) (float64, error) { return 0, nil }

func TestAGroupGoesToZeroAndComesBack(t *testing.T) {
	jobs := []float64{50, 20, 0, 5}
	group := simulation{policy: policy(queue), load: func(elapsed time.Duration) (float64, error) {
		return jobs[elapsed/(10*time.Minute)], nil
	}}
	assert.Equal(t, []string{"5 at 0s", "2 at 15m0s", "0 at 25m0s", "1 at 30m0s"}, group.changes(t, 39*time.Minute))
}

func TestAFailoverRestartsTheWindow(t *testing.T) {
	group := simulation{policy: policy(queue), size: 9, load: idle}
	assert.Equal(t, []string{"0 at 9m1s"}, group.changes(t, 4*time.Minute+time.Second, time.Hour))
}

func TestAPauseRestartsTheWindow(t *testing.T) {
	group := simulation{policy: policy(queue), size: 9, load: idle, ready: func(elapsed time.Duration) bool {
		return elapsed < time.Minute || elapsed >= 10*time.Minute
	}}
	assert.Equal(t, []string{"0 at 15m0s"}, group.changes(t, time.Hour))
}

func TestAnOutageChangesNothingAndRestartsTheWindow(t *testing.T) {
	group := simulation{policy: policy(queue), size: 9, load: func(elapsed time.Duration) (float64, error) {
		return 0, lo.Ternary(elapsed > time.Minute && elapsed < time.Hour, errors.New("down"), nil)
	}}
	assert.Equal(t, []string{"0 at 1h5m0s"}, group.changes(t, 2*time.Hour))
}

func TestNoiseCausesNoFlapping(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	group := simulation{policy: policy(queue), size: 20, load: func(time.Duration) (float64, error) {
		return 200 * (0.85 + 0.3*random.Float64()), nil
	}}
	changes := group.changes(t, 6*time.Hour)
	assert.LessOrEqual(t, len(changes), 2, "%v", changes)
}

func TestASlowMetricStillAllowsScaleIn(t *testing.T) {
	frequent := policy(queue)
	frequent.Interval = fleet.Duration(time.Second)
	group := simulation{policy: frequent, size: 9, load: func(time.Duration) (float64, error) {
		time.Sleep(measure.Timeout)
		return 0, nil
	}}
	assert.Equal(t, []string{"0 at 5m10s"}, group.changes(t, time.Hour))
}

func TestASchedule(t *testing.T) {
	scheduled := policy()
	scheduled.Min, scheduled.Interval = 1, fleet.Duration(7*time.Hour)
	scheduled.ScaleInAfter = 0
	scheduled.Schedules = []fleet.Schedule{{Name: "day", Min: 10, Window: fleet.Window{
		Cron: "0 8 * * *", Duration: fleet.Duration(10 * time.Hour), Timezone: "Europe/Berlin",
	}}}
	group := simulation{policy: scheduled, size: 1}
	want := []string{"10 at 7h0m0s", "1 at 17h0m0s"}
	assert.Equal(t, want, group.changes(t, 24*time.Hour))
	assert.Equal(t, want, group.changes(t, 12*time.Hour, 12*time.Hour), "with a restart in mid-window")

	group.ready = func(elapsed time.Duration) bool { return elapsed > 7*time.Hour+time.Minute }
	assert.Equal(t, []string{"10 at 7h1m0.25s", "1 at 17h0m0s"}, group.changes(t, 24*time.Hour), "having missed the start")
}

func TestNothingIsDecidedOnceTheTermHasEnded(t *testing.T) {
	group := simulation{policy: policy(queue), load: func(time.Duration) (float64, error) {
		time.Sleep(2 * time.Second)
		return 50, nil
	}}
	assert.Empty(t, group.changes(t, time.Second))
}

func TestInstancesThatComeOrGoDuringASampleMoveNothing(t *testing.T) {
	immediate := policy(cpu)
	immediate.ScaleInAfter = 0
	// Each reading is what a group of 8 at its target shows with the first number of instances.
	for value, healthy := range map[float64][]int{0.48: {10, 8}, 0.8: {6, 8}} {
		ctx, cancel := context.WithCancel(t.Context())
		now := healthy[0]
		run(ctx, Options{
			Policy:  immediate,
			Current: func() (int, int, bool) { return 8, now, true },
			Decided: func(decision Decision) {
				assert.Equal(t, 8, decision.Size, "%v healthy: %s", healthy, decision.Reason)
				cancel()
			},
		}, func(context.Context, fleet.Metric) (float64, error) {
			now = healthy[1]
			return value, nil
		})
		cancel()
	}
}

func TestRunSamplesARealCommandInTheConfigurationsFolder(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "web.jobs"), []byte("35\n"), 0o644))
	metric := queue
	metric.Command = []string{"sh", "-c", `cat "$REMUDA_GROUP.jobs"`}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got Decision
	Run(ctx, Options{
		Group: "web", Policy: policy(metric), Commands: command.In(dir),
		Current: func() (int, int, bool) { return 1, 1, true },
		Decided: func(decision Decision) { got = decision; cancel() },
	})
	assert.Equal(t, Decision{Size: 4, Reason: "metric queue is 35 at 10 per instance, which needs 4"}, got)
}
