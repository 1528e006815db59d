package gce

import (
	"context"
	"path"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk/instance"
)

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
