package conformance_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/elector"
)

const lease = 10 * time.Second

// ballot is an elector that is right, but for its flaw.
type ballot struct {
	flaw string

	mu     sync.Mutex
	last   elector.Leader
	until  time.Time
	ledger map[string][]byte
}

func (b *ballot) leader() elector.Leader {
	if !time.Now().Before(b.until) {
		return elector.Leader{}
	}
	return b.last
}

func (b *ballot) during(term elector.Term, do func()) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case term != 0 && term == b.leader().Term:
		do()
		return nil
	case b.flaw == "refuses vaguely":
		return errors.New("no")
	}
	return elector.ErrDeposed
}

func (b *ballot) extend() {
	b.until = time.Now().Add(lease)
	switch b.flaw {
	case "renews by itself":
		b.until = time.Now().Add(time.Hour)
	case "overstates its lease":
		b.until = time.Now().Add(lease / 2)
	}
}

func (b *ballot) Campaign(ctx context.Context, candidate elector.Candidate) (elector.Term, error) {
	for {
		b.mu.Lock()
		if b.leader().Term == 0 || b.flaw == "elects two" {
			defer b.mu.Unlock()
			if b.flaw == "repeats terms" {
				b.last.Term = 0
			}
			b.last = elector.Leader{Candidate: candidate, Term: b.last.Term + 1}
			b.extend()
			return b.last.Term, nil
		}
		b.mu.Unlock()
		if err := tick(ctx); err != nil {
			return 0, err
		}
	}
}

func (b *ballot) Renew(_ context.Context, term elector.Term) (time.Duration, error) {
	return lease, b.during(term, b.extend)
}

func (b *ballot) latest() elector.Term {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last.Term
}

func (b *ballot) Resign(_ context.Context, term elector.Term) error {
	if b.flaw == "resigns any term" {
		term = b.latest()
	}
	_ = b.during(term, func() { b.until = time.Time{} })
	return nil
}

func (b *ballot) Observe(ctx context.Context, emit func(elector.Leader)) error {
	for {
		b.mu.Lock()
		leader := b.leader()
		b.mu.Unlock()
		if leader.Term != 0 || b.flaw != "never says nobody" {
			emit(leader)
		}
		if err := tick(ctx); err != nil {
			return err
		}
	}
}

func (b *ballot) Read(_ context.Context, term elector.Term) (entries []elector.Entry, err error) {
	err = b.during(term, func() {
		for _, key := range slices.Sorted(maps.Keys(b.ledger)) {
			entries = append(entries, elector.Entry{Key: key, Value: b.ledger[key]})
		}
	})
	return entries, err
}

func (b *ballot) Commit(_ context.Context, term elector.Term, changes elector.Changes) error {
	if b.flaw == "accepts an old term" && term != 0 {
		term = max(term, b.latest())
	}
	if b.flaw == "truncates commits" {
		changes.Put = changes.Put[:min(len(changes.Put), 128)]
	}
	return b.during(term, func() {
		for _, entry := range changes.Put {
			b.ledger[entry.Key] = entry.Value
		}
		for _, key := range changes.Delete {
			delete(b.ledger, key)
		}
	})
}

func TestElectorFlawsAreExplained(t *testing.T) {
	for flaw, verdict := range map[string]verdict{
		"none":                 {},
		"accepts an old term":  {"fencing", "Commit accepted an old term"},
		"refuses vaguely":      {"fencing", "not elector.ErrDeposed"},
		"elects two":           {"leader", "a second core won"},
		"repeats terms":        {"terms", "the term 1 followed the term 1"},
		"resigns any term":     {"resign", "resigning the old term"},
		"truncates commits":    {"ledger", "Read returned"},
		"never says nobody":    {"observe", "gave up waiting"},
		"renews by itself":     {"expiry", "went unrenewed"},
		"overstates its lease": {"expiry", "promised 10s"},
	} {
		t.Run(flaw, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := &ballot{flaw: flaw, ledger: map[string][]byte{bystander: {1}}}
				verdict.expect(t, conformance.ElectorSuite(b, b))
				assert.Equal(t, map[string][]byte{bystander: {1}}, b.ledger)
				assert.Zero(t, b.leader())
			})
		})
	}
}
