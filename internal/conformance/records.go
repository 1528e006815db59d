package conformance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk/state"
)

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

	// A store that matches patterns, or compares as people do, would mix these up.
	r.put(r.own, contents{"g/a_b/1": "1", "g/a-b/1": "2", "g/A_B/1": "3", "g/ab/1": "4"})
	r.expect("g/a_b/", contents{"g/a_b/1": "1"})
	r.require(len(r.contents(r.own, "g/")) == 4, "keys that differ only in case or punctuation did not stay apart")
	var everything state.Snapshot
	r.must("Snapshot", func() (err error) {
		everything, err = r.own.Snapshot(r.ctx, "")
		return err
	})
	r.require(slices.ContainsFunc(everything.Records, func(record state.Record) bool { return record.Key == r.prefix+"nodes" }),
		"Snapshot of the empty prefix left out a record")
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

	// A watcher that subscribes only once it has emitted its snapshot misses a write that comes between the two.
	release := make(chan struct{})
	held := r.watch(r.own, "gap/", func() {
		select {
		case <-release:
		case <-r.ctx.Done():
		}
	})
	held.first()
	writing := r.begin(func() { r.put(r.own, contents{"gap/a": "1"}) })
	select {
	case <-writing:
	case <-time.After(time.Second): // A write that waits for the watcher has a check of its own.
	}
	close(release)
	r.join(writing)
	r.awaitWatched(held, "gap/", contents{"gap/a": "1"})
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
	cores := r.all()
	watched := r.watch(r.peers[0], "core/", nil)
	watched.first()

	for i, p := range cores {
		r.put(p, contents{fmt.Sprint("core/", i): "up", "contested": fmt.Sprint(i)})
	}
	r.agree("records that each of them wrote", func(held contents) bool { return len(held) == len(cores)+1 })

	// Each core undoes another's write, as a new leader does.
	for i := range cores {
		r.remove(cores[(i+1)%len(cores)], fmt.Sprint("core/", i))
	}
	r.put(r.own, contents{"contested": "settled", "core/new": "up"})
	r.agree("deletes and a later write", func(held contents) bool { return maps.Equal(held, contents{"contested": "settled", "core/new": "up"}) })
	r.awaitWatched(watched, "core/", contents{"core/new": "up"})
}

func (r replicas) checkSizes() {
	name := longest("Name", "_A", "Z")
	want := contents{"node/" + name + "/" + name + "/" + name + "/" + randomHex(128): "1", "status": randomHex(1 << 20)}
	for i := range 3000 {
		want[fmt.Sprintf("node/web/%04d", i)] = fmt.Sprintf("%-300d", i)
	}
	r.put(r.own, want)
	got := r.contents(r.own, "")
	r.require(len(got) == len(want), "Snapshot returned %d records after a Put of %d", len(got), len(want))
	for key, value := range want {
		r.require(got[key] == value, "Snapshot returned %d bytes for %q, which are not the %d that were put", len(got[key]), key, len(value))
	}
}

func (r replicas) checkRaces() {
	const writers, each = 4, 10
	// Each writer sets its first key and then its last, so at any one moment the first is level or one ahead.
	writing := r.begin(func() {
		r.together(writers, func(n int) {
			for i := range each {
				r.put(r.own, contents{fmt.Sprint("first/", n): fmt.Sprint(i + 1), fmt.Sprint("kept/", n, "/", i): "1"})
				r.put(r.own, contents{fmt.Sprint("last/", n): fmt.Sprint(i + 1)})
			}
		})
	})
	for !ended(writing) && r.sleep(time.Millisecond) {
		held := r.contents(r.own, "")
		for n := range writers {
			first, _ := strconv.Atoi(held[fmt.Sprint("first/", n)]) // zero until it is put
			last, _ := strconv.Atoi(held[fmt.Sprint("last/", n)])
			r.require(first == last || first == last+1, "a snapshot showed write %d to one key and write %d to another, which were never held together", first, last)
		}
	}
	r.join(writing)
	kept := len(r.contents(r.own, "kept/"))
	r.require(kept == writers*each, "%d of %d records that were put at the same time were kept", kept, writers*each)
}

func (r replicas) checkCancel() {
	// These may fail or succeed. The trial fails if they don't return.
	if err := r.own.Put(r.cancelled(), []state.Record{{Key: r.prefix + "a", Value: []byte("1")}}); err == nil {
		r.expect("", contents{"a": "1"})
	}
	r.put(r.own, contents{"b": "2"})
	snapshot, err := r.own.Snapshot(r.cancelled(), r.prefix+"b")
	r.require(err != nil || len(snapshot.Records) == 1, "a Snapshot whose context had ended left out a record, and returned no error")
	_ = r.own.Delete(r.cancelled(), []string{r.prefix + "absent"})
	_ = r.own.Watch(r.cancelled(), r.prefix, func(state.Update) {})
}

func (r replicas) checkRestart() {
	r.cores.skipUnlessStartable(r.trial)
	last := len(r.peers)
	for _, end := range []func(*trial, int){r.cores.stop, r.cores.kill} {
		// These writes put a core that counts its own ahead of what it will count after the restart.
		for i := range 5 {
			r.put(r.all()[last], contents{"own": fmt.Sprint(i)})
		}
		r.agree("the writes before a restart", func(held contents) bool { return held["own"] == "4" })
		end(r.trial, last)
		if last > 0 {
			r.put(r.own, contents{"missed": randomHex(8)})
		}
		r = r.current()
		r.agree("what a core missed while it was down", func(contents) bool { return true })
		r.put(r.all()[last], contents{"own": "new"})
		r.agree("a write after a restart", func(held contents) bool { return held["own"] == "new" })
	}
}
