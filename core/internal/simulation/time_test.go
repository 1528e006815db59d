package simulation

import (
	"math"
	"slices"
	"time"
)

// moment is the time since the world began.
type moment = time.Duration

// never leaves room for a duration to be added.
const never = moment(math.MaxInt64 / 2)

// span includes its start but not its end, except as a window, which includes both.
type span struct{ from, to moment }

func instant(t moment) span { return span{t, t} }

type spans []span

func (s spans) cover(t moment) bool { return s.touch(instant(t)) }

func (s spans) touch(window span) bool {
	return slices.ContainsFunc(s, func(s span) bool { return s.from <= window.to && window.from < s.to })
}

// enclose reports whether one span began before the window and outlasted it.
func (s spans) enclose(window span) bool {
	return slices.ContainsFunc(s, func(s span) bool { return s.from < window.from && window.to < s.to })
}

// leaveGap reports whether some moment of the window is outside every span.
func (s spans) leaveGap(window span) bool {
	return !s.cover(window.from) ||
		slices.ContainsFunc(s, func(one span) bool { return window.from < one.to && one.to <= window.to && !s.cover(one.to) })
}

// firstGap returns the first moment from t on that is outside every span.
func (s spans) firstGap(t moment) moment {
	for _, one := range s {
		if one.from <= t && t < one.to {
			return s.firstGap(one.to)
		}
	}
	return t
}

// begin opens a span at t, unless one is open. It reports whether it did.
func (s *spans) begin(t moment) bool {
	if s.cover(t) {
		return false
	}
	*s = append(*s, span{t, never})
	return true
}

// end cuts short the spans that last beyond t.
func (s spans) end(t moment) {
	for i := range s {
		s[i].to = min(s[i].to, t)
	}
}
