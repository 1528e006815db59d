package conformance_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remuda/remuda/internal/conformance"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

const lease = 10 * time.Second

// store is what outlives an elector's processes.
type store struct {
	flaw string

	mu       sync.Mutex
	clusters map[string]*cluster
	home     *cluster // the first
	// stalls is how many more times the machine stands still, for longer than a lease, in a large commit.
	stalls       int
	stalledUntil time.Time
}

type cluster struct {
	last   elector.Leader
	until  time.Time
	ledger map[string][]byte
	turn   chan struct{} // is held by reads and commits
}

// ballot is one process of an elector that is right, but for its flaw. The store's mu guards it.
type ballot struct {
	*store
	*cluster
	core          string
	won, resigned elector.Term
	killed        bool
}

func newStore(flaw string) *store { return &store{flaw: flaw, clusters: map[string]*cluster{}} }

func (s *store) suite(t *testing.T) conformance.Suite {
	return conformance.ElectorSuiteOn(startCores(t, 2, func(_ context.Context, seat conformance.Seat) (conformance.Process[elector.Provider], error) {
		b := s.start(seat)
		return conformance.Process[elector.Provider]{Provider: b, Stop: b.stop, Kill: func() error { b.locked(func() { b.killed = true }); return nil }}, nil
	}))
}

func (s *store) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *store) start(seat conformance.Seat) *ballot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flaw == "mixes clusters" {
		seat.Cluster = ""
	}
	c := s.clusters[seat.Cluster]
	if c == nil {
		c = &cluster{ledger: map[string][]byte{bystander: {1}}, turn: make(chan struct{}, 1)}
		s.clusters[seat.Cluster] = c
	}
	if s.home == nil {
		s.home = c
	}
	switch s.flaw {
	case "shares a ledger among clusters":
		c.ledger = s.home.ledger
	case "erases the ledger at start":
		maps.DeleteFunc(c.ledger, func(key string, _ []byte) bool { return key != bystander })
	case "clears the lock at start":
		c.until = time.Time{}
	}
	return &ballot{store: s, cluster: c, core: seat.Core}
}

func (b *ballot) stop() error {
	if b.flaw == "is slow to stop" {
		time.Sleep(lease)
	}
	if b.flaw == "does not resign when it stops" {
		return nil
	}
	return b.Resign(context.Background(), b.won)
}

func (c *cluster) leader() elector.Leader {
	if !time.Now().Before(c.until) {
		return elector.Leader{}
	}
	return c.last
}

func (b *ballot) during(term elector.Term, do func()) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.killed:
		return errors.New("connection reset")
	case term != 0 && term == b.leader().Term && (term == b.won || b.flaw == "serves another's term"):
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
	if b.flaw == "has a wrong password" {
		return 0, sdk.Errorf(sdk.Denied, "wrong password")
	}
	for {
		term, leader := b.claim(candidate)
		switch {
		case term != 0:
			return term, nil
		case b.flaw == "does not wait its turn":
			return 0, errors.New("taken by " + leader.Name)
		case tick(ctx) == nil:
		case b.flaw == "stays in the queue" && !strings.HasSuffix(candidate.Address, "late"):
			go func() {
				late, cancel := context.WithTimeout(context.Background(), 150*time.Millisecond)
				defer cancel()
				time.Sleep(50 * time.Millisecond)
				_, _ = b.Campaign(late, elector.Candidate{Name: candidate.Name, Address: "late"})
			}()
			fallthrough
		default:
			return 0, ctx.Err()
		}
	}
}

func (b *ballot) claim(candidate elector.Candidate) (elector.Term, elector.Leader) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.leader().Term != 0 && b.flaw != "elects two" {
		return 0, b.last
	}
	term := b.last.Term + 1
	switch b.flaw {
	case "takes no lock":
		b.mu.Unlock()
		time.Sleep(time.Millisecond)
		b.mu.Lock()
	case "counts terms by itself":
		term = b.won + 1
	}
	b.last, b.won = elector.Leader{Candidate: candidate, Term: term}, term
	b.extend()
	return term, b.last
}

func (b *ballot) Renew(_ context.Context, term elector.Term) (time.Duration, error) {
	var stall time.Duration
	b.locked(func() { stall = time.Until(b.stalledUntil) })
	time.Sleep(stall)
	var resigned, won bool
	b.locked(func() { resigned, won = b.until.IsZero(), term == b.won })
	switch {
	case b.flaw == "extends nothing":
		return lease, b.during(term, func() {})
	case b.flaw == "promises no time":
		return 0, b.during(term, b.extend)
	case b.flaw == "renews a resigned term" && won && resigned, b.flaw == "renews a lapsed term" && won && b.overtaken(term):
		return lease, nil
	}
	return lease, b.during(term, b.extend)
}

// overtaken reports whether another core was elected while this one had yet to resign the term.
func (b *ballot) overtaken(term elector.Term) (is bool) {
	b.locked(func() { is = b.last.Term > term && b.resigned != term && b.last.Name != b.core })
	return is
}

