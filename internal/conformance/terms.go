package conformance

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

func (e *election) checkLeader() {
	var term elector.Term
	e.mustReach("Campaign", func() (err error) {
		term, err = e.tryCampaign(e.ctx, e.a)
		return err
	})
	e.require(term != 0, "Campaign returned the term 0")
	e.keep(e.a, term)
	brief, cancel := context.WithTimeout(e.ctx, 500*time.Millisecond)
	defer cancel()
	rival, err := e.tryCampaign(brief, e.b)
	e.require(err != nil, "a second core won the term %d while the term %d lasted", rival, term)
	deadline, _ := brief.Deadline()
	e.require(!time.Now().Before(deadline), "Campaign failed instead of waiting for its turn: %w", err)
	e.renew(e.a, term)
}

func (e *election) checkTerms() {
	var last elector.Term
	for _, c := range []core{e.a, e.a, e.b, e.a} {
		term := e.campaign(c)
		e.require(term > last, "the term %d followed the term %d", term, last)
		e.resign(c, term)
		last = term
	}
}

func (e *election) checkResign() {
	old := e.lead(e.a)
	e.resign(e.a, old)
	_, err := e.a.Renew(e.ctx, old)
	e.require(err != nil, "a term could be renewed after it was resigned")
	e.resign(e.a, old)

	term := e.lead(e.a)
	e.resign(e.a, old)
	_, err = e.a.Renew(e.ctx, term)
	e.require(err == nil, "resigning the old term %d ended the term %d: %w", old, term, err)
	e.resign(e.a, term)

	e.requirePromptHandover("Resign", func(term elector.Term) core {
		e.resign(e.a, term)
		return e.b
	})
}

// requirePromptHandover has the first core's term ended, and the successor that end names elected before the lease is
// over. One success is enough, since a slow machine can cause a failure but never a success.
func (e *election) requirePromptHandover(after string, end func(elector.Term) (successor core)) {
	var lease, ending, electing, slowest time.Duration
	for range attempts {
		e.a = e.core(0) // end may have stopped it
		term := e.campaign(e.a)
		var successor core
		ending = timed(func() {
			lease = e.renew(e.a, term)
			successor = end(term)
		})
		electing = timed(func() { term = e.campaign(successor) })
		e.resign(successor, term)
		if ending+electing < lease-lease/10 {
			return
		}
		slowest = max(slowest, ending)
	}
	e.giveUpIf(slowest > lease/4, fmt.Sprintf("renewing and ending a term took %s of a lease of %s", slowest.Round(time.Millisecond), lease))
	e.require(false, "after %s the next election took %s, as if it had waited out the lease of %s", after, electing.Round(time.Millisecond), lease)
}

func (e *election) checkRaces() {
	const fewest, most, enough = 10, 100, 2 * time.Second
	for round, began := 0, time.Now(); round < fewest || round < most && time.Since(began) < enough; round++ {
		e.race()
	}
}

// race has both cores campaign when nobody leads. Each leads for a moment.
func (e *election) race() {
	var leading atomic.Uint64
	terms := make([]elector.Term, 2)
	e.together(2, func(n int) {
		c := []core{e.a, e.b}[n]
		term := e.campaign(c)
		rival := leading.Swap(uint64(term))
		e.require(rival == 0, "two cores that campaigned together both won, with the terms %d and %d", rival, term)
		terms[n] = term
		e.renew(c, term)
		e.sleep(2 * time.Millisecond)
		e.renew(c, term)
		leading.Store(0)
		e.resign(c, term)
	})
	e.require(terms[0] != terms[1], "two cores that campaigned together both won the term %d", terms[0])
}

func (e *election) checkExpiry() {
	old := e.campaign(e.a)
	lease := e.renew(e.a, old)
	e.skipIfTooLong(lease)
	e.sleep(lease / 4) // so that a Renew which extends nothing shows
	renewed := time.Now()
	lease = e.renew(e.a, old)
	e.leases.release(old)

	_, err := e.tryCampaign(e.ctx, e.b)
	took := time.Since(renewed)
	e.leases.releaseAll() // what follows holds however late it comes
	e.require(err == nil, "no other core was elected after a term of %s went unrenewed: %w", lease, err)
	e.require(took >= lease, "another core was elected %s after a Renew that promised %s", took, lease)
	_, err = e.a.Renew(e.ctx, old)
	e.require(err != nil, "a term that had run out could be renewed")
}

func (e *election) checkObserve() {
	observe := func(c core) *feed[elector.Leader] {
		return follow(e.trial, "Observe", func(emit func(elector.Leader)) error { return c.Observe(e.ctx, emit) })
	}
	expect := func(leaders *feed[elector.Leader], want elector.Leader) {
		leaders.await(fmt.Sprintf("%+v", want), func(seen []elector.Leader) bool { return seen[len(seen)-1] == want })
	}
	early := observe(e.b)
	expect(early, elector.Leader{})
	for _, c := range []core{e.a, e.b} {
		leader := elector.Leader{Candidate: c.candidate, Term: e.lead(c)}
		expect(early, leader)
		expect(observe(e.a), leader)
		e.resign(c, leader.Term)
		expect(early, elector.Leader{})
	}
}

func (e *election) checkCancel() {
	// These may fail or succeed. The trial fails if they don't return.
	term := e.lead(e.a)
	_ = e.a.Observe(e.cancelled(), func(elector.Leader) {})
	_, _ = e.a.Read(e.cancelled(), term)
	_, _ = e.a.Renew(e.cancelled(), term)
	_ = e.a.Commit(e.cancelled(), term, elector.Changes{Delete: []string{e.prefix + "absent"}})
	e.resign(e.a, term)

	e.requirePromptHandover("a Campaign was cancelled and the leader resigned", func(term elector.Term) core {
		brief, cancel := context.WithTimeout(e.ctx, 100*time.Millisecond)
		defer cancel()
		if rival, err := e.tryCampaign(brief, e.b); err == nil {
			e.resign(e.b, rival)
		}
		e.resign(e.a, term)
		e.sleep(100 * time.Millisecond) // a Campaign that still waited would win now
		return e.a
	})
}

func (e *election) checkStop() {
	e.cores.skipUnlessStartable(e.trial)
	e.requirePromptHandover("the leader's plugin was stopped", func(term elector.Term) core {
		e.leases.release(term)
		e.cores.stop(e.trial, 0)
		return e.b
	})
}
