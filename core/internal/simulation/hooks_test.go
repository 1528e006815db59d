package simulation

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/command"
)

const metricCommand = "load"

var errExit = errors.New("exit status 1")

// runCommand stands in for every hook, metric and gate command. A hook's program is the name of its point.
func (p *process) runCommand(ctx context.Context, c command.Command) (command.Output, error) {
	env := map[string]string{}
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	g := p.labelled(env["REMUDA_GROUP"])
	switch c.Argv[0] {
	case metricCommand:
		return p.readMetric(ctx, g)
	case gateCommand:
		return p.readGate(ctx, g, env["REMUDA_REVISION"])
	}
	return command.Output{}, p.runHook(ctx, verb(c.Argv[0]), g, env["REMUDA_MEMBER"], env["REMUDA_INSTANCE_ID"], env["REMUDA_SUCCESSOR"])
}

// runHook has before_destroy take its machine out of service as it begins, and after_healthy put it back as it ends.
func (p *process) runHook(ctx context.Context, point verb, g *group, member, id, successor string) error {
	var (
		machines []*machine
		takes    time.Duration
		fails    bool
	)
	p.locked(func() {
		p.step()
		p.hooks.enter(p.world)
		d := p.dice("hooks")
		takes = d.upTo(300 * time.Millisecond)
		if p.hookFaults.cover(p.now()) {
			takes, fails = d.upTo(4*time.Second), d.chance(0.5)
		}
		if m := p.machines[id]; m != nil {
			machines = []*machine{m}
			p.recordStep(point, machines)
			fails = fails || point == afterHealthy && m.template.Flaw == failsHook
			if point == handover && !p.crashed {
				g.handovers = append(g.handovers, handing{step{p.sending(), point, m}, successor})
			}
			if point == beforeDestroy && m.draining.cover(p.now()) && m.unregistered.begin(p.now()) {
				p.note("hook: takes %s out of service", m)
			}
		}
	})
	defer p.locked(func() { p.hooks.leave(p.world) })
	sleep(ctx, takes)
	if err := p.awaitThaw(ctx); err != nil {
		return err
	}
	if fails {
		return errExit
	}
	p.locked(func() {
		p.recordSuccess(point, machines)
		if point == beforeCreate {
			g.prepared[member]++
		}
		if point == handover {
			g.handOver(machines[0], successor)
		}
		if point == afterHealthy && machines != nil && !machines[0].draining.cover(p.now()) {
			machines[0].unregistered.end(p.now())
		}
		p.step()
	})
	return nil
}

// reading is what a metric command has answered, in instances.
type reading struct {
	at     moment
	demand int
}

func (p *process) readMetric(ctx context.Context, g *group) (command.Output, error) {
	if err := p.travel(ctx, metricCommand); err != nil {
		return command.Output{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.hookFaults.cover(p.now()):
		return command.Output{}, errExit
	case g.metric == utilisation:
		return command.Output{Stdout: strconv.Itoa(targetUtilisation - 3)}, nil
	}
	g.readings = append(g.readings, reading{p.now(), g.demand})
	return command.Output{Stdout: strconv.Itoa(g.demand * jobsPerInstance)}, nil
}
