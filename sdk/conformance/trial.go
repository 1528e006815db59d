package conformance

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/sdk"
)

// longestReturn is how soon a call must return after its context ends.
const longestReturn = 10 * time.Second

// trial is one run of a check. Like testing.T it ends the check at its first failure, but it needs no test.
type trial struct {
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	outcome outcome
}

type outcome struct {
	err     error
	skipped string
	cleanup func(*trial)
	litter  string // what cleanup removes
}

func try(ctx context.Context, limit time.Duration, run func(*trial)) outcome {
	t := &trial{}
	t.ctx, t.cancel = context.WithTimeout(ctx, limit)
	t.spawn(func() {
		run(t)
		t.cancel()
	})
	done := make(chan struct{})
	go func() {
		t.workers.Wait()
		close(done)
	}()
	<-t.ctx.Done()
	select {
	case <-done:
	case <-time.After(min(limit, longestReturn)):
		t.fail(errors.New("a call did not return after its context ended; every call must, or a deposed leader could not stop"))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcome
}

// spawn runs work, which must end with t.ctx, and may fail the trial.
func (t *trial) spawn(work func()) {
	t.workers.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				t.fail(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
			}
		}()
		work()
	})
}

func (t *trial) record(change func(*outcome)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.outcome)
}

// fail keeps only what first ended the trial, since the rest follows from it.
func (t *trial) fail(err error) {
	t.record(func(o *outcome) {
		if o.err == nil && o.skipped == "" {
			o.err = err
		}
	})
	t.cancel()
}

func (t *trial) require(ok bool, format string, args ...any) {
	if !ok {
		t.fail(fmt.Errorf(format, args...))
		runtime.Goexit()
	}
}

func (t *trial) skipIf(skip bool, why string) {
	if skip {
		t.record(func(o *outcome) { o.skipped = why })
		t.cancel()
		runtime.Goexit()
	}
}

func (t *trial) cleanUp(litter string, cleanup func(*trial)) {
	t.record(func(o *outcome) { o.litter, o.cleanup = litter, cleanup })
}

// sleep reports false if the trial ended first.
func (t *trial) sleep(d time.Duration) bool {
	select {
	case <-t.ctx.Done():
	case <-time.After(d):
	}
	return t.ctx.Err() == nil
}

// poll asks ever more slowly, to spare a cloud's rate limit. It reports false if time ran out.
func (t *trial) poll(done func() bool) bool {
	for pause := 5 * time.Millisecond; !done(); pause = min(pause*3/2, 2*time.Second) {
		if !t.sleep(pause) {
			return false
		}
	}
	return true
}

func (t *trial) await(what string, done func() bool) {
	t.require(t.poll(done), "gave up waiting for %s", what)
}

// retry repeats a call that was turned away, as the core does.
func (t *trial) retry(call func() error) (err error) {
	t.poll(func() bool {
		err = call()
		class := sdk.ClassOf(err)
		return class != sdk.Throttled && class != sdk.Busy
	})
	return err
}

func (t *trial) must(what string, call func() error) {
	err := t.retry(call)
	t.require(err == nil, "%s failed: %w", what, err)
}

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
	t.spawn(func() {
		err := call(func(event Event) {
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

func randomHex(digits int) string {
	random := make([]byte, digits/2)
	_, _ = rand.Read(random) // never fails
	return hex.EncodeToString(random)
}

// NewClusterName returns a cluster name that no real cluster has. Give it to the providers of one Suite
// as their sdk.Env.Cluster.
func NewClusterName() string { return "conformance-" + randomHex(8) }
