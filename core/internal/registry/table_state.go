package registry

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// nodeRecord is a node's record as the state has it. A nil value is one that was deleted.
type nodeRecord struct {
	owner owner
	key   string
	value []byte
}

// outcome is what came of applying the state's records.
type outcome struct {
	// touched holds the owners that the leader should look at.
	touched map[owner]bool
	// changed reports that readers would see a difference.
	changed bool
	// superseded reports that another core has written to a set that holds the word of an earlier term.
	superseded bool
}

// apply takes in an update's records. Those that the leader wrote are not even decoded.
func (t *table) apply(u update, unreadable func(key string, err error)) outcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	records, complete, out := u.nodes, u.complete, outcome{touched: map[owner]bool{}}
	if complete {
		t.chooseKeepers(u)
		for _, s := range slices.Clone(t.sets) {
			s.surplus.Clear(false)
			t.sweep(s, func(n *node) { n.stored = 0 })
		}
	}
	for _, record := range records {
		switch s := t.ensure(record.owner); {
		case s.keeper == nil:
			if err := t.adopt(s, record); err != nil {
				unreadable(record.key, err)
			}
			t.dropIfIdle(s)
			out.touched[record.owner], out.changed = true, true
		case s.compare(record.key, nodeDigest(record.value)):
			out.touched[record.owner] = true
			out.superseded = out.superseded || s.keeper != t.leader && !complete
		}
		t.worked(1)
	}
	if complete {
		for _, s := range slices.Clone(t.sets) {
			t.sweep(s, func(n *node) {
				if n.stored == 0 && s.keeper == nil {
					t.remove(s, n)
				} else if n.stored == 0 {
					s.unsaved.ReplaceOrInsert(n)
				}
			})
			t.dropIfIdle(s)
			out.touched[s.owner] = true
		}
	}
	return out
}

// chooseKeepers settles whose word counts after a gap in the watch. A state that knows nothing of an owner has been
// lost, and the leader writes its nodes back. One that does may have heard from a later leader than this core.
func (t *table) chooseKeepers(u update) {
	known := map[owner]bool{}
	for name := range u.groups {
		known[groupOwner(name)] = true
	}
	for _, record := range u.nodes {
		known[record.owner] = true
	}
	for _, s := range t.sets {
		switch {
		case s.keeper == nil && !known[s.owner]:
			s.keeper = t.leader
		case s.keeper != t.leader && known[s.owner] && !s.behind():
			s.keeper = nil
		}
	}
}

// adopt makes a set say what a record does. The key of one that is unreadable is kept for the leader to delete.
func (t *table) adopt(s *nodeSet, record nodeRecord) (err error) {
	who, named := identityOf(record.key)
	if named && record.value != nil {
		var status *fleet.InstanceStatus
		if status, err = decode[fleet.InstanceStatus](record.value); err == nil {
			if (identity{status.Provider, status.ID}) != who { // JSON does not keep text that is not UTF-8
				status.Provider, status.ID = who.provider, who.id
			}
			n, _ := t.put(s, status)
			n.stored = nodeDigest(record.value)
			return nil
		}
	}
	if n := s.find(who); named && n != nil {
		t.remove(s, n)
	}
	if record.value == nil {
		s.surplus.Delete(record.key)
	} else {
		s.surplus.ReplaceOrInsert(record.key)
	}
	return err
}

// yield gives up the word of this core's earlier terms, and reports whether there was any. The state must then
// be read afresh, since it may never have been told some of it.
func (t *table) yield() (yielded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.led {
		return false
	}
	t.led = false
	for _, s := range t.sets {
		if s.keeper != nil && s.keeper != t.leader {
			s.keeper, yielded = nil, true
			s.unsaved.Clear(false)
		}
	}
	return yielded
}
