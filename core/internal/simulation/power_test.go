package simulation

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// power is what has been done to a machine's switch. An instance that enters or leaves the warm pool goes on as
// another machine of the same ID, so that the checks on working machines need not know of the pool.
type power struct {
	inPool bool
	// predecessor ended, and successor began, at the moment of such a change.
	predecessor, successor *machine
	// launchedAt is what lists say, and offAt when a call began to stop it.
	launchedAt, offAt moment
	// take stands for the calls that are to start it, once one has been sent.
	take *launch
	// reboots holds when each was first sent. rebootOver reports that the next call must be for another.
	reboots      []moment
	rebootOver   bool
	rebootsAsked int
	// disturbedAt is when a person or a notice first gave a reason to take it out of service.
	disturbedAt moment
	// standby is when it may have been on standby, sheltered when the user surely had it so, and resting when
	// status had shown that too.
	standby, sheltered, resting spans
	// rests reports that the latest status has it on standby.
	rests bool
}

func (m *machine) latest() *machine { return m.at(never) }

// at returns what the instance had become by t.
func (m *machine) at(t moment) *machine {
	for m.successor != nil && m.successor.createdAt <= t {
		m = m.successor
	}
	return m
}

func (g *group) everyMachine() []*machine { return slices.Concat(g.machines, g.pool) }

// succeed ends a machine, and returns the one that the instance goes on as.
func (m *machine) succeed(inPool bool) *machine {
	now, g := m.provider.now(), m.group
	next := &machine{
		id: m.id, provider: m.provider, template: m.template, tags: maps.Clone(m.reportAt(now).Tags), retaggedAt: never,
		group: g, launch: m.launch, createdAt: now, runningAt: m.runningAt, impairedAt: m.impairedAt, stoppedAt: m.stoppedAt,
		destroyedAt: m.destroyedAt, goneAt: m.goneAt, sick: slices.Clone(m.sick), harmed: m.harmed, warning: m.warning,
		power: power{inPool: inPool, predecessor: m, launchedAt: m.launchedAt, offAt: never, disturbedAt: m.disturbedAt},
		dealings: dealings{
			shownIn: m.shownIn, establishedAt: never, destroySentAt: never, adoptedAt: m.adoptedAt, forcedAt: m.forcedAt, waivedAt: m.waivedAt,
			protected: slices.Clone(m.protected), unwanted: slices.Clone(m.unwanted),
		},
	}
	if next.standby, next.sheltered, next.rebootsAsked = slices.Clone(m.standby), slices.Clone(m.sheltered), m.rebootsAsked; m.absence != nil {
		next.omitted.begin(now)
	}
	if m.launch == nil || m.absence != nil || m.unseen.cover(now) {
		next.unseen.begin(now)
	}
	m.goneAt, m.successor, m.provider.machines[m.id] = min(m.goneAt, now), next, next
	if inPool {
		g.pool = append(g.pool, next)
	}
	return next
}

// recordPower is the part of recordStep that concerns the switch.
func (p *process) recordPower(r removal) {
	m := r.machine
	switch {
	case r.verb == powerOff && !m.inPool && m.group != nil:
		m.destroySentAt, r.skipped = min(m.destroySentAt, r.at), m.skippedStep()
		p.removals = append(p.removals, r)
		p.note("cloud: %s is sent back to the pool", m.succeed(true))
	case r.verb == powerOn && m.take == nil && m.launch != nil && (m.inPool || m.stoppedAt <= r.at):
		m.take = &launch{
			sending: r.sending, group: m.group, life: m.launch.life, provider: m.provider, template: m.template,
			restarts: m.launch.restarts, answeredAt: never, waivedAt: never,
		}
		m.group.launchOrder = append(m.group.launchOrder, m.take)
	case r.verb == reboot && (len(m.reboots) == 0 || m.rebootOver):
		m.reboots, m.rebootOver = append(m.reboots, r.at), false
		p.removals = append(p.removals, r)
	}
}

