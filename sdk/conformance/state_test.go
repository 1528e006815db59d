package conformance_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/state"
)

// board is one core's state, which is right but for its flaw. It writes through to its peer.
type board struct {
	flaw string
	peer *board
	turn chan struct{} // held while emitting, by a board that blocks on watchers

	mu      sync.Mutex
	version uint64
	records map[string][]byte
}

func newBoard(flaw string) *board {
	return &board{flaw: flaw, turn: make(chan struct{}, 1), records: map[string][]byte{bystander: {1}}}
}

func (b *board) apply(put []state.Record, deleted []string) {
	b.turn <- struct{}{}
	<-b.turn
	b.mu.Lock()
	defer b.mu.Unlock()
	b.version++
	for _, record := range put {
		b.records[record.Key] = record.Value
	}
	for _, key := range deleted {
		maps.DeleteFunc(b.records, func(held string, _ []byte) bool {
			return held == key || b.flaw == "deletes by prefix" && strings.HasPrefix(held, key)
		})
	}
}

func (b *board) Put(_ context.Context, records []state.Record) error {
	b.apply(records, nil)
	b.peer.apply(records, nil)
	return nil
}

func (b *board) Delete(_ context.Context, keys []string) error {
	b.apply(nil, keys)
	if b.flaw != "keeps deletes to itself" {
		b.peer.apply(nil, keys)
	}
	return nil
}

func (b *board) Snapshot(_ context.Context, prefix string) (state.Snapshot, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	snapshot := state.Snapshot{Version: b.version}
	for _, key := range slices.Sorted(maps.Keys(b.records)) {
		if strings.HasPrefix(key, prefix) || b.flaw == "ignores the prefix" {
			snapshot.Records = append(snapshot.Records, state.Record{Key: key, Value: b.records[key]})
		}
	}
	return snapshot, nil
}

func (b *board) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	var last state.Snapshot
	for first := true; ; first = false {
		now, _ := b.Snapshot(ctx, prefix)
		update := state.Update{Version: now.Version, Put: now.Records}
		for _, old := range last.Records {
			if b.flaw != "never emits deletes" && !slices.ContainsFunc(now.Records, func(r state.Record) bool { return r.Key == old.Key }) {
				update.Deleted = append(update.Deleted, old.Key)
			}
		}
		if first || now.Version != last.Version {
			b.deliver(update, emit)
		}
		last = now
		if err := tick(ctx); err != nil {
			return err
		}
	}
}

func (b *board) deliver(update state.Update, emit func(state.Update)) {
	if b.flaw == "blocks on watchers" {
		b.turn <- struct{}{}
		defer func() { <-b.turn }()
	}
	emit(update)
}

func TestStateFlawsAreExplained(t *testing.T) {
	for flaw, verdict := range map[string]verdict{
		"none":                    {},
		"ignores the prefix":      {"snapshot", `returned the key "bystander"`},
		"deletes by prefix":       {"delete", "but the writes left"},
		"never emits deletes":     {"watch", "gave up waiting for Watch"},
		"blocks on watchers":      {"slow-watcher", "while a watcher was stuck"},
		"keeps deletes to itself": {"convergence", "agree on deletes"},
	} {
		t.Run(flaw, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				one, two := newBoard(flaw), newBoard(flaw)
				one.peer, two.peer = two, one
				verdict.expect(t, conformance.StateSuite(one, two))
				for _, b := range []*board{one, two} {
					assert.Equal(t, map[string][]byte{bystander: {1}}, b.records)
				}
			})
		})
	}
}
