package conformance

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// feed collects what a streaming call emits.
type feed[Event any] struct {
	t      *trial
	method string

	mu     sync.Mutex
	events []Event
	ended  bool
	err    error
}

// follow runs a streaming call for the rest of the trial.
func follow[Event any](t *trial, method string, call func(emit func(Event)) error) *feed[Event] {
	f := &feed[Event]{t: t, method: method}
	var emitting atomic.Int32
	t.spawn(func() {
		err := call(func(event Event) {
			defer emitting.Add(-1)
			if emitting.Add(1) > 1 {
				t.fail(fmt.Errorf("%s called emit again before it had returned", method))
			}
			t.sleep(time.Millisecond) // gives calls a chance to overlap
			f.mu.Lock()
			defer f.mu.Unlock()
			f.events = append(f.events, event)
		})
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ended, f.err = true, err
	})
	return f
}

// await returns the events so far, once there are some and they satisfy done.
func (f *feed[Event]) await(what string, done func([]Event) bool) (events []Event) {
	f.t.await(f.method+" to emit "+what, func() bool {
		f.mu.Lock()
		ended, err := f.ended, f.err
		events = slices.Clone(f.events)
		f.mu.Unlock()
		if len(events) > 0 && done(events) {
			return true
		}
		f.t.require(!ended || f.t.ctx.Err() != nil, "%s returned (%v) before it emitted %s", f.method, err, what)
		return false
	})
	return events
}

func (f *feed[Event]) first() Event {
	return f.await("anything", func([]Event) bool { return true })[0]
}
