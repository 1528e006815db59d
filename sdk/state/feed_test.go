package state_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk/state"
)

// snapshotter is as much of a provider as a feed needs.
type snapshotter struct {
	state.Provider
	take func() state.Snapshot
}

func (s snapshotter) Snapshot(context.Context, string) (state.Snapshot, error) { return s.take(), nil }

func put(version uint64, key, value string) state.Update {
	return state.Update{Version: version, Put: []state.Record{{Key: key, Value: []byte(value)}}}
}

func watch(t *testing.T, feed *state.Feed, take func() state.Snapshot) <-chan state.Update {
	updates := make(chan state.Update)
	go func() {
		err := feed.Watch(t.Context(), snapshotter{take: take}, "a/", func(u state.Update) { updates <- u })
		assert.ErrorIs(t, err, context.Canceled)
	}()
	synctest.Wait()
	return updates
}

func TestFeedFoldsChangesForASlowWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var feed state.Feed
		updates := watch(t, &feed, func() state.Snapshot { return state.Snapshot{} })

		feed.Publish(put(1, "a/kept", "old"))
		feed.Publish(put(2, "a/gone", "old"))
		feed.Publish(state.Update{Version: 3, Deleted: []string{"a/gone", "a/kept"}})
		feed.Publish(put(4, "a/kept", "new"))
		feed.Publish(put(5, "b/elsewhere", "new"))

		assert.Equal(t, state.Update{}, <-updates)
		want := put(4, "a/kept", "new")
		want.Deleted = []string{"a/gone"}
		assert.Equal(t, want, <-updates)
	})
}

func TestFeedNeitherLosesNorRepeatsChangesAroundTheSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var feed state.Feed
		before, after := put(1, "a/before", "x"), put(2, "a/after", "x")
		updates := watch(t, &feed, func() state.Snapshot {
			feed.Publish(before)
			feed.Publish(after)
			return state.Snapshot{Version: 1, Records: before.Put}
		})
		assert.Equal(t, before, <-updates)
		assert.Equal(t, after, <-updates)
	})
}
