// Package ledger keeps what should be: every group, with its revisions and records. It is read once
// a term from the elector's store, served from memory, and changed only by fenced writes.
package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// Store is the part of an elector that holds the ledger.
type Store interface {
	Read(ctx context.Context, term elector.Term) ([]elector.Entry, error)
	Commit(ctx context.Context, term elector.Term, changes elector.Changes) error
}

// Term is the spell of leadership that a Ledger serves.
type Term interface {
	Number() elector.Term
	Context() context.Context
	Check() error
	Abdicate(reason error)
}

// Ledger is one term's ledger. It is safe for concurrent use.
type Ledger struct {
	store Store
	term  Term
	// writing is shared by writes to single groups, which also take turns at that group.
	writing sync.RWMutex

	mu     sync.Mutex
	header header
	stored bool // whether the store has the header
	groups map[string]*group
}

// group is one group in memory. Ledger.mu guards its fields.
type group struct {
	*fleet.Snapshot
	log  recordLog
	turn sync.Mutex
	// edits counts the writes that were not its supervisor's.
	edits int
}

func newGroup() *group { return &group{Snapshot: fleet.NewSnapshot(nil)} }

// Open reads the ledger of a cluster, and refuses one that is newer, damaged or another cluster's.
// One of an older format is migrated, but only once backUp has kept an export in that format.
func Open(store Store, term Term, cluster string, backUp func(version int, export []byte) error) (*Ledger, error) {
	entries, err := store.Read(term.Context(), term.Number())
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	l := &Ledger{store: store, term: term, header: header{Version: version, Cluster: cluster}, groups: map[string]*group{}}
	if len(entries) == 0 {
		return l, nil
	}
	if l.header, err = readHeader(entries, cluster); err != nil {
		return nil, err
	}
	l.stored = true
	if l.header.Version == 1 {
		return l, l.migrate(entries, backUp)
	}
	l.groups, err = decode(entries)
	return l, err
}

func (l *Ledger) find(name string) *group {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.groups[name]
}

// Group returns a group, even one that was removed, or nil if the ledger does not know it.
func (l *Ledger) Group(name string) *fleet.Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.groups[name]; g != nil {
		return g.Group
	}
	return nil
}

// Snapshot is Group with a copy of its records.
func (l *Ledger) Snapshot(name string) *fleet.Snapshot {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.groups[name]; g != nil {
		return g.Clone()
	}
	return nil
}

// Groups returns every group, removed ones too, by name.
func (l *Ledger) Groups() []*fleet.Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	groups := make([]*fleet.Group, 0, len(l.groups))
	for _, g := range l.groups {
		groups = append(groups, g.Group)
	}
	slices.SortFunc(groups, func(a, b *fleet.Group) int { return strings.Compare(a.Name, b.Name) })
	return groups
}

// HandedOff reports that the groups were exported for other cores to take over.
func (l *Ledger) HandedOff() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.header.HandedOff
}

// inTurn runs write while nothing else writes to the group. Writes to different groups do not wait for each other.
func (l *Ledger) inTurn(name string, write func(*group) error) error {
	l.writing.RLock()
	defer l.writing.RUnlock()
	g := l.find(name)
	if g == nil {
		return fleet.Refuse(fleet.ErrNotFound, "the ledger has no group %q", name)
	}
	g.turn.Lock()
	defer g.turn.Unlock()
	return write(g)
}

// Edit commits what a command makes of one group, unless that is the group as it was given.
func (l *Ledger) Edit(name string, change func(old *fleet.Snapshot) (*fleet.Snapshot, error)) error {
	return l.inTurn(name, func(*group) error {
		old := l.Snapshot(name)
		next, err := change(old)
		if err != nil || next == old {
			return err
		}
		return l.commit(nil, write{name: name, mutation: old.Until(next), edit: true})
	})
}

