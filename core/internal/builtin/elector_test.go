package builtin

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"

	"github.com/remuda/remuda/sdk/elector"
)

func TestATermLastsUntilResignedAndIsThenFenced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, first := lead(t, lock(t, t.TempDir()))
		leaders := make(chan elector.Leader, 10)
		go func() { _ = e.Observe(t.Context(), func(l elector.Leader) { leaders <- l }) }()
		assert.Equal(t, first, (<-leaders).Term)

		ttl, err := e.Renew(t.Context(), first)
		require.NoError(t, err)
		const year = 365 * 24 * time.Hour
		assert.Greater(t, ttl, 10*year)
		ctx, cancel := context.WithTimeout(t.Context(), year)
		defer cancel()
		_, err = e.Campaign(ctx, elector.Candidate{Name: "two"})
		require.ErrorIs(t, err, context.DeadlineExceeded)

		require.NoError(t, e.Resign(t.Context(), first))
		assert.Zero(t, <-leaders)
		second, err := e.Campaign(t.Context(), elector.Candidate{Name: "two"})
		require.NoError(t, err)
		assert.Greater(t, second, first)
		assert.Equal(t, "two", (<-leaders).Name)

		assert.ErrorIs(t, e.Commit(t.Context(), first, put("a", "1")), elector.ErrDeposed)
		_, err = e.Renew(t.Context(), first)
		assert.ErrorIs(t, err, elector.ErrDeposed)
		_, err = e.Read(t.Context(), first)
		assert.ErrorIs(t, err, elector.ErrDeposed)
		assert.NoError(t, e.Resign(t.Context(), first))
		assert.Empty(t, read(t, e, second))
	})
}

func TestABatchThatASuccessorOvertookIsRefused(t *testing.T) {
	e, first := lead(t, lock(t, t.TempDir()))
	late := &commit{term: first, writes: []write{{"a", []byte("1")}}, done: make(chan struct{})}
	require.NoError(t, e.Resign(t.Context(), first))
	second, err := e.Campaign(t.Context(), elector.Candidate{})
	require.NoError(t, err)

	e.write([]*commit{late}, first)
	assert.ErrorIs(t, late.err, elector.ErrDeposed)
	assert.Empty(t, read(t, e, second))
}

func TestALoneCommitWaitsForNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, term := lead(t, lock(t, t.TempDir()))
		began := time.Now()
		require.NoError(t, e.Commit(t.Context(), term, put("a", "1")))
		assert.Zero(t, time.Since(began))
	})
}

func TestCommitsThatArriveDuringAWriteShareTheNext(t *testing.T) {
	const groups = 1000
	e, term := lead(t, lock(t, t.TempDir()))
	busyDisk, err := e.store.db.Begin(true)
	require.NoError(t, err)
	before := busyDisk.ID()
	commits := make([]*commit, groups)
	for i := range commits {
		commits[i] = &commit{term: term, writes: []write{{fmt.Sprint(i), []byte("1")}}, done: make(chan struct{})}
		e.enqueue(commits[i])
	}
	require.NoError(t, busyDisk.Commit())
	for _, c := range commits {
		<-c.done
		require.NoError(t, c.err)
	}
	assert.Len(t, read(t, e, term), groups)
	require.NoError(t, e.store.view(func(tx *bolt.Tx) error {
		assert.LessOrEqual(t, tx.ID()-before, 2, "transactions")
		return nil
	}))
}

func BenchmarkCommit(b *testing.B) {
	for _, groups := range []int{1, 1000} {
		b.Run(fmt.Sprintf("groups=%d", groups), func(b *testing.B) {
			e, term := lead(b, lock(b, b.TempDir()))
			for round := 0; b.Loop(); round++ {
				var commits sync.WaitGroup
				for group := range groups {
					commits.Go(func() { assert.NoError(b, e.Commit(b.Context(), term, put(fmt.Sprint(group), fmt.Sprint(round)))) })
				}
				commits.Wait()
			}
		})
	}
}
