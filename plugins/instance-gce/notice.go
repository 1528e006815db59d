package gce

import (
	"context"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk/instance"
)

func isSpot(scheduling *computepb.Scheduling) bool {
	return scheduling.GetProvisioningModel() == "SPOT" || scheduling.GetPreemptible()
}

// upcomingMaintenance leaves out a live migration, which does not interrupt the VM.
func upcomingMaintenance(vm *computepb.Instance) instance.Notice {
	scheduling := vm.GetScheduling()
	at := parseTime(vm.GetResourceStatus().GetUpcomingMaintenance().GetWindowStartTime()).UTC()
	switch {
	case at.IsZero(), scheduling.GetOnHostMaintenance() != "TERMINATE":
		return instance.Notice{}
	case isSpot(scheduling), scheduling.AutomaticRestart != nil && !scheduling.GetAutomaticRestart():
		return instance.Notice{Kind: instance.Termination, At: at}
	}
	return instance.Notice{Kind: instance.Maintenance, At: at}
}

// explainLosses gives a Termination to each VM that is down by Compute Engine's doing. Only an operation tells
// of a preemption, so a zone's are read when one of its Spot VMs is first seen in such a state.
func (p *provider) explainLosses(ctx context.Context, a *api, previous, current listing) {
	unexplained := map[string][]vmID{}
	for id, seen := range current {
		switch before := previous[id]; {
		case seen.State == instance.Pending || seen.State == instance.Running:
			continue
		case before.explained && before.State == seen.State && before.startedAt.Equal(seen.startedAt),
			before.Notice.Kind == instance.Termination && before.Notice.At.Before(time.Now()) && before.Notice.At.After(seen.startedAt):
			seen.Notice, seen.explained = before.Notice, true
			current[id] = seen
		case seen.spot:
			unexplained[id.zone] = append(unexplained[id.zone], id)
		}
	}
	for zone, ids := range unexplained {
		preempted, err := a.preemptions(ctx, zone)
		if err != nil {
			p.log.Warn("cannot tell whether VMs were preempted", "error", err)
			continue
		}
		for _, id := range ids {
			seen := current[id]
			if at := preempted[id]; at.After(seen.startedAt) {
				seen.Notice = instance.Notice{Kind: instance.Termination, At: at}
			}
			seen.explained = true
			current[id] = seen
		}
	}
}

// preemptions returns when each VM of a zone was last preempted.
func (a *api) preemptions(ctx context.Context, zone string) (map[vmID]time.Time, error) {
	operations, err := a.findOperations(ctx, zone, `operationType = "compute.instances.preempted"`)
	latest := map[vmID]time.Time{}
	for _, operation := range operations {
		if id, at := newID(zone, operation.GetTargetId()), parseTime(operation.GetInsertTime()).UTC(); at.After(latest[id]) {
			latest[id] = at
		}
	}
	return latest, err
}