// Update commits all the groups that change returns, or none. Nothing else is written meanwhile.
func (l *Ledger) Update(change func() ([]*fleet.Group, error)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	groups, err := change()
	if err != nil || len(groups) == 0 {
		return err
	}
	writes := make([]write, len(groups))
	for i, g := range groups {
		writes[i] = write{name: g.Name, mutation: fleet.Mutation{Group: g}, edit: true}
	}
	return l.commit(nil, writes...)
}

// Writer is the hold that a supervisor has on its group. It keeps a copy of the group, and writes mutations.
type Writer struct {
	ledger *Ledger
	name   string
	// seen and edits are the group and its count of edits when the copy was made.
	seen  *group
	edits int
}

// Writer returns a writer that has no copy yet.
func (l *Ledger) Writer(name string) *Writer { return &Writer{ledger: l, name: name} }

// Write commits what step returns. Unless the writer's copy is still good, step is given a new one.
// Once that is committed, and before any other write, it calls then.
func (w *Writer) Write(step func(edited *fleet.Snapshot) fleet.Mutation, then func()) error {
	return w.ledger.inTurn(w.name, func(g *group) error {
		var edited *fleet.Snapshot
		if w.seen != g || w.edits != g.edits {
			w.seen, w.edits, edited = g, g.edits, w.ledger.Snapshot(w.name)
		}
		if mutation := step(edited); !mutation.Empty() {
			if err := w.ledger.commit(nil, write{name: w.name, mutation: mutation}); err != nil {
				return err
			}
		}
		then()
		return nil
	})
}

// write is one group's part in a commit.
type write struct {
	name     string
	mutation fleet.Mutation
	edit     bool
}

// commit makes the writes and, unless it is nil, stores a new header.
func (l *Ledger) commit(next *header, writes ...write) error {
	l.mu.Lock()
	current, stored := l.header, l.stored
	l.mu.Unlock()
	if next == nil && current.HandedOff {
		return fleet.Refuse(fleet.ErrConflict, "%s", HandedOffReason)
	}
	if next == nil && !stored {
		next = &current
	}
	var changes elector.Changes
	if next != nil {
		changes.Put = append(changes.Put, entry(headerKey, next))
	}
	groups, logs := make([]*group, len(writes)), make([]recordLog, len(writes))
	for i, w := range writes {
		if groups[i] = l.find(w.name); groups[i] == nil {
			groups[i] = newGroup()
		}
		// Stored, it would keep every later term from opening the ledger, and so stop all the other groups.
		if err := checkMutation(groups[i].Snapshot, w.mutation); err != nil {
			return fmt.Errorf("a fault in Remuda would have damaged group %q, so nothing was changed: %w", w.name, err)
		}
		logs[i] = encode(&changes, w.name, groups[i], w.mutation)
	}
	if err := l.send(changes); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if next != nil {
		l.header, l.stored = *next, true
	}
	for i, w := range writes {
		g := groups[i]
		l.groups[w.name], g.log = g, logs[i]
		if g.Apply(w.mutation); w.edit {
			g.edits++
		}
	}
	return nil
}

// send runs on the term's context and not a caller's, since giving up would leave its outcome unknown.
func (l *Ledger) send(changes elector.Changes) error {
	if err := l.term.Check(); err != nil {
		return fleet.Refuse(fleet.ErrUnavailable, "this core no longer leads; nothing was changed")
	}
	if len(changes.Put)+len(changes.Delete) == 0 {
		return nil
	}
	err := l.store.Commit(l.term.Context(), l.term.Number(), changes)
	switch {
	case err == nil:
		return nil
	case sdk.ClassOf(err) == sdk.Invalid:
		return fleet.Refuse(fleet.ErrInvalid, "the ledger refused the change: %v", err)
	default:
		// Memory may now differ from the store. A new term reads it again, and fences this write if it is late.
		l.term.Abdicate(fmt.Errorf("writing to the ledger: %w", err))
		return fmt.Errorf("writing to the ledger failed, so the change may or may not have been made: %w", err)
	}
}
