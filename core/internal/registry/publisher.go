package registry

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Publisher keeps this core's nodes, and the state, equal to what the leader last told it, for one term.
// Its methods never wait for the state, which is written in the background.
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
	dirty    map[owner]bool
	observed map[string]observation
}

// content is what the state should hold for one owner, beside its nodes. A nil status is left as it is.
type content struct {
	status *fleet.GroupStatus
	// digest is that of the status. It is worked out when first needed, and kept until the status changes.
	digest  func() (uint64, error)
	removed bool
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
	r.nodes.lead(p)
	r.Announce()
	go func() {
		defer close(p.stopped)
		p.run(ctx)
		r.nodes.lead(nil)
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

// PublishGroup sets a group's status, which must no longer change. The latest call wins.
func (p *Publisher) PublishGroup(status fleet.GroupStatus) {
	// An old name's nodes are about to go, so this core's followers cannot wait for the state to tell them.
	if m := p.registry.mirror; p.setStatus(status) {
		m.mu.RLock()
		defer m.mu.RUnlock()
		m.tellFormerNames(status.Name, status.FormerNames)
	}
}

func (p *Publisher) setStatus(status fleet.GroupStatus) (otherNames bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := groupOwner(status.Name)
	c := p.want[o]
	otherNames = !slices.Equal(cmp.Or(c.status, &fleet.GroupStatus{}).FormerNames, status.FormerNames)
	if c.status == nil || !sameButForTime(*c.status, status) {
		c.digest = sync.OnceValues(func() (uint64, error) { return statusDigest(status) })
	}
	p.set(o, content{status: &status, digest: c.digest})
	return otherNames
}

func sameButForTime(a, b fleet.GroupStatus) bool {
	a.ObservedAt = b.ObservedAt
	return reflect.DeepEqual(&a, &b)
}

// PublishInstances changes a group's nodes, and this core's reads show that when it returns. Until the first
// call, which must be Whole, they stay as the state has them. Calls for one group must not overlap.
func (p *Publisher) PublishInstances(group string, changes fleet.InstanceChanges) {
	p.publish(groupOwner(group), changes)
}

// PublishUnmanaged sets a registry block's nodes. After a failed list, do not call it.
func (p *Publisher) PublishUnmanaged(block string, nodes []fleet.Node) {
	p.publish(blockOwner(block), fleet.InstanceChanges{Whole: true, Instances: func(yield func(fleet.InstanceStatus, bool) bool) {
		for _, n := range nodes {
			if !yield(fleet.InstanceStatus{
				ID: n.ID, Name: n.Name, Member: n.Member, Address: n.Address, Port: n.Port, Health: n.Health,
				CPUs: n.CPUs, MemoryMB: n.MemoryMB, Provider: n.Provider, InService: n.InService,
			}, true) {
				return
			}
		}
	}})
}

func (p *Publisher) publish(o owner, changes fleet.InstanceChanges) {
	p.mu.Lock()
	if p.want[o].status == nil {
		p.want[o] = content{} // so that no round takes its nodes for an orphan's
	}
	p.mu.Unlock()
	changed := p.registry.nodes.publish(p, o, changes)
	if changed {
		p.registry.changed.fire()
	}
	if changed || changes.Whole {
		p.recheck(map[owner]bool{o: true}, false)
	}
}

// wanted returns what the state should hold for an owner. The caller holds the lock.
func (p *Publisher) wanted(o owner) content {
	c, named := p.want[o]
	c.removed = c.removed || !named && p.retained[o.kind]
	return c
}

// empty removes an owner's nodes. The caller holds the lock, so that none is published meanwhile.
func (p *Publisher) empty(o owner) {
	if p.registry.nodes.publish(p, o, fleet.InstanceChanges{Whole: true, Instances: func(func(fleet.InstanceStatus, bool) bool) {}}) {
		p.registry.changed.fire()
	}
}

// RemoveGroup removes a group's status and nodes, until it is published again.
func (p *Publisher) RemoveGroup(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := groupOwner(name)
	p.set(o, content{removed: true})
	p.empty(o)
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
	present := slices.AppendSeq(p.registry.nodes.owners(), maps.Keys(p.want))
	for _, name := range p.registry.GroupNames() {
		present = append(present, groupOwner(name))
	}
	for _, o := range present {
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
