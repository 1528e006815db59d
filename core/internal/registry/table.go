package registry

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// pageSize is how many nodes are read or changed at a stretch, so that a large group holds up no other.
const pageSize = 256

// table holds the nodes that this core serves. The leader changes them here first and stores them afterwards
// (table_leader.go), so its answers are right even while the state fails. Other cores take them from the state
// (table_state.go).
type table struct {
	mu sync.RWMutex
	// sets is in the order of a listing.
	sets       []*nodeSet
	traits     traitsCache
	followers  []Follower
	departures departures
	// leader is nil unless this core leads. led reports that a set may hold the word of an earlier term.
	leader *Publisher
	led    bool
	// stretch counts the nodes dealt with since the lock was last offered.
	stretch int
}

// Follower keeps an index of its own. Its methods must be quick, and must not call the registry.
type Follower interface {
	// SetGroup says whether a group has a status.
	SetGroup(name string, exists bool)
	// SetFormerNames gives those of a group's status.
	SetFormerNames(name string, former []string)
	// ReplaceNode is given nil as old for a node that comes, and as next for one that goes.
	ReplaceNode(old, next *fleet.Node)
}

// Follow tells a follower of all groups and nodes, and from then on of each change.
func (r *Registry) Follow(f Follower) {
	r.mirror.follow(f)
	t := &r.nodes
	t.mu.Lock()
	defer t.mu.Unlock()
	t.followers = append(t.followers, f)
	for _, s := range t.sets {
		s.byName.Ascend(func(n *node) bool {
			if listed, ok := n.asNode(s.owner); ok {
				f.ReplaceNode(nil, &listed)
			}
			return true
		})
	}
}

// worked counts nodes that a writer has dealt with, and lets others have the lock after each page of them.
func (t *table) worked(nodes int) {
	if t.stretch += nodes; t.stretch >= pageSize {
		t.stretch = 0
		t.mu.Unlock()
		t.mu.Lock()
	}
}

func (t *table) search(o owner) (int, bool) {
	return slices.BinarySearchFunc(t.sets, o, func(s *nodeSet, o owner) int {
		return cmp.Or(cmp.Compare(s.name, o.name), cmp.Compare(s.kind, o.kind))
	})
}

// set returns an owner's set, or nil.
func (t *table) set(o owner) *nodeSet {
	if at, found := t.search(o); found {
		return t.sets[at]
	}
	return nil
}

func (t *table) ensure(o owner) *nodeSet {
	at, found := t.search(o)
	if !found {
		t.sets = slices.Insert(t.sets, at, newNodeSet(o))
	}
	return t.sets[at]
}

func (t *table) dropIfIdle(s *nodeSet) {
	if s.keeper != nil || s.byName.Len() > 0 || s.behind() {
		return
	}
	if at, found := t.search(s.owner); found && t.sets[at] == s {
		t.sets = slices.Delete(t.sets, at, at+1)
	}
}

func (t *table) owners() []owner {
	t.mu.RLock()
	defer t.mu.RUnlock()
	owners := make([]owner, len(t.sets))
	for i, s := range t.sets {
		owners[i] = s.owner
	}
	return owners
}

// put adds or changes a node, and reports whether that made a difference.
func (t *table) put(s *nodeSet, status *fleet.InstanceStatus) (n *node, changed bool) {
	d := t.traits.describe(status)
	d.listing = s.listing
	switch n = s.find(d.identity()); {
	case n == nil:
		n = &node{description: d}
		s.insert(n)
		if s.surplus.Len() > 0 {
			if _, held := s.surplus.Delete(s.nodeKey(d.identity())); held {
				n.stored = unknownRecord
			}
		}
		t.tell(s, nil, &n.description)
	case n.same(&d):
		n.description = d // its strings are now those that the caller holds too
		return n, false
	default:
		t.tell(s, &n.description, &d)
		s.change(n, d)
	}
	return n, true
}

func (t *table) remove(s *nodeSet, n *node) {
	s.remove(n)
	t.departures.add(departure{s.owner, n.description, time.Now()})
	t.tell(s, &n.description, nil)
}

func (t *table) tell(s *nodeSet, old, next *description) {
	if len(t.followers) == 0 {
		return
	}
	listed := func(d *description) *fleet.Node {
		if d != nil {
			if n, ok := d.asNode(s.owner); ok {
				return &n
			}
		}
		return nil
	}
	before, after := listed(old), listed(next)
	if before == after || before != nil && after != nil && *before == *after {
		return
	}
	for _, f := range t.followers {
		f.ReplaceNode(before, after)
	}
}

// sweep visits each node of a set, and may remove it. Others have the lock between pages.
func (t *table) sweep(s *nodeSet, visit func(*node)) {
	var nodes []*node
	for from, more := (*node)(nil), true; more; more = from != nil {
		nodes = nodes[:0]
		from = page(s.byName, from, func(n *node) { nodes = append(nodes, n) })
		for _, n := range nodes {
			visit(n)
		}
		t.worked(len(nodes))
	}
}
