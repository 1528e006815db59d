package conformance

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// Seat is the core that a provider is started for. A provider that is started for the same seat again must get
// the same sdk.Env.DataDir, and any other seat another.
type Seat struct {
	// Cluster and Core belong in the provider's sdk.Env.
	Cluster, Core string
	// Index counts the cores of a cluster from zero.
	Index int
}

// Process is one run of a provider.
type Process[Provider any] struct {
	Provider Provider
	// Stop ends it as a core does when it exits.
	Stop func() error
	// Kill ends it as kill -9 does. It is nil for a provider that has no process of its own.
	Kill func() error
}

// Start runs a provider. Only the start is bound by ctx.
type Start[Provider any] func(ctx context.Context, seat Seat) (Process[Provider], error)

// Cores are the providers of one cluster, which a suite can stop, kill and start again.
type Cores[Provider any] struct {
	start   Start[Provider] // nil if the providers came ready-made
	cluster string
	// first is the provider that the first core began with, which may have been stopped since.
	first Provider

	mu      sync.Mutex
	running []*Process[Provider] // nil for a core that is down
}

// StartCores starts count providers, at least one, in a cluster that no real core belongs to. The caller closes them.
func StartCores[Provider any](ctx context.Context, count int, start Start[Provider]) (*Cores[Provider], error) {
	c := &Cores[Provider]{start: start, cluster: NewClusterName(), running: make([]*Process[Provider], max(count, 1))}
	for i := range c.running {
		process, err := start(ctx, seatOf(c.cluster, i))
		if err != nil {
			return nil, errors.Join(err, c.Close())
		}
		c.running[i] = &process
	}
	c.first = c.running[0].Provider
	return c, nil
}

func readyMade[Provider any](providers ...Provider) *Cores[Provider] {
	c := &Cores[Provider]{first: providers[0]}
	for _, provider := range providers {
		c.running = append(c.running, &Process[Provider]{Provider: provider})
	}
	return c
}

func seatOf(cluster string, index int) Seat {
	return Seat{Cluster: cluster, Core: fmt.Sprint("core-", index+1), Index: index}
}

// Close stops the providers.
func (c *Cores[Provider]) Close() (err error) {
	for i := range c.running {
		if process := c.swap(i, nil); process != nil {
			err = errors.Join(err, process.Stop())
		}
	}
	return err
}

func (c *Cores[Provider]) swap(i int, next *Process[Provider]) (previous *Process[Provider]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, c.running[i] = c.running[i], next
	return previous
}

// process starts the core if it is down, as it is after a check that failed in the middle of a restart.
func (c *Cores[Provider]) process(t *trial, i int) *Process[Provider] {
	t.requireTime()
	c.mu.Lock()
	process := c.running[i]
	c.mu.Unlock()
	if process == nil {
		started, err := c.start(t.ctx, seatOf(c.cluster, i))
		t.require(err == nil, "the plugin did not start again: %w", err)
		process = &started
		c.swap(i, process)
	}
	return process
}

func (c *Cores[Provider]) provider(t *trial, i int) Provider { return c.process(t, i).Provider }

func (c *Cores[Provider]) killable(t *trial) bool { return c.process(t, 0).Kill != nil }

func (c *Cores[Provider]) skipUnlessStartable(t *trial) {
	t.skipIf(c.start == nil, "the suite was given a provider, and cannot start another")
}

func (c *Cores[Provider]) skipUnlessKillable(t *trial) {
	t.skipIf(!c.killable(t), "it takes a process to kill: run `remuda plugin test`")
}

func (c *Cores[Provider]) stop(t *trial, i int) {
	process := c.process(t, i)
	c.swap(i, nil)
	err := process.Stop()
	t.require(err == nil, "stopping the plugin failed: %w", err)
}

// kill only stops a provider that cannot be killed, which still takes its memory.
func (c *Cores[Provider]) kill(t *trial, i int) {
	process := c.process(t, i)
	if process.Kill == nil {
		c.stop(t, i)
		return
	}
	c.swap(i, nil)
	err := process.Kill()
	t.require(err == nil, "killing the plugin failed: %w", err)
}
