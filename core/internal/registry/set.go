package registry

import (
	"github.com/google/btree"
)

const treeDegree = 32

type tree = btree.BTreeG[*node]

// identity is what tells an owner's nodes apart, since IDs are unique only within a provider.
type identity struct{ provider, id string }

func (d *description) identity() identity { return identity{d.provider, d.id} }

// nodeSet is the nodes of one owner. The table's lock guards it.
type nodeSet struct {
	owner
	byName, byAge *tree
	// members holds the nodes that have a member's name, without which they cannot be found in byName.
	members map[identity]*node
	// sought is room for find, which only writers call.
	sought node

	// keeper is the publisher whose word the set holds. If it is nil, the set holds what the state does.
	keeper *Publisher
	// listing counts the whole publications.
	listing uint32
	// unsaved holds the nodes whose records may differ from them, and surplus the keys of records that stand
	// for no node. Both are in order, since the state writes neighbouring keys faster.
	unsaved *tree
	surplus *btree.BTreeG[string]
}

func newNodeSet(o owner) *nodeSet {
	free := btree.NewFreeListG[*node](1)
	return &nodeSet{
		owner: o, sought: node{description: description{traits: &traits{}}},
		byName:  btree.NewWithFreeListG(treeDegree, byName, free),
		byAge:   btree.NewWithFreeListG(treeDegree, byAge, free),
		unsaved: btree.NewWithFreeListG(treeDegree, byName, free),
		surplus: btree.NewWithFreeListG(treeDegree, btree.Less[string](), btree.NewFreeListG[string](1)),
	}
}

func (s *nodeSet) find(who identity) *node {
	if n := s.members[who]; n != nil {
		return n
	}
	s.sought.provider, s.sought.id = who.provider, who.id
	n, _ := s.byName.Get(&s.sought)
	return n
}

func (s *nodeSet) insert(n *node) {
	s.byName.ReplaceOrInsert(n)
	s.byAge.ReplaceOrInsert(n)
	if n.member != "" {
		if s.members == nil {
			s.members = map[identity]*node{}
		}
		s.members[n.identity()] = n
	}
}

func (s *nodeSet) remove(n *node) {
	s.byName.Delete(n)
	s.byAge.Delete(n)
	s.unsaved.Delete(n)
	delete(s.members, n.identity())
}

// change gives a node another description.
func (s *nodeSet) change(n *node, d description) {
	if n.member == d.member && n.launchedAt == d.launchedAt {
		n.description = d
		return
	}
	s.remove(n)
	n.description = d
	s.insert(n)
}

// behind reports whether the state has yet to be told something.
func (s *nodeSet) behind() bool { return s.unsaved.Len()+s.surplus.Len() > 0 }

// ascend visits the nodes of a tree from a place on, or from the start if that is nil.
func ascend(t *tree, from *node, visit func(*node) bool) {
	if from == nil {
		t.Ascend(visit)
	} else {
		t.AscendGreaterOrEqual(from, visit)
	}
}

// page visits at most pageSize nodes from a place on, and returns the next place, or nil at the end.
func page(t *tree, from *node, visit func(*node)) (next *node) {
	visited := 0
	ascend(t, from, func(n *node) bool {
		if visited++; visited > pageSize {
			next = new(*n)
			return false
		}
		visit(n)
		return true
	})
	return next
}
