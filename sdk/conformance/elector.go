package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

// ElectorSuite checks the providers of two cores in a cluster that no real core belongs to; see
// NewClusterName. For an elector that serves only one core, pass the same provider twice.
func ElectorSuite(first, second elector.Provider) Suite {
	in := func(run func(election)) func(*trial) {
		return func(t *trial) { run(newElection(t, first, second)) }
	}
	return Suite{checks: []check{
		{"leader", "While a term lasts no other Campaign returns, and one that is cancelled gives up its place. Two leaders would both create and destroy instances.",
			in(election.checkLeader)},
		{"terms", "Each term is larger than every earlier one, whichever core wins it. That is how a stale leader is told from its successor.",
			in(election.checkTerms)},
		{"resign", "Resign ends its own term at once, and is a success that changes nothing for a term that has ended.",
			in(election.checkResign)},
		{"fencing", "Commit, Read and Renew return elector.ErrDeposed for any term but the present one, and change nothing. A deposed leader may wake at any time, and only this stops it from overwriting its successor's ledger.",
			in(election.checkFencing)},
		{"ledger", "Commit applies all of its changes however many there are, and Read returns those of this and earlier terms in key order. A successor knows only what it reads.",
			in(election.checkLedger)},
		{"observe", "Observe emits the present leader and then each change, with the zero Leader when nobody leads. Followers send commands where it says.",
			in(election.checkObserve)},
		{"expiry", "A term that is not renewed ends, but not before the time that Renew returned. The leader acts until then, and a frozen one must be replaced.",
			in(election.checkExpiry)},
	}}
}

func (e election) checkLeader() {
	term := e.lead(e.a)
	brief, cancel := context.WithTimeout(e.ctx, 500*time.Millisecond)
	defer cancel()
	rival, err := e.tryCampaign(brief, e.b)
	e.require(err != nil, "a second core won the term %d while the term %d lasted", rival, term)
	deadline, _ := brief.Deadline()
	e.require(!time.Now().Before(deadline), "Campaign failed instead of waiting for its turn: %w", err)
	e.renew(e.a, term)
	e.resign(e.a, term)
	e.lead(e.a)
}

func (e election) checkTerms() {
	var last elector.Term
	for _, c := range []core{e.a, e.a, e.b, e.a} {
		term := e.campaign(c)
		e.require(term > last, "the term %d followed the term %d", term, last)
		e.resign(c, term)
		last = term
	}
}

func (e election) checkResign() {
	old := e.lead(e.a)
	e.resign(e.a, old)
	_, err := e.a.Renew(e.ctx, old)
	e.require(err != nil, "a term could be renewed after it was resigned")
	e.resign(e.a, old)

	term := e.lead(e.a)
	e.resign(e.a, old)
	_, err = e.a.Renew(e.ctx, term)
	e.require(err == nil, "resigning the old term %d ended the term %d: %w", old, term, err)
}

func (e election) checkFencing() {
	old := e.lead(e.a)
	size := e.entry("size", "3")
	e.commit(e.a, old, elector.Changes{Put: []elector.Entry{size}})
	e.requireDeposed(e.a, 0, "the term 0")
	e.requireDeposed(e.a, old+1000, "a term that nobody has won")
	e.resign(e.a, old)
	e.requireDeposed(e.a, old, "an old term, while nobody led")

	for _, successor := range []core{e.b, e.a} {
		term := e.lead(successor)
		e.requireDeposed(e.a, old, "an old term, while a later one lasted")
		e.requireLedger(successor, term, size)
		e.resign(successor, term)
	}
}

func (e election) checkLedger() {
	term := e.lead(e.a)
	first, binary, deleted := e.entry("a", "1"), e.entry("b/größe", "\x00\xff\n"), e.entry("c", "1")
	e.commit(e.a, term, elector.Changes{Put: []elector.Entry{deleted, binary, first}})
	e.requireLedger(e.a, term, first, binary, deleted)

	// This is more than stores such as etcd take in one transaction, and less than a large apply.
	want := []elector.Entry{e.entry("a", "2"), binary}
	for i := range 1000 {
		want = append(want, e.entry(fmt.Sprintf("group/%04d", i), strings.Repeat("x", 2000)))
	}
	e.commit(e.a, term, elector.Changes{Put: slices.Concat(want[2:], want[:1]), Delete: []string{deleted.Key, e.prefix + "absent"}})
	e.requireLedger(e.a, term, want...)
	e.resign(e.a, term)
	e.requireLedger(e.b, e.lead(e.b), want...)
}

func (e election) checkObserve() {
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

func (e election) checkExpiry() {
	old := e.campaign(e.a)
	renewed := time.Now()
	lease := e.renew(e.a, old)
	deadline, _ := e.ctx.Deadline()
	e.skipIf(lease > time.Until(deadline)/2, "a term lasts too long to wait for")

	_, err := e.tryCampaign(e.ctx, e.b)
	e.require(err == nil, "no other core was elected after a term of %s went unrenewed: %w", lease, err)
	e.require(time.Since(renewed) >= lease, "another core was elected %s after a Renew that promised %s", time.Since(renewed), lease)
	e.requireDeposed(e.a, old, "a term that had run out")
}
