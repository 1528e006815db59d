package builtin

import (
	"bytes"
	"context"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"github.com/remuda/remuda/sdk/elector"
)

// commit is a call of Commit that waits for the disk.
type commit struct {
	term   elector.Term
	writes []write
	err    error
	done   chan struct{}
}

// Read returns the whole ledger.
func (e *Elector) Read(ctx context.Context, term elector.Term) ([]elector.Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := e.check(term); err != nil {
		return nil, err
	}
	e.reading.RLock()
	defer e.reading.RUnlock()
	var entries []elector.Entry
	err := e.store.view(func(tx *bolt.Tx) error {
		scan(tx, "", func(key, value []byte) {
			entries = append(entries, elector.Entry{Key: string(key), Value: bytes.Clone(value)})
		})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	return entries, nil
}

// Commit writes at once if the disk is idle. Commits that arrive meanwhile share the next sync.
func (e *Elector) Commit(ctx context.Context, term elector.Term, changes elector.Changes) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := e.check(term); err != nil {
		return err
	}
	if err := changes.Validate(); err != nil {
		return err
	}
	c := &commit{term: term, done: make(chan struct{})}
	for _, entry := range changes.Put {
		// The write may outlast this call, and with it the caller's promise to leave the bytes alone.
		c.writes = append(c.writes, write{entry.Key, bytes.Clone(entry.Value)})
	}
	for _, key := range changes.Delete {
		c.writes = append(c.writes, write{key: key})
	}
	e.enqueue(c)
	select {
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *Elector) enqueue(c *commit) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue = append(e.queue, c)
	if !e.writing {
		e.writing = true
		go e.drain()
	}
}

func (e *Elector) drain() {
	for {
		e.mu.Lock()
		batch, leading := e.queue, e.leader.Term
		e.queue, e.writing = nil, len(batch) > 0
		e.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		e.write(batch, leading)
	}
}

func (e *Elector) write(batch []*commit, leading elector.Term) {
	var writes []write
	for _, c := range batch {
		if c.term == leading {
			writes = append(writes, c.writes...)
		}
	}
	err := e.update(func(tx *bolt.Tx) error {
		// A successor may have been elected, and have read the ledger, since the batch was taken.
		if elector.Term(number(tx, termKey)) != leading {
			return elector.ErrDeposed
		}
		_, err := apply(tx, writes)
		return err
	})
	for _, c := range batch {
		if c.term != leading {
			c.err = elector.ErrDeposed
		} else if err != nil {
			c.err = fmt.Errorf("writing the ledger: %w", err)
		}
		close(c.done)
	}
}
