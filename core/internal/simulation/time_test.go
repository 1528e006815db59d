package simulation

import (
	"math"
	"slices"
	"time"
)

// moment is the time since the world began.
type moment = time.Duration

const never = moment(math.MaxInt64)

// span includes its start but not its end.
type span struct{ from, to moment }

type spans []span

func (s spans) cover(t moment) bool {
	return slices.ContainsFunc(s, func(s span) bool { return s.from <= t && t < s.to })
}

func (s spans) touch(window span) bool {
	return slices.ContainsFunc(s, func(s span) bool { return s.from <= window.to && window.from < s.to })
}

// spare reports whether some moment of the window is outside every span.
func (s spans) spare(window span) bool {
	return !s.cover(window.from) ||
		slices.ContainsFunc(s, func(one span) bool { return window.from < one.to && one.to <= window.to && !s.cover(one.to) })
}

// end cuts short the spans that last beyond t.
func (s spans) end(t moment) {
	for i := range s {
		s[i].to = min(s[i].to, t)
	}
}
