package rollout

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk"
)

const (
	// A rollout fails once instances of failedRounds launches in turn have failed,
	// unless it has servedPerFailure in service for each one that has.
	failedRounds     = 3
	servedPerFailure = 4
)

// AwaitsVerdict reports a new instance that is left for the rollout to pass or fail, and so is not repaired.
// Without auto_revert it is left after a failure too, for a person to look into, unless a scaler needs its place.
func (r *Rollout) AwaitsVerdict(c index.Class) bool {
	if !c.Trial || !c.New || c.Ends() || r.placementAtFault(c) {
		return false
	}
	others := r.Index.Count(func(c index.Class) bool { return c.Living() && (!c.Trial || !c.New) })
	return r.Store.Rollout.Halted == nil || !r.Store.Policy.Update.AutoRevert && others >= r.Store.Size
}

// placementAtFault reports an instance in a placement where nothing is healthy, of a revision that is healthy elsewhere.
func (r *Rollout) placementAtFault(of index.Class) bool {
	return r.Index.Any(servesOnTrial) && r.nothingServesBeside(of)
}

func (r *Rollout) nothingServesBeside(of index.Class) bool {
	return of.Placement != nil && !r.Index.Any(func(c index.Class) bool { return c.Placement == of.Placement && c.Serving() })
}

// Failed takes in an instance that died or turned unhealthy.
func (r *Rollout) Failed(it *index.Instance, ailment cause.Cause) {
	if !it.Trial || it.Section != index.Working || r.Store.Rollout.Halted != nil || it.New && r.placementAtFault(it.Class) {
		return
	}
	record := &r.Store.Edit().Rollout
	if record.Failures++; !record.Rounds.Covers(it.Born(), it.Launch) {
		record.Rounds = record.Rounds.With(r.Step.Now, it.Launch)
	}
	others := r.Index.Count(served)
	if served(it.Class) {
		others--
	}
	switch {
	case record.Failure != nil:
	case r.atCanary() && !it.New && it.Condition == index.Unhealthy:
		record.Failure = r.scrubbed(cause.Cause{Code: cause.CanaryFailed}.For(ailment))
	case record.Rounds.Count >= failedRounds && record.Failures*servedPerFailure > others:
		record.Failure = r.scrubbed(cause.Cause{Code: cause.TooManyFailed, Count: record.Failures, Of: others}.For(ailment))
	}
}

// Answered takes in the answer to a launch: nil if it gave any instance, or else why it gave none.
func (r *Rollout) Answered(launch *fleet.Intent, failure *fleet.Failure) {
	origin, record := r.Index.OfLaunch(launch), r.Store.Rollout
	switch {
	case launch.Pool || !r.Store.Rolling() || !origin.Current || record.Halted != nil:
	case failure == nil && !record.RefusedSince.IsZero():
		r.Store.Edit().Rollout.RefusedSince = time.Time{}
	case failure == nil || !origin.Trial || failure.Class == sdk.Throttled:
	case failure.Class == sdk.Invalid:
		r.Store.Edit().Rollout.Failure = r.scrubbed(cause.Cause{Code: cause.TemplateRefused, Detail: failure.Message})
	case record.RefusedSince.IsZero() && launch.Cause.Code != cause.Rebalance:
		r.Store.Edit().Rollout.RefusedSince = r.Step.Now
	}
}

// failure says why the rollout has failed, if it has.
func (r *Rollout) failure() cause.Cause {
	record, deadline := r.Store.Rollout, r.Store.Policy.Update.Deadline.Std()
	if record.Failure != nil {
		return *record.Failure
	}
	if late := r.Index.Oldest(func(c index.Class) bool { return c.MissedDeadline() && r.AwaitsVerdict(c) }); late != nil {
		if len(r.Index.Target.Slots) > 1 && r.nothingServesBeside(late.Class) {
			r.Backoff.Blame(late.Placement.Name, r.Index.Ailment(late, cause.Ails)) // so that the next trial is made elsewhere
		}
		failure := r.Index.Ailment(late, cause.Overdue)
		failure.Wait = deadline
		return failure
	}
	if failure := cause.First(r.failedInService(), r.staysUnready()); !failure.None() || record.RefusedSince.IsZero() {
		return failure
	}
	if !r.outdated() && (r.Index.Count(index.Class.Staying) >= r.places() || r.Store.Policy.Kind == fleet.Scaler && r.Index.Any(served)) {
		r.Store.Edit().Rollout.RefusedSince = time.Time{} // whatever launches are wanted, they are for the size alone
	} else if r.Step.Reached(record.RefusedSince.Add(deadline)) {
		for _, slot := range r.Index.Target.Slots {
			if message, refused := r.Backoff.Refusal(slot.Name); refused {
				return cause.Cause{Code: cause.NoneLaunched, Wait: deadline, Detail: message}
			}
		}
	}
	return cause.Cause{}
}

