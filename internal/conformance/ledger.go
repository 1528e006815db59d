package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

func (e *election) checkLedger() {
	term := e.lead(e.a)
	first, binary, deleted := e.entry("a", "1"), e.entry("b/größe", "\x00\xff\n"), e.entry("c", "1")
	e.commit(e.a, term, elector.Changes{Put: []elector.Entry{deleted, binary, first}})
	e.requireLedger(e.a, term, first, binary, deleted)

	// A store that sorts or compares as people do would mix these up, as would one that deletes by prefix.
	var alike []elector.Entry
	for _, key := range []string{"c-d", "c/D", "c/d", "c/d/e", "c_d", "cd"} {
		alike = append(alike, e.entry(key, key))
	}
	e.commit(e.a, term, elector.Changes{Put: alike})
	e.requireLedger(e.a, term, slices.Concat([]elector.Entry{first, binary, deleted}, alike)...)

	// This is more than stores such as etcd take in one transaction, and less than a large apply.
	var many []elector.Entry
	for i := range 1000 {
		many = append(many, e.entry(fmt.Sprintf("group/%04d", i), strings.Repeat("x", 2000)))
	}
	changed := []elector.Entry{e.entry("a", "2")}
	e.commit(e.a, term, elector.Changes{Put: slices.Concat(many, changed), Delete: []string{deleted.Key, e.prefix + "absent"}})
	want := slices.Concat(changed, []elector.Entry{binary}, alike, many)
	e.requireLedger(e.a, term, want...)
	e.resign(e.a, term)
	e.requireLedger(e.b, e.lead(e.b), want...)
}

func (e *election) checkFencing() {
	old := e.lead(e.a)
	size := e.entry("size", "3")
	e.commit(e.a, old, elector.Changes{Put: []elector.Entry{size}})
	e.requireDeposed(e.a, 0, "the term 0")
	e.requireDeposed(e.a, old+1000, "a term that nobody has won")
	if e.twoProviders() {
		e.requireDeposed(e.b, old, "a term that another core holds")
	}
	e.resign(e.a, old)
	e.requireDeposed(e.a, old, "an old term, while nobody led")

	for _, successor := range []core{e.b, e.a} {
		term := e.lead(successor)
		e.requireDeposed(e.a, old, "an old term, while a later one lasted")
		e.requireLedger(successor, term, size)
		e.resign(successor, term)
	}
}

func (e *election) checkSizes() {
	term := e.lead(e.a)
	// Random digits do not shrink to nothing in a store that compresses.
	want := []elector.Entry{e.entry(randomHex(elector.MaxKeyBytes)[len(e.prefix):], "1"), e.entry("template", randomHex(1<<20+1<<10))}
	e.commit(e.a, term, elector.Changes{Put: want})
	e.requireLedger(e.a, term, want...)

	// This is more than gRPC takes in one message, unless it is told to. With no term, the store is spared it.
	huge := elector.Changes{Put: []elector.Entry{e.entry("huge", strings.Repeat("x", 4<<20+1))}}
	err := e.retry(func() error { return e.a.Commit(e.ctx, 0, huge) })
	e.require(errors.Is(err, elector.ErrDeposed) || sdk.ClassOf(err) == sdk.Invalid,
		"a Commit of over 4 MiB with the term 0 returned %v, which is neither elector.ErrDeposed nor Invalid", err)
}

func (e *election) checkParallel() {
	const writers, each = 8, 4
	term := e.lead(e.a)
	var want []elector.Entry
	for n := range writers * each {
		want = append(want, e.entry(fmt.Sprintf("group/%02d", n), fmt.Sprint(n)))
	}
	e.together(writers, func(n int) {
		for _, entry := range want[n*each:][:each] {
			e.commit(e.a, term, elector.Changes{Put: []elector.Entry{entry}})
			e.renew(e.a, term)
		}
	})
	e.requireLedger(e.a, term, want...)
}

func (e *election) checkClusters() {
	e.cores.skipUnlessStartable(e.trial)
	ours := e.entry("size", "3")
	term := e.lead(e.a)
	e.commit(e.a, term, elector.Changes{Put: []elector.Entry{ours}})

	// One name begins with the other, as "shop" and "shop-test" do.
	process, err := e.cores.start(e.ctx, seatOf(e.cores.cluster+"-2", 0))
	e.require(err == nil, "the plugin did not start for a second cluster: %w", err)
	defer func() { _ = process.Stop() }() // stopping has a check of its own
	other := e.inOtherCluster()
	stranger := core{Provider: process.Provider, candidate: e.a.candidate}
	theirs, err := other.tryCampaign(e.ctx, stranger)
	e.require(err == nil, "a second cluster elected nobody while the first had a leader: %w", err)
	other.keep(stranger, theirs)
	entries := other.read(stranger, theirs)
	e.require(len(entries) == 0, "a second cluster read %d entries of the first one's ledger", len(entries))
	other.commit(stranger, theirs, elector.Changes{Delete: []string{ours.Key}})
	other.resign(stranger, theirs)
	e.requireLedger(e.a, term, ours)
}

func (e *election) checkRestart() {
	e.cores.skipUnlessStartable(e.trial)
	old := e.lead(e.a)
	if e.cores.killable(e.trial) {
		e.skipIfTooLong(e.renew(e.a, old))
	}
	want := []elector.Entry{e.entry("a", "1"), e.entry("b", "2")}
	e.commit(e.a, old, elector.Changes{Put: want[:1]})
	e.cores.kill(e.trial, 1)
	e.b = e.core(1)
	_, err := e.a.Renew(e.ctx, old)
	e.require(!errors.Is(err, elector.ErrDeposed), "restarting a follower's plugin ended the leader's term")

	e.cores.kill(e.trial, 1)
	e.commit(e.a, old, elector.Changes{Put: want[1:]})
	e.leases.release(old)
	e.cores.kill(e.trial, 0)
	e.a, e.b = e.core(0), e.core(1)
	e.requireDeposed(e.a, old, "the term of an earlier process")
	e.resignInherited(e.a, old)
	term := e.lead(e.b)
	e.require(term > old, "the term %d followed the term %d once every plugin had restarted", term, old)
	e.requireLedger(e.b, term, want...)
}
