package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

// rewrites is a ledger that is rewritten whole by each commit, so that half of one shows.
type rewrites struct {
	*election
	leader core
	term   elector.Term
	// held is the generation that the ledger is known to hold, and last the latest that a commit has tried to write.
	held, last int
	// took is how long a commit takes if nothing disturbs it.
	took time.Duration
}

func (e *election) beginRewrites() *rewrites {
	r := &rewrites{election: e, leader: e.a, term: e.lead(e.a)}
	for range 2 { // The first may also make tables or files, and so take longer.
		changes := r.next()
		r.took = timed(func() { e.commit(e.a, r.term, changes) })
		r.held = r.last
	}
	return r
}

// generation takes more than one transaction of etcd's, and more than one message of the protocol.
func (r *rewrites) generation(n int) (entries []elector.Entry) {
	value := fmt.Appendf(nil, "%-2000d", n)
	for i := range 600 {
		entries = append(entries, elector.Entry{Key: fmt.Sprintf("%sgroup/%03d", r.prefix, i), Value: value})
	}
	return append(entries, r.entry(fmt.Sprint("mark/", n), "1"))
}

func (r *rewrites) next() elector.Changes {
	r.last++
	return elector.Changes{Put: r.generation(r.last), Delete: []string{fmt.Sprint(r.prefix, "mark/", r.held)}}
}

// applied reports whether the ledger holds the last commit, and fails if it holds a part.
func (r *rewrites) applied(when string) bool {
	got := r.read(r.leader, r.term)
	holds := func(n int) bool {
		return slices.EqualFunc(got, r.generation(n), func(a, b elector.Entry) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) })
	}
	applied := holds(r.last)
	r.require(applied || holds(r.held), "Read returned a part of a commit %s", when)
	return applied
}

// interrupt disturbs three commits, each nearer to the moment when one takes effect. disturb ends the term, and names the successor.
func (r *rewrites) interrupt(when string, disturb func(cancel func()) (successor core)) {
	early, late := time.Duration(0), r.took
	for range 3 {
		delay, leader, term, changes := (early+late)/2, r.leader, r.term, r.next()
		ctx, cancel := context.WithCancel(r.ctx)
		var outcome error
		committing := r.begin(func() { outcome = leader.Commit(ctx, term, changes) })
		r.sleep(delay)
		r.leader = disturb(cancel)
		r.term = r.lead(r.leader)
		applied := r.applied(when)
		r.join(committing)
		cancel()

		r.require(r.applied(when) == applied, "a commit took effect after its term had ended, and the next leader had read the ledger")
		r.require(applied || outcome != nil, "Read returned nothing of a commit %s, though it had succeeded", when)
		r.require(!applied || !errors.Is(outcome, elector.ErrDeposed), "a commit that returned elector.ErrDeposed took effect")
		if applied {
			r.held, late = r.last, delay
		} else {
			early = delay
		}
	}
}

func (e *election) checkAtomic() {
	r := e.beginRewrites()
	changes := r.next()
	committing := e.begin(func() { e.commit(r.leader, r.term, changes) })
	for !ended(committing) && e.sleep(r.took/8+time.Microsecond) {
		r.applied("that was under way")
	}
	e.join(committing)
	r.held = r.last

	handOver := func() core {
		e.resign(r.leader, r.term)
		return e.core(1 - r.leader.index)
	}
	r.interrupt("that was cancelled", func(cancel func()) core {
		cancel()
		return handOver()
	})
	r.interrupt("whose term was resigned", func(func()) core { return handOver() })
}

func (e *election) checkCrash() {
	e.cores.skipUnlessKillable(e.trial)
	r := e.beginRewrites()
	e.skipIfTooLong(3 * e.renew(r.leader, r.term))
	r.interrupt("whose plugin was killed", func(func()) core {
		e.leases.release(r.term)
		e.cores.kill(e.trial, 0)
		successor := e.core(0)
		e.resignInherited(successor, r.term)
		return successor
	})
}
