package health

import (
	"container/heap"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Set probes the instances of one group. Its methods may be called concurrently.
type Set struct {
	method Method
	slots  slots
	wake   func()
	// nudge tells the dispatcher that the head of the queue may have changed.
	nudge   chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	entries map[fleet.Ref]*entry
	changed map[fleet.Ref]fleet.Probe
	queue   queue
}

// NewSet returns an empty set, which probes until ctx ends or it is closed. It calls wake, which must
// not block, on a target's first result, when it flips between passing and failing, when
// Probe.Failures rises, and when a result that Recheck asked for arrives.
func (p *Prober) NewSet(ctx context.Context, wake func()) *Set {
	ctx, stop := context.WithCancel(ctx)
	s := &Set{
		method:  p.method,
		slots:   p.newSlots(),
		wake:    wake,
		nudge:   make(chan struct{}, 1),
		stop:    stop,
		entries: map[fleet.Ref]*entry{},
		changed: map[fleet.Ref]fleet.Probe{},
	}
	s.running.Go(func() { s.dispatch(ctx) })
	return s
}

// Track has a target probed from now on, or with no check no longer. One that is new, or whose check,
// address or port has changed, starts with no history and is probed at once.
func (s *Set) Track(target Target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[target.Ref]; e != nil && e.probesLike(target) {
		return
	} else if e != nil {
		s.forget(e)
	}
	if target.Check != nil {
		s.entries[target.Ref] = newEntry(target, s.method)
		s.enqueue(s.entries[target.Ref])
	}
}

// Changes returns what is now known of each target that has been probed since it was last called.
func (s *Set) Changes() map[fleet.Ref]fleet.Probe {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.changed) == 0 {
		return nil
	}
	changed := s.changed
	s.changed = map[fleet.Ref]fleet.Probe{}
	return changed
}

// Recheck probes now each of the given targets, or with none every target, whose latest probe began before
// since. Repeating it adds no probes.
func (s *Set) Recheck(since time.Time, only ...fleet.Ref) {
	if now := time.Now(); since.After(now) {
		since = now // Otherwise no probe would be late enough, and they would run back to back.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	refs := slices.Values(only)
	if len(only) == 0 {
		refs = maps.Keys(s.entries)
	}
	for ref := range refs {
		e := s.entries[ref]
		if e != nil && !e.known.CheckedAt.Before(since) && s.changed[ref].CheckedAt.Equal(e.known.CheckedAt) {
			s.wake() // the probe has been made, but was no news at the time
		}
		if e == nil || !e.known.CheckedAt.Before(since) || !e.awaited.Before(since) {
			continue
		}
		e.awaited = since
		if e.cancel == nil {
			heap.Remove(&s.queue, e.index)
			e.due = time.Time{}
			s.enqueue(e)
		}
	}
}

// Close ends the probes in flight and waits for them. After it, wake is not called.
func (s *Set) Close() {
	s.stop()
	s.running.Wait()
}

func (s *Set) enqueue(e *entry) {
	heap.Push(&s.queue, e)
	if e.index == 0 {
		select {
		case s.nudge <- struct{}{}:
		default:
		}
	}
}

func (s *Set) forget(e *entry) {
	delete(s.entries, e.Ref)
	delete(s.changed, e.Ref)
	if e.cancel != nil {
		e.cancel()
	} else {
		heap.Remove(&s.queue, e.index)
	}
}

// dispatch starts each probe when it is due and there is room.
func (s *Set) dispatch(ctx context.Context) {
	for ctx.Err() == nil {
		wait, queued := s.untilDue()
		if queued && wait <= 0 {
			if release, err := s.slots.acquire(ctx); err == nil {
				s.startNext(ctx, release)
			}
			continue
		}
		var due <-chan time.Time
		if queued {
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-s.nudge:
		case <-ctx.Done():
		}
	}
}

func (s *Set) untilDue() (wait time.Duration, queued bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return 0, false
	}
	return time.Until(s.queue[0].due), true
}

// startNext picks its entry only once it has a slot, since the queue may change during the wait for one.
func (s *Set) startNext(ctx context.Context, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	if len(s.queue) == 0 || s.queue[0].due.After(began) {
		release()
		return
	}
	e := heap.Pop(&s.queue).(*entry)
	ctx, cancel := context.WithCancel(ctx)
	e.cancel = cancel
	target := e.Target
	s.running.Go(func() {
		defer cancel()
		failure := s.method.Probe(ctx, target)
		release()
		if s.finish(ctx, e, began, failure) {
			s.wake()
		}
	})
}

func (s *Set) finish(ctx context.Context, e *entry, began time.Time, failure error) (news bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The entry was forgotten or the set closed, so a failure says nothing about the instance.
	if ctx.Err() != nil {
		return false
	}
	e.known, news = e.record(e.known, began, time.Now(), failure)
	s.changed[e.Ref] = e.known
	e.cancel = nil
	s.enqueue(e)
	return news
}