// failedInService judges new instances that are unhealthy and that the breaker may be keeping from repair.
// An instance of another revision whose probes pass while theirs fail shows that the prober is not at fault.
func (r *Rollout) failedInService() cause.Cause {
	failing := func(c index.Class) bool {
		return c.Trial && c.Phase == index.Active && c.Condition == index.Unhealthy && !c.Ends()
	}
	it, witness := r.Index.Oldest(failing), r.Index.Oldest(func(c index.Class) bool { return !c.Trial && c.Serving() })
	if it == nil || witness == nil {
		return cause.Cause{}
	}
	overlap := witness.Probe.CheckedAt.After(it.Probe.Since) && it.Probe.CheckedAt.After(witness.Probe.Since)
	if witness.Check != nil && !it.Impaired && !overlap {
		return cause.Cause{}
	}
	switch failed, working := r.Index.Count(failing), r.Index.Count(served); {
	case r.atCanary():
		return cause.Cause{Code: cause.CanaryFailed}.For(r.Index.Ailment(it, cause.Ails))
	case failed > 1 && failed > working:
		return cause.Cause{Code: cause.TooManyFailed, Count: failed, Of: working}.For(r.Index.Ailment(it, cause.Ails))
	default:
		return cause.Cause{}
	}
}

// staysUnready judges a new instance that has served, and has now not been ready for as long as the deadline.
// Nothing repairs it, so it would hold the rollout up for ever.
func (r *Rollout) staysUnready() cause.Cause {
	it := r.LongUnready(func(c index.Class) bool { return served(c) && !c.Protected && !c.Ends() })
	if it == nil {
		return cause.Cause{}
	}
	failure := r.Index.Ailment(it, cause.StaysUnready)
	failure.Wait = r.Store.Policy.Update.Deadline.Std()
	return failure
}

// LongUnready returns one of the matching instances that has not been ready for as long as the deadline, or nil.
func (r *Rollout) LongUnready(match func(index.Class) bool) *index.Instance {
	for _, it := range r.Index.All(func(c index.Class) bool { return c.Condition == index.Unready && match(c) }) {
		if r.Step.Reached(step.Latest(it.Checked(fleet.Ready).Since, r.Store.ResumedAt).Add(r.Store.Policy.Update.Deadline.Std())) {
			return it
		}
	}
	return nil
}

// scrubbed returns a cause that is fit to be stored. It may quote a probe's output.
func (r *Rollout) scrubbed(c cause.Cause) *cause.Cause {
	return new(c.Edited(fleet.NewScrubber(slices.Concat(r.Index.Target.Secrets, r.Index.Stable.Secrets)).Scrub))
}

// fail reverts the rollout, or halts it.
func (r *Rollout) fail(why cause.Cause) {
	onProbation := r.atCanary() || r.judged()
	g, failure, failed := r.Store.Edit(), r.scrubbed(why), *r.Index.Target
	failed.Failure = describe.Cause(g, *failure)
	g.PutRevision(failed)
	g.Rollout = fleet.Rollout{ID: g.Rollout.ID, Held: g.Rollout.Held, Promoted: g.Rollout.Promoted, Ungated: g.Rollout.Ungated, Passed: g.Rollout.Passed, Readings: g.Rollout.Readings}
	if !g.Policy.Update.AutoRevert || !edit.Revert(g, failed.Failure, r.Step.Now) {
		r.halt(failure)
		return
	}
	r.Step.Announce(fleet.Warning, "rollout-reverted", cause.Cause{Code: cause.Reverts, Revision: failed.Number, Of: g.Target}.For(*failure))
	// A member that the rollout added has no earlier template. Unless it serves, and had no canary or
	// gate still to pass, the rollout stays halted.
	if slices.ContainsFunc(r.Index.Target.Slots, func(member fleet.Slot) bool {
		serves := slices.ContainsFunc(r.Index.OfMember(member.Name), func(it *index.Instance) bool { return served(it.Class) })
		return r.lacksTemplate(member) && (onProbation || !serves)
	}) {
		g.Rollout.Halted = failure
	} else {
		r.stabilise()
	}
}

func (r *Rollout) halt(why *cause.Cause) {
	r.Store.Edit().Rollout.Halted = why
	r.Step.Announce(fleet.Warning, "rollout-halted", cause.Cause{Code: cause.Halts, Revision: r.Store.Target}.For(*why))
}

// lacksTemplate reports a member that has only an unproven template.
func (r *Rollout) lacksTemplate(member fleet.Slot) bool {
	return r.Store.Policy.Kind == fleet.Quorum && r.Index.Stable.Slot(member.Name) == nil && r.Index.IsUnproven(r.Index.Target.Slot(member.Name))
}

// Halt says why the rollout needs a person, if it does.
func (r *Rollout) Halt() cause.Cause {
	halted := r.Store.Rollout.Halted
	if halted == nil {
		return cause.Cause{}
	}
	if i := slices.IndexFunc(r.Index.Target.Slots, r.lacksTemplate); i >= 0 && !r.Index.Update {
		return cause.Cause{Code: cause.NoTemplate, Member: r.Index.Target.Slots[i].Name}.For(*halted)
	}
	return cause.Cause{Code: cause.Halted, Revision: r.Store.Target}.For(*halted)
}
