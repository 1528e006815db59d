package hetzner

import (
	"context"
	"time"
)

// shared is a rationed read that serves all who are waiting for it, so that its cost does not grow with the groups.
type shared[T any] struct {
	ration *ration
	read   func(context.Context) (T, error)

	// turn guards the rest.
	turn  turn
	began time.Time
	value T
	err   error
}

func newShared[T any](ration *ration, read func(context.Context) (T, error)) *shared[T] {
	return &shared[T]{ration: ration, read: read, turn: newTurn()}
}

// after returns the outcome of a read that began after the given time. The caller must not change the value.
func (s *shared[T]) after(ctx context.Context, since time.Time) (value T, err error) {
	err = s.turn.take(ctx, func() error {
		if !s.began.After(since) {
			ctx, err := s.ration.admit(ctx)
			if err != nil {
				return err
			}
			began := time.Now()
			read, err := s.read(ctx)
			if ctx.Err() != nil {
				return ctx.Err() // which is no news for the others
			}
			s.began, s.value, s.err = began, read, err
		}
		value = s.value
		return s.err
	})
	return value, err
}
