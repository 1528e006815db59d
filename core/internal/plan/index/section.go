package index

import (
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// Section is the part of a group that an instance is in. An index answers for the working one alone, so no rule
// about the size, the budget or a rollout meets the others. They are asked for with In.
type Section uint8

// The sections, which In takes in any combination.
const (
	// Working is in service, or on its way in or out.
	Working Section = 1 << iota
	// Pool is the warm pool.
	Pool
	// Standby is set aside for a person.
	Standby
	Anywhere = Working | Pool | Standby
)

// Set is the instances of some sections.
type Set struct {
	index    *Index
	sections Section
}

// In returns the instances of the given sections.
func (x *Index) In(sections Section) Set { return Set{x, sections} }

// SectionOf returns the section that an intent's instances are in.
func SectionOf(intent *fleet.Intent) Section {
	if intent.Pool {
		return Pool
	}
	return Working
}

func (x *Index) section(it *Instance, known fleet.InstanceRecord) Section {
	runs := it.Absence == nil && !it.Instance.Dead()
	switch {
	case known.Abandoned:
		return Working
	case it.Removal != nil:
		return SectionOf(&it.Removal.Intent)
	case it.Start != nil:
		return SectionOf(&it.Start.Intent)
	case known.Standby == fleet.StandbyEntered && !known.Replace && it.State != instance.Gone:
		return Standby
	// One that runs and has not been told that it is warming may be serving, whatever an old ledger says.
	case !x.quorum && (it.Warming && known.StartedAt.IsZero() || known.Pooled && !runs):
		return Pool
	default:
		return Working
	}
}

// Warm reports an instance of the pool that is ready to start.
func (c Class) Warm() bool {
	return c.Section == Pool && c.Phase == Active && c.Condition == Off && c.Pooled && c.Poolable()
}

// PoweringOn reports an instance that has been taken from the pool, and not yet seen to run.
func (c Class) PoweringOn() bool { return c.Section == Working && c.New && c.Pooled }

// Poolable reports an instance that has the very template of a proven revision, and no reason to be replaced.
func (c Class) Poolable() bool {
	return c.Stock != nil && !c.Expired && !c.Replace && c.Urgency == Unwarned
}

// resting is the condition of a listed instance that is not meant to serve, and so is not probed.
func (it *Instance) resting(c Class) Condition {
	switch {
	case it.State == instance.Stopped:
		return Off
	case c.Overdue:
		return Unhealthy
	default:
		return Unprobed
	}
}
