package index

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk/instance"
)

// retention is how long the record of a Lost instance is kept.
const retention = 24 * time.Hour

// Instance is one of the group's instances. Only the index changes it.
type Instance struct {
	Facts
	links
	Class
	Origin *Origin

	bucket *bucket
	// times is nil for an instance that has never had either, as most have not.
	times            *times
	touched, changed bool
}

// times are when an instance's class next changes by itself, and when the probe that vouches for it began.
type times struct{ due, passedAt time.Time }

// Facts are what this term has observed of an instance. All else follows from them and the records.
// What they point to is replaced, never changed.
type Facts struct {
	*fleet.Instance
	// Probe is never nil.
	Probe *fleet.Probe
	// Check is what it is being probed by, or nil.
	Check *fleet.HealthCheck
	// checks is nil for an instance that has had no other.
	checks *checks
	// HealthySince is set while it is starting and healthy.
	HealthySince *time.Time
}

// unprobed is shared by the instances that no probe has news of.
var unprobed = &fleet.Probe{}

// links are the intents that name an instance. A drain may interrupt a start, so there can be both.
type links struct{ Start, Removal *record.Intent }

// Key implements idmap.Item.
func (it *Instance) Key() string { return it.ID }

// Presumed reports an instance that is gone only by its absence.
func (it *Instance) Presumed() bool { return it.Condition == Gone && it.Absence != nil }

// Broken reports an instance that is unhealthy, and was so before any drain: failing probes are just what
// a drain may bring about.
func (it *Instance) Broken() bool {
	return it.Condition == Unhealthy && (it.Removal == nil || it.Removal.Ailing)
}

// Born returns when the instance was launched, by this cluster's clock if that is known.
func (it *Instance) Born() time.Time {
	if it.New {
		return it.Start.CreatedAt
	}
	return it.LaunchedAt
}

// Subject returns what hooks are told about the instance.
func (it *Instance) Subject() fleet.Subject {
	return fleet.Subject{ID: it.ID, Member: it.Member, Address: it.Address, Port: it.Port}
}

// About returns a cause that concerns the instance.
func (it *Instance) About(code cause.Code) cause.Cause {
	return cause.Cause{Code: code, ID: it.ID, Member: it.Member}
}

// OlderFirst orders instances by age.
func OlderFirst(a, b *Instance) int {
	if order := a.LaunchedAt.Compare(b.LaunchedAt); order != 0 {
		return order
	}
	if order := strings.Compare(a.ID, b.ID); order != 0 {
		return order
	}
	return strings.Compare(a.Scope, b.Scope)
}

// Finished reports whether the provider has done its part in starting an instance.
func (x *Index) Finished(it *Instance) bool {
	return it.Start == nil || !x.providers.Views[it.Start.Provider].Abilities.Finish || x.store.Slot(it.Start) == nil || it.Start.Did(effect.Finishing, it.ID)
}

// Ailment returns a cause about an instance that is not healthy, with what is wrong as its Because.
func (x *Index) Ailment(it *Instance, code cause.Code) cause.Cause {
	wrong := cause.Cause{Code: cause.InState, Other: string(it.State), Detail: it.Detail}
	switch {
	case it.Condition == Missing:
		wrong = cause.Cause{Code: cause.Missing}
	case it.Presumed():
		wrong.Code = cause.Unlisted
	case it.State != instance.Running:
	case it.Impaired:
		wrong.Code = cause.Impaired
	case it.New && !x.Finished(it):
		wrong = cause.Cause{Code: cause.Unfinished}
		if failure := it.Start.Attempt(effect.Finishing, "").Failure; failure != nil {
			wrong.Detail = failure.Message
		}
	case it.Condition == Unready:
		wrong = cause.Cause{Code: cause.NotReady, Detail: it.Checked(fleet.Ready).Detail}
	case it.Probe.CheckedAt.IsZero() || it.Condition == Unprobed:
		wrong = cause.Cause{Code: cause.Unprobed}
	default:
		wrong = cause.Cause{Code: cause.FailsProbes, Detail: it.Probe.Detail}
	}
	return it.About(code).For(wrong)
}

// vetoes reports a revision that has failed and been left, and that had a hook to judge its new instances.
// The hooks of the revision that took its place must not let them into service.
func (x *Index) vetoes(made *Origin) bool {
	return !made.Current && !made.OnStable && made.Template != nil && x.store.Revision(made.Revision).Failure != "" &&
		slices.ContainsFunc(made.Template.Hooks, func(hook fleet.Hook) bool { return hook.Revert && hook.Point == fleet.AfterHealthy })
}

