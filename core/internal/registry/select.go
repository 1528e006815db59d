package registry

import (
	"iter"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Nodes yields the machines of groups and registry blocks that the query picks, by group, member and ID.
// It leaves out those that are stopped, stopping or being destroyed. No lock is held while it yields.
func (r *Registry) Nodes(query fleet.Query) iter.Seq[fleet.Node] {
	return func(yield func(fleet.Node) bool) {
		start, from := groupOwner(query.Group), (*node)(nil)
		if after := query.After; after != nil && after.Group >= query.Group {
			if start, from = groupOwner(after.Group), placeOf(after); after.Unmanaged {
				start = blockOwner(after.Group)
			}
		}
		for o := range r.nodes.ownersFrom(start) {
			if query.Group != "" && o.name != query.Group {
				return
			}
			if o != start {
				from = nil
			}
			for d := range r.nodes.read(o, false, from, query) {
				if n, listed := d.asNode(o); listed && query.Matches(n.Cursor(), n.Address) && !yield(n) {
					return
				}
			}
		}
	}
}

// Instances is as Nodes for all of one group's instances, by member and then oldest first.
func (r *Registry) Instances(group string, query fleet.Query) iter.Seq[fleet.InstanceStatus] {
	return func(yield func(fleet.InstanceStatus) bool) {
		for d := range r.nodes.read(groupOwner(group), true, placeOf(query.After), query) {
			if i := d.status(); query.Matches(i.Cursor(), i.Address) && !yield(i) {
				return
			}
		}
	}
}

func placeOf(c *fleet.Cursor) *node {
	if c == nil {
		return nil
	}
	return &node{description: description{id: c.ID, launchedAt: nanosOf(c.LaunchedAt), traits: &traits{member: c.Member, provider: c.Provider}}}
}

func (t *table) ownersFrom(start owner) iter.Seq[owner] {
	next := func(o owner, inclusive bool) (owner, bool) {
		t.mu.RLock()
		defer t.mu.RUnlock()
		at, found := t.search(o)
		if found && !inclusive {
			at++
		}
		if at == len(t.sets) {
			return owner{}, false
		}
		return t.sets[at].owner, true
	}
	return func(yield func(owner) bool) {
		o, ok := next(start, true)
		for ok && yield(o) {
			o, ok = next(o, false)
		}
	}
}

// read yields an owner's nodes that have the query's ID and address, from a place on. It copies a page at a time.
func (t *table) read(o owner, oldestFirst bool, start *node, query fleet.Query) iter.Seq[*description] {
	return func(yield func(*description) bool) {
		var copies []description
		pick := func(n *node) {
			if query.Address == "" || query.Address == n.address {
				copies = append(copies, n.description)
			}
		}
		for from, more := start, true; more; more = from != nil {
			copies = copies[:0]
			t.mu.RLock()
			switch s := t.set(o); {
			case s == nil:
				from = nil
			case query.ID != "":
				for _, n := range s.withID(query.ID, oldestFirst) {
					pick(n)
				}
				from = nil
			case oldestFirst:
				from = page(s.byAge, from, pick)
			default:
				from = page(s.byName, from, pick)
			}
			t.mu.RUnlock()
			for i := range copies {
				if !yield(&copies[i]) {
					return
				}
			}
		}
	}
}

// withID returns the nodes that have an ID, of which each provider may have one.
func (s *nodeSet) withID(id string, oldestFirst bool) (found []*node) {
	s.byName.AscendGreaterOrEqual(placeOf(&fleet.Cursor{ID: id}), func(n *node) bool {
		if n.id != id || n.member != "" {
			return false
		}
		found = append(found, n)
		return true
	})
	for who, n := range s.members {
		if who.id == id {
			found = append(found, n)
		}
	}
	less := byName
	if oldestFirst {
		less = byAge
	}
	slices.SortFunc(found, func(a, b *node) int {
		if less(a, b) {
			return -1
		}
		return 1
	})
	return found
}
