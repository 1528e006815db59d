package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remuda/remuda/sdk/state"
)

// replicas is a trial of the state of one or more cores.
type replicas struct {
	*trial
	cores  *Cores[state.Provider]
	own    state.Provider
	peers  []state.Provider
	prefix string
}

// current is the trial with the providers that run now, and starts those that don't.
func (r replicas) current() replicas {
	r.own, r.peers = r.cores.provider(r.trial, 0), nil
	for i := 1; i < len(r.cores.running); i++ {
		r.peers = append(r.peers, r.cores.provider(r.trial, i))
	}
	return r
}

func (r replicas) all() []state.Provider { return append([]state.Provider{r.own}, r.peers...) }

// agree waits until all cores hold the same, and that is right.
func (r replicas) agree(what string, right func(contents) bool) {
	r.await("all cores to agree on "+what, func() bool {
		own := r.contents(r.own, "")
		return right(own) && !slices.ContainsFunc(r.peers, func(peer state.Provider) bool { return !maps.Equal(r.contents(peer, ""), own) })
	})
}

// contents maps keys, without the trial's prefix, to values.
type contents map[string]string

func (r replicas) put(p state.Provider, values contents) {
	var records []state.Record
	for key, value := range values {
		records = append(records, state.Record{Key: r.prefix + key, Value: []byte(value)})
	}
	r.must("Put", func() error { return p.Put(r.ctx, records) })
}

func (r replicas) remove(p state.Provider, keys ...string) {
	var whole []string
	for _, key := range keys {
		whole = append(whole, r.prefix+key)
	}
	r.must("Delete", func() error { return p.Delete(r.ctx, whole) })
}

func (r replicas) snapshot(p state.Provider, under string) (snapshot state.Snapshot) {
	r.must("Snapshot", func() (err error) {
		snapshot, err = p.Snapshot(r.ctx, r.prefix+under)
		return err
	})
	return snapshot
}

func (r replicas) contents(p state.Provider, under string) contents {
	found, last := contents{}, ""
	for _, record := range r.snapshot(p, under).Records {
		r.require(strings.HasPrefix(record.Key, r.prefix+under), "Snapshot of %q returned the key %q", r.prefix+under, record.Key)
		r.require(record.Key > last, "Snapshot returned %q after %q", record.Key, last)
		found[strings.TrimPrefix(record.Key, r.prefix)], last = string(record.Value), record.Key
	}
	return found
}

func (r replicas) expect(under string, want contents) {
	got := r.contents(r.own, under)
	r.require(maps.Equal(got, want), "Snapshot of %q returned %.40q, but the writes left %.40q", under, got, want)
}

func (r replicas) sweep(t *trial) {
	r.trial = t
	for _, p := range r.current().all() {
		var keys []string
		for _, record := range r.snapshot(p, "").Records {
			if key, ours := strings.CutPrefix(record.Key, r.prefix); ours {
				keys = append(keys, key)
			}
		}
		if len(keys) > 0 {
			r.remove(p, keys...)
		}
	}
}

// watch gives each update to hold, if there is one, before the watcher returns.
func (r replicas) watch(p state.Provider, under string, hold func()) *feed[state.Update] {
	return follow(r.trial, "Watch", func(emit func(state.Update)) error {
		return p.Watch(r.ctx, r.prefix+under, func(update state.Update) {
			emit(state.Update{Version: update.Version, Put: slices.Clone(update.Put), Deleted: slices.Clone(update.Deleted)})
			if hold != nil {
				hold()
			}
		})
	})
}

// replay returns what a watcher of under holds after the updates.
func (r replicas) replay(under string, updates ...state.Update) contents {
	held := contents{}
	for i, update := range updates {
		r.require(i == 0 || update.Version > updates[i-1].Version, "Watch emitted the version %d, which is no later than the one before", update.Version)
		seen := map[string]bool{}
		once := func(key string) string {
			r.require(strings.HasPrefix(key, r.prefix+under), "Watch of %q emitted the key %q", r.prefix+under, key)
			r.require(!seen[key], "Watch emitted %q twice in one update", key)
			seen[key] = true
			return strings.TrimPrefix(key, r.prefix)
		}
		for _, record := range update.Put {
			held[once(record.Key)] = string(record.Value)
		}
		for _, key := range update.Deleted {
			delete(held, once(key))
		}
	}
	return held
}

func (r replicas) awaitWatched(updates *feed[state.Update], under string, want contents) {
	updates.await(fmt.Sprintf("updates that leave %q", want), func(seen []state.Update) bool { return maps.Equal(r.replay(under, seen...), want) })
}
