package registry

import (
	"context"
	"maps"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Publisher keeps the state equal to what the leader last told it, for one term. Its methods only take
// note; the comparing and writing happen in the background.
type Publisher struct {
	registry *Registry
	due      wakeup
	stop     context.CancelFunc
	stopped  chan struct{}

	mu   sync.Mutex
	want map[owner]content
	// retained holds the kinds of owner for which want is the whole list, so that any other is removed.
	retained map[kind]bool
	// dirty holds the owners whose records may differ from want.
	dirty map[owner]bool
	// flushes are closed by the next round that succeeds.
	flushes  []chan struct{}
	observed map[string]observation
}

// content is what the state should hold for one owner. A nil part is left as it is.
type content struct {
	status    *fleet.GroupStatus
	instances func() []fleet.InstanceStatus
	removed   bool
}

// Lead starts a term's Publisher, which writes until ctx ends or it is closed. It closes any earlier one.
func (r *Registry) Lead(ctx context.Context) *Publisher {
	ctx, stop := context.WithCancel(ctx)
	p := &Publisher{
		registry: r,
		due:      newWakeup(),
		stop:     stop,
		stopped:  make(chan struct{}),
		want:     map[owner]content{},
		retained: map[kind]bool{},
		dirty:    map[owner]bool{},
		observed: map[string]observation{},
	}
	if earlier := r.publisher.Swap(p); earlier != nil {
		earlier.Close()
	}
	r.Announce()
	go func() {
		defer close(p.stopped)
		p.run(ctx)
		r.publisher.CompareAndSwap(p, nil)
		r.Announce()
	}()
	return p
}

// Close returns once the publisher has stopped writing. Later calls to it have no effect on the state.
func (p *Publisher) Close() {
	p.stop()
	<-p.stopped
}

// PublishGroup sets a group's status and nodes. The latest call wins.
//
// The function instances is kept and may be called many times, on another goroutine, so it must read only
// what no longer changes; so must status. Nil means that the group could not be listed: its nodes stay.
func (p *Publisher) PublishGroup(status fleet.GroupStatus, instances func() []fleet.InstanceStatus) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := groupOwner(status.Name)
	if instances == nil {
		instances = p.want[o].instances
	}
	p.set(o, content{status: &status, instances: instances})
}

// PublishUnmanaged sets a registry block's nodes, and keeps the slice. After a failed list, do not call it.
func (p *Publisher) PublishUnmanaged(block string, nodes []fleet.Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.set(blockOwner(block), content{instances: func() []fleet.InstanceStatus {
		instances := make([]fleet.InstanceStatus, len(nodes))
		for i, n := range nodes {
			instances[i] = fleet.InstanceStatus{
				ID: n.ID, Name: n.Name, Member: n.Member, Address: n.Address, Port: n.Port, Health: n.Health,
				CPUs: n.CPUs, MemoryMB: n.MemoryMB, Provider: n.Provider, InService: n.InService,
			}
		}
		return instances
	}})
}

// RemoveGroup removes a group's status and nodes, until it is published again.
func (p *Publisher) RemoveGroup(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := groupOwner(name)
	p.set(o, content{removed: true})
	if p.retained[o.kind] {
		delete(p.want, o) // absence now says the same, and takes no memory
	}
}

// Retain removes every group but those named here or published later, whoever wrote it and whenever.
// A named group that has not been published yet stays as it is.
func (p *Publisher) Retain(groups []string) { p.retain(kindNode, groups) }

// RetainBlocks is Retain for registry blocks.
func (p *Publisher) RetainBlocks(blocks []string) { p.retain(kindUnmanaged, blocks) }

func (p *Publisher) retain(k kind, names []string) {
	named := make(map[owner]bool, len(names))
	for _, name := range names {
		named[owner{k, name}] = true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retained[k] = true
	present := p.registry.mirror.owners()
	for o := range p.want {
		present[o] = true
	}
	for o := range present {
		if o.kind == k && !named[o] {
			delete(p.want, o)
			p.dirty[o] = true
		}
	}
	for o := range named {
		if _, ok := p.want[o]; !ok {
			p.want[o] = content{}
		}
	}
	p.due.ring()
}

// Flush waits until this core's reads show all that was published before the call, or ctx or the term ends.
func (p *Publisher) Flush(ctx context.Context) error {
	done := make(chan struct{})
	p.mu.Lock()
	p.flushes = append(p.flushes, done)
	p.mu.Unlock()
	p.due.ring()
	select {
	case <-done:
		return nil
	case <-p.stopped:
		return fleet.Refuse(fleet.ErrUnavailable, "the term ended before the state was written")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *Publisher) set(o owner, c content) {
	p.want[o] = c
	p.dirty[o] = true
	p.due.ring()
}

// recheck has the owners compared again, or with all every owner, because their records changed.
// That is how the writes of a deposed leader are repaired, and a lost state rebuilt.
func (p *Publisher) recheck(owners map[owner]bool, all bool) {
	if len(owners) == 0 && !all {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.dirty, owners)
	if all {
		for o := range p.want {
			p.dirty[o] = true
		}
	}
	p.due.ring()
}

func (p *Publisher) observations() map[string]observation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.observed)
}
