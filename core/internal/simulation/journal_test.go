package simulation

import (
	"encoding/json"
	"slices"

	"github.com/remuda/remuda/sdk/elector"
	"github.com/remuda/remuda/sdk/instance"
)

// verb is a call or a hook that concerns machines which exist.
type verb string

const (
	finish        verb = "finish"
	drain         verb = "drain"
	destroy       verb = "destroy"
	tag           verb = "tag"
	powerOff      verb = "power off"
	powerOn       verb = "power on"
	reboot        verb = "reboot"
	reconfigure   verb = "reconfigure"
	readLogs      verb = "read logs"
	beforeCreate  verb = "before_create"
	afterHealthy  verb = "after_healthy"
	handover      verb = "handover"
	beforeDestroy verb = "before_destroy"
	afterDestroy  verb = "after_destroy"
)

// sending is a call or a hook as it leaves a core, whatever then becomes of it.
type sending struct {
	at   moment
	by   *process
	term elector.Term
	// unlisted are the providers whose latest list the core had seen fail by then.
	unlisted []*provider
}

// launch is all the calls that share a launch tag.
type launch struct {
	sending
	group    *group
	life     *life
	token    string
	provider *provider
	member   string
	template template
	restarts restartRange
	repeats  int
	// forPool is one whose machines are warming.
	forPool bool
	// answeredAt is when status first showed that its instances are known.
	answeredAt moment
	waivedAt   moment
	machines   []*machine
}

// removal is the first step that takes a machine out of service, or the first call to destroy it.
type removal struct {
	sending
	verb    verb
	machine *machine
	// batch is every machine that the call named.
	batch []*machine
	// skipped is a step that should have come before, and finished reports that this leader knew the machine to be.
	skipped  verb
	finished bool
	// offeredAt is when status had last shown the machine in service, or zero.
	offeredAt moment
}

// final reports the call that a drain leads up to.
func (r removal) final() bool { return r.verb == destroy || r.verb == powerOff || r.verb == reboot }

// step is any call or hook for a machine.
type step struct {
	sending
	verb    verb
	machine *machine
}

// retirement is a provider setting aside what it kept for a member.
type retirement struct {
	at     moment
	member string
}

func (p *process) sending() sending {
	s := sending{at: p.now(), by: p, term: p.term}
	for _, provider := range p.providers {
		if since, failing := p.listFailedAt[provider]; failing && since < s.at {
			s.unlisted = append(s.unlisted, provider)
		}
	}
	return s
}

// recordLaunch returns the launch that a call belongs to, or nil if the call is not to be made.
func (p *process) recordLaunch(provider *provider, request instance.Launch[json.RawMessage]) *launch {
	g, token := p.group(request.Tags[instance.TagGroup]), request.Tags[instance.TagLaunch]
	if g == nil || request.Tags[instance.TagCluster] != cluster || token == "" {
		p.violate("G1", "a launch has the tags %v", request.Tags)
		return nil
	}
	if l := g.launches[token]; l != nil {
		l.repeats++
		return l
	} else if p.crashed {
		return nil
	}
	l := &launch{
		sending: p.sending(), group: g, life: g.wish().life, token: token, provider: provider,
		member: request.Tags[instance.TagMember], forPool: request.Tags[instance.TagWarming] != "", answeredAt: never, waivedAt: never,
	}
	if err := json.Unmarshal(request.Template, &l.template); err != nil {
		p.violate("G6", "the template %q is damaged: %v", request.Template, err)
	}
	if at, abandoned := g.abandoned[l.token]; abandoned {
		l.waivedAt = at
	}
	l.checkPinned()
	l.restarts = l.life.restartsOf(request.Tags[instance.TagRevision], l.template, g.pending != nil)
	if g.prepared[l.member] -= request.Count; g.hooked && g.prepared[l.member] < 0 {
		p.violate("hooks", "%s is launched for without a before_create hook", g.name)
	}
	g.launches[l.token], g.launchOrder = l, append(g.launchOrder, l)
	p.lookSoon()
	return l
}

