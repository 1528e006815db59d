package acceptance

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/builtin"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/inventory"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/schema"
)

var errCrashed = errors.New("the core has crashed")

// run is one run of a core. Goroutines cannot be killed, so a crash cuts it off from the ledger and the cloud.
type run struct {
	*engine.Engine
	crashed atomic.Bool
	cancel  context.CancelFunc
	ended   chan error
}

// sleep returns an error if the caller must go no further.
func (r *run) sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	if r.crashed.Load() {
		return errCrashed
	}
	return ctx.Err()
}

type crashingElector struct {
	elector.Provider
	run *run
}

func (e crashingElector) Commit(ctx context.Context, term elector.Term, changes elector.Changes) error {
	if e.run.crashed.Load() {
		return errCrashed
	}
	return e.Provider.Commit(ctx, term, changes)
}

// load evaluates the site's file, and connects a run to the clouds that it names.
func (s *site) load(r *run) engine.Parts {
	s.t.Helper()
	files, err := config.Load([]string{s.path()}, config.Options{})
	require.NoError(s.t, err)
	parts := engine.Parts{Name: "a", Self: s.self, Templates: map[string]engine.Templates{}}
	parts.Wiring, err = files.Wiring()
	require.NoError(s.t, err)

	var plugin schema.Plugin
	plugin.Settings, err = schema.Of[mock.Settings]()
	require.NoError(s.t, err)
	plugin.Template, err = schema.Of[mock.Template]()
	require.NoError(s.t, err)
	schemas := map[string][]schema.Field{}
	for _, block := range parts.Wiring.Instances {
		given, err := files.Settings(block, plugin.Settings)
		require.NoError(s.t, err)
		settings, err := schema.Decode[mock.Settings](given.JSON)
		require.NoError(s.t, err)
		p := &provider{
			cloud: s.cloudIn(filepath.Base(settings.Dir)), run: r, settings: settings, schema: plugin,
			dice: rand.New(rand.NewPCG(uint64(settings.Seed), 0)),
		}
		parts.Templates[block.Key()], schemas[block.Key()] = p, plugin.Template
		parts.Sources = append(parts.Sources, inventory.Source{
			Provider: p, Name: block.Key(), Type: block.Type, PollInterval: block.PollInterval, RestPerInstance: s.restPerInstance,
		})
	}
	parts.Groups, err = files.Groups(schemas)
	require.NoError(s.t, err)
	proposal, err := files.Propose(parts.Groups)
	require.NoError(s.t, err)
	parts.Moves = proposal.Moves
	return parts
}

// start runs the core, and waits until it leads.
func (s *site) start() {
	s.t.Helper()
	r := &run{ended: make(chan error, 1)}
	parts := s.load(r)
	parts.Log = hclog.New(&hclog.LoggerOptions{Output: &s.log, TimeFormat: "15:04:05.000"})
	parts.Commands = s.commands.run
	parts.Prober = health.NewProberWith(health.Method{
		Probe:   s.probeFor(r, parts.Sources),
		Stagger: stagger,
	})
	folder, err := builtin.Lock(filepath.Join(s.dir, ".data"), parts.Name)
	require.NoError(s.t, err)
	state, err := folder.OpenState(parts.Log)
	require.NoError(s.t, err)
	ledger, err := folder.OpenElector()
	require.NoError(s.t, err)
	parts.State, parts.Elector, parts.Closers = state, crashingElector{ledger, r}, []io.Closer{folder, state, ledger}

	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.Engine, s.core = engine.Assemble(parts), r
	go func() { r.ended <- r.Run(ctx) }()
	if s.witness != nil {
		go s.witness.follow(ctx, r.Engine)
	}
	_, err = r.Leader(ctx)
	require.NoError(s.t, err)
}

// stagger spreads probes over their interval as chance would, but alike in every run.
func stagger(target health.Target, interval time.Duration) time.Duration {
	return interval * time.Duration(crc32.ChecksumIEEE([]byte(target.Ref.ID))%100) / 100
}

func (s *site) probeFor(r *run, sources []inventory.Source) func(context.Context, health.Target) error {
	clouds := map[string]*cloud{}
	for _, source := range sources {
		clouds[source.Type+":"+source.Info().Scope] = source.Provider.(*provider).cloud
	}
	return func(ctx context.Context, target health.Target) error {
		c := clouds[target.Ref.Scope]
		var takes time.Duration
		c.locked(func() {
			if c.faults.probeTime != nil {
				takes = c.faults.probeTime(target.Ref.ID)
			}
		})
		if err := r.sleep(ctx, takes); err != nil {
			return err
		}
		return c.probe(target.Ref.ID, slices.Contains(target.Check.Command, "leads"))
	}
}

// stop ends the core cleanly, unless it has ended.
func (s *site) stop() {
	if s.core != nil {
		s.core.cancel()
		assert.NoError(s.t, <-s.core.ended)
		s.core = nil
	}
}

func (s *site) crash() {
	s.core.crashed.Store(true)
	s.stop()
}

func (s *site) restart() {
	s.t.Helper()
	s.stop()
	s.start()
}

// failOver hands the ledger to a leader that remembers nothing else.
func (s *site) failOver() {
	s.t.Helper()
	s.crash()
	s.start()
}

// moveLedger exports the ledger and imports it, paused, into a core that has only the wiring.
func (s *site) moveLedger(wiring string) {
	s.t.Helper()
	export, err := s.core.Export(s.t.Context(), true)
	require.NoError(s.t, err)
	s.stop()
	require.NoError(s.t, os.RemoveAll(filepath.Join(s.dir, ".data")))
	s.write(wiring)
	s.start()
	_, err = s.core.Import(s.t.Context(), export)
	require.NoError(s.t, err)
}

func (s *site) proposal() fleet.Proposal {
	s.t.Helper()
	parts := s.load(s.core)
	return fleet.Proposal{Groups: parts.Groups, Moves: parts.Moves}
}

// apply commits the file, and does not wait.
func (s *site) apply() []fleet.Receipt {
	s.t.Helper()
	receipts, err := s.core.Apply(s.t.Context(), s.proposal())
	require.NoError(s.t, err)
	return receipts
}

func (s *site) plan() fleet.Preview {
	s.t.Helper()
	preview, err := s.core.Preview(s.t.Context(), s.proposal())
	require.NoError(s.t, err)
	return preview
}
