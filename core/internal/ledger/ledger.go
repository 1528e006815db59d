// Package ledger keeps what should be: every group, with its revisions and records; and beside them the tokens, the
// audit trail and the outbox. It is read once a term from the elector's store, served from memory, and changed only
// by fenced writes. Whoever makes a change is given notes to fill in, which are committed with it or not at all.
package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/seal"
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
	keys  seal.Keys
	// writing is shared by writes to single groups, which also take turns at that group.
	writing sync.RWMutex
	// key is nil unless the ledger is encrypted. writing guards it.
	key *seal.Key

	mu     sync.Mutex
	header header
	stored bool // whether the store has the header
	groups map[string]*group
	// tagged holds those that are not removed, by tag.
	tagged map[string]*group
	// vacated has, by tag, the names that a move has left. Some may have been taken since.
	vacated map[string][]string
	tokens  []access.Token
	trails  []*trail
	outbox  map[string]fleet.Notification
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

// Options says how to open a ledger.
type Options struct {
	Cluster string
	// Keys may be empty, unless the ledger is encrypted.
	Keys seal.Keys
	// BackUp keeps an export in an older format, before a ledger of that format is migrated.
	BackUp func(version int, export []byte) error
}

// Open reads the ledger of a cluster, and refuses one that is newer, damaged, another cluster's, or
// encrypted with a key that it is not given.
func Open(store Store, term Term, options Options) (*Ledger, error) {
	entries, err := store.Read(term.Context(), term.Number())
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	l := &Ledger{
		store: store, term: term, keys: options.Keys, header: header{Version: version, Cluster: options.Cluster},
		groups: map[string]*group{}, tagged: map[string]*group{}, vacated: map[string][]string{},
		trails: newTrails(), outbox: map[string]fleet.Notification{},
	}
	if len(entries) == 0 {
		return l, nil
	}
	if l.header, err = readHeader(entries, options.Cluster); err != nil {
		return nil, err
	}
	l.stored = true
	if l.header.Version == 1 {
		if err := l.migrate(entries, options.BackUp); err != nil {
			return l, err
		}
		return l, l.indexTags()
	}
	if l.header.Key != "" {
		if l.key, err = l.keys.Find(l.header.Key); err != nil {
			return nil, fleet.Refuse(ErrUnusable, "the ledger %v", err)
		}
	}
	if err := l.load(entries); err != nil {
		return nil, err
	}
	if err := l.indexTags(); err != nil {
		return nil, err
	}
	if l.key != nil || slices.ContainsFunc(l.Groups(), func(g *fleet.Group) bool { return g.PruneBefore > 0 }) {
		err = l.shred() // the last term may have crashed just before it did so
	}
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
func (l *Ledger) inTurn(find func(string) *group, name string, write func(*group) error) error {
	l.writing.RLock()
	defer l.writing.RUnlock()
	g := find(name)
	if g == nil {
		return fleet.Refuse(fleet.ErrNotFound, "the ledger has no group %q", name)
	}
	g.turn.Lock()
	defer g.turn.Unlock()
	return write(g)
}

// Edit commits what a command makes of one group, unless that is the group as it was given.
func (l *Ledger) Edit(name string, change func(old *fleet.Snapshot, notes *fleet.Notes) (*fleet.Snapshot, error)) error {
	return l.inTurn(l.find, name, func(*group) error {
		var notes fleet.Notes
		old := l.Snapshot(name)
		next, err := change(old, &notes)
		if err != nil || next == old {
			return err
		}
		return l.commit(notes, write{name: name, mutation: old.Until(next), edit: true})
	})
}

// Update commits all the groups that change returns, or none. Nothing else is written meanwhile.
func (l *Ledger) Update(change func(notes *fleet.Notes) ([]*fleet.Group, error)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	var notes fleet.Notes
	groups, err := change(&notes)
	if err != nil || len(groups) == 0 {
		return err
	}
	writes := make([]write, len(groups))
	for i, g := range groups {
		writes[i] = write{name: g.Name, mutation: l.replacement(g), edit: true}
	}
	c, err := l.prepare(notes, writes)
	if err != nil {
		return err
	}
	c.moveTokens(writes)
	return c.send()
}

// Writer is the hold that a supervisor has on its group. It keeps a copy of the group, and writes mutations.
type Writer struct {
	ledger *Ledger
	tag    string
	// seen and edits are the group and its count of edits when the copy was made.
	seen  *group
	edits int
}

// Writer returns a writer that has no copy yet, for the group with the given tag, whatever its name.
func (l *Ledger) Writer(tag string) *Writer { return &Writer{ledger: l, tag: tag} }

// Write commits what step returns. Unless the writer's copy is still good, step is given a new one.
// Once that is committed, and before any other write, it calls then.
func (w *Writer) Write(step func(edited *fleet.Snapshot, notes *fleet.Notes) fleet.Mutation, then func()) error {
	return w.ledger.inTurn(w.ledger.findTagged, w.tag, func(g *group) error {
		if g.Life == fleet.Removed {
			return fleet.Refuse(fleet.ErrNotFound, "group %q was released while this write waited its turn", g.Name)
		}
		var edited *fleet.Snapshot
		if w.seen != g || w.edits != g.edits {
			w.seen, w.edits, edited = g, g.edits, w.ledger.Snapshot(g.Name)
		}
		var notes fleet.Notes
		if mutation := step(edited, &notes); !mutation.Empty() || !notes.Empty() {
			if err := w.ledger.commit(notes, write{name: g.Name, mutation: mutation}); err != nil {
				return err
			}
		}
		then()
		return nil
	})
}