func (l cloudLink) Suspend(ctx context.Context, ids []string) error { return l.PowerOff(ctx, ids) }

func (l cloudLink) PowerOff(ctx context.Context, ids []string) error {
	return l.switchPower(ctx, powerOff, ids, l.provider.powerOff)
}

func (l cloudLink) PowerOn(ctx context.Context, ids []string) error {
	return l.switchPower(ctx, powerOn, ids, l.provider.powerOn)
}

func (l cloudLink) Reboot(ctx context.Context, ids []string) error {
	return l.switchPower(ctx, reboot, ids, l.provider.reboot)
}

// switchPower gives a call that outlives its intent no effect, since that is beyond any core.
func (l cloudLink) switchPower(ctx context.Context, v verb, ids []string, effect func([]*machine) error) error {
	return l.changeAll(ctx, v, ids, func(machines []*machine, call arrival) error {
		if call.overdue || call.echo {
			return nil
		}
		return effect(filter(machines, func(m *machine) bool { return l.now() < min(m.destroyedAt, m.goneAt) }))
	})
}

func (p *provider) powerOff(machines []*machine) error {
	for _, m := range machines {
		if now := p.now(); !m.inPool {
			p.violate("pool", "%s is stopped after it has left the pool", m)
		} else if now < min(m.offAt, m.stoppedAt) {
			m.offAt, m.stoppedAt = now, now+p.dice("stop "+p.name).upTo(p.stopTime)
			p.note("cloud: stops %s, by %.3f", m, m.stoppedAt.Seconds())
			p.announce(now)
			p.announce(m.stoppedAt)
			m.evict()
		}
	}
	return nil
}

func (p *provider) powerOn(machines []*machine) error {
	now := p.now()
	if slices.ContainsFunc(machines, func(m *machine) bool { return m.stateAt(now) == instance.Stopping }) {
		return sdk.Errorf(sdk.Busy, "one is still stopping")
	}
	machines = filter(machines, func(m *machine) bool { return m.stoppedAt <= now })
	if wanted := count(machines, func(m *machine) bool { return m.template.Zone == p.shortZone }); now < p.shortUntil && wanted > 0 {
		if wanted > p.room {
			p.note("cloud: has no room to start %v", machines)
			return sdk.Errorf(sdk.NoCapacity, "zone %s has no room for %d", p.shortZone, wanted)
		}
		p.room -= wanted
	}
	for _, stopped := range machines {
		m := stopped.succeed(false)
		delete(m.tags, instance.TagWarming)
		m.launchedAt, m.stoppedAt = now, never
		p.boot(m, p.bootTime/4)
		if stopped.take != nil {
			stopped.take.enrol(m, false)
			m.waivedAt = stopped.waivedAt
		} else {
			m.group.machines = append(m.group.machines, m)
			m.unseen.begin(now)
		}
		p.note("cloud: starts %s in %s, %v; runs at %.3f", m, m.group.name, m.template, m.runningAt.Seconds())
	}
	return nil
}

// reboot cures half of the machines that have fallen sick.
func (p *provider) reboot(machines []*machine) error {
	d, now := p.dice("reboots "+p.name), p.now()
	for _, m := range filter(machines, func(m *machine) bool { return m.stateAt(now) == instance.Running }) {
		down := now + d.upTo(p.info.ListLag)
		up := down + d.upTo(p.bootTime+time.Second)
		if m.template.Flaw != failsProbes && m.template.Zone != sickZone && d.chance(0.5) {
			m.sick.end(down)
		}
		m.sick = append(m.sick, span{down, up})
		p.note("cloud: reboots %s, from %.3f to %.3f", m, down.Seconds(), up.Seconds())
		m.evict()
	}
	return nil
}

func (l cloudLink) Logs(ctx context.Context, id string) ([]byte, error) {
	l.locked(func() {
		if m := l.machines[id]; m != nil && m.group != nil {
			m.group.consoles = append(m.group.consoles, step{l.sending(), readLogs, m})
		}
	})
	return []byte("booting\n"), l.travel(ctx, "logs "+id)
}
