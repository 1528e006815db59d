package simulation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/engine"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
)

var errCrashed = errors.New("the core has crashed")

// core is a host on which Remuda is started, and started again after each crash.
type core struct {
	*world
	name string
	// process is nil while the core is down.
	process *process
	// hosted is the latest process to have picked a machine, which may not be up yet.
	hosted *process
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
	// host is the managed machine that it runs on, or nil.
	host *machine
	// keys are the ledger keys that it was started with.
	keys []string

	calls, hooks queue
}

// boot starts a process after a while. It has the file that the cluster began with, however old by now.
func (c *core) boot(after time.Duration) {
	ctx, stop := context.WithCancel(c.ctx)
	p := &process{core: c, stop: stop, listFailedAt: map[*provider]moment{}, calls: queue{limit: callsAtOnce}, hooks: queue{limit: hooksAtOnce}}
	parts := engine.Parts{
		Name: c.name, Address: c.name, Log: logger{hclog.NewNullLogger(), p},
		Wiring:   config.Wiring{Cluster: cluster, Elector: &config.Provider{}, State: &config.Provider{}},
		Commands: p.runCommand, Audit: c.audited, Templates: map[string]engine.Templates{},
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
		c.locked(func() { parts.Self, parts.Groups = p.pickHost(), c.user.firstFile })
		c.locked(func() { p.equip(&parts) })
		p.engine = engine.Assemble(parts)
		c.locked(func() { c.process = p })
		if err := p.engine.Run(ctx); err != nil {
			c.locked(func() { c.violate("liveness", "%s gave up: %v", c.name, err) })
		}
	})
}

// pickHost returns the ID of a running machine that has no core yet, if the cores are to run on such.
func (p *process) pickHost() string {
	free := filter(p.groups[0].machines, func(m *machine) bool {
		return p.selfHosted && m.stateAt(p.now()) == instance.Running && !m.hidden && m.guest() == nil
	})
	if len(free) == 0 {
		return ""
	}
	p.host, p.hosted = pick(p.dice("hosts"), free...), p
	p.note("%s starts on %s", p.name, p.host)
	return p.host.id
}

// guest returns the process that runs on the machine, or nil.
func (m *machine) guest() *process {
	for _, c := range m.provider.cores {
		if p := c.hosted; p != nil && !p.crashed && p.host.latest() == m {
			return p
		}
	}
	return nil
}

// evict ends the process on a machine that has stopped.
func (m *machine) evict() {
	if p := m.guest(); p != nil {
		p.crash(time.Second)
	}
}

func (p *process) crash(downFor time.Duration) {
	if p.crashed {
		return // it may hold the lease for a while yet
	}
	p.note("fault: %s crashes, for %s", p.name, brief(downFor))
	p.crashed, p.process = true, nil
	p.stop()
	p.boot(downFor)
}

// restart has a core that is up start again at once.
func (c *core) restart() {
	if c.process != nil {
		c.process.crash(time.Second)
	}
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
	_, err := p.engine.History("") // only a leader gets as far as looking for the group
	return errors.Is(err, fleet.ErrNotFound)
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
		if l.process.crashed || strings.HasPrefix(message, "the state provider failed") {
			return
		}
		l.process.note("%s: %s %v", l.process.name, message, fields)
		if len(fields) >= 4 && fields[1] == "rollout-halted" {
			l.process.labelled(fmt.Sprint(fields[3])).fail(instant(l.process.now()))
		}
	})
}

func (l logger) Warn(message string, fields ...any) { l.Log(hclog.Warn, message, fields...) }

// Error is how a supervisor reports a panic that it has recovered from.
func (l logger) Error(message string, fields ...any) {
	l.process.locked(func() { l.process.violate("panic", "%s: %s", message, fmt.Sprintln(fields...)) })
}
