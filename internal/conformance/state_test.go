package conformance_test

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/internal/conformance"
	"github.com/remuda/remuda/sdk/state"
)

// network holds the cores that are up. Each writes through to the others.
type network struct {
	flaw string

	mu     sync.Mutex
	boards map[int]*board
}

// board is one core's state, which is right but for its flaw. The network's mu guards it.
type board struct {
	*network
	turn    chan struct{} // held while emitting, by a board that blocks on watchers
	version uint64
	records map[string][]byte
	writes  int
	heard   int // the highest count of writes that its peer has told it
}

func newNetwork(flaw string) *network { return &network{flaw: flaw, boards: map[int]*board{}} }

func (n *network) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

func (n *network) suite(t *testing.T) conformance.Suite {
	return conformance.StateSuiteOn(startCores(t, 2, func(_ context.Context, seat conformance.Seat) (conformance.Process[state.Provider], error) {
		b := &board{network: n, turn: make(chan struct{}, 1), records: map[string][]byte{bystander: {1}}}
		n.locked(func() {
			if peer := n.boards[1-seat.Index]; peer != nil && n.flaw != "does not catch up" {
				b.records = maps.Clone(peer.records)
			}
			if peer := n.boards[1-seat.Index]; peer != nil && n.flaw != "counts its writes from zero" {
				b.writes = peer.heard
			}
			if peer := n.boards[1-seat.Index]; peer != nil {
				b.heard = peer.writes
			}
			n.boards[seat.Index] = b
		})
		end := func() error { n.locked(func() { delete(n.boards, seat.Index) }); return nil }
		return conformance.Process[state.Provider]{Provider: b, Stop: end, Kill: end}, nil
	}))
}

func (b *board) write(put []state.Record, deleted []string) {
	b.turn <- struct{}{}
	<-b.turn
	var stale map[string][]byte
	if b.flaw == "rewrites what it read" {
		b.locked(func() { stale = maps.Clone(b.records) })
	}
	time.Sleep(time.Millisecond)
	b.locked(func() {
		b.writes++
		for _, to := range b.boards {
			if to != b && (b.writes <= to.heard || b.flaw == "keeps deletes to itself" && len(deleted) > 0) {
				continue
			}
			if to != b {
				to.heard = b.writes
			}
			if stale != nil {
				to.records = maps.Clone(stale)
			}
			to.apply(put, deleted)
		}
	})
}

func (b *board) apply(put []state.Record, deleted []string) {
	if b.flaw != "has one version" && (b.flaw != "deletes under the same version" || len(deleted) == 0) {
		b.version++
	}
	for _, record := range put {
		if b.flaw == "reuses a value's bytes" {
			record.Value = append(b.records[record.Key][:0], record.Value...)
		}
		if b.records[record.Key] = record.Value; b.flaw == "cuts values" {
			b.records[record.Key] = record.Value[:min(len(record.Value), 64<<10)]
		}
	}
	for _, key := range deleted {
		if delete(b.records, key); b.flaw == "deletes by prefix" {
			maps.DeleteFunc(b.records, func(held string, _ []byte) bool { return strings.HasPrefix(held, key+"/") })
		}
	}
}

func (b *board) Put(ctx context.Context, records []state.Record) error {
	switch {
	case b.flaw == "drops a cancelled write" && ctx.Err() != nil:
	case b.flaw == "truncates writes":
		b.write(records[:min(len(records), 1000)], nil)
	default:
		b.write(records, nil)
	}
	return nil
}

func (b *board) Delete(_ context.Context, keys []string) error {
	b.write(nil, keys)
	return nil
}

func (b *board) Snapshot(ctx context.Context, prefix string) (state.Snapshot, error) {
	if b.flaw == "hangs when cancelled" && ctx.Err() != nil {
		time.Sleep(time.Hour)
	}
	snapshot := b.snapshot(prefix)
	if b.flaw == "sorts backwards" {
		slices.Reverse(snapshot.Records)
	}
	if b.flaw == "needs a prefix" && prefix == "" {
		snapshot.Records = nil
	}
	if b.flaw == "reads in pages" && len(snapshot.Records) > 8 {
		time.Sleep(5 * time.Millisecond)
		snapshot.Records = append(snapshot.Records[:8], slices.DeleteFunc(b.snapshot(prefix).Records,
			func(record state.Record) bool { return record.Key <= snapshot.Records[7].Key })...)
	}
	return snapshot, nil
}

