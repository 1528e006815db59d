package index

import (
	"cmp"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Phase is where an instance is in its life with the group.
type Phase uint8

// The phases, in the order that an instance meets them.
const (
	// Launching is listed, but its launch has no answer yet. Nothing is done to it until then.
	Launching Phase = iota
	// Starting is on its way into service for the first time.
	Starting
	// Restoring is on its way back into service, after a drain or an absence.
	Restoring
	// Active has no intent.
	Active
	// Draining is on its way out, which can still be called off.
	Draining
	// Destroying is irrevocably on its way out.
	Destroying
	// Terminating has had its destroy accepted.
	Terminating
	// Lost was presumed gone, and is remembered in case it comes back.
	Lost
	// Ignored carries the group's tags but is none of its business.
	Ignored
)

// Condition is what is known of an instance's health.
type Condition uint8

// The conditions.
const (
	// Gone no longer exists.
	Gone Condition = iota
	// Stopped exists, but will never serve again.
	Stopped
	// Off is stopped on purpose.
	Off
	// Unhealthy is impaired, has failed its probes, or was not running in time.
	Unhealthy
	// Booting has not been healthy yet, and still has time.
	Booting
	// Missing has dropped out of lists.
	Missing
	// Unprobed may well be healthy, but this term has yet to find out.
	Unprobed
	// Unreachable has failed all of this term's probes, though too few for a verdict.
	Unreachable
	// Faltering is healthy, but its latest probe failed.
	Faltering
	// Unready is healthy, but the latest probe of its ready check failed.
	Unready
	Healthy
)

// Class is all that decisions know about an instance, bar its age. The index counts instances by it.
type Class struct {
	Section   Section
	Phase     Phase
	Condition Condition
	// Running is the provider's word, and Absent that lists have stopped giving any.
	Running, Absent bool
	// Placement is the target's slot for an instance of a scaler, if it has one.
	Placement *fleet.Slot
	// Stock, Current, OnStable and Trial are as in Origin.
	Stock                    *fleet.Slot
	Current, OnStable, Trial bool
	// Retiring is of a member that the target does not have.
	Retiring bool
	// New has never been in service, and Rebooting has not been since a reboot. Overdue has had its time for
	// either, or to stop.
	New, Rebooting, Overdue bool
	// Vetoed is new, and will never be let into service.
	Vetoed bool
	// Expired has reached max_age.
	Expired bool
	// Serviced is being removed in a maintenance window, which may close meanwhile.
	Serviced bool
	Urgency  Urgency
	// Protected, Replace, Force, Drained, Unserved, Pooled and Reboot are as in its record.
	Protected, Replace, Force, Drained, Unserved, Pooled, Reboot bool
	// JustStarted has been stopped so lately that a list which says so is not believed.
	JustStarted bool
	// StandbyAsked is to go on standby.
	StandbyAsked bool
	// MayReboot has a reboot left, should it need repair.
	MayReboot bool
	// Unused is in the pool, and has never been taken from it.
	Unused bool
	// Leads and Busy are as its checks say. It is Busy only until max_wait after a removal first Awaited it.
	Leads, Busy, Awaited bool
	// Stale may not have the in-place fields of its template, and Reconfiguring is named by an intent that sees to that.
	Stale, Reconfiguring bool
	// Late appeared after its launch was given up.
	Late bool
	// Self is the one that this core runs on.
	Self bool
	// HooksDue went by itself, and its destroy hooks have yet to run.
	HooksDue bool
	// Task is what has to be done before it is an instance like any other.
	Task Task
}

// Task is something that an instance needs because of how it came to be in the group.
type Task uint8

// The tasks.
const (
	NoTask Task = iota
	// Adopt is for one with no revision tag.
	Adopt
	// Start is for one that has never served and that no launch names, as when its own was given up.
	Start
	// Restore is for one that is back, from the dead or from ill health, and has not been seen into service since.
	Restore
	// Stop is for one of the pool that runs.
	Stop
	// Upgrade is for one that a newer Remuda tagged.
	Upgrade
)

// Exists reports an instance that is the group's and not gone.
func (c Class) Exists() bool { return c.Condition != Gone && c.Phase < Lost }

// Dead reports an instance that will never serve again.
func (c Class) Dead() bool { return c.Condition <= Stopped }

// Living reports an instance that is not dead, and whose removal, if any, can be called off.
func (c Class) Living() bool { return !c.Dead() && c.Phase <= Draining }

// Staying reports a living instance that is not being removed.
func (c Class) Staying() bool { return !c.Dead() && c.Phase < Draining }

// Serving reports a healthy and ready instance that is in service.
func (c Class) Serving() bool { return c.Phase == Active && c.Condition == Healthy }

// Attached reports an instance that runs and is meant to be in service, however healthy it is.
func (c Class) Attached() bool {
	return c.Phase == Active && c.Running && !c.Drained && c.Task == NoTask
}

// Outdated reports an instance whose place the target has, but with another template.
func (c Class) Outdated() bool { return !c.Current && !c.Retiring }

// Undecided reports an instance whose health is not known.
func (c Class) Undecided() bool { return c.Condition >= Missing && c.Condition <= Unreachable }

// Failing reports a running instance whose latest news is bad.
func (c Class) Failing() bool {
	return c.Condition == Unhealthy || c.Condition == Unreachable || c.Condition == Faltering
}

// MissedDeadline reports a new instance that has been seen not healthy, or not ready, after its deadline.
func (c Class) MissedDeadline() bool {
	return c.Overdue && c.New && c.Phase == Starting && !c.Ends() && (c.Condition == Unhealthy || c.Condition == Booting || c.Condition == Faltering || c.Condition == Unready)
}

// NeedsRemoval reports a dead instance that still has to be destroyed, or to have its hooks run.
func (c Class) NeedsRemoval() bool {
	return c.Dead() && c.Phase <= Draining && (c.Condition == Stopped || c.Phase == Draining || c.HooksDue)
}

// IdleFirst orders the idle before the busy, and among either those that a removal has begun to wait for.
func IdleFirst(a, b Class) int {
	return cmp.Or(TrueFirst(b.Busy, a.Busy), TrueFirst(a.Awaited, b.Awaited))
}

// Health returns the condition in the words of a status.
func (c Class) Health() fleet.Health {
	switch {
	case c.Condition <= Unhealthy:
		return fleet.Unhealthy
	case c.Condition >= Faltering:
		return fleet.Healthy
	case c.Condition == Booting || c.Condition == Unprobed && c.New:
		return fleet.Starting
	default:
		return fleet.HealthUnknown
	}
}
