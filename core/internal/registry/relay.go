package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/state"
)

// Relayed is a part of one core's state on its way to another, where no state provider shares it.
type Relayed struct {
	Put     []state.Record `json:"put,omitempty"`
	Deleted []string       `json:"deleted,omitempty"`
	// Whole says that every record there is has now been sent.
	Whole bool `json:"whole,omitempty"`
}

// relayOrder has nodes sent before the statuses that rest on them, and those before the heartbeat that vouches for them.
var relayOrder = map[kind]int{kindGroup: 1, kindCore: 2}

// Relay sends all of this core's state and then its changes, until ctx ends or a send fails.
func (r *Registry) Relay(ctx context.Context, send func(Relayed) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	emit := func(part Relayed) {
		if ctx.Err() != nil {
			return
		}
		if err := send(part); err != nil {
			fail(err)
		}
	}
	rank := func(record state.Record) int { k, _ := parseKey(record.Key); return relayOrder[k] }
	first := true
	err := r.state.Watch(ctx, "", func(u state.Update) {
		for keys := range slices.Chunk(u.Deleted, maxBatchKeys) {
			emit(Relayed{Deleted: keys})
		}
		records := slices.SortedStableFunc(slices.Values(u.Put), func(a, b state.Record) int { return cmp.Compare(rank(a), rank(b)) })
		for some := range slices.Chunk(records, maxBatchKeys) {
			emit(Relayed{Put: some})
		}
		if first {
			first = false
			emit(Relayed{Whole: true})
		}
	})
	return cmp.Or(context.Cause(ctx), err)
}

// Copy returns a function that takes in what one call of the leader's Relay sends.
func (r *Registry) Copy(ctx context.Context) (take func(Relayed) error, _ error) {
	held, err := r.state.Snapshot(ctx, "")
	if err != nil {
		return nil, err
	}
	// Events and heartbeats that the leader lacks are still true.
	outdated := map[string]bool{}
	for _, record := range held.Records {
		if k, _ := parseKey(record.Key); k == kindGroup || k == kindNode || k == kindUnmanaged {
			outdated[record.Key] = true
		}
	}
	return func(part Relayed) error {
		part.Put = slices.DeleteFunc(part.Put, func(record state.Record) bool {
			delete(outdated, record.Key)
			return record.Key == kindCore.key(r.name)
		})
		if part.Whole {
			part.Deleted, outdated = slices.AppendSeq(part.Deleted, maps.Keys(outdated)), nil
		}
		if err := r.delete(ctx, part.Deleted); err != nil {
			return err
		}
		_, err := r.put(ctx, part.Put)
		return err
	}, nil
}

// Hear takes the heartbeat of a core that this one relays to.
func (r *Registry) Hear(ctx context.Context, core fleet.CoreStatus) error {
	if core.Name == "" || core.Name == r.name {
		return fleet.Refuse(fleet.ErrInvalid, "each core needs a name of its own, and the leader's is %q; use --name", r.name)
	}
	value, err := encode(heartbeat{Core: core})
	if err == nil {
		_, err = r.put(ctx, []state.Record{{Key: kindCore.key(core.Name), Value: value}})
	}
	return err
}
