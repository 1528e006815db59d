package rollout

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// Steer fails, halts or completes the rollout, or takes it to its next wave. listed says that every provider is sound.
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
	w := r.wave()
	r.timeBake(w)
	switch vouched, awaits := r.vouched(w); {
	case listed && r.proven():
		r.complete()
	case vouched && !w.last() && (!w.canary || r.Store.Policy.Update.AutoPromote):
		r.pass(w)
	case !awaits.None():
		r.Step.Note(awaits)
		if silence := r.silence(w); !silence.None() {
			r.halt(r.scrubbed(silence)) // nothing speaks against the revision, so it is not reverted
		}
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
		return c.Exists() && c.Phase <= index.Draining && c.Outdated() && !c.OnStable && !c.New && !c.Unserved
	}) {
		if made := it.Origin; made.Template != nil && made.Launched() && stable.Slot(it.Member) == nil && r.Store.Members()[it.Member].Reason == fleet.Replace {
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
	if !r.Index.Unproven {
		return r.alone() // the stable revision has proven each of its templates already
	}
	// Its canary has been promoted, each earlier wave has passed, and the last has filled, baked and passed its gates.
	w := r.wave()
	vouched, _ := r.vouched(w)
	return w.last() && vouched
}

// alone reports that nothing is left of another revision. An instance that no list shows could be of any.
func (r *Rollout) alone() bool {
	return !r.outdated() && !r.Index.Any(func(c index.Class) bool { return c.Exists() && c.Condition == index.Missing })
}

// everywhere is what fills the last wave.
func (r *Rollout) everywhere() bool {
	x := r.Index
	// The group must be whole, so that having few instances or none is no way past the trial.
	whole := x.Count(func(c index.Class) bool { return c.Current && c.Staying() && !c.New }) >= r.places()
	seenHealthy := x.Any(servesOnTrial)
	inDoubt := r.trialLaunches() > 0 || x.Any(func(c index.Class) bool {
		return c.Trial && c.Staying() && (c.Health() != fleet.Healthy || c.Condition == index.Unready) && !c.Protected && !c.Ends()
	})
	return r.alone() && whole && seenHealthy && !inDoubt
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
