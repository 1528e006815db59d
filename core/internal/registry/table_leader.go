package registry

import (
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/state"
)

// unknownRecord is the digest of a record that the state may or may not hold.
const unknownRecord = 1

// lead says whose word counts from now on. With nil, the sets keep the last leader's until the state has news.
func (t *table) lead(p *Publisher) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leader, t.led = p, true
}

// publish takes the leader's word on an owner's nodes, and reports whether readers would see a difference.
func (t *table) publish(p *Publisher, o owner, changes fleet.InstanceChanges) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leader != p {
		return false
	}
	s := t.ensure(o)
	if s.keeper = p; changes.Whole {
		s.listing++
	}
	remove := func(n *node) {
		t.remove(s, n)
		if changed = true; n.stored != 0 {
			s.surplus.ReplaceOrInsert(s.nodeKey(n.identity()))
		}
	}
	for status, exists := range changes.Instances {
		if s.keeper != p {
			return changed // the term has ended, and the state has taken over
		}
		if exists {
			if n, differs := t.put(s, &status); differs {
				s.unsaved.ReplaceOrInsert(n)
				changed = true
			}
		} else if n := s.find(identity{status.Provider, status.ID}); n != nil {
			remove(n)
		}
		t.worked(1)
	}
	if changes.Whole {
		t.sweep(s, func(n *node) {
			if n.listing != s.listing && s.keeper == p {
				remove(n)
			}
		})
	}
	return changed
}

// release forgets an owner that the leader has emptied, if the state knows that too.
func (t *table) release(o owner) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.set(o); s != nil && s.byName.Len() == 0 && !s.behind() {
		s.keeper = nil
		t.dropIfIdle(s)
	}
}

// backlog is part of what the state has yet to be told about one owner.
type backlog struct {
	owner   owner
	puts    []state.Record
	deletes []string
	// more reports that this is not all.
	more bool
}

// takeBacklog returns at most limit writes, which count as made unless they are given to restore.
func (t *table) takeBacklog(p *Publisher, o owner, limit int) backlog {
	t.mu.Lock()
	defer t.mu.Unlock()
	b, s := backlog{owner: o}, t.set(o)
	if s == nil || s.keeper != p {
		return b
	}
	for ; limit > 0 && s.surplus.Len() > 0; limit-- {
		key, _ := s.surplus.DeleteMin()
		b.deletes = append(b.deletes, key)
	}
	b.puts = make([]state.Record, 0, min(limit, s.unsaved.Len()))
	for ; limit > 0 && s.unsaved.Len() > 0; limit-- {
		n, _ := s.unsaved.DeleteMin()
		value, _ := encode(n.status()) // only a time could fail, and a node's is in range
		if sum := nodeDigest(value); sum != n.stored {
			n.stored = sum
			b.puts = append(b.puts, state.Record{Key: s.nodeKey(n.identity()), Value: value})
		}
		t.worked(1)
	}
	b.more = s.behind()
	return b
}

// restore takes back writes that may not have been made.
func (t *table) restore(b backlog) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.set(b.owner)
	if s == nil {
		return
	}
	for _, record := range b.puts {
		s.compare(record.Key, unknownRecord)
	}
	for _, key := range b.deletes {
		s.compare(key, unknownRecord)
	}
}

// compare takes note of what the state holds under a key of a set that has a keeper: a record with the given
// digest, or with zero none. It reports whether that is news.
func (s *nodeSet) compare(key string, stored uint64) (differs bool) {
	var n *node
	if who, ok := identityOf(key); ok {
		n = s.find(who)
	}
	switch {
	case n == nil && stored == 0:
		s.surplus.Delete(key)
		return false
	case n == nil:
		s.surplus.ReplaceOrInsert(key)
	case n.stored == stored:
		return false
	default:
		n.stored = stored
		s.unsaved.ReplaceOrInsert(n)
	}
	return true
}
