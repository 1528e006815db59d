// Package health probes instances and reports what it saw. The verdict is the planner's.
package health

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	// maxSockets and maxProcesses bound the probes in flight, however many descriptors there are.
	maxSockets   = 32_768
	maxProcesses = 512
	// processDescriptors is how many a running command holds in the core: its two pipes, and its handle.
	processDescriptors = 3
	// The bursts are for each processor.
	socketBurst  = 256
	processBurst = 32
)

// ErrNotMade is wrapped by the error of a probe that says nothing about the instance, since the fault is the core's.
var ErrNotMade = errors.New("the core could not make a probe")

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
	method Method
	epoch  time.Time

	// mu guards the pools and every set.
	mu                 sync.Mutex
	sockets, processes pool
}

// Method is what a prober leaves to the network and to chance, so that a simulation can stand in for both.
type Method struct {
	// Probe runs the target's check once, and returns why it failed.
	Probe func(context.Context, Target) error
	// Stagger returns a share of the interval, which keeps the target's probes apart from the others'.
	Stagger func(target Target, interval time.Duration) time.Duration
}

// NewProber returns a prober that has run make its command checks, and keeps within this process's limits.
func NewProber(run command.Runner) *Prober {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // or else the usual limit is assumed
	return newProber(Method{
		Probe:   func(ctx context.Context, target Target) error { return probe(ctx, run, target) },
		Stagger: func(_ Target, interval time.Duration) time.Duration { return rand.N(interval) },
	}, int(min(limit.Cur, 2*maxSockets)), runtime.GOMAXPROCS(0))
}

// NewProberWith returns a prober that probes by the given method, alike on every machine.
func NewProberWith(method Method) *Prober { return newProber(method, 2*maxSockets, 2) }

// newProber gives half of the descriptors to sockets and an eighth to commands, and leaves the rest to the core.
func newProber(method Method, descriptors, processors int) *Prober {
	p := &Prober{method: method, epoch: time.Now()}
	p.sockets = pool{prober: p, size: max(descriptors/2, 1), burst: socketBurst * processors, shortage: cause.FewDescriptors}
	p.processes = pool{prober: p, size: min(max(descriptors/8/processDescriptors, 1), maxProcesses), burst: processBurst * processors, shortage: cause.FewProcesses}
	return p
}

// moment is a time in a third of the room: how long after the prober's epoch it is, plus one. Zero is no time.
type moment = time.Duration

func (p *Prober) now() moment { return p.moment(time.Now()) }

func (p *Prober) moment(t time.Time) moment { return t.Sub(p.epoch) + 1 }

func (p *Prober) time(m moment) time.Time { return p.epoch.Add(m - 1) }
