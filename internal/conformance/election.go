package conformance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

// election is a trial of two cores' electors.
type election struct {
	*trial
	cores  *Cores[elector.Provider]
	a, b   core
	prefix string
	leases *leases
	won    *sync.Map // elector.Term -> the index of the core that won it
}

type core struct {
	elector.Provider
	candidate elector.Candidate
	index     int
}

func newElection(t *trial, cores *Cores[elector.Provider]) *election {
	t.require(len(cores.running) > 1, "an elector must be started as two cores")
	e := &election{trial: t, cores: cores, prefix: "conformance/" + randomHex(8) + "/", leases: new(leases), won: new(sync.Map)}
	e.a, e.b = e.core(0), e.core(1)
	t.excuse = e.leases.lapse
	t.cleanUp("the ledger's keys under "+e.prefix, e.sweep)
	return e
}

// core returns a core with the provider that runs now, which it starts if none does.
func (e *election) core(index int) core {
	candidate := elector.Candidate{Name: seatOf("", index).Core, Address: fmt.Sprint("http://127.0.0.1:", index+1)}
	return core{Provider: e.cores.provider(e.trial, index), candidate: candidate, index: index}
}

// inOtherCluster returns the election for terms that are counted apart.
func (e *election) inOtherCluster() *election {
	other := &election{trial: e.trial, prefix: e.prefix, leases: new(leases), won: new(sync.Map)}
	e.record(func(*outcome) { e.excuse = func() string { return cmp.Or(e.leases.lapse(), other.leases.lapse()) } })
	return other
}

// twoProviders is false if both cores may have been given the same.
func (e *election) twoProviders() bool {
	return e.cores.start != nil || reflect.ValueOf(e.a.Provider).Comparable() && e.a.Provider != e.b.Provider
}

func (e *election) sweep(t *trial) {
	e = &election{trial: t, cores: e.cores, prefix: e.prefix, leases: new(leases), won: e.won}
	t.excuse = e.leases.lapse
	for term, index := range e.won.Range {
		e.resignInherited(e.core(index.(int)), term.(elector.Term))
	}
	c := e.core(0)
	term := e.lead(c)
	var keys []string
	for _, entry := range e.read(c, term) {
		keys = append(keys, entry.Key)
	}
	if len(keys) > 0 {
		e.commit(c, term, elector.Changes{Delete: keys})
	}
	e.resign(c, term)
}

func (e *election) skipIfTooLong(wait time.Duration) {
	deadline, _ := e.ctx.Deadline()
	e.skipIf(wait > time.Until(deadline)/2, "a term lasts too long to wait for")
}

func (e *election) tryCampaign(ctx context.Context, c core) (elector.Term, error) {
	asked := time.Now()
	term, err := c.Campaign(ctx, c.candidate)
	if err == nil {
		e.won.Store(term, c.index)
		e.leases.begin(term, asked)
	}
	return term, err
}

func (e *election) campaign(c core) (term elector.Term) {
	e.must("Campaign", func() (err error) {
		term, err = e.tryCampaign(e.ctx, c)
		return err
	})
	e.require(term != 0, "Campaign returned the term 0")
	return term
}

// lead wins a term and keeps it.
func (e *election) lead(c core) elector.Term {
	term := e.campaign(c)
	e.keep(c, term)
	return term
}

// keep renews a term until it is released. As in a core, renewals overlap, so that a slow one holds up no other.
func (e *election) keep(c core, term elector.Term) {
	lease := e.renew(c, term)
	e.spawn(func() {
		for e.sleep(lease/6) && e.leases.holds(term) {
			e.spawn(func() {
				ctx, cancel := context.WithTimeout(e.ctx, lease)
				defer cancel()
				_, _ = e.tryRenew(ctx, c, term)
			})
		}
	})
}

func (e *election) tryRenew(ctx context.Context, c core, term elector.Term) (time.Duration, error) {
	asked := time.Now()
	lease, err := c.Renew(ctx, term)
	e.leases.renewed(term, asked, lease, err)
	return lease, err
}

func (e *election) renew(c core, term elector.Term) (lease time.Duration) {
	e.must("Renew of the present term", func() (err error) {
		lease, err = e.tryRenew(e.ctx, c, term)
		return err
	})
	e.require(lease >= time.Millisecond, "Renew extended the term by %s", lease)
	return lease
}

func (e *election) resign(c core, term elector.Term) {
	e.leases.release(term)
	e.must("Resign", func() error { return c.Resign(e.ctx, term) })
	e.won.Delete(term)
}

// resignInherited asks for the end of a term that an earlier process may have won, as a core does. A plugin need not oblige.
func (e *election) resignInherited(c core, term elector.Term) {
	_ = e.retry(func() error { return c.Resign(e.ctx, term) })
}

func (e *election) commit(c core, term elector.Term, changes elector.Changes) {
	e.must("Commit", func() error { return c.Commit(e.ctx, term, changes) })
}

func (e *election) entry(key, value string) elector.Entry {
	return elector.Entry{Key: e.prefix + key, Value: []byte(value)}
}

// read returns the entries of this trial.
func (e *election) read(c core, term elector.Term) (entries []elector.Entry) {
	e.must("Read", func() (err error) {
		entries, err = c.Read(e.ctx, term)
		return err
	})
	return slices.DeleteFunc(slices.Clone(entries), func(entry elector.Entry) bool { return !strings.HasPrefix(entry.Key, e.prefix) })
}

func (e *election) requireLedger(c core, term elector.Term, want ...elector.Entry) {
	got := e.read(c, term)
	for i := range min(len(got), len(want)) {
		e.require(got[i].Key == want[i].Key && bytes.Equal(got[i].Value, want[i].Value),
			"Read returned %.80s = %.20q where %.80s = %.20q belongs", got[i].Key, got[i].Value, want[i].Key, want[i].Value)
	}
	e.require(len(got) == len(want), "Read returned %d entries, but the commits left %d", len(got), len(want))
}

func (e *election) requireDeposed(c core, term elector.Term, which string) {
	refuse := func(method string, call func() error) {
		err := e.retry(call)
		e.require(err != nil, "%s accepted %s", method, which)
		e.require(errors.Is(err, elector.ErrDeposed), "%s refused %s with %q, which is not elector.ErrDeposed", method, which, err)
	}
	refuse("Commit", func() error {
		return c.Commit(e.ctx, term, elector.Changes{Put: []elector.Entry{e.entry("size", "stale")}})
	})
	refuse("Read", func() error {
		_, err := c.Read(e.ctx, term)
		return err
	})
	refuse("Renew", func() error {
		_, err := c.Renew(e.ctx, term)
		return err
	})
}
