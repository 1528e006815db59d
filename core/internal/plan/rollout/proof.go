package rollout

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// Steer fails, completes or promotes the rollout. listed says that every provider is sound.
func (r *Rollout) Steer(listed bool) {
	if !r.Store.Rolling() || r.keepJoiners() {
		return
	}
	if !r.Store.Rollout.Served && r.Index.Any(servesOnTrial) {
		r.Store.Edit().Rollout.Served = true
	}
	if r.Store.Rollout.Halted == nil {
		if failure := r.failure(); !failure.None() {
			r.fail(failure)
			return
		}
	}
	switch {
	case listed && r.proven():
		r.complete()
	case r.Store.Policy.Update.AutoPromote && r.AwaitsPromotion():
		r.Store.Edit().Rollout.Promoted = true
		r.Step.Announce(fleet.Info, "rollout-promoted", cause.Cause{Code: cause.Promoted, Revision: r.Store.Target})
	}
}

// keepJoiners adds to the stable revision each member that it lacks and that has served on a template which is
// no longer the target's, so that the member has something to come back on. It reports whether there was any.
func (r *Rollout) keepJoiners() bool {
	if r.Store.Policy.Kind != fleet.Quorum {
		return false
	}
	stable := *r.Index.Stable
	for _, it := range r.Index.All(func(c index.Class) bool {
		return c.Exists() && c.Phase <= index.Draining && c.Outdated() && !c.OnStable && !c.New
	}) {
		if made := it.Origin; made.Template != nil && it.Launch != "" && stable.Slot(it.Member) == nil && r.Store.Members()[it.Member].Reason == fleet.Replace {
			stable.Slots = slices.SortedFunc(slices.Values(append(slices.Clip(stable.Slots), *made.Template)), func(a, b fleet.Slot) int { return cmp.Compare(a.Name, b.Name) })
			stable.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(stable.Secrets, r.Store.Revision(made.Revision).Secrets))))
		}
	}
	grown := len(stable.Slots) > len(r.Index.Stable.Slots)
	if grown {
		r.Store.Edit().PutRevision(stable)
	}
	return grown
}

// proven is the rule by which a revision becomes the stable one. Only a group's first revision, and the
// templates that a revert goes back to, are stable without it. Trial marks the instances that were launched
// from a template which the stable revision lacks, and Unproven says that the target has such a template.
func (r *Rollout) proven() bool {
	x := r.Index
	// Nothing may be left of another revision, and an instance that no list shows could be of any.
	if r.outdated() || x.Any(func(c index.Class) bool { return c.Exists() && c.Condition == index.Missing }) {
		return false
	}
	if !x.Unproven {
		return true // the stable revision has proven each of its templates already
	}
	// The group must be whole, so that having few instances or none is no way past the trial.
	whole := x.Count(func(c index.Class) bool { return c.Current && c.Staying() && !c.New }) >= r.Store.Desired()
	seenHealthy := x.Any(servesOnTrial)
	inDoubt := r.trialLaunches() > 0 || x.Any(func(c index.Class) bool {
		return c.Trial && c.Staying() && c.Health() != fleet.Healthy && !c.Protected
	})
	return whole && seenHealthy && !inDoubt && !r.atCanary() && r.Store.Rollout.Halted == nil
}

func (r *Rollout) complete() {
	if r.Index.Update {
		r.Step.Announce(fleet.Info, "rollout-complete", cause.Cause{Code: cause.RolledOut, Revision: r.Store.Target})
	}
	r.stabilise()
}

func (r *Rollout) stabilise() {
	g := r.Store.Edit()
	proven := *g.Revision(g.Target)
	proven.Proven, proven.Failure = true, ""
	g.PutRevision(proven)
	g.Stable, g.Rollout = g.Target, fleet.Rollout{}
}

// AwaitsPromotion reports that the canaries are in service: as many as are asked for, or as the group has room for.
func (r *Rollout) AwaitsPromotion() bool {
	if !r.atCanary() || r.Store.Rollout.Halted != nil {
		return false
	}
	canaries := r.Index.Count(servesOnTrial)
	others := r.Index.Count(func(c index.Class) bool { return !c.Trial && c.Living() && !c.Retiring && (c.Current || c.Protected) })
	return canaries > 0 && canaries >= min(r.Store.Policy.Update.Canary, r.Store.Desired()-others)
}
