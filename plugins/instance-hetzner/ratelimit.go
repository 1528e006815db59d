package hetzner

import (
	"context"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk"
)

// rateLimit keeps requests within an allowance that refills evenly, and that others may draw on too.
// It is safe for concurrent use.
type rateLimit struct {
	period time.Duration

	mu   sync.Mutex
	size int
	// left is what remained at the time at. It grows by perSecond.
	left, perSecond float64
	at              time.Time
}

// newRateLimit returns a full allowance of size requests, which takes period to refill. Both must be positive.
func newRateLimit(size int, period time.Duration) *rateLimit {
	return &rateLimit{period: period, size: size, left: float64(size), perSecond: float64(size) / period.Seconds(), at: time.Now()}
}

// wait takes one request, once that leaves the share of the allowance that reserve gives, from 0 to 1. So what
// can wait should have the greater reserve. The error is Throttled, and comes at once if ctx would end first.
func (l *rateLimit) wait(ctx context.Context, reserve float64) error {
	for ctx.Err() == nil {
		pause := l.take(reserve)
		if pause == 0 {
			return nil
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < pause {
			return sdk.Errorf(sdk.Throttled, "held back, since the rate limit has no room for another %s", pause.Round(time.Second))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return sdk.Errorf(sdk.Throttled, "not sent: %w", ctx.Err())
}

// observe takes in what a reply said: the size of the allowance, how much is left, and how soon it will be
// full again. Zero for size or fullIn means that it did not say. After a bare 429, pass three zeros.
func (l *rateLimit) observe(size, left int, fullIn time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refill()
	if size > 0 && size != l.size {
		l.size, l.left = size, float64(size)
	}
	// A reply knows nothing of the requests that were sent after its own, so it can only lower the count.
	l.left = min(l.left, float64(max(left, 0)))
	l.perSecond = float64(l.size) / l.period.Seconds()
	if missing := float64(l.size) - l.left; fullIn > 0 && missing >= 1 {
		l.perSecond = missing / min(fullIn, l.period).Seconds()
	}
}

// take returns zero if it took a request, and otherwise how long to wait for one.
func (l *rateLimit) take(reserve float64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refill()
	if lacking := min(reserve*float64(l.size)+1, float64(l.size)) - l.left; lacking > 0 {
		return time.Duration(lacking/l.perSecond*float64(time.Second)) + 1
	}
	l.left--
	return 0
}

func (l *rateLimit) refill() {
	now := time.Now()
	l.left, l.at = min(l.left+now.Sub(l.at).Seconds()*l.perSecond, float64(l.size)), now
}
