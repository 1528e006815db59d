package registry

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/pause"
)

// wakeup tells one worker that there is work. Rings that it has not answered yet count as one.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) ring() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// wait reports false if ctx ended first.
func (w wakeup) wait(ctx context.Context) bool {
	select {
	case <-w:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// broadcast tells any number of waiters that something happened.
type broadcast struct {
	mu      sync.Mutex
	waiters chan struct{}
}

func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiters == nil {
		b.waiters = make(chan struct{})
	}
	return b.waiters
}

func (b *broadcast) fire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiters != nil {
		close(b.waiters)
		b.waiters = nil
	}
}

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
)

// retrier spaces out the attempts at one job, and logs each outage once.
type retrier struct {
	log   hclog.Logger
	job   string
	delay time.Duration
}

// after takes the outcome of an attempt, and sleeps if it failed.
func (r *retrier) after(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		r.delay = 0
		return
	}
	if r.delay == 0 {
		r.log.Warn("the state provider failed; retrying", "while", r.job, "error", err)
	}
	r.delay = min(max(2*r.delay, minBackoff), maxBackoff)
	pause.For(ctx, r.delay)
}
