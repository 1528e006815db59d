package conformance

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

// election is a trial of two cores' electors.
type election struct {
	*trial
	a, b   core
	prefix string
	terms  *sync.Map // elector.Term -> the core that won it
}

type core struct {
	elector.Provider
	candidate elector.Candidate
}

func newElection(t *trial, first, second elector.Provider) election {
	e := election{
		trial:  t,
		a:      core{first, elector.Candidate{Name: "core-1", Address: "http://127.0.0.1:1"}},
		b:      core{second, elector.Candidate{Name: "core-2", Address: "http://127.0.0.1:2"}},
		prefix: "conformance/" + randomHex(8) + "/",
		terms:  new(sync.Map),
	}
	t.cleanUp("the ledger's keys under "+e.prefix, e.sweep)
	return e
}

func (e election) sweep(t *trial) {
	e.trial = t
	for term, winner := range e.terms.Range {
		e.resign(winner.(core), term.(elector.Term))
	}
	term := e.lead(e.a)
	defer e.resign(e.a, term)
	var keys []string
	for _, entry := range e.read(e.a, term) {
		keys = append(keys, entry.Key)
	}
	if len(keys) > 0 {
		e.commit(e.a, term, elector.Changes{Delete: keys})
	}
}

func (e election) tryCampaign(ctx context.Context, c core) (elector.Term, error) {
	term, err := c.Campaign(ctx, c.candidate)
	if err == nil {
		e.terms.Store(term, c)
	}
	return term, err
}

func (e election) campaign(c core) (term elector.Term) {
	e.must("Campaign", func() (err error) {
		term, err = e.tryCampaign(e.ctx, c)
		return err
	})
	e.require(term != 0, "Campaign returned the term 0")
	return term
}

// lead wins a term and keeps renewing it, as a core does.
func (e election) lead(c core) elector.Term {
	term := e.campaign(c)
	lease := e.renew(c, term)
	e.spawn(func() {
		for e.sleep(lease / 5) {
			if _, err := c.Renew(e.ctx, term); errors.Is(err, elector.ErrDeposed) {
				return
			}
		}
	})
	return term
}

func (e election) renew(c core, term elector.Term) (lease time.Duration) {
	e.must("Renew of the present term", func() (err error) {
		lease, err = c.Renew(e.ctx, term)
		return err
	})
	e.require(lease > 0, "Renew extended the term by %s", lease)
	return lease
}

func (e election) resign(c core, term elector.Term) {
	e.must("Resign", func() error { return c.Resign(e.ctx, term) })
}

func (e election) commit(c core, term elector.Term, changes elector.Changes) {
	e.must("Commit", func() error { return c.Commit(e.ctx, term, changes) })
}

func (e election) entry(key, value string) elector.Entry {
	return elector.Entry{Key: e.prefix + key, Value: []byte(value)}
}

// read returns the entries of this trial.
func (e election) read(c core, term elector.Term) (entries []elector.Entry) {
	e.must("Read", func() (err error) {
		entries, err = c.Read(e.ctx, term)
		return err
	})
	return slices.DeleteFunc(slices.Clone(entries), func(entry elector.Entry) bool { return !strings.HasPrefix(entry.Key, e.prefix) })
}

func (e election) requireLedger(c core, term elector.Term, want ...elector.Entry) {
	got := e.read(c, term)
	for i := range min(len(got), len(want)) {
		e.require(got[i].Key == want[i].Key && bytes.Equal(got[i].Value, want[i].Value),
			"Read returned %s = %.20q where %s = %.20q belongs", got[i].Key, got[i].Value, want[i].Key, want[i].Value)
	}
	e.require(len(got) == len(want), "Read returned %d entries, but the commits left %d", len(got), len(want))
}

func (e election) requireDeposed(c core, term elector.Term, which string) {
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
