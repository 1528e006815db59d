package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/elector"
)

const (
	lease = 9 * time.Second
	// takeover is how long a new leader may take to carry on, on top of the list lag.
	takeover = 4 * time.Second
)

var errNoElector = errors.New("the elector does not answer")

// election is the service behind every core's elector, as etcd is.
type election struct {
	*world
	// holder is nil while nobody leads. term is the latest.
	holder  *process
	term    elector.Term
	expiry  *time.Timer
	endedAt map[elector.Term]moment
	changed bell
	entries map[string][]byte
	// commits are when any core sent one. What they hold is only searched for secrets.
	commits []moment

	downUntil moment
	// Until unreliableUntil, a commit may be dropped or late, or lose its reply.
	unreliableUntil moment
}

func newElection(w *world) *election {
	e := &election{world: w, endedAt: map[elector.Term]moment{}, entries: map[string][]byte{}}
	e.expiry = time.AfterFunc(lease, func() { w.locked(e.endTerm) })
	return e
}

func (e *election) endTerm() {
	if e.holder != nil {
		e.note("elector: term %d of %s ends", e.term, e.holder.name)
		e.holder, e.endedAt[e.term] = nil, e.now()
		e.changed.ring()
	}
}

func (e *election) fence(term elector.Term) error {
	if e.holder == nil || term != e.term {
		return elector.ErrDeposed
	}
	return nil
}

// write applies a commit, if its term still lasts.
func (e *election) write(term elector.Term, changes elector.Changes) error {
	if err := e.fence(term); err != nil {
		e.note("elector: refuses a commit of term %d", term)
		return err
	}
	defer e.team.noteStored(len(e.entries) == 0)
	for _, entry := range changes.Put {
		e.entries[entry.Key] = entry.Value
	}
	for _, key := range changes.Delete {
		delete(e.entries, key)
	}
	return nil
}

// noteCommit records that something has been decided, and has the status read.
func (e *election) noteCommit() {
	const endless = 2000
	e.commits = append(e.commits, e.now())
	if n := len(e.commits); n > endless && e.commits[n-endless] == e.now() {
		e.violate("liveness", "the leader commits without end")
	}
	e.lookSoon()
}

// beginTerm also notes that what the last commit decided may have been left for this leader to send.
func (e *election) beginTerm(p *process) {
	e.term++
	e.holder, p.term = p, e.term
	e.expiry.Reset(lease)
	e.changed.ring()
	e.takeovers = append(e.takeovers, span{e.now(), e.now() + takeover})
	if n := len(e.commits); n > 0 {
		e.stalls = append(e.stalls, span{e.commits[n-1], e.now() + e.longestLag() + takeover})
	}
}

// electorLink is one process's elector.
type electorLink struct{ *process }

// ask runs do, with the lock, if the process can reach the elector.
func (l electorLink) ask(ctx context.Context, do func(*election) error) error {
	if err := l.awaitThaw(ctx); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cutOff() {
		return errNoElector
	}
	return do(l.election)
}

func (l electorLink) cutOff() bool {
	return l.crashed || l.ctx.Err() != nil || l.now() < max(l.cutOffUntil, l.election.downUntil)
}

func (l electorLink) Campaign(ctx context.Context, _ elector.Candidate) (won elector.Term, _ error) {
	for {
		var headStart time.Duration // the seed, and not the scheduler, picks the winner
		l.locked(func() { headStart = l.dice("campaign " + l.name).upTo(100 * time.Millisecond) })
		sleep(ctx, headStart)
		var changed <-chan struct{}
		err := l.ask(ctx, func(e *election) error {
			if e.holder == nil {
				e.beginTerm(l.process)
				won = e.term
			}
			changed = e.changed.wait()
			return nil
		})
		if err != nil || won != 0 {
			return won, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (l electorLink) Renew(ctx context.Context, term elector.Term) (time.Duration, error) {
	return lease, l.ask(ctx, func(e *election) error {
		if term != e.term || e.holder == nil {
			return elector.ErrDeposed
		}
		e.expiry.Reset(lease)
		return nil
	})
}

func (l electorLink) Resign(ctx context.Context, term elector.Term) error {
	return l.ask(ctx, func(e *election) error {
		if term == e.term {
			e.endTerm()
		}
		return nil
	})
}

func (l electorLink) Observe(ctx context.Context, emit func(elector.Leader)) error {
	for {
		var leader elector.Leader
		var changed <-chan struct{}
		err := l.ask(ctx, func(e *election) error {
			if changed = e.changed.wait(); e.holder != nil {
				leader = elector.Leader{Candidate: elector.Candidate{Name: e.holder.name, Address: e.holder.name}, Term: e.term}
			}
			return nil
		})
		if err != nil {
			return err
		}
		emit(leader)
		select {
		case <-changed:
		case <-ctx.Done():
		}
		var deafFor time.Duration
		l.locked(func() { deafFor = l.deafUntil - l.now() })
		sleep(ctx, deafFor)
	}
}

func (l electorLink) Read(ctx context.Context, term elector.Term) (entries []elector.Entry, _ error) {
	err := l.ask(ctx, func(e *election) error {
		for _, key := range slices.Sorted(maps.Keys(e.entries)) {
			entries = append(entries, elector.Entry{Key: key, Value: e.entries[key]})
		}
		return e.fence(term)
	})
	return entries, err
}

// Commit never waits: the ledger calls it under a mutex, and fake time stands still for a goroutine that
// wants one. So a commit that is held up times out at once, and arrives later.
func (l electorLink) Commit(_ context.Context, term elector.Term, changes elector.Changes) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := changes.Validate(); err != nil {
		l.violate("G6", "a commit is malformed: %v", err)
		return err
	}
	e, d := l.election, l.dice("commits")
	e.noteCommit()
	l.checkSent(changes)
	l.aimAtOwnChange(changes)
	arriveAfter := func(delay time.Duration) error {
		l.note("fault: a commit of %s is held up for %s", l.name, brief(delay))
		l.after(delay, func() { _ = e.write(term, changes) })
		return errNoElector
	}
	l.step()
	unlucky := l.now() < e.unreliableUntil && d.chance(0.3)
	switch {
	case l.cutOff():
		return errNoElector
	case l.frozen():
		return arriveAfter(l.thawsAt - l.now())
	case unlucky && d.chance(0.5):
		return arriveAfter(d.upTo(15 * time.Second))
	}
	err := e.write(term, changes)
	if l.step(); unlucky || l.crashed {
		l.note("fault: the reply to a commit of %s is lost", l.name)
		return errNoElector
	}
	return err
}
