// Package engine wires providers, leadership and supervisors together into a core, and answers the API.
package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/notify"
	"github.com/remuda/remuda/core/internal/registry"
	"github.com/remuda/remuda/core/internal/seal"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/state"
)

// Parts is a core before it is put together.
type Parts struct {
	Name string
	// Address is the URL at which other cores reach this one's API.
	Address string
	// Self is the ID of the instance that this core runs on, if any.
	Self    string
	Version string
	Log     hclog.Logger

	Wiring       config.Wiring
	Fingerprints map[string]string
	// Groups are those of the core's own files. It commits the ones that the ledger has never known.
	Groups []fleet.Spec
	Moves  []fleet.Move

	Sources   []inventory.Source
	Templates map[string]Templates
	Elector   elector.Provider
	State     state.Provider
	Plugins   []func() fleet.PluginStatus
	// Prober, Commands and Webhooks may be nil for the usual ones, which use the network and real processes.
	Prober   *health.Prober
	Commands command.Runner
	Webhooks http.RoundTripper
	// Guard is for the API.
	Guard      *access.Guard
	LedgerKeys seal.Keys
	// BackupDir is where an export of the ledger is saved before that is migrated.
	BackupDir string
	// Audit is as in supervisor.Config.
	Audit bool
	// Closers are closed in reverse when the engine is.
	Closers []io.Closer
}

// Engine is one core. It implements api.Backend.
type Engine struct {
	parts    Parts
	log      hclog.Logger
	election *leadership.Election
	registry *registry.Registry
	notifier *notify.Notifier
	relay    Relay
	watcher  *watcher
	changed  broadcast
	// leader is nil except between a term's Start and its Stop.
	leader  atomic.Pointer[leader]
	fatal   chan error
	closing sync.Once
}

// Assemble makes an engine of providers that are already running.
func Assemble(parts Parts) *Engine {
	if parts.Commands == nil {
		parts.Commands = command.In(parts.Wiring.Dir)
	}
	if parts.Prober == nil {
		parts.Prober = health.NewProber(parts.Commands)
	}
	e := &Engine{parts: parts, log: parts.Log, fatal: make(chan error, 1)}
	e.election = leadership.New(parts.Elector, elector.Candidate{Name: parts.Name, Address: parts.Address}, &service{engine: e}, parts.Log)
	e.notifier = notify.New(notify.Config{
		Cluster: parts.Wiring.Cluster, Receivers: parts.Wiring.Receivers, Transport: cmp.Or(parts.Webhooks, http.DefaultTransport),
		Changed: e.warningsChanged, Log: parts.Log,
	})
	e.registry = registry.Open(registry.Config{State: parts.State, Self: e.describeSelf, Log: parts.Log})
	e.relay.Registry, e.relay.engine = e.registry, e
	return e
}

// Run campaigns and leads until ctx ends, and then closes the engine. Instances are left running.
func (e *Engine) Run(ctx context.Context) error {
	defer e.Close()
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { e.election.Run(ctx) })
	running.Go(func() { e.relayChanges(ctx) })
	if e.watcher != nil {
		running.Go(func() { e.watcher.run(ctx) })
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-e.fatal:
		return err
	}
}

// Close stops the plugins and frees the data folder.
func (e *Engine) Close() {
	e.closing.Do(func() {
		e.registry.Close()
		closeAll(e.parts.Closers)
	})
}

func closeAll(closers []io.Closer) {
	for _, closer := range slices.Backward(closers) {
		_ = closer.Close() // nothing that was acknowledged depends on a clean close
	}
}

// giveUpOn ends Run if no later term could do better: this core alone can ever read a built-in ledger.
func (e *Engine) giveUpOn(err error) {
	if errors.Is(err, ledger.ErrUnusable) && e.parts.Wiring.Elector == nil {
		select {
		case e.fatal <- err:
		default:
		}
	}
}

func (e *Engine) relayChanges(ctx context.Context) {
	leadershipChanged, registryChanged := e.election.Changed(), e.registry.Changed()
	for {
		e.changed.send()
		select {
		case <-leadershipChanged:
			leadershipChanged = e.election.Changed()
			e.registry.Announce()
		case <-registryChanged:
			registryChanged = e.registry.Changed()
		case <-ctx.Done():
			return
		}
	}
}

func (e *Engine) describeSelf() fleet.CoreStatus {
	standing := e.election.Status()
	self := fleet.CoreStatus{Name: e.parts.Name, Address: e.parts.Address, Version: e.parts.Version, Role: string(standing.Role)}
	self.LedgerKeys, self.Warnings = e.parts.LedgerKeys.Public(), e.warnings()
	if l := e.leading(); l != nil {
		self.LedgerKey = l.ledger.Key()
	}
	if standing.Role == leadership.Leader {
		self.Term = uint64(standing.Leader.Term)
	}
	for _, status := range e.parts.Plugins {
		self.Plugins = append(self.Plugins, status())
	}
	return self
}

// broadcast wakes any number of waiters. The zero broadcast is ready to use.
type broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

func (b *broadcast) wait() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *broadcast) send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}
