package autoscale

import (
	"context"
	"time"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/measure"
)

// Options describes one group to Run. Its functions are called from Run's goroutine.
type Options struct {
	Group string
	// Policy has passed fleet.Spec.Validate.
	Policy fleet.Autoscale
	// Commands runs the metrics that are commands.
	Commands command.Runner
	// Current returns the group's desired size and its healthy instances. Without ok, as before the
	// first observation or while the group is paused, nothing is decided.
	Current func() (size, healthy int, ok bool)
	// Decided gets every decision, changed or not. Its warnings can quote a command's output, so
	// the group's secrets must be scrubbed from them.
	Decided func(Decision)
}

// Run decides at once, then at each interval and whenever a schedule starts or ends, until ctx ends.
// It starts with no history, so a failover or a new policy never shortens the wait before a scale-in.
func Run(ctx context.Context, options Options) {
	run(ctx, options, func(ctx context.Context, metric fleet.Metric) (float64, error) {
		return measure.Read(ctx, metric.Source, options.Commands, measure.Variable{Name: "REMUDA_GROUP", Value: options.Group})
	})
}

// readyPoll is how soon to ask again about a group that is not ready.
const readyPoll = 250 * time.Millisecond

type sampler func(context.Context, fleet.Metric) (float64, error)

func run(ctx context.Context, options Options, read sampler) {
	var history History
	for ctx.Err() == nil {
		started := time.Now()
		wait := min(readyPoll, options.Policy.Interval.Std())
		if _, healthyBefore, ok := options.Current(); ok {
			samples := sampleAll(ctx, options.Policy.Metrics, read)
			if size, healthy, ok := options.Current(); ok && ctx.Err() == nil {
				input := Input{options.Policy, size, carriers(size, healthyBefore, healthy), samples, history, time.Now()}
				var decision Decision
				decision, history = Decide(input)
				options.Decided(decision)
				wait = time.Until(nextRound(options.Policy, started, input.Now))
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// carriers says how many instances to credit with a load that was read while their number changed. One that became
// healthy meanwhile had no part in it, and one that left still had. The choice is the one that moves the size least.
func carriers(size, before, after int) int {
	if fewer := min(before, after); fewer < size {
		return fewer
	}
	return max(before, after)
}

func sampleAll(ctx context.Context, metrics []fleet.Metric, read sampler) map[string]Sample {
	return lo.FromEntries(parallel.Map(metrics, func(metric fleet.Metric, _ int) lo.Entry[string, Sample] {
		value, err := read(ctx, metric)
		return lo.Entry[string, Sample]{Key: metric.Name, Value: Sample{value, err}}
	}))
}

func nextRound(policy fleet.Autoscale, started, decided time.Time) time.Time {
	next := started.Add(policy.Interval.Std())
	for _, schedule := range policy.Schedules {
		if _, change := schedule.Window.At(decided); !change.IsZero() && change.Before(next) {
			next = change
		}
	}
	return next
}
