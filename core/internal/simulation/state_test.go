package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk/state"
)

// gossipLag is the longest that a follower takes to hear of a change.
const gossipLag = 4 * time.Second

var errNoState = errors.New("the state does not answer")

// sharedState is the one copy of the state that every core sees.
type sharedState struct {
	feed    state.Feed
	version uint64
	records map[string][]byte
}

func newSharedState() *sharedState { return &sharedState{records: map[string][]byte{}} }

func (s *sharedState) change(update state.Update) {
	for _, record := range update.Put {
		s.records[record.Key] = record.Value
	}
	for _, key := range update.Deleted {
		delete(s.records, key)
	}
	s.version++
	update.Version = s.version
	s.feed.Publish(update)
}

// stateLink is one process's state provider.
type stateLink struct{ *process }

func (l stateLink) Put(ctx context.Context, records []state.Record) error {
	return l.write(ctx, state.Update{Put: records})
}

func (l stateLink) Delete(ctx context.Context, keys []string) error {
	return l.write(ctx, state.Update{Deleted: keys})
}

func (l stateLink) write(ctx context.Context, update state.Update) error {
	if l.stateHangs {
		<-ctx.Done()
		return errNoState
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.crashed || l.frozen() {
		return errNoState
	}
	l.state.change(update)
	return nil
}

func (l stateLink) Snapshot(_ context.Context, prefix string) (state.Snapshot, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	snapshot := state.Snapshot{Version: l.state.version}
	for _, key := range slices.Sorted(maps.Keys(l.state.records)) {
		if strings.HasPrefix(key, prefix) {
			snapshot.Records = append(snapshot.Records, state.Record{Key: key, Value: l.state.records[key]})
		}
	}
	return snapshot, nil
}

func (l stateLink) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	return l.state.feed.Watch(ctx, l, prefix, func(update state.Update) {
		emit(update)
		var lag time.Duration
		l.locked(func() {
			if l.election.holder != l.process {
				lag = l.dice("gossip " + l.name).upTo(gossipLag)
			}
		})
		sleep(ctx, lag)
	})
}
