package elector

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/remuda/remuda/sdk"
)

// Store is one term's access to a key-value store whose transactions are small. It holds nothing but one
// cluster's ledger. Once the term is over, both methods change nothing and return ErrDeposed.
// They are called concurrently, and set their own timeouts.
type Store interface {
	// Get returns, in any order, what the scans find at one instant.
	Get(ctx context.Context, scans ...Scan) ([]Entry, error)
	// Write applies the changes durably, in one transaction that checks the term. There may be none, and a
	// value may be empty. An error with a class promises that nothing was written.
	Write(ctx context.Context, changes Changes) error
}

// Scan asks for the keys that start with a prefix.
type Scan struct {
	Prefix string
	// KeysOnly allows the store to leave out the values.
	KeysOnly bool
}

// StoreLimits are what a Store takes.
type StoreLimits struct {
	// Keys and Bytes bound one Write. Bytes counts keys and values, and must leave room for the longest of each.
	Keys, Bytes int
	// ValueBytes is the length at which a value is split. It shapes what is stored, so it must never change.
	ValueBytes int
}

// StagedLedger gives a provider Read and Commit, atomic at any size, on top of a Store. Make one for each term.
//
// A commit that fits is one Write. A larger one is staged, committed by writing one key, and copied into place.
// The next term finishes or discards whatever a crash leaves. The store's keys are:
//
//	ledger/KEY        the value of a ledger key, or the start of a long one
//	parts/N/KEY       the rest of a long value, from N = 1
//	staged/ID/CELL    what a large commit will write to the key CELL; empty to delete it
//	committed/ID      the commit point: from here on the staged cells count
type StagedLedger struct {
	store  Store
	limits StoreLimits
	// ctx ends with the term. Its cause wraps ErrDeposed.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// recovered is closed once the commits of earlier terms are tidied up.
	recovered chan struct{}

	mu         sync.Mutex
	busy       map[string]chan struct{} // ledger key -> closed when the commit that writes it is over
	longValues map[string]int           // ledger key -> its number of parts, if several
}

// NewStagedLedger returns at once, and tidies up after earlier terms in the background.
// It panics if the limits cannot be kept, which is a mistake in the plugin.
func NewStagedLedger(store Store, limits StoreLimits) *StagedLedger {
	if limits.Keys < 1 || limits.ValueBytes < 1 || limits.Bytes < limits.ValueBytes+MaxKeyBytes+2*stagingBytes {
		panic(fmt.Sprintf("the limits %+v leave no room for one key and its value", limits))
	}
	l := &StagedLedger{
		store: store, limits: limits,
		recovered: make(chan struct{}), busy: map[string]chan struct{}{}, longValues: map[string]int{},
	}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	go l.recover()
	return l
}

// End refuses all further use of the ledger, and returns the refusal. Call it when the term ends.
func (l *StagedLedger) End(why string) error {
	l.cancel(fmt.Errorf("%w: %s", ErrDeposed, why))
	return l.Err()
}

// Err is nil until the ledger has ended, and then wraps ErrDeposed. The ledger ends by itself when the outcome of
// a write is unknown, so Renew must return this error too. Leave the lease standing until the core resigns: it
// may act for as long as its last renewal promised.
func (l *StagedLedger) Err() error { return context.Cause(l.ctx) }

// Read is Provider.Read for this term.
func (l *StagedLedger) Read(ctx context.Context) ([]Entry, error) {
	if err := l.Err(); err != nil {
		return nil, err
	}
	stored, err := l.store.Get(ctx, Scan{})
	if err != nil {
		return nil, err
	}
	return l.limits.entriesOf(stored)
}

// Commit is Provider.Commit for this term. Commits that share no key run together.
func (l *StagedLedger) Commit(ctx context.Context, changes Changes) error {
	if err := errors.Join(ctx.Err(), l.Err()); err != nil {
		return err
	}
	if err := changes.Validate(); err != nil {
		return err
	}
	unlock, err := l.lock(ctx, changes.Keys())
	if err != nil {
		return err
	}
	l.mu.Lock()
	cells := l.limits.cellsOf(changes, l.longValues)
	l.mu.Unlock()

	// The commit runs on if the caller gives up, since breaking it off would cost the term.
	result := make(chan error, 1)
	go func() {
		defer unlock()
		result <- l.commit(cells)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write runs one transaction. If its outcome is unknown, the term ends: the transaction could still
// arrive, on top of a later one, and only a new fence can rule that out.
func (l *StagedLedger) write(changes Changes) error {
	if err := l.Err(); err != nil {
		return err
	}
	err := l.store.Write(l.ctx, changes)
	switch {
	case err == nil:
	case errors.Is(err, ErrDeposed):
		l.cancel(err)
	case l.Err() != nil:
		// This is not ErrDeposed, which a caller may take to mean that nothing was written.
		return fmt.Errorf("the outcome of a write is unknown, since %s", l.Err().Error())
	case sdk.ClassOf(err) == sdk.Unknown:
		_ = l.End("the outcome of a write is unknown: " + err.Error())
	}
	return err
}

// lock waits until no other commit writes any of the keys, and takes them all at once.
func (l *StagedLedger) lock(ctx context.Context, keys []string) (unlock func(), err error) {
	over := make(chan struct{})
	for wait := l.recovered; wait != nil; wait = l.tryLock(keys, over) {
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err := l.Err(); err != nil {
			return nil, err
		}
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, key := range keys {
			delete(l.busy, key)
		}
		close(over)
	}, nil
}

// tryLock returns nil if it took the keys, and otherwise what to wait for.
func (l *StagedLedger) tryLock(keys []string, over chan struct{}) chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		if other, taken := l.busy[key]; taken {
			return other
		}
	}
	for _, key := range keys {
		l.busy[key] = over
	}
	return nil
}
