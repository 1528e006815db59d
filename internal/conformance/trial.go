package conformance

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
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
	bounds  bounds
	// excuse says why a failure just now would not be the provider's fault, if it would not. It may be nil.
	excuse func() string

	mu      sync.Mutex
	outcome outcome
}

// bounds is what a trial may use.
type bounds struct {
	time      time.Duration
	instances int
}

type outcome struct {
	err     error
	excuse  string // why err does not count
	skipped string
	cleanup func(*trial)
	litter  string // what cleanup removes
}

// tidy removes what the trial made.
func (o outcome) tidy(ctx context.Context, bounds bounds) error {
	if o.cleanup == nil || errors.As(o.err, new(unusable)) {
		return nil
	}
	var swept outcome
	for range attempts {
		if swept = try(ctx, bounds, o.cleanup); swept.excuse == "" {
			break
		}
	}
	if swept.err != nil {
		return fmt.Errorf("cleaning up failed, so remove by hand %s: %w", o.litter, swept.err)
	}
	return nil
}

func try(ctx context.Context, bounds bounds, run func(*trial)) outcome {
	t := &trial{bounds: bounds}
	t.ctx, t.cancel = context.WithTimeout(ctx, bounds.time)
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
	case <-time.After(longestReturn):
		t.record(func(o *outcome) {
			if o.err == nil && o.skipped == "" {
				o.err = errors.New("a call did not return after its context ended; every call must, or a deposed leader could not stop")
			}
		})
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

// begin is spawn for work that is waited for. Its channel is closed when it has ended.
func (t *trial) begin(work func()) <-chan struct{} {
	done := make(chan struct{})
	t.spawn(func() {
		defer close(done)
		work()
	})
	return done
}

// together releases count pieces of work at the same moment, and returns if all of them succeed.
func (t *trial) together(count int, work func(n int)) {
	gate := make(chan struct{})
	var running []<-chan struct{}
	for n := range count {
		running = append(running, t.begin(func() {
			<-gate
			work(n)
		}))
	}
	close(gate)
	t.join(running...)
}

// join waits for work that has begun, and ends the check if that failed.
func (t *trial) join(running ...<-chan struct{}) {
	for _, done := range running {
		<-done
	}
	t.requireTime()
}

// requireTime also keeps a check that was given up, and whose hung call has returned, from disturbing a later one.
func (t *trial) requireTime() { t.require(t.ctx.Err() == nil, "time ran out") }

func ended(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// timed returns how long work took.
func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// cancelled returns a context that has ended.
func (t *trial) cancelled() context.Context {
	ctx, cancel := context.WithCancel(t.ctx)
	cancel()
	return ctx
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
			if o.err = err; t.excuse != nil {
				o.excuse = t.excuse()
			}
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

// giveUpIf ends a trial that the machine is too slow for, without blaming its rule.
func (t *trial) giveUpIf(slow bool, why string) {
	if slow {
		t.record(func(*outcome) { t.excuse = func() string { return why } })
		t.require(false, "%s", why)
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
	t.requireTime()
	t.poll(func() bool {
		err = call()
		return !turnedAway(err)
	})
	return err
}

func turnedAway(err error) bool {
	class := sdk.ClassOf(err)
	return class == sdk.Throttled || class == sdk.Busy
}

// unusable is a failure of the first call to a provider, which says more of its settings than of any rule.
type unusable struct{ error }

func (u unusable) Unwrap() error { return u.error }

// mustReach is must for the first call of a suite.
func (t *trial) mustReach(what string, call func() error) {
	if err := t.retry(call); err != nil {
		t.fail(unusable{fmt.Errorf("the first %s failed: %w", what, err)})
		runtime.Goexit()
	}
}

func (t *trial) must(what string, call func() error) {
	err := t.retry(call)
	t.require(err == nil, "%s failed: %w", what, err)
}

func randomHex(digits int) string {
	random := make([]byte, digits/2)
	_, _ = rand.Read(random) // never fails
	return hex.EncodeToString(random)
}

// NewClusterName returns a cluster name that no real cluster has.
func NewClusterName() string { return "conformance-" + randomHex(8) }
