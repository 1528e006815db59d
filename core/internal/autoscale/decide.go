// Package autoscale sizes a scaler from its metrics and schedules.
//
// Decide is pure. Run samples the metrics and calls it at each interval.
package autoscale

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// tolerance is how far a load may stray from what the group is sized for before the size follows.
const tolerance = 0.1

// Sample is one reading of a metric, or why there is none.
type Sample struct {
	Value float64
	Err   error
}

// Input is all that a decision rests on.
type Input struct {
	Policy fleet.Autoscale
	// Size is the group's desired size, so instances that are still booting count.
	Size int
	// Healthy is how many instances carry the load.
	Healthy int
	// Samples are keyed by the metric's name.
	Samples map[string]Sample
	History History
	Now     time.Time
}

// Decision is the size that a group should have, and why.
type Decision struct {
	Size   int
	Reason string
	// Warnings name the metrics that could not be read, and demand that the maximum cuts off.
	Warnings []string
}

// demand is a size that something asks for.
type demand struct {
	size int
	why  string
}

// Decide returns the size for now, and the history for the next decision. The largest demand wins.
// A group grows at once, and shrinks only to the largest size wanted within Policy.ScaleInAfter.
func Decide(in Input) (Decision, History) {
	policy := in.Policy
	demands, warnings := metricDemands(in)
	wanted := slices.MaxFunc(append(demands, floors(policy, in.Now)...), func(a, b demand) int { return a.size - b.size })
	if wanted.size > policy.Max {
		warnings = append(warnings, fmt.Sprintf("demand is above the autoscale maximum of %d", policy.Max))
		wanted = demand{policy.Max, wanted.why + "; limited to the maximum"}
	}

	history := in.History.record(in.Size, wanted.size, in.Now, policy)
	decision := Decision{Size: wanted.size, Reason: wanted.why, Warnings: warnings}
	if held := min(history.peaks[0].size, in.Size, policy.Max); held > wanted.size {
		decision.Size = held
		decision.Reason = fmt.Sprintf("%s; holding %d until demand has been lower for %s", wanted.why, held, policy.ScaleInAfter)
	}
	return decision, history
}

// floors are the demands that stand whatever the load.
func floors(policy fleet.Autoscale, now time.Time) []demand {
	demands := []demand{{policy.Min, fmt.Sprintf("the minimum is %d", policy.Min)}}
	for _, schedule := range policy.Schedules {
		if open, _ := schedule.Window.At(now); open {
			demands = append(demands, demand{schedule.Min, fmt.Sprintf("schedule %s sets a minimum of %d", schedule.Name, schedule.Min)})
		}
	}
	return demands
}

func metricDemands(in Input) (demands []demand, warnings []string) {
	for _, metric := range in.Policy.Metrics {
		value, err := usable(in.Samples, metric.Name)
		if err != nil {
			// Its demand could be anything, so the group may grow for another but not shrink.
			demands = append(demands, demand{in.Size, fmt.Sprintf("metric %s is unavailable, which holds the size", metric.Name)})
			warnings = append(warnings, fmt.Sprintf("metric %s: %v", metric.Name, err))
			continue
		}
		demands = append(demands, metricDemand(metric, value, in.Size, in.Healthy))
	}
	return demands, warnings
}

func usable(samples map[string]Sample, name string) (float64, error) {
	sample, ok := samples[name]
	switch {
	case !ok:
		return 0, errors.New("it was not sampled")
	case sample.Err != nil:
		return 0, sample.Err
	case math.IsNaN(sample.Value) || math.IsInf(sample.Value, 0) || sample.Value < 0:
		return 0, fmt.Errorf("its value is %v, which is no load", sample.Value)
	}
	return sample.Value, nil
}

func metricDemand(metric fleet.Metric, value float64, size, healthy int) demand {
	var load float64 // In instances.
	var why string
	if metric.PerInstance > 0 {
		load = value / metric.PerInstance
		why = fmt.Sprintf("metric %s is %.6g at %.6g per instance", metric.Name, value, metric.PerInstance)
	} else {
		why = fmt.Sprintf("metric %s is %.6g against a target of %.6g", metric.Name, value, metric.Target)
		if healthy == 0 && size > 0 {
			return demand{size, why + ", but no instance is healthy, which holds the size"}
		}
		load = averageLoad(value/metric.Target, size, healthy)
		if healthy < size && value > metric.Target && load == float64(size) {
			why += ", with more instances on their way"
		}
	}
	if size > 0 && math.Abs(load/float64(size)-1) <= tolerance+roundingError {
		return demand{size, fmt.Sprintf("%s, which suits %d", why, size)}
	}
	wanted := int(min(math.Ceil(load*(1-roundingError)), fleet.MaxSize+1))
	return demand{wanted, fmt.Sprintf("%s, which needs %d", why, wanted)}
}

// averageLoad turns an average's ratio to its target into instances. While the healthy instances are more or
// fewer than the size, the average may have followed their number, as CPU use does, or not, as memory use may.
// So the load is the nearest to the size that either allows: neither surge nor booting instances move it.
func averageLoad(ratio float64, size, healthy int) float64 {
	lower, higher := ratio*float64(max(min(size, healthy), 1)), ratio*float64(max(size, healthy, 1))
	return min(max(float64(size), lower), higher)
}

// roundingError keeps 0.3 / 0.1 and its like from costing an instance.
const roundingError = 1e-9
