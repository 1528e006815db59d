package registry

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/state"
)

const (
	// A batch is sent once it reaches either limit.
	maxBatchKeys  = 1000
	maxBatchBytes = 1 << 20
	// echoTimeout bounds the wait for a write to show in the mirror. Running out only risks repeating it.
	echoTimeout = 5 * time.Second
)

// put writes records. Those that the provider calls invalid are singled out and skipped, and their keys returned.
func (r *Registry) put(ctx context.Context, records []state.Record) (refused []string, err error) {
	if len(records) == 0 {
		return nil, nil
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	err = r.state.Put(call, records)
	cancel()
	if sdk.ClassOf(err) != sdk.Invalid {
		return nil, err
	}
	if len(records) == 1 {
		r.warnOnce("skipping records that the state provider refuses", records[0].Key, err)
		return []string{records[0].Key}, nil
	}
	for half := range slices.Chunk(records, (len(records)+1)/2) {
		keys, err := r.put(ctx, half)
		if err != nil {
			return nil, err
		}
		refused = append(refused, keys...)
	}
	return refused, nil
}

func (r *Registry) delete(ctx context.Context, keys []string) error {
	for chunk := range slices.Chunk(keys, maxBatchKeys) {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		err := r.state.Delete(call, chunk)
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// batch gathers the leader's writes into calls of bounded size. After a failure it does nothing.
type batch struct {
	registry *Registry
	puts     []state.Record
	deletes  []string
	bytes    int
	err      error
}

func (b *batch) put(ctx context.Context, key string, value []byte) {
	b.puts = append(b.puts, state.Record{Key: key, Value: value})
	b.bytes += len(value)
	b.sendIfFull(ctx)
}

func (b *batch) delete(ctx context.Context, key string) {
	b.deletes = append(b.deletes, key)
	b.sendIfFull(ctx)
}

func (b *batch) sendIfFull(ctx context.Context) {
	if len(b.puts)+len(b.deletes) >= maxBatchKeys || b.bytes >= maxBatchBytes {
		b.send(ctx)
	}
}

// send returns once the mirror shows the writes, so that the next round does not repeat them.
func (b *batch) send(ctx context.Context) {
	r, puts, deletes := b.registry, b.puts, b.deletes
	b.puts, b.deletes, b.bytes = nil, nil, 0
	if b.err == nil {
		b.err = ctx.Err()
	}
	if b.err != nil || len(puts)+len(deletes) == 0 {
		return
	}
	heard := r.echoes.expect(puts, deletes)
	if b.err = r.delete(ctx, deletes); b.err != nil {
		return
	}
	var refused []string
	if refused, b.err = r.put(ctx, puts); b.err != nil {
		return
	}
	r.echoes.hear(state.Update{Deleted: refused})
	select {
	case <-heard:
	case <-time.After(echoTimeout):
	case <-ctx.Done():
	}
}

// echoes tracks the keys of the last batch until the watch has reported each.
type echoes struct {
	mu      sync.Mutex
	awaited map[string]bool
	heard   wakeup
}

func (e *echoes) expect(puts []state.Record, deletes []string) wakeup {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.awaited, e.heard = make(map[string]bool, len(puts)+len(deletes)), newWakeup()
	for _, record := range puts {
		e.awaited[record.Key] = true
	}
	for _, key := range deletes {
		e.awaited[key] = true
	}
	return e.heard
}

func (e *echoes) hear(u state.Update) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, record := range u.Put {
		delete(e.awaited, record.Key)
	}
	for _, key := range u.Deleted {
		delete(e.awaited, key)
	}
	if len(e.awaited) == 0 {
		e.heard.ring()
	}
}
