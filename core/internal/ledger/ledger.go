// Package ledger keeps what should be: every group, with its revisions and open intents. It is read once
// a term from the elector's store, served from memory, and changed only by fenced writes.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// ErrMoved is returned by Swap when the group has changed since it was read.
var ErrMoved = errors.New("the group has changed")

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

	// writing is shared by writes to single groups, which also hold that group's lock in turns.
	writing sync.RWMutex
	turns   sync.Map // group name -> *sync.Mutex

	mu     sync.Mutex
	header header
	stored bool // whether the store has the header
	groups map[string]*fleet.Group
}

// Open reads the ledger of a cluster, and refuses one that is newer, damaged or another cluster's.
func Open(store Store, term Term, cluster string) (*Ledger, error) {
	entries, err := store.Read(term.Context(), term.Number())
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	l := &Ledger{store: store, term: term, header: header{Version: version, Cluster: cluster}, groups: map[string]*fleet.Group{}}
	if len(entries) == 0 {
		return l, nil
	}
	if l.header, l.groups, err = decode(entries); err != nil {
		return nil, err
	}
	l.stored = true
	return l, l.header.check("the ledger", cluster)
}

// Group returns a group, even one that was removed, or nil if the ledger has never known it.
func (l *Ledger) Group(name string) *fleet.Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.groups[name]
}

// Groups returns every group, removed ones too, by name.
func (l *Ledger) Groups() []*fleet.Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.groups), func(a, b *fleet.Group) int { return strings.Compare(a.Name, b.Name) })
}

// HandedOff reports that the groups were exported for other cores to take over.
func (l *Ledger) HandedOff() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.header.HandedOff
}

// Edit commits what change makes of one group, unless that is the group itself. change is given nil for
// a group that the ledger has never known. Edits of different groups do not wait for each other.
func (l *Ledger) Edit(name string, change func(old *fleet.Group) (*fleet.Group, error)) (old, next *fleet.Group, err error) {
	l.writing.RLock()
	defer l.writing.RUnlock()
	turn, _ := l.turns.LoadOrStore(name, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	old = l.Group(name)
	if next, err = change(old); err == nil && next != old {
		err = l.commit(nil, next)
	}
	return old, next, err
}

// Swap puts next in the place of old, if that is still there.
func (l *Ledger) Swap(old, next *fleet.Group) error {
	_, _, err := l.Edit(next.Name, func(present *fleet.Group) (*fleet.Group, error) {
		if present != old {
			return nil, ErrMoved
		}
		return next, nil
	})
	return err
}

// Update commits all the groups that change returns, or none. Nothing else is written meanwhile.
func (l *Ledger) Update(change func() ([]*fleet.Group, error)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	groups, err := change()
	if err != nil || len(groups) == 0 {
		return err
	}
	return l.commit(nil, groups...)
}

// commit writes groups and, unless it is nil, a new header.
func (l *Ledger) commit(next *header, groups ...*fleet.Group) error {
	if err := l.term.Check(); err != nil {
		return fleet.Refuse(fleet.ErrUnavailable, "this core no longer leads; nothing was changed")
	}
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
	for _, group := range groups {
		// Stored, it would keep every later term from opening the ledger, and so stop all the other groups.
		if err := checkGroup(group); err != nil {
			return fmt.Errorf("a fault in Remuda would have damaged group %q, so nothing was changed: %w", group.Name, err)
		}
		diff(&changes, l.Group(group.Name), group)
	}
	if err := l.write(changes); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if next != nil {
		l.header, l.stored = *next, true
	}
	for _, group := range groups {
		l.groups[group.Name] = group
	}
	return nil
}

// write runs on the term's context and not a caller's, since giving up would leave its outcome unknown.
func (l *Ledger) write(changes elector.Changes) error {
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