func (b *ballot) Resign(_ context.Context, term elector.Term) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resigned = max(b.resigned, term)
	switch {
	case b.flaw == "resigns only to itself" && term == b.won:
		b.won = 0
	case b.flaw == "resigns only to itself":
	case b.flaw == "resigns any term", term == b.last.Term && (term == b.won || b.last.Name == b.core && b.flaw != "waits out an inherited term"):
		b.until = time.Time{}
	}
	return nil
}

func (b *ballot) Observe(ctx context.Context, emit func(elector.Leader)) error {
	for {
		var leader elector.Leader
		b.locked(func() { leader = b.leader() })
		if b.flaw == "drops the address" {
			leader.Address = ""
		}
		if leader.Term != 0 || b.flaw != "never says nobody" {
			emit(leader)
		}
		if err := tick(ctx); err != nil {
			return err
		}
	}
}

func (b *ballot) Read(ctx context.Context, term elector.Term) (entries []elector.Entry, err error) {
	if b.flaw == "hangs when cancelled" && ctx.Err() != nil {
		time.Sleep(time.Hour)
	}
	if b.flaw == "writes key by key, under a lock" {
		b.turn <- struct{}{}
		defer func() { <-b.turn }()
	}
	err = b.during(term, func() {
		for _, key := range slices.Sorted(maps.Keys(b.ledger)) {
			entries = append(entries, elector.Entry{Key: key, Value: b.ledger[key]})
		}
	})
	if b.flaw == "sorts as people do" {
		slices.SortStableFunc(entries, func(a, b elector.Entry) int { return strings.Compare(strings.ToUpper(a.Key), strings.ToUpper(b.Key)) })
	}
	return entries, err
}

const commitTime = 8 * time.Millisecond

func (b *ballot) Commit(_ context.Context, term elector.Term, changes elector.Changes) error {
	switch huge := len(changes.Put) > 0 && len(changes.Put[0].Value) > 4<<20; {
	case huge && b.flaw == "refuses huge values":
		return sdk.Errorf(sdk.Invalid, "too large")
	case huge && b.flaw == "takes no large message":
		return errors.New("received message larger than max")
	}
	if err := b.during(term, func() {}); err != nil && (b.flaw != "accepts an old term" || term == 0) {
		return err
	}
	b.mangle(&changes)
	apply := func() { b.apply(changes) }
	switch b.flaw {
	case "accepts an old term", "checks the term only at first":
		time.Sleep(commitTime)
		b.locked(func() {
			if !b.killed {
				apply()
			}
		})
		return nil
	case "writes key by key", "writes key by key, under a lock":
		return b.commitByHalves(changes)
	case "checks the term only afterwards":
		b.locked(apply)
		time.Sleep(commitTime)
		return b.during(term, func() {})
	case "hides that it was deposed":
		time.Sleep(commitTime)
		if err := b.during(term, apply); !errors.Is(err, elector.ErrDeposed) {
			return err
		}
		return nil
	case "rewrites what it read":
		var ledger map[string][]byte
		b.locked(func() { ledger = maps.Clone(b.ledger) })
		apply = func() { b.ledger = ledger; b.apply(changes) }
	}
	time.Sleep(commitTime + b.stall(changes))
	return b.during(term, apply)
}

// mangle is what the store's limits do to a commit.
func (b *ballot) mangle(changes *elector.Changes) {
	if b.flaw == "truncates commits" {
		changes.Put = changes.Put[:min(len(changes.Put), 128)]
	}
	changes.Put = slices.Clone(changes.Put)
	for i, entry := range changes.Put {
		if b.flaw == "cuts keys" {
			changes.Put[i].Key = entry.Key[:min(len(entry.Key), 255)]
		}
	}
}

func (b *ballot) commitByHalves(changes elector.Changes) (err error) {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	half := len(changes.Put) / 2
	b.locked(func() { b.apply(elector.Changes{Put: changes.Put[:half]}) })
	time.Sleep(commitTime)
	b.locked(func() {
		if b.killed {
			err = errors.New("connection reset")
		} else {
			b.apply(elector.Changes{Put: changes.Put[half:], Delete: changes.Delete})
		}
	})
	return err
}

func (b *ballot) stall(changes elector.Changes) (pause time.Duration) {
	b.locked(func() {
		if b.stalls > 0 && len(changes.Put) > 1000 {
			b.stalls, pause = b.stalls-1, 2*lease
			b.stalledUntil = time.Now().Add(pause)
		}
	})
	if b.flaw == "is slow to commit" && len(changes.Put) > 1000 {
		return 3 * lease
	}
	return pause
}

func (b *ballot) apply(changes elector.Changes) {
	for _, entry := range changes.Put {
		b.ledger[entry.Key] = entry.Value
	}
	for _, key := range changes.Delete {
		delete(b.ledger, key)
		if b.flaw == "deletes by prefix" {
			maps.DeleteFunc(b.ledger, func(held string, _ []byte) bool { return strings.HasPrefix(held, key) })
		}
	}
}
