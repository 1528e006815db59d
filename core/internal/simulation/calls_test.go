package simulation

import (
	"context"
	"errors"
	"time"

	"github.com/remuda/remuda/sdk"
)

const (
	// maxLatency is the longest that a request, or a reply, takes on a good day.
	maxLatency = 200 * time.Millisecond
	// callGrace is how long after giving up on a call Remuda allows for it to arrive.
	callGrace = 2 * time.Second
	// callsAtOnce and hooksAtOnce are the most that Remuda has in flight for a group.
	callsAtOnce, hooksAtOnce = 8, 16
)

var errTimeout = errors.New("the call timed out")

// fate is what the network does to a call that would change the cloud.
type fate string

const (
	delivered fate = "delivered"
	dropped   fate = "dropped"
	replyLost fate = "robbed of its reply"
	late      fate = "late"
	repeated  fate = "repeated"
)

// arrival describes a call as it reaches a provider.
type arrival struct {
	// overdue is a call that has outlived its intent: it arrives more than callGrace after its sender
	// gave up on it or lost its term.
	overdue bool
	// echo is a copy that the network has made, of which no core knows.
	echo bool
	// abandoned is a call whose sender has stopped waiting for it, however lately.
	abandoned bool
}

// mutate carries a call to the provider, where effect runs with the lock, and carries the reply back.
// A call that has been sent goes on, whatever becomes of its sender.
func mutate[T any](ctx context.Context, l cloudLink, what string, effect func(arrival) (T, error)) (none T, _ error) {
	type reply struct {
		value T
		err   error
	}
	replies := make(chan reply, 1)
	l.locked(func() {
		l.step()
		l.calls.enter(l.world)
		d, p, term := l.dice("calls "+l.provider.name+what), l.provider, l.term
		out, back, delay, fate := d.upTo(maxLatency), d.upTo(maxLatency), d.upTo(pick(d, callGrace, 20*time.Second)), delivered
		switch {
		case l.crashed:
			return
		case l.now() < p.throttledUntil && d.chance(0.7):
			replies <- reply{err: sdk.Errorf(sdk.Throttled, "too many requests")}
			return
		case l.now() < p.roughUntil && d.chance(0.5):
			fate = pick(d, p.rough...)
			l.note("fault: a call to %s is %s (%s)", what, fate, brief(delay))
		}
		deliver := func(after time.Duration, call arrival, answer func(reply)) {
			l.inTransit++
			l.after(max(l.thawsAt-l.now(), 0)+after, func() {
				l.inTransit--
				if endedAt, ended := l.election.endedAt[term]; ended {
					call.abandoned, call.overdue = true, call.overdue || l.now()-endedAt >= callGrace
				}
				value, err := effect(call)
				l.step()
				answer(reply{value, err})
			})
		}
		answer := func(r reply) { l.after(back, func() { replies <- r }) }
		timeOut, ignore := func(reply) { answer(reply{err: errTimeout}) }, func(reply) {}
		switch fate {
		case delivered:
			deliver(out, arrival{}, answer)
		case dropped:
			timeOut(reply{})
		case replyLost:
			deliver(out, arrival{}, timeOut)
		case late:
			timeOut(reply{})
			deliver(back+delay, arrival{abandoned: true, overdue: delay >= callGrace}, ignore)
		case repeated:
			deliver(out, arrival{}, answer)
			deliver(out+delay, arrival{abandoned: true, echo: true}, ignore)
		}
	})
	defer l.locked(func() { l.calls.leave(l.world) })
	select {
	case r := <-replies:
		if err := l.awaitThaw(ctx); err != nil {
			return none, err
		}
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// queue counts a process's calls or hooks in flight. While it is full, others may be waiting their turn.
type queue struct {
	inFlight, limit int
	fullSince       moment
}

func (q *queue) enter(w *world) {
	if q.inFlight++; q.inFlight == q.limit {
		q.fullSince = w.now()
	}
}

func (q *queue) leave(w *world) {
	if q.inFlight--; q.inFlight == q.limit-1 {
		w.stalls = append(w.stalls, span{q.fullSince, w.now()})
	}
}

// travel takes as long as a request or a reply that changes nothing.
func (p *process) travel(ctx context.Context, stream string) error {
	var latency time.Duration
	p.locked(func() { latency = p.dice(stream).upTo(maxLatency) })
	sleep(ctx, latency)
	return p.awaitThaw(ctx)
}
