package index

import (
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/sdk/instance"
)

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
	// NoticedAt is set once it has had a notice, to when this term heard of the latest.
	NoticedAt *time.Time
}

// unprobed is shared by the instances that no probe has news of.
var unprobed = &fleet.Probe{}

// links are the intents that name an instance. A drain may interrupt a start, so there can be both,
// and either may begin before a reconfiguration has let go.
type links struct{ Start, Removal, Reconfiguration *record.Intent }

// Key implements idmap.Item.
func (it *Instance) Key() string { return it.ID }

// Presumed reports an instance that is gone only by its absence.
func (it *Instance) Presumed() bool { return it.Condition == Gone && it.Absence != nil }

// Broken reports an instance that is unhealthy, and was so before any drain: failing probes are just what
// a drain may bring about.
func (it *Instance) Broken() bool {
	return it.Condition == Unhealthy && (it.Removal == nil || it.Removal.Ailing)
}

// FailsByDrain reports a draining instance that was sound until then, and is not now.
func (it *Instance) FailsByDrain() bool {
	return it.Phase == Draining && it.Condition != Healthy && !it.Protected && !it.Removal.Ailing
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

// Ailment returns a cause about an instance that is not healthy, with what is wrong as its Because.
func (x *Index) Ailment(it *Instance, code cause.Code) cause.Cause {
	wrong := cause.Cause{Code: cause.InState, Other: string(it.State), Detail: it.Detail}
	switch {
	case it.Condition == Missing:
		wrong = cause.Cause{Code: cause.Missing}
	case it.Presumed():
		wrong.Code = cause.Unlisted
	case it.PoweringOn():
		wrong = cause.Cause{Code: cause.PoweringOn}
	case it.Rebooting && it.Start.Stage == fleet.StageReboot:
		wrong = cause.Cause{Code: cause.Rebooting}
	case it.State != instance.Running:
	case it.Impaired:
		wrong.Code = cause.Impaired
	case it.Removal != nil && x.turnedAway(it):
		wrong = *it.Removal.Cause.Because
	case it.New && !x.Finished(it) || x.turnedAway(it):
		wrong = cause.Cause{Code: cause.Unfinished}
		if failure := it.Start.Attempt(effect.Finishing, "").Failure; failure != nil {
			wrong.Detail = failure.Message
		}
	case it.Condition == Unready:
		wrong = cause.Cause{Code: cause.NotReady, Detail: it.Checked(fleet.Ready).Detail}
	case it.Probe.CheckedAt.IsZero() || it.Condition == Unprobed:
		wrong = cause.Cause{Code: cause.Unprobed}
	case it.Condition == Booting && !it.Overdue:
		wrong = cause.Cause{Code: cause.Starting, Detail: it.Probe.Detail}
	default:
		wrong = cause.Cause{Code: cause.FailsProbes, Detail: it.Probe.Detail}
	}
	return it.About(code).For(wrong)
}
