// Package record is the planner's working copy of what the ledger holds about a group. It gathers
// every change into the mutation that the step will commit.
package record

import (
	"iter"
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Store is one group's records. Change its Group only through Edit.
type Store struct {
	*fleet.Group
	intents   []*Intent
	members   map[string]fleet.Member
	instances map[fleet.Ref]fleet.InstanceRecord
	pending   fleet.Mutation
}

// Load takes over a snapshot. Intents that the earlier store had keep their order and what this term
// knows about them. It returns the earlier intents that are no more.
func (s *Store) Load(from *fleet.Snapshot, earlier []*Intent) (closed []*Intent) {
	*s = Store{Group: from.Group, members: from.Members, instances: from.Instances}
	for _, old := range earlier {
		if stored, open := from.Intents[old.ID]; open {
			s.intents = append(s.intents, &Intent{Intent: stored, Term: old.Term})
			delete(from.Intents, old.ID)
		} else {
			closed = append(closed, old)
		}
	}
	for _, stored := range from.OpenIntents() {
		s.intents = append(s.intents, &Intent{Intent: stored})
	}
	return closed
}

// Snapshot returns a copy of the records, as the ledger has them once all is committed.
func (s *Store) Snapshot() *fleet.Snapshot {
	snapshot := fleet.NewSnapshot(s.Group)
	maps.Copy(snapshot.Members, s.members)
	maps.Copy(snapshot.Instances, s.instances)
	for _, intent := range s.intents {
		snapshot.Intents[intent.ID] = intent.Intent
	}
	return snapshot
}

// Changed reports whether there is anything to commit.
func (s *Store) Changed() bool { return !s.pending.Empty() }

// Flush returns what has changed since it was last called.
func (s *Store) Flush() fleet.Mutation {
	pending := s.pending
	s.pending = fleet.Mutation{}
	return pending
}

// Edit returns the group, to be changed within this step.
func (s *Store) Edit() *fleet.Group {
	if s.pending.Group == nil {
		s.Group = new(*s.Group)
		s.pending.Group = s.Group
	}
	return s.Group
}

// Intents returns the open intents, oldest first. Opening or closing one leaves the slice as it is.
func (s *Store) Intents() []*Intent { return s.intents }

// Working yields the open intents that are not the warm pool's.
func (s *Store) Working() iter.Seq[*Intent] {
	return func(yield func(*Intent) bool) {
		for _, intent := range s.intents {
			if !intent.Pool && !yield(intent) {
				return
			}
		}
	}
}

// Open adds an intent.
func (s *Store) Open(intent fleet.Intent) *Intent {
	opened := &Intent{Intent: intent}
	s.intents = append(s.intents, opened)
	s.Save(opened)
	return opened
}

// Save records a change to an intent. One that has no stage is closed.
func (s *Store) Save(intent *Intent) {
	if intent.Stage == "" {
		s.intents = slices.DeleteFunc(slices.Clone(s.intents), func(other *Intent) bool { return other == intent })
		put(&s.pending.Intents, intent.ID, nil)
	} else {
		put(&s.pending.Intents, intent.ID, new(intent.Intent))
	}
}

// Members returns the records of a quorum's members, to be read.
func (s *Store) Members() map[string]fleet.Member { return s.members }

// SaveMember records a member. One that has no Reason has retired.
func (s *Store) SaveMember(member fleet.Member) {
	save(s.members, &s.pending.Members, member.Name, member, member.Reason != "")
}

// Instances returns the records of instances, to be read.
func (s *Store) Instances() map[fleet.Ref]fleet.InstanceRecord { return s.instances }

// Instance returns an instance's record, which may be blank.
func (s *Store) Instance(ref fleet.Ref) fleet.InstanceRecord {
	record := s.instances[ref]
	record.Ref = ref
	return record
}

// SaveInstance records what is known about an instance, and reports whether that is news.
func (s *Store) SaveInstance(record fleet.InstanceRecord) bool {
	return save(s.instances, &s.pending.Instances, record.Ref, record, !record.Blank())
}

func save[K, V comparable](records map[K]V, pending *map[K]*V, key K, record V, keep bool) (changed bool) {
	switch old, known := records[key]; {
	case keep && old != record:
		records[key] = record
		put(pending, key, new(record))
	case !keep && known:
		delete(records, key)
		put(pending, key, nil)
	default:
		return false
	}
	return true
}

func put[K comparable, V any](pending *map[K]*V, key K, record *V) {
	if *pending == nil {
		*pending = map[K]*V{}
	}
	(*pending)[key] = record
}

// Ref returns the reference of an instance that an intent names.
func (s *Store) Ref(intent *Intent, id string) fleet.Ref {
	return fleet.Ref{Scope: s.Scopes[intent.Provider], ID: id}
}

// Slot returns the slot that an intent froze, or nil for a removal whose revision is unknown.
func (s *Store) Slot(intent *Intent) *fleet.Slot {
	if revision := s.Revision(intent.Revision); revision != nil {
		return revision.Slot(intent.Slot)
	}
	return nil
}

// Subject returns what an intent alone can tell about one of its instances.
func (s *Store) Subject(intent *Intent, id string) fleet.Subject {
	switch {
	case intent.Subject != nil:
		return *intent.Subject
	case s.Policy.Kind == fleet.Quorum:
		return fleet.Subject{ID: id, Member: intent.Slot}
	default:
		return fleet.Subject{ID: id}
	}
}

// Hooks returns the hooks at the given points. They come from the target revision, so that a mended hook
// takes effect at once, except for a member that it no longer has.
func (s *Store) Hooks(member string, points ...fleet.HookPoint) (hooks []fleet.Hook) {
	slot := &s.Revision(s.Target).Slots[0]
	if s.Policy.Kind == fleet.Quorum {
		for _, revision := range slices.Backward(s.Revisions) {
			if slot = revision.Slot(member); slot != nil {
				break
			}
		}
	}
	if slot == nil {
		return nil
	}
	for _, hook := range slot.Hooks {
		if slices.Contains(points, hook.Point) {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// HasDestroyHooks reports whether hooks run when an instance goes.
func (s *Store) HasDestroyHooks(member string) bool {
	return len(s.Hooks(member, fleet.BeforeDestroy, fleet.AfterDestroy)) > 0
}
