package autoscale

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/measure"
)

// History is what recent decisions wanted. The zero History knows nothing of the past, as in a new
// term, and so allows no scale-in until it has watched a whole window.
type History struct {
	// peaks fall in size and rise in time. A size that a later one matched can no longer matter.
	peaks []peak
}

// peak is a size, and the last moment at which it may have been wanted.
type peak struct {
	size  int
	until time.Time
}

// record returns the history with a new size wanted, and without what has left the window.
// Its first peak is then the largest in the window.
func (h History) record(size, wanted int, now time.Time, policy fleet.Autoscale) History {
	peaks := slices.Clone(h.peaks)
	if len(peaks) == 0 || now.Sub(peaks[len(peaks)-1].until) > longestGap(policy) {
		// Nobody was watching, so the present size may have been needed until just now.
		peaks = []peak{{size: size}}
	}
	// The last size stood until this reading replaced it.
	peaks[len(peaks)-1].until = now
	peaks = slices.DeleteFunc(peaks, func(p peak) bool {
		return p.size <= wanted || now.Sub(p.until) >= policy.ScaleInAfter.Std()
	})
	return History{append(peaks, peak{wanted, now})}
}

// longestGap is the most time between two decisions of a loop that is running as it should.
func longestGap(policy fleet.Autoscale) time.Duration {
	return 2*policy.Interval.Std() + measure.Timeout
}
