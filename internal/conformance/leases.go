package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

// leases knows how long each term that a check relies on is sure to last. A check that fails after that has
// been let down by a slow machine, and says nothing about its rule.
type leases struct {
	mu     sync.Mutex
	until  map[elector.Term]time.Time
	length time.Duration // of the latest lease
}

// begin notes a new term, whose lease is not known until it is first renewed.
func (l *leases) begin(term elector.Term, asked time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until == nil {
		l.until = map[elector.Term]time.Time{}
	}
	l.until[term] = asked.Add(cmp.Or(l.length, time.Second))
}

func (l *leases) renewed(term elector.Term, asked time.Time, lease time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch until, held := l.until[term]; {
	case !held:
	case err == nil && lease >= time.Millisecond:
		if l.length = lease; asked.Add(lease).After(until) {
			l.until[term] = asked.Add(lease)
		}
	case errors.Is(err, elector.ErrDeposed) && time.Now().Before(until):
		delete(l.until, term) // The provider ended it early, which is no excuse.
	}
}

func (l *leases) holds(term elector.Term) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, held := l.until[term]
	return held
}

func (l *leases) release(term elector.Term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.until, term)
}

func (l *leases) releaseAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.until)
}

// lapse describes a term that may have run out, if there is one.
func (l *leases) lapse() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for term, until := range l.until {
		if late := time.Since(until); late > 0 {
			return fmt.Sprintf("no Renew of the term %d succeeded in time, and it ran out %s before the check failed", term, late.Round(time.Millisecond))
		}
	}
	return ""
}
