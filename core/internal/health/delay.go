package health

import (
	"math"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
)

const never moment = math.MaxInt64

// delay is a spell in which a set's probes are behind their schedule.
type delay struct {
	cause cause.Cause
	// until is when it ends, unless another probe is late by then.
	until moment
}

// Delay says since when and why the set's probes are behind their schedule, if they are.
func (s *Set) Delay() cause.Cause {
	s.prober.mu.Lock()
	defer s.prober.mu.Unlock()
	return s.delay.cause
}

// tolerance is how long a probe may wait and still be on schedule.
func (e *entry) tolerance() time.Duration { return max(e.interval()/2, time.Second) }

// noteIfLate looks at a lane's next probe, and returns when to look again if it still has not begun.
func (s *Set) noteIfLate(l *lane, now moment) (again moment) {
	e := l.queue[0]
	if lateAt := e.due + e.tolerance(); now < lateAt {
		return lateAt
	}
	why := cause.Cause{Code: cause.ProbesCrowded}
	if l.pool.cramped(l) {
		why = cause.Cause{Code: l.pool.shortage, Count: l.pool.size}
	}
	s.fallBehind(e, now, why)
	return now + e.tolerance()
}

// fallBehind keeps a spell's first cause, so that the status does not change with every probe.
func (s *Set) fallBehind(e *entry, now moment, why cause.Cause) {
	s.delay.until = max(s.delay.until, now+2*e.tolerance())
	if s.delay.cause.None() && s.ctx.Err() == nil {
		s.delay.cause = cause.Cause{Code: cause.ProbesLate, At: s.prober.time(now)}.For(why)
		s.wake()
	}
}

// reviewDelay begins or ends a spell, and returns when to do so again.
func (s *Set) reviewDelay(now moment) (again moment) {
	again = never
	for i := range s.lanes {
		if l := &s.lanes[i]; l.waiting && len(l.queue) > 0 {
			again = min(again, s.noteIfLate(l, now))
		}
	}
	switch {
	case s.delay.cause.None():
	case now < s.delay.until:
		again = min(again, s.delay.until)
	default:
		s.delay = delay{}
		s.wake()
	}
	return again
}
