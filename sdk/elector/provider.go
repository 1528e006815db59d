// Package elector is the SDK for plugins that choose the leading core and keep its ledger.
//
// The two belong together because only the elector can refuse a write from a deposed leader.
// Methods are called concurrently, and must return soon after their context ends.
package elector

import (
	"context"
	"time"

	"github.com/remuda/remuda/internal/wire"
	"github.com/remuda/remuda/sdk"
)

// ErrDeposed is returned for a term that has ended, or that this provider never held.
var ErrDeposed = wire.ErrDeposed

// Constructor makes a provider from its settings, a struct tagged as package schema describes.
// It should succeed while the backing store is down, so that a core can start and say so.
// A provider that implements io.Closer is closed when its core stops it or dies, and resigns there.
type Constructor[Settings any] func(ctx context.Context, env sdk.Env, settings Settings) (Provider, error)

// Term numbers one unbroken spell of leadership. Later terms are larger; zero is no term.
type Term uint64

// Candidate is a core that stands for election.
type Candidate struct {
	Name string
	// Address is the URL of the core's API, to which followers forward commands.
	Address string
}

// Leader is the core that holds a term. The zero Leader means that nobody leads.
type Leader struct {
	Candidate
	Term Term
}

// Entry is one key of the ledger. Keys are UTF-8 and values are never empty.
type Entry struct {
	Key   string
	Value []byte
}

// Changes is one write to the ledger. No key appears twice.
type Changes struct {
	Put    []Entry
	Delete []string
}

// Provider is what every elector plugin implements.
type Provider interface {
	// Campaign blocks until the candidate leads, and returns its new term.
	Campaign(ctx context.Context, candidate Candidate) (Term, error)

	// Renew extends the term. No other core can be elected until the returned time has passed, counted
	// from when Renew was called. A provider never renews by itself: a frozen core must lose its term.
	Renew(ctx context.Context, term Term) (time.Duration, error)

	// Resign ends the term at once. A term that has already ended is a success.
	Resign(ctx context.Context, term Term) error

	// Observe calls emit with the present leader and then with each change, one call at a time.
	// It runs until ctx ends, or fails when it can no longer tell who leads.
	Observe(ctx context.Context, emit func(Leader)) error

	// Read returns the whole ledger in key order, with every commit of this and earlier terms.
	Read(ctx context.Context, term Term) ([]Entry, error)

	// Commit applies all of the changes durably or none of them, however many there are, and only
	// while the term lasts. An Invalid error, such as for a write that is too large, applied none.
	Commit(ctx context.Context, term Term, changes Changes) error
}
