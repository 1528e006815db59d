package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/sdk/elector"
)

var errCrashed = errors.New("the core has crashed")

// core is a host on which Remuda is started, and started again after each crash.
type core struct {
	*world
	name string
	// process is nil while the core is down.
	process *process
}

// process is one run of a core. Goroutines can be neither killed nor stopped, so a crash or a freeze
// happens at its edge: nothing that a crashed process does has any effect, and all that passes to or from
// a frozen one is held up.
type process struct {
	*core
	engine  *engine.Engine
	stop    context.CancelFunc
	crashed bool
	thawsAt moment
	// cutOffUntil is when it can reach the elector again.
	cutOffUntil moment
	// deafUntil is when it hears again of changes of leader.
	deafUntil moment
	// term is the last that it won.
	term elector.Term
	// listFailedAt holds the providers whose latest list it has seen fail, and since when.
	listFailedAt map[*provider]moment
}

// boot starts a process after a while. It has the file that the cluster began with, however old by now.
func (c *core) boot(after time.Duration) {
	ctx, stop := context.WithCancel(c.ctx)
	p := &process{core: c, stop: stop, listFailedAt: map[*provider]moment{}}
	parts := engine.Parts{
		Name: c.name, Address: c.name, Log: logger{hclog.NewNullLogger(), p},
		Wiring: config.Wiring{Cluster: cluster, Elector: &config.Provider{}, State: &config.Provider{}},
		Groups: c.user.firstFile, Templates: map[string]engine.Templates{},
		Elector: electorLink{p}, State: stateLink{p},
		Prober: health.NewProberWith(health.Method{Probe: p.probe, Stagger: p.stagger}),
	}
	for _, provider := range c.providers {
		link := cloudLink{p, provider}
		parts.Templates[provider.name] = link
		parts.Sources = append(parts.Sources, inventory.Source{Provider: link, Name: provider.name, Type: "sim", PollInterval: provider.poll})
	}
	c.running.Go(func() {
		if !sleep(ctx, after) {
			return
		}
		p.engine = engine.Assemble(parts)
		c.locked(func() { c.process = p })
		if err := p.engine.Run(ctx); err != nil {
			c.locked(func() { c.violate("liveness", "%s gave up: %v", c.name, err) })
		}
	})
}

func (p *process) crash(downFor time.Duration) {
	p.note("fault: %s crashes, for %s", p.name, brief(downFor))
	p.crashed, p.process = true, nil
	p.stop()
	p.boot(downFor)
}

func (p *process) freeze(d time.Duration) {
	p.note("fault: %s freezes, for %s", p.name, brief(d))
	p.thawsAt = max(p.thawsAt, p.now()+d)
	p.freezes = append(p.freezes, span{p.now(), p.thawsAt})
}

func (p *process) frozen() bool { return p.now() < p.thawsAt }

// awaitThaw returns once the process runs, or with an error if it never will again or ctx ends.
func (p *process) awaitThaw(ctx context.Context) error {
	for {
		p.mu.Lock()
		crashed, left := p.crashed, p.thawsAt-p.now()
		p.mu.Unlock()
		switch {
		case crashed:
			return errCrashed
		case left <= 0:
			return ctx.Err()
		case !sleep(ctx, left):
			return ctx.Err()
		}
	}
}

// leading reports whether the process believes that it leads. It must be called without the lock.
func (p *process) leading() bool {
	ctx, cancel := context.WithCancel(p.ctx)
	cancel()
	address, err := p.engine.Leader(ctx)
	return err == nil && address == ""
}

// awake returns the processes that can answer a user. It takes the lock.
func (w *world) awake() (processes []*process) {
	w.locked(func() {
		for _, c := range w.cores {
			if c.process != nil && !c.process.frozen() {
				processes = append(processes, c.process)
			}
		}
	})
	return processes
}

// logger puts a process's events in the history.
type logger struct {
	hclog.Logger
	process *process
}

func (l logger) Log(_ hclog.Level, message string, fields ...any) {
	l.process.locked(func() {
		if !l.process.crashed {
			l.process.note("%s: %s %v", l.process.name, message, fields)
		}
	})
}

func (l logger) Warn(message string, fields ...any) { l.Log(hclog.Warn, message, fields...) }

// Error is how a supervisor reports a panic that it has recovered from.
func (l logger) Error(message string, fields ...any) {
	l.process.locked(func() { l.process.violate("panic", "%s: %s", message, fmt.Sprintln(fields...)) })
}

func brief(d time.Duration) time.Duration { return d.Round(time.Millisecond) }
