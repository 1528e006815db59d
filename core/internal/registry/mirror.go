package registry

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// mirror is this core's decoded copy of the nodes, statuses and heartbeats. Only the watch writes records
// to it, so it shows what the state holds and never what the leader hoped to write. Unreadable records
// keep their place, without data, so that the leader can replace or delete them.
type mirror struct {
	mu     sync.RWMutex
	nodes  map[owner]*nodeSet
	groups map[string]*heldGroup
	cores  map[string]*heldCore
	// known holds the groups whose status has been seen and not seen deleted. It outlives a loss of the state.
	known map[string]bool
	// leaderHeardAt is when a leader's heartbeat last arrived.
	leaderHeardAt time.Time
}

// maxKnown is twice the groups that a cluster may have. A group that is deleted while the watch is down
// looks like one that was lost, so without a limit its name would be known for ever.
const maxKnown = 20_000

type nodeSet struct {
	byKey map[string]heldNode
	// listing is built by the first look-up after a change.
	listing atomic.Pointer[[]fleet.Node]
}

type heldNode struct {
	status *fleet.InstanceStatus
	digest uint64
}

type heldGroup struct {
	record *groupRecord
	// confirmedAt is when a leader last stood by this status, on this core's clock.
	confirmedAt time.Time
	// shownFresh is the freshness that readers were last told of.
	shownFresh bool
}

func (g *heldGroup) fresh(now time.Time) bool { return recent(g.confirmedAt, now) }

func newMirror() *mirror {
	return &mirror{
		nodes:  map[owner]*nodeSet{},
		groups: map[string]*heldGroup{},
		cores:  map[string]*heldCore{},
		known:  map[string]bool{},
	}
}

// apply returns the owners whose records the update touched, and whether readers would see a difference.
func (m *mirror) apply(u update, now time.Time) (touched map[owner]bool, changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	touched = map[owner]bool{}
	if u.complete {
		if len(m.known) > maxKnown {
			keepOnly(m.known, m.groups)
		}
		clear(m.nodes)
		keepOnly(m.groups, u.groups)
		keepOnly(m.cores, u.cores)
	}
	for _, n := range u.nodes {
		m.putNode(n)
		touched[n.owner] = true
	}
	for name, record := range u.groups {
		m.putGroup(name, record)
		touched[groupOwner(name)] = true
	}
	for _, key := range u.deleted {
		switch k, name := parseKey(key); k {
		case kindNode, kindUnmanaged:
			m.deleteNode(owner{k, name}, key)
			touched[owner{k, name}] = true
		case kindGroup:
			delete(m.groups, name)
			delete(m.known, name)
			touched[groupOwner(name)] = true
		case kindCore:
			delete(m.cores, name)
		}
	}
	// Heartbeats come last because they speak of the statuses.
	for name, beat := range u.cores {
		changed = m.putHeartbeat(name, beat, u.first, now) || changed
	}
	return touched, changed || u.complete || len(touched) > 0
}

func keepOnly[V, W any](held map[string]V, present map[string]W) {
	maps.DeleteFunc(held, func(name string, _ V) bool {
		_, ok := present[name]
		return !ok
	})
}

func (m *mirror) putNode(n nodeUpdate) {
	set := m.nodes[n.owner]
	if set == nil {
		set = &nodeSet{byKey: map[string]heldNode{}}
		m.nodes[n.owner] = set
	}
	set.byKey[n.key] = n.node
	set.listing.Store(nil)
}

func (m *mirror) deleteNode(o owner, key string) {
	set := m.nodes[o]
	if set == nil {
		return
	}
	delete(set.byKey, key)
	set.listing.Store(nil)
	if len(set.byKey) == 0 {
		delete(m.nodes, o)
	}
}

func (m *mirror) putGroup(name string, record *groupRecord) {
	m.known[name] = true
	if held := m.groups[name]; held != nil && held.record != nil && record != nil && held.record.Digest == record.Digest {
		return
	}
	if record != nil {
		record.Status.Name = name
	}
	// A new status is presumed to be the present leader's, until its heartbeats fail to confirm it.
	m.groups[name] = &heldGroup{record: record, confirmedAt: m.leaderHeardAt, shownFresh: true}
}

func (m *mirror) forgetGroup(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.known, name)
}

// owners returns everything that has a status or a node.
func (m *mirror) owners() map[owner]bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := make(map[owner]bool, len(m.nodes))
	for o := range m.nodes {
		all[o] = true
	}
	for name := range m.groups {
		all[groupOwner(name)] = true
	}
	return all
}

// statusDigest returns the digest of a group's status, which is zero if it is unreadable.
func (m *mirror) statusDigest(name string) (digest uint64, held bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	group := m.groups[name]
	if group != nil && group.record != nil {
		digest = group.record.Digest
	}
	return digest, group != nil
}

// mismatch is a node that the state lacks or holds otherwise.
type mismatch struct {
	key  string
	want fleet.InstanceStatus
	held uint64
}

// diff compares an owner's nodes with those that it should have.
func (m *mirror) diff(o owner, want []fleet.InstanceStatus) (mismatches []mismatch, surplus []string) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var held map[string]heldNode
	if set := m.nodes[o]; set != nil {
		held = set.byKey
	}
	wanted := make(map[string]bool, len(want))
	for _, status := range want {
		key := o.nodeKey(&status)
		if wanted[key] {
			continue
		}
		wanted[key] = true
		status.LaunchedAt = status.LaunchedAt.UTC() // as decoding leaves it, so that == holds
		if node := held[key]; node.status == nil || *node.status != status {
			mismatches = append(mismatches, mismatch{key, status, node.digest})
		}
	}
	for key := range held {
		if !wanted[key] {
			surplus = append(surplus, key)
		}
	}
	return mismatches, surplus
}
