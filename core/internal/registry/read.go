package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// Groups returns every group's status, by name and without instances.
// A status that no leader has stood by lately has the phase unknown.
func (r *Registry) Groups() []fleet.GroupStatus {
	m, now := r.mirror, time.Now()
	m.mu.RLock()
	defer m.mu.RUnlock()
	statuses := make([]fleet.GroupStatus, 0, len(m.groups))
	for _, name := range slices.Sorted(maps.Keys(m.groups)) {
		if group := m.groups[name]; group.record != nil {
			statuses = append(statuses, group.status(now))
		}
	}
	return statuses
}

// Group is as Groups for one group, with its instances. An unknown name is fleet.ErrNotFound.
func (r *Registry) Group(name string) (fleet.GroupStatus, error) {
	m := r.mirror
	m.mu.RLock()
	defer m.mu.RUnlock()
	group := m.groups[name]
	if group == nil {
		return fleet.GroupStatus{}, fleet.Refuse(fleet.ErrNotFound, "there is no group %q; `remuda status` lists the groups", name)
	}
	if group.record == nil {
		return fleet.GroupStatus{}, fleet.Refuse(fleet.ErrUnavailable, "this core cannot read the status of group %q; ask the leader", name)
	}
	status := group.status(time.Now())
	instances := m.nodes[groupOwner(name)].sorted()
	status.Instances = make([]fleet.InstanceStatus, len(instances))
	for n, i := range instances {
		status.Instances[n] = *i
	}
	return status, nil
}

func (g *heldGroup) status(now time.Time) fleet.GroupStatus {
	status := g.record.Status
	if status.Intents == nil {
		status.Intents = []fleet.IntentStatus{}
	}
	if g.fresh(now) {
		return status
	}
	switch {
	case !g.confirmedAt.IsZero():
		status.Reason = fmt.Sprintf("no leader has reported on it for %s; it was %s", since(g.confirmedAt, now), status.Phase)
	case !status.ObservedAt.IsZero():
		status.Reason = fmt.Sprintf("no leader has reported on it since this core started; it was %s %s ago",
			status.Phase, since(status.ObservedAt, now))
	default:
		status.Reason = "no leader has reported on it since this core started"
	}
	status.Phase = fleet.Unknown
	return status
}

func since(t, now time.Time) time.Duration { return max(now.Sub(t), 0).Round(time.Second) }

// HasGroup reports whether the state has held a status for the group, readable or not, that was not
// removed since. Publisher.Retain removes statuses, so ask first or retain the group.
func (r *Registry) HasGroup(name string) bool {
	r.mirror.mu.RLock()
	defer r.mirror.mu.RUnlock()
	return r.mirror.known[name]
}

// Nodes returns the machines of every group and registry block, ordered by group, member and ID.
// It leaves out those that are stopped, stopping or being destroyed.
func (r *Registry) Nodes() []fleet.Node {
	m := r.mirror
	m.mu.RLock()
	defer m.mu.RUnlock()
	owners := slices.SortedFunc(maps.Keys(m.nodes), func(a, b owner) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
	})
	total := 0
	for _, set := range m.nodes {
		total += len(set.byKey)
	}
	nodes := make([]fleet.Node, 0, total)
	for _, o := range owners {
		nodes = m.nodes[o].appendNodes(nodes, o)
	}
	return nodes
}

// GroupNodes returns the part of Nodes that belongs to one group or, failing that, registry block, and
// whether there is one. It takes constant time between changes, since callers share the slice: do not change it.
func (r *Registry) GroupNodes(name string) (nodes []fleet.Node, found bool) {
	m := r.mirror
	m.mu.RLock()
	defer m.mu.RUnlock()
	o := groupOwner(name)
	if m.groups[name] == nil && m.nodes[o] == nil {
		o = blockOwner(name)
	}
	set := m.nodes[o]
	if set == nil {
		return nil, o.kind == kindNode
	}
	if listing := set.listing.Load(); listing != nil {
		return *listing, true
	}
	listing := slices.Clip(set.appendNodes(make([]fleet.Node, 0, len(set.byKey)), o))
	set.listing.Store(&listing)
	return listing, true
}

// sorted returns the readable instances of a set, which may be nil.
func (s *nodeSet) sorted() []*fleet.InstanceStatus {
	if s == nil {
		return nil
	}
	instances := make([]*fleet.InstanceStatus, 0, len(s.byKey))
	for _, node := range s.byKey {
		if node.status != nil {
			instances = append(instances, node.status)
		}
	}
	slices.SortFunc(instances, func(a, b *fleet.InstanceStatus) int {
		return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Provider, b.Provider))
	})
	return instances
}

func (s *nodeSet) appendNodes(nodes []fleet.Node, o owner) []fleet.Node {
	for _, i := range s.sorted() {
		if departed(instance.State(i.State)) {
			continue
		}
		nodes = append(nodes, fleet.Node{
			ID: i.ID, Name: i.Name, Group: o.name, Member: i.Member, Address: i.Address, Port: i.Port,
			Health: i.Health, CPUs: i.CPUs, MemoryMB: i.MemoryMB, Provider: i.Provider,
			InService: i.InService, Managed: o.kind == kindNode,
		})
	}
	return nodes
}

func departed(s instance.State) bool {
	return s == instance.Stopping || s == instance.Stopped || s == instance.Gone || s == "destroying"
}

// Cores returns this core and those in the state, by name.
func (r *Registry) Cores() []fleet.CoreStatus {
	own := r.ownStatus()
	cores := []fleet.CoreStatus{own}
	m, now := r.mirror, time.Now()
	m.mu.RLock()
	defer m.mu.RUnlock()
	for name, core := range m.cores {
		if name == own.Name || core.status == nil {
			continue
		}
		status := *core.status
		if !core.heardAt.IsZero() {
			status.SeenAt = core.heardAt.UTC()
		}
		if !recent(core.heardAt, now) {
			status.Role = Unreachable
		}
		cores = append(cores, status)
	}
	slices.SortFunc(cores, func(a, b fleet.CoreStatus) int { return cmp.Compare(a.Name, b.Name) })
	return cores
}
