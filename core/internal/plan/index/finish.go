package index

import (
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk"
)

// Finished reports whether the provider has done its part in starting an instance.
func (x *Index) Finished(it *Instance) bool {
	return it.Start == nil || it.Start.Pool || !x.providers.Views[it.Start.Provider].Abilities.Finish || x.store.Slot(it.Start) == nil || it.Start.Did(effect.Finishing, it.ID)
}

// turnedAway reports an instance that the provider is still busy letting into service at its deadline, as when a load
// balancer finds it unhealthy. Nothing asks again during a drain, so the removal that this brings about keeps the verdict.
func (x *Index) turnedAway(it *Instance) bool {
	if it.Removal != nil {
		why := it.Removal.Cause
		return why.Code == cause.Unhealthy && why.Because != nil && why.Because.Code == cause.Unfinished
	}
	if x.Finished(it) || !it.Start.Overdue {
		return false
	}
	failure := it.Start.Attempt(effect.Finishing, "").Failure
	return failure != nil && failure.Class == sdk.Busy
}

// leavesStandby reports an instance that has been told to return from standby, and still has time to.
func (x *Index) leavesStandby(it *Instance) bool {
	switch known := x.store.Instance(it.Ref); {
	case it.Removal != nil || !x.abilities(it).Finish:
		return false
	case it.Start != nil:
		return it.Start.Kind == fleet.Restore && it.Start.Reason == fleet.ForStandby && !it.Start.Overdue
	default:
		return known.Drained && known.DrainedFor == fleet.ForStandby && known.Standby == ""
	}
}
