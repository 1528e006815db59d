package gce

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/sdk"
)

// parallelCalls bounds the requests that one call of the provider has in flight.
const parallelCalls = 8

// inParallel does the work for each item and returns the first error. It starts no more after an
// error that the other items would meet too.
func inParallel[T any](items []T, work func(int, T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	var halted atomic.Bool
	for i := 0; i < len(items) && !halted.Load(); i++ {
		group.Go(func() error {
			err := work(i, items[i])
			if err != nil && sdk.ClassOf(err) != sdk.Invalid {
				halted.Store(true)
			}
			return err
		})
	}
	return group.Wait()
}
