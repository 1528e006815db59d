package gce

import (
	"context"
	"path"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk/instance"
)

func describe(vm *computepb.Instance) instance.Instance {
	described := instance.Instance{
		ID:         idOf(vm).String(),
		Name:       vm.GetName(),
		Tags:       toTags(vm.GetLabels()),
		LaunchedAt: parseTime(vm.GetCreationTimestamp()),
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

// shapeRetry is how long a machine type that could not be read stays unknown.
const shapeRetry = time.Minute

// shapeCache remembers the size of each machine type by its name, which means the same in every zone.
type shapeCache struct {
	mu     sync.Mutex
	shapes map[string]shape
}

type shape struct {
	cpus, memoryMB int
	failedAt       time.Time
}

func (c *shapeCache) get(name string) (shape, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, ok := c.shapes[name]
	return s, ok && (s.failedAt.IsZero() || time.Since(s.failedAt) < shapeRetry)
}

func (c *shapeCache) put(name string, s shape) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shapes == nil {
		c.shapes = map[string]shape{}
	}
	c.shapes[name] = s
}

// describeWithShape adds CPUs and memory if it can. They are not worth failing a list for.
func (p *provider) describeWithShape(ctx context.Context, a *api, vm *computepb.Instance) instance.Instance {
	name := path.Base(vm.GetMachineType())
	s, ok := p.shapes.get(name)
	if !ok {
		found, err := a.machineTypes.Get(ctx, &computepb.GetMachineTypeRequest{Project: a.project, Zone: idOf(vm).zone, MachineType: name}, once)
		s = shape{cpus: int(found.GetGuestCpus()), memoryMB: int(found.GetMemoryMb())}
		if err != nil {
			s.failedAt = time.Now()
			p.log.Warn("CPUs and memory are unknown", "error", classify(err, "reading machine type %s", name))
		}
		p.shapes.put(name, s)
	}
	described := describe(vm)
	described.CPUs, described.MemoryMB = s.cpus, s.memoryMB
	return described
}