// enrol adds a machine that the launch has made to its group.
func (l *launch) enrol(m *machine, stray bool) {
	g := l.group
	m.group, m.member, m.launch, m.stray, m.waivedAt = g, l.member, l, stray, l.waivedAt
	if l.machines = append(l.machines, m); stray {
		m.unseen.begin(m.createdAt)
	}
	if m.inPool {
		g.pool = append(g.pool, m)
		return
	}
	if m.provider.abilities.Finish {
		m.unfinished.begin(m.createdAt)
	}
	if g.hooked {
		m.unregistered.begin(m.createdAt)
	}
	m.startService()
	if g.machines = append(g.machines, m); !stray {
		g.starting = append(g.starting, m)
	}
}

// recordStep notes that a core sends a call or starts a hook.
func (p *process) recordStep(v verb, machines []*machine) {
	if p.crashed {
		return
	}
	// A deposed leader can only repeat what was decided in its term, and its successor may have moved on.
	sent, deposed := p.sending(), p.term != p.election.term
	for _, m := range machines {
		p.steps = append(p.steps, step{sent, v, m})
		if (v == destroy || v == powerOff) && !deposed {
			m.checkDetached(v)
		}
		r := removal{sending: sent, verb: v, machine: m, batch: machines, finished: m.finishedIn == p.term, offeredAt: m.offeredAt}
		switch {
		case v == destroy && m.destroySentAt == never:
			m.destroySentAt, r.skipped = sent.at, m.skippedStep()
			p.removals = append(p.removals, r)
		case (v == powerOff || v == powerOn || v == reboot) && (!deposed || sent.at < p.election.endedAt[p.term]+callGrace):
			p.recordPower(r)
		case deposed:
		case (v == drain || v == beforeDestroy) && m.draining.begin(sent.at):
			p.removals = append(p.removals, r)
		case v == finish || v == afterHealthy:
			if m.draining.cover(sent.at) {
				m.finishedIn = 0 // the drain may have undone that
			}
			m.draining.end(sent.at)
			clear(m.done)
		}
	}
}

func (p *process) recordSuccess(v verb, machines []*machine) {
	for _, m := range machines {
		if v == finish {
			m.finishedIn = p.term
		}
		if (v == drain || v == beforeDestroy) && !m.done[v] {
			m.drainedAt = p.now()
		}
		if m.done == nil {
			m.done = map[verb]bool{}
		}
		m.done[v] = true
	}
}

// skippedStep returns a step that a machine which has served is owed before its destroy, or nothing.
// One from before a release may have a template that the ledger no longer knows, and with that no hooks.
func (m *machine) skippedStep() verb {
	now := m.provider.now()
	switch {
	case m.establishedAt >= now || m.launch.life != m.group.wish().life:
		return ""
	case m.group.hooked && !m.done[beforeDestroy]:
		return beforeDestroy
	case m.provider.abilities.Drain && !m.done[drain] && m.endedAt() > now && len(m.unseen) == 0 && m.absence == nil:
		return drain
	}
	return ""
}

// decidedIn returns the stretch of time in which what was first sent at t can have been decided. That is the
// same instant, unless something has kept the cores from sending.
func (g *group) decidedIn(t moment) span {
	window := instant(t)
	for grown := true; grown; {
		grown = false
		for _, stall := range g.delays {
			if stall.from < window.from && window.from <= stall.to {
				window.from, grown = stall.from, true
			}
		}
	}
	return window
}

// decisions returns the moments of a window at which something can have been decided: its end, and each commit.
func (w *world) decisions(window span) []moment {
	commits := w.election.commits
	first, _ := slices.BinarySearch(commits, window.from)
	last, _ := slices.BinarySearch(commits, window.to)
	return slices.Compact(append(slices.Clone(commits[first:last]), window.to))
}

// findDelays gathers the stalls and the pauses. After each, nothing is sent until lists work again.
func (g *group) findDelays() {
	g.delays = slices.Clone(g.stalls)
	for _, wish := range g.wishes {
		if wish.paused {
			g.delays = append(g.delays, span{wish.lasted.from, wish.lasted.to + g.longestLag() + takeover})
		}
	}
	var blind spans
	for _, p := range g.providers {
		for _, fault := range slices.Concat(p.listFaults, g.freezes) {
			blind = append(blind, span{fault.from - takeover, fault.to + p.poll + p.info.ListLag + takeover})
		}
	}
	for i, delay := range g.delays {
		g.delays[i].to = blind.firstGap(delay.to)
	}
}
