package hetzner

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// inParallel does the work for every item, and returns the error of each.
func inParallel[T any](items []T, work func(index int, item T) error) []error {
	var group errgroup.Group
	group.SetLimit(maxBatch)
	errs := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			errs[i] = work(i, item)
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// turn is a lock that is granted in order, and that a caller can stop waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
