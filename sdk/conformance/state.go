package conformance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/remuda/remuda/sdk/state"
)

// StateSuite checks a state provider and, if it has peers on other cores, that they come to agree.
// Their cluster must be one that no real core belongs to; see NewClusterName.
func StateSuite(provider state.Provider, peers ...state.Provider) Suite {
	in := func(run func(replicas)) func(*trial) {
		return func(t *trial) {
			r := replicas{trial: t, own: provider, peers: peers, prefix: "conformance/" + randomHex(8) + "/"}
			t.cleanUp("the records under "+r.prefix, r.sweep)
			run(r)
		}
	}
	return Suite{checks: []check{
		{"snapshot", "Snapshot returns exactly the records under its prefix, in key order, with this core's own writes at once and a version that rises with each change.",
			in(replicas.checkSnapshot)},
		{"delete", "Delete removes the keys that it names and no others, an absent key is a success, and a key can be put again. A record that lingers sends traffic to a dead node.",
			in(replicas.checkDelete)},
		{"watch", "Watch emits every record under its prefix, even if there is none, and then each change, with rising versions and no key twice in an update. Discovery is built from it.",
			in(replicas.checkWatch)},
		{"slow-watcher", "A slow watcher delays no write, and still catches up with the latest of each key.",
			in(replicas.checkSlowWatcher)},
		{"convergence", "Some time after writes stop, all cores hold the same records, deletes included, whichever core wrote them. Any core may be asked what is.",
			in(replicas.checkConvergence)},
	}}
}

// replicas is a trial of the state of one or more cores.
type replicas struct {
	*trial
	own    state.Provider
	peers  []state.Provider
	prefix string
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
	r.require(maps.Equal(got, want), "Snapshot of %q returned %q, but the writes left %q", under, got, want)
}

func (r replicas) sweep(t *trial) {
	r.trial = t
	for _, p := range append([]state.Provider{r.own}, r.peers...) {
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

func (r replicas) checkSnapshot() {
	r.expect("", contents{})
	all := contents{"node/b": "2", "node/a": "1", "node/größe": "\x00\xff\n", "nodes": "3", "event/1": "4"}
	r.put(r.own, all)
	r.expect("", all)
	r.expect("event/", contents{"event/1": "4"})

	before := r.snapshot(r.own, "node/a")
	r.put(r.own, contents{"node/a": "9"})
	r.expect("node/", contents{"node/a": "9", "node/b": "2", "node/größe": "\x00\xff\n"})
	after := r.snapshot(r.own, "node/a")
	r.require(after.Version > before.Version, "the version went from %d to %d across a Put", before.Version, after.Version)
	r.require(len(before.Records) == 1 && string(before.Records[0].Value) == "1", "a Put changed a snapshot that had already been returned")
}

func (r replicas) checkDelete() {
	r.put(r.own, contents{"a": "1", "a/b": "2", "c": "3"})
	before := r.snapshot(r.own, "").Version
	r.remove(r.own, "a", "absent")
	r.expect("", contents{"a/b": "2", "c": "3"})
	r.require(r.snapshot(r.own, "").Version > before, "the version did not rise from %d across a Delete", before)
	r.remove(r.own, "a")
	r.put(r.own, contents{"a": "4"})
	r.expect("", contents{"a": "4", "a/b": "2", "c": "3"})
}

func (r replicas) checkWatch() {
	early := r.watch(r.own, "node/", nil)
	r.require(len(r.replay("node/", early.first())) == 0, "Watch began with records that nobody put")

	nodes := contents{"node/a": "1", "node/b": "2"}
	r.put(r.own, contents{"event/1": "3"})
	r.put(r.own, nodes)
	r.awaitWatched(early, "node/", nodes)
	late := r.watch(r.own, "node/", nil)
	first := r.replay("node/", late.first())
	r.require(maps.Equal(first, nodes), "Watch began with %q, but the records were %q", first, nodes)

	r.remove(r.own, "node/a", "event/1")
	r.put(r.own, contents{"node/b": "4"})
	r.awaitWatched(early, "node/", contents{"node/b": "4"})
	r.awaitWatched(late, "node/", contents{"node/b": "4"})
}

func (r replicas) checkSlowWatcher() {
	gate := make(chan struct{})
	release := sync.OnceFunc(func() { close(gate) })
	defer context.AfterFunc(r.ctx, release)()
	defer release()
	updates := r.watch(r.own, "", func() { <-gate })
	updates.first()

	// Enough to fill any channel's buffer, and over the wire the connection's window.
	for i := range 200 {
		r.put(r.own, contents{"busy": fmt.Sprintf("%4000d", i)})
		r.require(r.ctx.Err() == nil, "Put did not return while a watcher was stuck")
	}
	r.put(r.own, contents{"busy": "last"})
	release()
	r.awaitWatched(updates, "", contents{"busy": "last"})
}

func (r replicas) checkConvergence() {
	r.skipIf(len(r.peers) == 0, "there is only one core")
	cores := append([]state.Provider{r.own}, r.peers...)
	agree := func(what string, right func(contents) bool) {
		r.await("all cores to agree on "+what, func() bool {
			own := r.contents(r.own, "")
			return right(own) && !slices.ContainsFunc(r.peers, func(peer state.Provider) bool { return !maps.Equal(r.contents(peer, ""), own) })
		})
	}
	watched := r.watch(r.peers[0], "core/", nil)
	watched.first()

	for i, p := range cores {
		r.put(p, contents{fmt.Sprint("core/", i): "up", "contested": fmt.Sprint(i)})
	}
	agree("records that each of them wrote", func(held contents) bool { return len(held) == len(cores)+1 })

	// Each core undoes another's write, as a new leader does.
	for i := range cores {
		r.remove(cores[(i+1)%len(cores)], fmt.Sprint("core/", i))
	}
	r.put(r.own, contents{"contested": "settled", "core/new": "up"})
	agree("deletes and a later write", func(held contents) bool { return maps.Equal(held, contents{"contested": "settled", "core/new": "up"}) })
	r.awaitWatched(watched, "core/", contents{"core/new": "up"})
}
