// Package rollout decides which revision a launch gets, and when one is proven or has failed.
// G9 is read here: proof.go says when a revision becomes stable, and spread.go how far it gets before that.
// waves.go and gates.go say what each step on the way takes.
package rollout

import (
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/backoff"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// Rollout reads and writes one group's fleet.Rollout for one step. It keeps nothing of its own.
type Rollout struct {
	Step    *step.Step
	Store   *record.Store
	Index   *index.Index
	Backoff *backoff.Slots
	// Assumed takes the target as proven, for a preview of the whole rollout.
	Assumed bool
}

// UnderWay reports a rollout that has instances to replace or to try. One that has neither, as in an
// empty group, is dormant: its revision goes on trial with its first instance.
func (r *Rollout) UnderWay() bool {
	return r.Store.Rolling() && (r.Index.Any(func(c index.Class) bool { return c.Exists() && c.Trial }) || r.trialLaunches() > 0 || r.outdated())
}

// outdated reports that an instance of another revision exists or is coming, in a place that the target has.
func (r *Rollout) outdated() bool {
	for intent := range r.Store.Working() {
		if intent.Kind == fleet.Launch {
			if origin := r.Index.OfLaunch(&intent.Intent); !origin.Current && origin.Slot != nil {
				return true
			}
		}
	}
	return r.Index.Any(func(c index.Class) bool { return c.Exists() && c.Outdated() })
}

// trialLaunches counts the launches of unproven templates that can no longer be called off.
func (r *Rollout) trialLaunches() (count int) {
	for intent := range r.Store.Working() {
		if intent.Kind == fleet.Launch && intent.Stage != fleet.StagePrepare && r.Index.OfLaunch(&intent.Intent).Trial {
			count++
		}
	}
	return count
}

// places returns how many instances the group can have in service. A member on standby keeps its place.
func (r *Rollout) places() int {
	if r.Store.Policy.Kind == fleet.Quorum {
		return r.Store.Desired() - r.Index.In(index.Standby).Count(func(c index.Class) bool { return !c.Retiring })
	}
	return r.Store.Desired()
}

// atCanary reports a rollout whose canary has yet to be promoted.
func (r *Rollout) atCanary() bool {
	return r.Index.Update && r.Store.Policy.Update.Canary > 0 && !r.Store.Rollout.Promoted
}

func servesOnTrial(c index.Class) bool { return c.Trial && c.Serving() }

// served reports an instance on trial that has entered service, and is not known to have failed since.
func served(c index.Class) bool {
	return c.Trial && c.Phase == index.Active && c.Condition >= index.Missing && c.Condition != index.Unreachable
}
