package supervisor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
)

func backlogOf(hooks int) (*backlog, chan []effect.Result) {
	batches := make(chan []effect.Result, hooks)
	b := &backlog{deliver: func(results ...effect.Result) { batches <- results }}
	for range hooks {
		b.add()
	}
	return b, batches
}

func TestResultsAreBatchedOnlyWhileHooksQueue(t *testing.T) {
	for hooks, want := range map[int][]int{16: nil, 500: {128, 128, 114, 57, 29, 14, 7, 4, 2}} {
		b, batches := backlogOf(hooks)
		for range hooks {
			b.finish(effect.Result{})
		}
		close(batches)
		sizes := lo.Map(lo.ChannelToSlice(batches), func(batch []effect.Result, _ int) int { return len(batch) })
		require.Equal(t, hooks, lo.Sum(sizes))
		require.ElementsMatch(t, want, lo.Without(sizes, 1))
	}
}

func TestAResultIsNotHeldForLongNorAFailureAtAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, batches := backlogOf(500)
		began := time.Now()
		b.finish(effect.Result{EndedAt: began})
		require.Equal(t, []effect.Result{{EndedAt: began.Add(5 * time.Second)}}, <-batches)

		b.finish(effect.Result{})
		b.finish(effect.Result{Failure: &fleet.Failure{}})
		require.Len(t, <-batches, 2)
		require.Equal(t, 5*time.Second, time.Since(began))
	})
}
