package libvirt

import (
	"context"
	"sync"
)

// slots is a semaphore whose wait can be cancelled. With one slot, it is a mutex.
type slots chan struct{}

func (s slots) take(ctx context.Context) (release func(), err error) {
	select {
	case s <- struct{}{}:
		return func() { <-s }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s slots) hold(ctx context.Context, work func() error) error {
	release, err := s.take(ctx)
	if err != nil {
		return err
	}
	defer release()
	return work()
}

// locks has a mutex for each domain that is being worked on.
type locks struct{ held sync.Map }

// try returns a channel that is closed at the release, if another holds the lock.
func (l *locks) try(id string) (release func(), busy <-chan struct{}) {
	released := make(chan struct{})
	if other, taken := l.held.LoadOrStore(id, released); taken {
		return nil, other.(chan struct{})
	}
	return func() {
		l.held.Delete(id)
		close(released)
	}, nil
}

func (l *locks) hold(ctx context.Context, id string, work func() error) error {
	for {
		release, busy := l.try(id)
		if busy == nil {
			defer release()
			return work()
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
