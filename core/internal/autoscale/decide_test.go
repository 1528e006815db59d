package autoscale

import (
	"errors"
	"flag"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	interval = 15 * time.Second
	window   = 5 * time.Minute
)

var (
	queue = fleet.Metric{Name: "queue", PerInstance: 10}
	cpu   = fleet.Metric{Name: "cpu", Target: 0.6}
	noon  = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
)

func policy(metrics ...fleet.Metric) fleet.Autoscale {
	return fleet.Autoscale{Max: 100, Interval: fleet.Duration(interval), ScaleInAfter: fleet.Duration(window), Metrics: metrics}
}

func TestOneMetricsDemand(t *testing.T) {
	for _, test := range []struct {
		name          string
		metric        fleet.Metric
		value         float64
		size, healthy int
		want          int
	}{
		{"rounds up", queue, 41, 2, 2, 5},
		{"leaves zero for any work", queue, 1e-12, 0, 0, 1},
		{"goes to zero", queue, 0, 1, 1, 0},
		{"tolerates a little more", queue, 220, 20, 20, 20},
		{"tolerates a little less", queue, 180, 20, 20, 20},
		{"follows more than that", queue, 221, 20, 20, 23},
		{"follows less than that", queue, 179, 20, 20, 18},
		{"stops at the maximum", queue, math.MaxFloat64, 1, 1, 100},
		{"ignores rounding errors", fleet.Metric{Name: "m", PerInstance: 0.3}, 2.1, 1, 1, 7},
		{"scales a utilisation", cpu, 0.9, 10, 10, 15},
		{"counts booting instances", cpu, 0.9, 15, 10, 15},
		{"adds to booting instances", cpu, 1.2, 15, 10, 20},
		{"never shrinks an overloaded group", cpu, 0.7, 20, 5, 20},
		{"holds with nothing healthy", cpu, 0, 5, 0, 5},
		{"shrinks an idle group", cpu, 0.3, 10, 10, 5},
		{"counts the load on surged instances", cpu, 0.48, 8, 10, 8},
		{"is not raised by surge", cpu, 0.57, 8, 10, 8},
		{"is not raised by instances that are leaving", cpu, 0.6, 5, 20, 5},
		{"is not lowered by unavailable instances", cpu, 0.57, 8, 6, 8},
		{"grows during surge, by the size", cpu, 0.9, 8, 10, 12},
		{"shrinks during surge, by the healthy", cpu, 0.3, 8, 10, 5},
		{"shrinks with some unavailable, by the size", cpu, 0.3, 8, 6, 4},
		{"leaves zero for a utilisation", cpu, 0.5, 0, 0, 1},
	} {
		immediate := policy(test.metric)
		immediate.ScaleInAfter = 0
		samples := map[string]Sample{test.metric.Name: {Value: test.value}}
		decision, _ := Decide(Input{Policy: immediate, Size: test.size, Healthy: test.healthy, Samples: samples, Now: noon})
		assert.Equal(t, test.want, decision.Size, "%s: %s", test.name, decision.Reason)
	}
}

// An average that suits the size must hold it through a rollout, whether or not it follows the instances' number.
func TestReplacingInstancesNeverMovesTheSize(t *testing.T) {
	immediate := policy(cpu)
	immediate.ScaleInAfter = 0
	for size := 1; size <= 40; size++ {
		for healthy := 1; healthy <= 2*size; healthy++ {
			for _, usual := range []float64{0.55, 0.6, 0.65} {
				for _, value := range []float64{usual, usual * float64(size) / float64(healthy)} {
					samples := map[string]Sample{"cpu": {Value: value}}
					decision, _ := Decide(Input{Policy: immediate, Size: size, Healthy: healthy, Samples: samples, Now: noon})
					require.Equal(t, size, decision.Size, "with %d healthy: %s", healthy, decision.Reason)
				}
			}
		}
	}
}

