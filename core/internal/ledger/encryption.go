package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/seal"
	"github.com/remuda/remuda/sdk/elector"
)

// Shredder is a store that can overwrite what is left on its disk of replaced and deleted values.
type Shredder interface{ Shred() error }

func (l *Ledger) shred() error {
	if store, ok := l.store.(Shredder); ok {
		return store.Shred()
	}
	return nil
}

// sealed returns the changes as they are stored. Only the header is never encrypted, since it names the key.
func sealed(changes elector.Changes, key *seal.Key) elector.Changes {
	if key != nil {
		changes.Put = slices.Clone(changes.Put)
		inParallel(len(changes.Put), func(i int) {
			if e := &changes.Put[i]; e.Key != headerKey {
				e.Value = key.Seal(e.Value)
			}
		})
	}
	return changes
}

// opened returns a stored entry as it was before it was encrypted.
func opened(e elector.Entry, key *seal.Key) (_ elector.Entry, err error) {
	if key != nil && e.Key != headerKey {
		if e.Value, err = key.Open(e.Value); err != nil {
			return e, damaged(e.Key, err)
		}
	}
	return e, nil
}

// openAll is opened for many entries, in place.
func openAll(entries []elector.Entry, key *seal.Key) error {
	errs := make([]error, len(entries))
	inParallel(len(entries), func(i int) { entries[i], errs[i] = opened(entries[i], key) })
	return cmp.Or(errs...)
}

// inParallel calls do for each number below n, on all processors. Each value costs age a key exchange,
// and nothing else is written while a failover or a large apply waits for thousands of them.
func inParallel(n int, do func(i int)) {
	var workers sync.WaitGroup
	stride := min(n, runtime.GOMAXPROCS(0))
	for first := range stride {
		workers.Go(func() {
			for i := first; i < n; i += stride {
				do(i)
			}
		})
	}
	workers.Wait()
}

// Key returns the public half of the key that the ledger is encrypted with, if any.
func (l *Ledger) Key() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.header.Key
}

// Rekey encrypts the whole ledger with the core's first key. It is one commit, so a crash leaves all of it
// under one key or all under the other.
func (l *Ledger) Rekey(notes fleet.Notes) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	entries, err := l.store.Read(l.term.Context(), l.term.Number())
	if err != nil {
		return fleet.Refuse(fleet.ErrUnavailable, "the ledger cannot be read, so nothing was changed: %v", err)
	}
	if err := openAll(entries, l.key); err != nil {
		return err
	}
	old, next := l.key, l.header
	next.Key = l.keys.First().Public()
	c := l.newCommit(&next, notes)
	written := map[string]bool{}
	for _, key := range c.changes.Keys() {
		written[key] = true
	}
	for _, e := range entries {
		if !written[e.Key] {
			c.changes.Put = append(c.changes.Put, e)
		}
	}
	l.key = l.keys.First()
	if err := c.send(); err != nil {
		l.key = old
		return err
	}
	return l.shred()
}

// sealedExport is an export that is encrypted as a whole. Encrypted is an age file.
type sealedExport struct {
	header
	Encrypted []byte `json:"encrypted"`
}

// Seal returns an export encrypted as the ledger is. One that is encrypted already stays as it is.
func (l *Ledger) Seal(export []byte) []byte {
	l.writing.RLock()
	defer l.writing.RUnlock()
	var h header
	if json.Unmarshal(export, &h) == nil && h.Key != "" {
		return export
	}
	return l.sealExport(export, l.key)
}

func (l *Ledger) sealExport(export []byte, key *seal.Key) []byte {
	if key == nil {
		return export
	}
	return append(fleet.AsJSON(sealedExport{header{Version: version, Cluster: l.header.Cluster, Key: key.Public()}, key.Seal(export)}), '\n')
}

// openExport returns what an export holds, and its header.
func (l *Ledger) openExport(text []byte) ([]byte, header, error) {
	// The header is read alone first, because it says what types the rest fits.
	var h header
	if err := json.Unmarshal(text, &h); err != nil {
		return nil, h, fmt.Errorf("this is not an export of a ledger: %w", err)
	}
	if err := h.check("the export", l.header.Cluster); err != nil || h.Key == "" {
		return text, h, err
	}
	key, err := l.keys.Find(h.Key)
	if err != nil {
		return nil, h, fmt.Errorf("the export %w", err)
	}
	var whole sealedExport
	if err = json.Unmarshal(text, &whole); err == nil {
		text, err = key.Open(whole.Encrypted)
	}
	if err != nil {
		return nil, h, fmt.Errorf("the export is damaged: %w", err)
	}
	return l.openExport(text)
}
