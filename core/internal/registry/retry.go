package registry

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
)

// faults is how the state provider has served this core's jobs.
type faults struct {
	mu sync.Mutex
	// failing holds the error of each job whose latest attempt failed.
	failing map[string]error
	count   int
}

// Health says how the state provider is serving this core.
func (r *Registry) Health() fleet.StateHealth {
	f := &r.faults
	f.mu.Lock()
	defer f.mu.Unlock()
	health := fleet.StateHealth{Failures: f.count}
	if jobs := slices.Sorted(maps.Keys(f.failing)); len(jobs) > 0 {
		health.Problem = fmt.Sprintf("the state provider fails, so this core answers from memory: %s: %v", jobs[0], f.failing[jobs[0]])
	}
	return health
}

// note takes the outcome of an attempt at a job, and reports whether it began or ended an outage.
func (f *faults) note(job string, err error) (turned bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, failed := f.failing[job]
	if err == nil {
		delete(f.failing, job)
	} else {
		f.failing[job] = err
		f.count++
	}
	return failed != (err != nil)
}

// retrier spaces out the attempts at one job, and reports each outage once.
type retrier struct {
	registry *Registry
	job      string
	delay    time.Duration
}

func (r *Registry) retrier(job string) *retrier { return &retrier{registry: r, job: job} }

// after takes the outcome of an attempt, and sleeps if it failed.
func (r *retrier) after(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		r.delay = 0
		r.end()
		return
	}
	if r.registry.faults.note(r.job, err) {
		r.registry.changed.fire()
	}
	if r.delay == 0 {
		r.registry.log.Warn("the state provider failed; retrying", "while", r.job, "error", err)
	}
	r.delay = min(max(2*r.delay, minBackoff), maxBackoff)
	pause.For(ctx, r.delay)
}

// end says that the job is no longer failing.
func (r *retrier) end() {
	if r.registry.faults.note(r.job, nil) {
		r.registry.changed.fire()
	}
}
