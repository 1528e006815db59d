package registry

import (
	"context"
	"sync"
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