// classify works out an instance's class, and when that next changes by itself.
func (x *Index) classify(it *Instance) (Class, time.Time) {
	known, clock := x.store.Instance(it.Ref), step.Step{Now: x.step.Now}
	tag := cmp.Or(it.Revision, known.Adopted)
	if t := (tags{it.Scope, cmp.Or(it.Member, it.Instance.Placement), tag, it.Launch != ""}); it.Origin == nil || it.Origin.tags != t {
		if it.Origin != nil {
			it.Origin.instances--
		}
		it.Origin = x.of(t)
		it.Origin.instances++
	}
	c := Class{
		Phase: x.phase(it, known), Current: it.Origin.Current, OnStable: it.Origin.OnStable, Trial: it.Origin.Trial,
		Running: it.State == instance.Running && it.Absence == nil, Absent: it.Absence != nil,
		New:       it.Start != nil && it.Start.Kind == fleet.Launch,
		Protected: known.Protected, Replace: known.Replace, Force: known.Force, Drained: known.Drained, Self: it.ID == x.self,
	}
	if x.quorum {
		c.Retiring = it.Origin.Slot == nil
	} else {
		c.Placement = it.Origin.Slot
	}
	c.Overdue, c.Vetoed = c.New && it.Start.Overdue, c.New && x.vetoes(it.Origin)
	x.chooseChecks(it, c.Phase)
	c.Leads, c.Awaited = it.Checked(fleet.Leader).Passes(), !known.AwaitedAt.IsZero()
	// An instance that is too loaded to answer is not idle, and a check that cannot run has not said so.
	busy := it.Checked(fleet.Busy)
	c.Busy = (busy.Passes() || busy.Unanswered) && (!c.Awaited || !clock.Reached(x.IdleBy(it)))
	c.Condition = x.condition(it, c, &clock)
	unclaimed := known.Arrival == "" && !c.New && slices.Contains(x.store.FailedLaunches, it.Launch)
	c.Late = unclaimed || known.Arrival == fleet.Late

	if limit := x.store.Policy.MaxAge.Std(); limit > 0 && !it.LaunchedAt.IsZero() && it.Start == nil && c.Living() {
		// Up to a tenth is taken off each instance's limit, so that those born together do not all go together.
		c.Expired = clock.Reached(it.LaunchedAt.Add(limit - step.Jitter(limit/10, it.ID, 0)))
	}
	switch {
	case c.Condition == Gone && !known.LostAt.IsZero():
		if !clock.Reached(known.LostAt.Add(retention)) {
			c.Phase = Lost
		}
	case c.Condition == Gone:
		c.HooksDue = c.Phase < Draining && known.Seen.ID != "" && x.store.HasDestroyHooks(it.Member)
	case fleet.NewerTag(tag):
		c.Task = Upgrade
	case c.Phase != Active || c.Dead() || c.Condition == Missing:
	case tag == "" && c.Current:
		c.Task = Adopt
	case known.Drained && c.Condition != Unhealthy:
		c.Task, c.Phase = Restore, Restoring
	case unclaimed && it.Origin.Template != nil:
		c.Task, c.Phase = Start, Restoring
	}
	return c, clock.WakeAt
}

func (x *Index) phase(it *Instance, known fleet.InstanceRecord) Phase {
	switch {
	case known.Abandoned || x.quorum && it.Member == "":
		return Ignored
	case it.Removal != nil && it.Removal.Stage == fleet.StageDrain:
		return Draining
	case it.Removal != nil && it.Removal.Did(effect.Destroying, it.ID):
		return Terminating
	case it.Removal != nil:
		return Destroying
	case it.Start == nil:
		return Active
	case it.Start.Stage == fleet.StageCreate:
		return Launching
	case it.Start.Kind == fleet.Restore:
		return Restoring
	default:
		return Starting
	}
}

// condition combines the provider's word with this term's probes.
func (x *Index) condition(it *Instance, c Class, clock *step.Step) Condition {
	// One that is draining is not going to be finished, so waiting for that would leave it without a verdict for ever.
	unfinished := c.New && c.Phase != Draining && !x.Finished(it)
	booting := it.State == instance.Pending || unfinished && it.Start.Attempt(effect.Finishing, "").Failure != nil
	switch {
	case it.State == instance.Gone:
		return Gone
	case it.Instance.Dead():
		return Stopped
	case it.Absence != nil:
		return Missing
	case it.Impaired || booting && c.Overdue:
		return Unhealthy
	case booting:
		return Booting
	case unfinished:
		return Unprobed
	case x.probedAs(it).Health == nil:
		return it.readiness()
	}
	probe, early, graceFrom := it.Probe, Unreachable, it.LaunchedAt
	if c.New {
		early, graceFrom = Booting, probe.Since
	}
	switch {
	case probe.CheckedAt.IsZero():
		return Unprobed
	case probe.Failures == 0:
		return it.readiness()
	case probe.Passed && probe.Failures < it.Check.Failures:
		return Faltering
	case probe.Passed || probe.Failures >= it.Check.Failures && clock.Reached(graceFrom.Add(it.Check.Grace.Std())):
		return Unhealthy
	default:
		return early
	}
}