func (b *board) snapshot(prefix string) state.Snapshot {
	matches := func(key string) bool { return strings.HasPrefix(key, prefix) }
	if b.flaw == "takes the prefix for a pattern" {
		matches = regexp.MustCompile("^" + strings.ReplaceAll(prefix, "_", ".")).MatchString
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	snapshot := state.Snapshot{Version: b.version}
	for _, key := range slices.Sorted(maps.Keys(b.records)) {
		if matches(key) || b.flaw == "ignores the prefix" {
			snapshot.Records = append(snapshot.Records, state.Record{Key: key, Value: b.records[key]})
		}
	}
	return snapshot
}

func (b *board) Watch(ctx context.Context, prefix string, emit func(state.Update)) error {
	if b.flaw == "watches the parent too" {
		prefix = strings.TrimSuffix(prefix, "node/")
	}
	var last state.Snapshot
	for first := true; ; first = false {
		now := b.snapshot(prefix)
		update := state.Update{Version: now.Version, Put: now.Records}
		for _, old := range last.Records {
			if b.flaw != "never emits deletes" && !slices.ContainsFunc(now.Records, func(r state.Record) bool { return r.Key == old.Key }) {
				update.Deleted = append(update.Deleted, old.Key)
			}
		}
		if b.flaw == "emits a key twice" {
			update.Put = slices.Concat(update.Put, update.Put)
		}
		if b.flaw == "emits no version" {
			update.Version = 0
		}
		if first || now.Version != last.Version {
			b.deliver(update, emit)
		}
		if last = now; first && b.flaw == "subscribes late" {
			last = b.snapshot(prefix)
		}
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

var stateFlaws = map[string]verdict{
	"none":                           {},
	"ignores the prefix":             {"snapshot", `returned the key "bystander"`},
	"takes the prefix for a pattern": {"snapshot", "g/a-b/1"},
	"has one version":                {"snapshot", "the version went from 0 to 0"},
	"reuses a value's bytes":         {"snapshot", "had already been returned"},
	"sorts backwards":                {"snapshot", "\" after \""},
	"needs a prefix":                 {"snapshot", "of the empty prefix"},
	"deletes under the same version": {"delete", "did not rise"},
	"deletes by prefix":              {"delete", "but the writes left"},
	"cuts values":                    {"sizes", "65536 bytes"},
	"truncates writes":               {"sizes", "1000 records after a Put of"},
	"rewrites what it read":          {"races", ""},
	"reads in pages":                 {"races", "never held together"},
	"never emits deletes":            {"watch", "gave up waiting for Watch"},
	"watches the parent too":         {"watch", "emitted the key"},
	"emits no version":               {"watch", "no later than the one before"},
	"emits a key twice":              {"watch", "twice in one update"},
	"subscribes late":                {"watch", "gap/a"},
	"blocks on watchers":             {"slow-watcher", "while a watcher was stuck"},
	"hangs when cancelled":           {"cancel", "did not return after its context ended"},
	"drops a cancelled write":        {"cancel", "but the writes left"},
	"keeps deletes to itself":        {"convergence", "agree on deletes"},
	"does not catch up":              {"restart", "missed while it was down"},
	"counts its writes from zero":    {"restart", "a write after a restart"},
}

func TestStateFlawsAreExplained(t *testing.T) {
	eachFlaw(t, stateFlaws, func(t *testing.T, flaw string, verdict verdict) {
		n := newNetwork(flaw)
		verdict.expect(t, n.suite(t))
		for _, b := range n.boards {
			assert.Equal(t, map[string][]byte{bystander: {1}}, b.records)
		}
	})
}
