package builtin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/remuda/remuda/sdk/elector"
)

// forever is the life of a term. The folder's lock keeps rivals out, so no pause or sleep can end one.
const forever = 100 * 365 * 24 * time.Hour

var errClosed = errors.New("the built-in elector is closed")

// Elector elects the core that holds the data folder, and keeps its ledger there.
type Elector struct {
	store *store
	path  string
	file  os.FileInfo
	// reading keeps Shred from the pages that a read still uses.
	reading sync.RWMutex

	mu      sync.Mutex
	leader  elector.Leader
	changed chan struct{} // closed and replaced when leader changes
	closed  bool
	queue   []*commit
	writing bool // a goroutine is draining queue
}

var _ elector.Provider = (*Elector)(nil)

// OpenElector opens the folder's ledger, or starts an empty one.
func (f *Folder) OpenElector() (*Elector, error) {
	path := filepath.Join(f.dir, ledgerFile)
	store, err := openStore(path, true)
	if errors.Is(err, errDamaged) {
		return nil, fmt.Errorf("opening ledger %s: %w; restore it from a backup, or move it aside, "+
			"start the core and use `remuda ledger import` or `remuda apply`", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("opening ledger %s: %w", path, err)
	}
	file, err := os.Stat(path)
	if err != nil {
		return nil, errors.Join(err, store.db.Close())
	}
	return &Elector{store: store, file: file, path: path, changed: make(chan struct{})}, nil
}

// update refuses to write a ledger that was deleted under the core. The write would be lost, and the
// lock may have gone with it, so that a second core is already at work.
func (e *Elector) update(change func(*bolt.Tx) error) error {
	found, err := os.Stat(e.path)
	if err == nil && !os.SameFile(found, e.file) {
		err = fmt.Errorf("%s is a different file", e.path)
	}
	if err != nil {
		return fmt.Errorf("the ledger was removed or replaced while this core ran; restart the core: %w", err)
	}
	return e.store.update(change)
}

// Campaign wins at once, unless an earlier term has not been resigned.
func (e *Elector) Campaign(ctx context.Context, candidate elector.Candidate) (elector.Term, error) {
	for ctx.Err() == nil {
		term, changed, err := e.claim(candidate)
		if term != 0 || err != nil {
			return term, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0, ctx.Err()
}

// claim starts a term, or returns a channel that says when to try again.
func (e *Elector) claim(candidate elector.Candidate) (elector.Term, <-chan struct{}, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return 0, nil, errClosed
	}
	if e.leader.Term != 0 {
		return 0, e.changed, nil
	}
	var term uint64
	err := e.update(func(tx *bolt.Tx) error {
		term = number(tx, termKey) + 1
		return setNumber(tx, termKey, term)
	})
	if err != nil {
		return 0, nil, fmt.Errorf("recording a new term in the ledger: %w", err)
	}
	e.announce(elector.Leader{Candidate: candidate, Term: elector.Term(term)})
	return e.leader.Term, nil, nil
}

// announce needs mu.
func (e *Elector) announce(leader elector.Leader) {
	e.leader = leader
	close(e.changed)
	e.changed = make(chan struct{})
}

func (e *Elector) check(term elector.Term) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if term == 0 || term != e.leader.Term {
		return elector.ErrDeposed
	}
	return nil
}

// Renew confirms the term, which lasts until it is resigned.
func (e *Elector) Renew(_ context.Context, term elector.Term) (time.Duration, error) {
	if err := e.check(term); err != nil {
		return 0, err
	}
	return forever, nil
}

// Resign ends the term.
func (e *Elector) Resign(_ context.Context, term elector.Term) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if term == e.leader.Term {
		e.announce(elector.Leader{})
	}
	return nil
}

// Observe emits the leader and its changes.
func (e *Elector) Observe(ctx context.Context, emit func(elector.Leader)) error {
	var last elector.Leader
	for first := true; ; first = false {
		e.mu.Lock()
		leader, changed, closed := e.leader, e.changed, e.closed
		e.mu.Unlock()
		if closed {
			return errClosed
		}
		if first || leader != last {
			last = leader
			emit(leader)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close resigns, waits for a write in progress and closes the ledger.
func (e *Elector) Close() error {
	e.mu.Lock()
	e.closed = true
	e.announce(elector.Leader{})
	e.mu.Unlock()
	return e.store.db.Close()
}
