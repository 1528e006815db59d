// Package health probes instances and reports what it saw. The verdict is the planner's.
package health

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Limits on probes in flight. A set has a few slots of its own, so it keeps moving however many other
// sets hang, and borrows the rest from a pool of which it can take only a part.
const (
	ownSlots    = 4
	sharedSlots = 512
	maxPerSet   = 128
)

// Target is an instance and how to probe it.
type Target struct {
	Ref     fleet.Ref
	Group   string
	Member  string
	Address string
	// Port is the instance's own. The check may name another.
	Port int
	// Check must not be changed once tracked. A target without one is not probed.
	Check *fleet.HealthCheck
}

// Prober bounds the probes of all groups together.
type Prober struct {
	shared chan struct{}
	method Method
}

// Method is what a prober leaves to the network and to chance, so that a simulation can stand in for both.
type Method struct {
	// Probe runs the target's check once, and returns why it failed.
	Probe func(context.Context, Target) error
	// Stagger returns a share of the interval, which keeps the target's probes apart from the others'.
	Stagger func(target Target, interval time.Duration) time.Duration
}

// NewProber returns a prober that runs command checks from dir.
func NewProber(dir string) *Prober {
	return NewProberWith(Method{
		Probe:   func(ctx context.Context, target Target) error { return probe(ctx, dir, target) },
		Stagger: func(_ Target, interval time.Duration) time.Duration { return rand.N(interval) },
	})
}

// NewProberWith returns a prober that probes by the given method.
func NewProberWith(method Method) *Prober {
	return &Prober{shared: make(chan struct{}, sharedSlots), method: method}
}

// slots are one set's claim on the prober.
type slots struct {
	total, own, shared chan struct{}
}

func (p *Prober) newSlots() slots {
	return slots{total: make(chan struct{}, maxPerSet), own: make(chan struct{}, ownSlots), shared: p.shared}
}

// acquire waits for room to run one probe.
func (s slots) acquire(ctx context.Context) (release func(), err error) {
	select {
	case s.total <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case s.own <- struct{}{}:
		return func() { <-s.own; <-s.total }, nil
	case s.shared <- struct{}{}:
		return func() { <-s.shared; <-s.total }, nil
	case <-ctx.Done():
		<-s.total
		return nil, ctx.Err()
	}
}
