package health

import (
	"container/heap"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

// notMadeRetry is the longest pause before a probe that the core could not make is tried again.
const notMadeRetry = time.Second

// Set probes the instances of one group. It holds a goroutine only for a probe in flight.
// Its methods may be called concurrently.
type Set struct {
	prober  *Prober
	wake    func()
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// The prober's lock guards the rest.
	entries map[fleet.Ref]*entry
	changed []*entry
	// lanes are for sockets and for commands, each prompt and hung.
	lanes [4]lane
	// timer goes off at alarm, unless that is zero.
	timer *time.Timer
	alarm moment
	delay delay
}

// NewSet returns an empty set, which probes until ctx ends or it is closed. It calls wake, which must
// neither block nor call the set, on a target's first result, when it flips between passing and failing, when
// Probe.Failures rises, when a result that Recheck asked for arrives, and when Delay changes.
func (p *Prober) NewSet(ctx context.Context, wake func()) *Set {
	s := &Set{prober: p, wake: wake, entries: map[fleet.Ref]*entry{}}
	s.ctx, s.stop = context.WithCancel(ctx)
	for i, pool := range []*pool{&p.sockets, &p.processes} {
		s.lanes[2*i], s.lanes[2*i+1] = lane{set: s, pool: pool, turns: &pool.prompt}, lane{set: s, pool: pool, turns: &pool.hung}
	}
	return s
}

// Track has targets probed from now on, or with no check no longer. One that is new, or whose check,
// address or port has changed, starts with no history and is probed at once. Give it many at a time,
// since each call may queue for the lock behind every probe in flight.
func (s *Set) Track(targets ...Target) {
	s.prober.mu.Lock()
	defer s.prober.mu.Unlock()
	now := s.prober.now()
	for _, target := range targets {
		if e := s.entries[target.Ref]; e != nil && e.probesLike(target) {
			continue
		} else if e != nil {
			s.forget(e)
		}
		if target.Check != nil {
			e := newEntry(target, s.prober.method, now)
			s.entries[target.Ref] = e
			heap.Push(&s.laneOf(e).queue, e)
		}
	}
	s.dispatch(now)
}

// Rename gives every target another Group. What is known of them stands.
func (s *Set) Rename(group string) {
	s.prober.mu.Lock()
	defer s.prober.mu.Unlock()
	for _, e := range s.entries {
		e.Group = group
	}
}

// Changes returns what is now known of each target that has been probed since it was last called.
func (s *Set) Changes() map[fleet.Ref]fleet.Probe {
	s.prober.mu.Lock()
	defer s.prober.mu.Unlock()
	if len(s.changed) == 0 {
		return nil
	}
	changes := make(map[fleet.Ref]fleet.Probe, len(s.changed))
	for _, e := range s.changed {
		if e.unreported {
			e.unreported, changes[e.Ref] = false, fleet.Probe{
				CheckedAt: s.prober.time(e.checkedAt), Failures: int(e.failures), Since: s.prober.time(e.since), Passed: e.passed,
				Detail: e.detail, Unanswered: e.unanswered,
			}
		}
	}
	s.changed = nil
	return changes
}

// Recheck probes now each of the given targets, or with none every target, whose latest probe began before
// since. Repeating it adds no probes.
func (s *Set) Recheck(since time.Time, only ...fleet.Ref) {
	s.prober.mu.Lock()
	defer s.prober.mu.Unlock()
	now := s.prober.now()
	// If it lay ahead, no probe would be late enough, and they would run back to back.
	from := max(min(s.prober.moment(since), now), 1)
	for _, ref := range only {
		if e := s.entries[ref]; e != nil {
			s.recheck(e, from, now)
		}
	}
	if len(only) == 0 {
		for _, e := range s.entries {
			s.recheck(e, from, now)
		}
	}
	s.dispatch(now)
}

func (s *Set) recheck(e *entry, since, now moment) {
	switch {
	case e.checkedAt >= since && e.unreported:
		s.wake() // the probe has been made, but was no news at the time
	case e.checkedAt < since && e.awaited < since:
		if e.awaited = since; e.cancel == nil && !e.urgent {
			e.due, e.urgent = min(e.due, now), true
			heap.Fix(&s.laneOf(e).queue, int(e.index))
		}
	}
}

// Close ends the probes in flight and waits for them. After it, wake is not called.
func (s *Set) Close() {
	s.stop()
	s.prober.mu.Lock()
	s.dispatch(s.prober.now())
	s.prober.mu.Unlock()
	s.running.Wait()
}

func (s *Set) laneOf(e *entry) *lane {
	i := 0
	if len(e.Check.Command) > 0 {
		i += 2
	}
	if e.hung {
		i++
	}
	return &s.lanes[i]
}

func (s *Set) forget(e *entry) {
	delete(s.entries, e.Ref)
	if e.unreported = false; e.cancel != nil {
		e.cancel()
	} else {
		heap.Remove(&s.laneOf(e).queue, int(e.index))
	}
}

// dispatch starts the probes that are due, as far as there is room, and sets the timer for the rest.
func (s *Set) dispatch(now moment) {
	if s.ctx.Err() != nil {
		s.entries = map[fleet.Ref]*entry{}
	}
	for i := range s.lanes {
		l := &s.lanes[i]
		if s.ctx.Err() != nil {
			l.queue = nil
		}
		l.join(now)
	}
	s.prober.sockets.serve(now)
	s.prober.processes.serve(now)
	s.arm(now)
}

// arm sets the timer for when a probe next falls due, or the set's delay has to be looked at.
func (s *Set) arm(now moment) {
	if s.ctx.Err() != nil {
		if s.timer != nil {
			s.timer.Stop()
		}
		return
	}
	next := s.reviewDelay(now)
	for i := range s.lanes {
		if l := &s.lanes[i]; len(l.queue) > 0 && !l.waiting {
			next = min(next, l.queue[0].due)
		}
	}
	if next == never || s.alarm != 0 && s.alarm <= next {
		return
	}
	if s.alarm = next; s.timer != nil {
		s.timer.Reset(next - now)
		return
	}
	s.timer = time.AfterFunc(next-now, func() {
		s.prober.mu.Lock()
		defer s.prober.mu.Unlock()
		s.alarm = 0
		s.dispatch(s.prober.now())
	})
}

// start makes a lane's next probe, in a slot that its pool has given it.
func (s *Set) start(l *lane, began moment) {
	s.noteIfLate(l, began)
	e := heap.Pop(&l.queue).(*entry)
	ctx, cancel := context.WithCancel(s.ctx)
	e.cancel = cancel
	target := e.Target
	s.running.Go(func() {
		defer cancel()
		failure := s.prober.method.Probe(ctx, target)
		s.prober.mu.Lock()
		defer s.prober.mu.Unlock()
		now := s.prober.now()
		// If the entry was forgotten or the set closed, a failure says nothing about the instance.
		if l.pool.release(l, began); ctx.Err() == nil {
			s.finish(e, began, now, failure)
		}
		s.dispatch(now)
	})
}

func (s *Set) finish(e *entry, began, now moment, failure error) {
	if e.cancel = nil; errors.Is(failure, ErrNotMade) {
		s.fallBehind(e, now, cause.Cause{Code: cause.Quoted, Detail: failure.Error()})
		e.due, e.urgent = now+min(notMadeRetry, e.interval()), false
	} else {
		if e.record(began, now, failure) {
			s.wake()
		}
		if !e.unreported {
			e.unreported, s.changed = true, append(s.changed, e)
		}
	}
	heap.Push(&s.laneOf(e).queue, e)
}
