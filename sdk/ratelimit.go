package sdk

import (
	"context"
	"sync"
	"time"
)

// RateLimit keeps requests within an allowance that refills evenly, and that others may draw on too.
// It is safe for concurrent use. Its errors are Throttled, and come at once if ctx would end before there is room.
type RateLimit struct {
	period time.Duration

	mu   sync.Mutex
	size int
	// left is what remained at the time at. It grows by perSecond, and is negative while callers queue.
	left, perSecond float64
	at              time.Time
}

// NewRateLimit returns a full allowance of size requests, which takes period to refill. Both must be positive.
func NewRateLimit(size int, period time.Duration) *RateLimit {
	return &RateLimit{period: period, size: size, left: float64(size), perSecond: float64(size) / period.Seconds(), at: time.Now()}
}

// Take takes n requests, waiting in turn until there is room for them.
func (l *RateLimit) Take(ctx context.Context, n int) error {
	pause := l.borrow(float64(n))
	err := await(ctx, pause)
	if err != nil {
		l.borrow(-float64(n))
	}
	return err
}

// TakeLeaving takes one request, once that leaves a share of the allowance, from 0 to 1, to others. So what can
// wait should have the greater reserve.
func (l *RateLimit) TakeLeaving(ctx context.Context, reserve float64) error {
	for pause := time.Duration(0); ; {
		if err := await(ctx, pause); err != nil {
			return err
		}
		if pause = l.takeAbove(reserve); pause == 0 {
			return nil
		}
	}
}

// Observe takes in what a reply said: the size of the allowance, how much is left, and how soon it will be
// full again. Zero for size or fullIn means that it did not say. After a bare 429, pass three zeros.
func (l *RateLimit) Observe(size, left int, fullIn time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refill()
	if size > 0 && size != l.size {
		l.size, l.left = size, float64(size)
	}
	// A reply knows nothing of the requests that were sent after its own, so it can only lower the count.
	l.left = min(l.left, float64(max(left, 0)))
	l.perSecond = float64(l.size) / l.period.Seconds()
	if missing := float64(l.size) - max(l.left, 0); fullIn > 0 && missing >= 1 {
		l.perSecond = missing / min(fullIn, l.period).Seconds()
	}
}

// borrow takes requests at once, and returns how long it is until they have been earned.
func (l *RateLimit) borrow(n float64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refill()
	l.left -= n
	return l.timeToEarn(-l.left)
}

// takeAbove returns zero if it took a request, and otherwise how long to wait for one.
func (l *RateLimit) takeAbove(reserve float64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refill()
	pause := l.timeToEarn(min(reserve*float64(l.size)+1, float64(l.size)) - l.left)
	if pause == 0 {
		l.left--
	}
	return pause
}

func (l *RateLimit) timeToEarn(lacking float64) time.Duration {
	if lacking <= 0 {
		return 0
	}
	return time.Duration(lacking/l.perSecond*float64(time.Second)) + 1
}

func (l *RateLimit) refill() {
	now := time.Now()
	l.left, l.at = min(l.left+now.Sub(l.at).Seconds()*l.perSecond, float64(l.size)), now
}

func await(ctx context.Context, pause time.Duration) error {
	if deadline, ok := ctx.Deadline(); ok && pause > 0 && time.Until(deadline) < pause {
		return Errorf(Throttled, "held back, since the rate limit has no room for another %s", pause.Round(time.Second))
	}
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return Errorf(Throttled, "not sent: %w", err)
	}
	return nil
}

// RetryThrottled repeats a read while it is Throttled, for about two minutes, and returns its last error. It is for
// the later pages of a list. The core would start again from the first, and so never get through a list that has
// more pages than the platform allows at once.
func RetryThrottled(ctx context.Context, read func() error) error {
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		if err := read(); ClassOf(err) != Throttled || pause > 64*time.Second || await(ctx, pause) != nil {
			return err
		}
	}
}
