package gce

import (
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk/instance"
)

func describe(vm *computepb.Instance) instance.Instance {
	described := instance.Instance{
		ID:         idOf(vm).String(),
		Name:       vm.GetName(),
		Tags:       codec.Tags(vm.GetLabels()),
		LaunchedAt: parseTime(vm.GetCreationTimestamp()),
		Notice:     upcomingMaintenance(vm),
	}
	if nics := vm.GetNetworkInterfaces(); len(nics) > 0 {
		described.Address = nics[0].GetNetworkIP()
	}
	switch vm.GetStatus() {
	case "RUNNING":
		described.State = instance.Running
		return described
	case "REPAIRING":
		described.State, described.Impaired = instance.Running, true
	case "PENDING_STOP", "STOPPING", "SUSPENDING", "DEPROVISIONING":
		described.State = instance.Stopping
	case "STOPPED", "SUSPENDED", "TERMINATED": // a terminated VM still exists, and holds its disks
		described.State = instance.Stopped
	default: // PENDING, PROVISIONING, STAGING, and any new status, which must not read as loss
		described.State = instance.Pending
		return described
	}
	described.Detail = "status " + vm.GetStatus()
	if message := vm.GetStatusMessage(); message != "" {
		described.Detail += ": " + message
	}
	return described
}

// parseTime returns the zero time for a missing timestamp.
func parseTime(timestamp string) time.Time {
	parsed, _ := time.Parse(time.RFC3339, timestamp)
	return parsed
}