func TestAnUnusableMetricHoldsTheSizeButLetsOthersRaiseIt(t *testing.T) {
	immediate := policy(cpu, queue)
	immediate.ScaleInAfter = 0
	for want, samples := range map[string]map[string]Sample{
		"metric cpu: refused":                             {"cpu": {Err: errors.New("refused")}},
		"metric cpu: its value is NaN, which is no load":  {"cpu": {Value: math.NaN()}},
		"metric cpu: its value is +Inf, which is no load": {"cpu": {Value: math.Inf(1)}},
		"metric cpu: its value is -1, which is no load":   {"cpu": {Value: -1}},
		"metric cpu: it was not sampled":                  {},
	} {
		input := Input{Policy: immediate, Size: 8, Healthy: 8, Samples: samples, Now: noon}
		samples["queue"] = Sample{Value: 0}
		decision, _ := Decide(input)
		assert.Equal(t, Decision{8, "metric cpu is unavailable, which holds the size", []string{want}}, decision)
		samples["queue"] = Sample{Value: 120}
		decision, _ = Decide(input)
		assert.Equal(t, Decision{12, "metric queue is 120 at 10 per instance, which needs 12", []string{want}}, decision)
	}
}

func TestBoundsApplyAtOnce(t *testing.T) {
	bounded := policy(queue)
	bounded.Min, bounded.Max = 3, 6
	decide := func(size int, sample Sample) Decision {
		decision, _ := Decide(Input{Policy: bounded, Size: size, Samples: map[string]Sample{"queue": sample}, Now: noon})
		return decision
	}
	assert.Equal(t, 3, decide(0, Sample{Err: errors.New("down")}).Size)
	assert.Equal(t, Decision{Size: 6, Reason: "the minimum is 3; holding 6 until demand has been lower for 5m0s"}, decide(50, Sample{}))
	assert.Equal(t, Decision{
		Size:     6,
		Reason:   "metric queue is 90 at 10 per instance, which needs 9; limited to the maximum",
		Warnings: []string{"demand is above the autoscale maximum of 6"},
	}, decide(4, Sample{Value: 90}))
}

// The model keeps every reading. A scale-in needs a whole window of good ones, taken by one leader
// without a break, and none of them may need more than the new size.
func TestScaleInFollowsAWholeWindowOfLowerDemand(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	scaleIns := 0
	rapid.Check(t, func(t *rapid.T) {
		type reading struct {
			at     time.Time
			sample Sample
		}
		short := policy(queue)
		short.ScaleInAfter = fleet.Duration(3 * interval)
		input := Input{Policy: short, Size: rapid.IntRange(0, 100).Draw(t, "size"), Now: noon}
		var watched []reading
		for range 100 {
			sample := Sample{Value: float64(rapid.IntRange(0, 1000).Draw(t, "jobs"))}
			switch rapid.IntRange(0, 30).Draw(t, "trouble") {
			case 10:
				input.History, watched = History{}, nil
			case 11:
				input.Now, watched = input.Now.Add(time.Hour), nil
			case 12:
				sample = Sample{Err: errors.New("down")}
			}
			input.Now, input.Samples = input.Now.Add(interval), map[string]Sample{"queue": sample}
			watched = append(watched, reading{input.Now, sample})
			decision, history := Decide(input)

			require.GreaterOrEqual(t, float64(decision.Size)*10*(1+tolerance)+1e-6, sample.Value, "scale-out is immediate")
			if decision.Size < input.Size {
				scaleIns++
				require.Greater(t, len(watched), 3)
				for _, past := range watched[len(watched)-4:] {
					require.NoError(t, past.sample.Err)
					require.LessOrEqual(t, past.sample.Value, float64(decision.Size)*10*(1+tolerance)+1e-6)
				}
			}
			input.Size, input.History = decision.Size, history
		}
	})
	assert.Greater(t, scaleIns, 100)
}
