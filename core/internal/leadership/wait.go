package leadership

import "time"

const (
	shortestPause = 100 * time.Millisecond
	longestPause  = 3 * time.Second
	// settled is how long something must have worked for its next failure to count as a first.
	settled = 10 * time.Second
)

// backoff gives pauses that double. A cluster has too few cores to need jitter.
type backoff struct{ last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, shortestPause), longestPause)
	return b.last
}

// after returns the pause that follows an attempt which lasted this long.
func (b *backoff) after(lasted time.Duration) time.Duration {
	if lasted >= settled {
		b.last = 0
	}
	return b.next()
}

func closedWithin(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}
