package index

import (
	"cmp"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// retention is how long the record of a Lost instance is kept.
	retention = 24 * time.Hour
	// RebootMemory is how long after its last reboot an instance that is in service has all of them again.
	RebootMemory = time.Hour
)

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
	if t := (tags{it.Scope, cmp.Or(it.Member, it.Instance.Placement), tag, it.Launch != "" && !known.Inherited}); it.Origin == nil || it.Origin.tags != t {
		if it.Origin != nil {
			it.Origin.instances--
		}
		it.Origin = x.of(t)
		it.Origin.instances++
	}
	c := Class{
		Section: x.section(it, known), Phase: x.phase(it, known),
		Stock: it.Origin.Stock, Current: it.Origin.Current, OnStable: it.Origin.OnStable, Trial: it.Origin.Trial,
		Running: it.State == instance.Running && it.Absence == nil, Absent: it.Absence != nil,
		New:       it.Start != nil && it.Start.Kind == fleet.Launch,
		Rebooting: it.Start != nil && it.Start.Kind == fleet.Reboot,
		Urgency:   x.urgency(it, &clock), Pooled: known.Pooled, JustStarted: !known.StartedAt.IsZero(), Reboot: known.Reboot, StandbyAsked: known.Standby == fleet.StandbyAsked,
		Protected: known.Protected, Replace: known.Replace, Force: known.Force, Drained: known.Drained, Unserved: known.Unserved, Self: it.ID == x.self,
	}
	// One that rests with no record is of a ledger that was lost or released.
	c.Pooled = c.Pooled || c.Section == Pool && c.Phase == Active && it.State == instance.Stopped
	if x.quorum {
		c.Retiring = it.Origin.Slot == nil
	} else {
		c.Placement = it.Origin.Slot
	}
	c.Overdue = (c.New || c.Rebooting || c.Section == Pool && it.Start != nil) && it.Start.Overdue
	c.Serviced = it.Removal != nil && (it.Removal.Cause.Code == cause.Expired || it.Removal.Cause.Code == cause.Scheduled)
	c.Stale = len(it.Origin.Former) > 0 && c.Section == Working && x.reconfigured[it.Ref] != x.Target.Generation
	c.Reconfiguring = it.Reconfiguration != nil
	c.Vetoed, c.Unused = c.New && x.vetoes(it.Origin), c.Section == Pool && it.Warming
	c.MayReboot = known.Reboots < x.store.Policy.Reboots && c.Running && !c.New && !c.Trial && x.abilities(it).Reboot
	if known.Reboots > 0 {
		clock.Reached(known.RebootedAt.Add(RebootMemory)) // so that its record is looked at then
	}
	x.chooseChecks(it, c)
	c.Leads, c.Awaited = it.Checked(fleet.Leader).Passes(), !known.AwaitedAt.IsZero()
	// An instance that is too loaded to answer is not idle, and a check that cannot run has not said so.
	busy := it.Checked(fleet.Busy)
	c.Busy = (busy.Passes() || busy.Unanswered) && (!c.Awaited || !clock.Reached(x.IdleBy(it))) && c.Urgency != Imminent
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
	case c.Phase != Active || c.Dead() || c.Condition == Missing || c.Section == Standby:
	case c.Section == Pool:
		if c.Running && c.Pooled {
			c.Task = Stop
		}
	case known.Standby == fleet.StandbyEntered: // it is to be replaced, and stays drained until then
		c.Phase = Restoring
	case tag == "" && c.Current:
		c.Task = Adopt
	case (known.Unserved || known.Pooled) && it.Origin.Template != nil:
		c.Task, c.Phase = Start, Restoring
	case known.Drained && c.Condition != Unhealthy:
		c.Task, c.Phase = Restore, Restoring
	case unclaimed && it.Origin.Template != nil:
		c.Task, c.Phase = Start, Restoring
	}
	return c, clock.WakeAt
}

// abilities returns what an instance's provider can do.
func (x *Index) abilities(it *Instance) instance.Abilities {
	for _, view := range x.providers.Views {
		if view.Scope == it.Scope {
			return view.Abilities
		}
	}
	return instance.Abilities{}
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
	case it.Start.Kind == fleet.Restore || it.Start.Kind == fleet.Reboot:
		return Restoring
	default:
		return Starting
	}
}

// condition says how an instance is, given what it is meant to be doing.
func (x *Index) condition(it *Instance, c Class, clock *step.Step) Condition {
	resting := c.Section == Standby || c.Section == Pool && c.Pooled
	switch {
	case it.State == instance.Gone:
		return Gone
	case it.Instance.Dead() && c.JustStarted && !resting && it.Absence == nil:
		return Unprobed
	case it.Instance.Dead() && !resting && !c.JustStarted && !c.PoweringOn():
		return Stopped
	case it.Absence != nil:
		return Missing
	case resting:
		return it.resting(c)
	case c.PoweringOn():
		return notYet(c)
	case c.Rebooting && it.Start.Stage == fleet.StageReboot:
		return Booting
	case x.turnedAway(it):
		return Unhealthy
	}
	running := x.running(it, c, clock)
	if c.Rebooting && running < Unready && running != Unprobed {
		return notYet(c)
	}
	return running
}

// notYet is the condition of an instance that has until its deadline to be healthy.
func notYet(c Class) Condition {
	if c.Overdue {
		return Unhealthy
	}
	return Booting
}

// running combines the provider's word on an instance that is to serve with this term's probes.
func (x *Index) running(it *Instance, c Class, clock *step.Step) Condition {
	// One that is draining is not going to be finished, so waiting for that would leave it without a verdict for ever.
	unfinished := c.New && c.Phase != Draining && !x.Finished(it)
	booting := it.State == instance.Pending || unfinished && it.Start.Attempt(effect.Finishing, "").Failure != nil
	switch {
	case it.Impaired && x.leavesStandby(it):
		return Unprobed // a load balancer's last verdict stands until the instance has rejoined it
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
