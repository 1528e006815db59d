package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// checkConsent holds a planned removal to its machine's busy and leader checks.
func (g *group) checkConsent(r removal, at moment, w *wish) *offence {
	m, sight := r.machine, g.sight(at)
	twinned := g.quorum && count(g.machinesIn(sight), func(twin *machine) bool { return twin.member == m.member }) > 1
	working := m.healthyAll(sight) && m.unfinished.firstGap(m.createdAt) <= sight.from && (!g.probed || !g.blackouts.touch(sight))
	// One that the cloud has finished is still repaired, if no reply has said so by its deadline.
	overdue := m.establishedAt > at && m.createdAt+deadline <= at
	planned := w.presence == active && m.forcedAt > at && working && !twinned && !overdue
	// With a drain time, the first step comes long after the checks were asked, and they are asked again later.
	if !planned || !m.familiar(w) || g.drainTime > 0 && !r.final() {
		return nil
	}
	wanted := m.firstWantedGone()
	since := max(wanted, sight.from)
	if r.final() && m.drainedAt <= at {
		since = max(since, m.drainedAt)
	}
	if g.maxWait > 0 && at < wanted+g.maxWait && !m.outOfTime(at) && !m.denied(fleet.Busy, span{since, at}) {
		return offend("busy", "%s is removed before max_wait, though no probe since %.3f has it idle", m, since.Seconds())
	}
	if !g.handsOver || m.excused || !slices.ContainsFunc(g.machines, func(other *machine) bool {
		return other.member != m.member && other.familiar(w) && other.healthyAll(sight) && min(other.destroySentAt, other.waivedAt) > at
	}) {
		return nil
	}
	if !m.denied(fleet.Leader, span{since, at}) {
		return offend("leader", "%s is removed, though no probe since %.3f has it as a follower", m, since.Seconds())
	}
	for _, h := range g.handovers {
		handing := span{g.sight(h.at).from, at}
		// One that still led well after a handover has lost the lead for another reason.
		ineffective := slices.ContainsFunc(m.answers[fleet.Leader], func(a answer) bool { return a.passed && a.from > h.at+5*time.Second && a.to <= at })
		if h.machine == m && !ineffective && w.lasted.from < handing.from && h.at < at && m.healthyAll(handing) && !g.blackouts.touch(handing) && !g.otherLed(m, handing) {
			return offend("leader", "%s is removed after a handover, though no other member has been seen to lead", m)
		}
	}
	return nil
}

// familiar reports a machine that this group launched, and has never lost sight of.
func (m *machine) familiar(w *wish) bool {
	return m.launch != nil && m.launch.life == w.life && !m.hidden && len(m.unseen)+len(m.omitted) == 0
}

// denied reports that a core's latest probe of a check began and failed within the window.
func (m *machine) denied(role fleet.Role, window span) bool {
	answers := m.answers[role]
	return slices.ContainsFunc(answers, func(a answer) bool {
		return !a.passed && window.from <= a.from && a.to <= window.to && !slices.ContainsFunc(answers, func(later answer) bool {
			return later.by == a.by && later.passed && a.to < later.to && later.to < window.to
		})
	})
}

func (g *group) otherLed(m *machine, window span) bool {
	return slices.ContainsFunc(g.machines, func(other *machine) bool {
		return other != m && slices.ContainsFunc(other.answers[fleet.Leader], func(a answer) bool { return a.passed && window.from <= a.to && a.to <= window.to })
	})
}

// firstWantedGone returns the earliest that there can have been a reason to remove the machine.
func (m *machine) firstWantedGone() moment {
	g, first := m.group, m.disturbedAt
	if len(m.unwanted) > 0 {
		first = min(first, m.unwanted[0].from)
	}
	for _, w := range g.wishesIn(span{m.createdAt, never}) {
		from := max(w.lasted.from, m.createdAt)
		if !m.surelyCurrent(w) || w.rebalanceAfter > 0 && len(w.slots) > 1 {
			first = min(first, from)
		}
		if w.maxAge > 0 {
			first = min(first, max(from, m.createdAt+w.maxAge*9/10))
		}
		for _, other := range g.machinesIn(span{from, w.lasted.to}) {
			if t := max(from, other.createdAt); !g.quorum && t < first && len(g.machinesIn(g.sight(t))) > w.size {
				first = t
			}
		}
	}
	return first
}

// checkHandover makes sure that the hook runs for a leader that is to go, and names a ready member that stays.
func (g *group) checkHandover(h handing, at moment, w *wish) *offence {
	m, sight := h.machine, g.sight(at)
	_, stays := w.slots[h.successor]
	switch {
	case m.firstWantedGone() > at:
		return offend("leader", "%s is made to hand over, although it is to stay", m)
	case !stays || h.successor == m.member || !slices.ContainsFunc(g.machinesIn(sight), func(next *machine) bool {
		return next.member == h.successor && next.mayPass(sight) && next.mayBeReady(sight)
	}):
		return offend("leader", "%s is to hand over to %q, which is no ready member that stays", m, h.successor)
	}
	return g.checkLeaderLast(m, h.at, at, w)
}

// checkLeaderLast makes sure that a rollout does not turn to a sound leader while it has a follower to replace.
func (g *group) checkLeaderLast(m *machine, sent, at moment, w *wish) *offence {
	sight := g.sight(at)
	waiting := func(m *machine) bool {
		return !m.mayBeCurrent(w) && g.alwaysHad(w, m.member) && m.familiar(w) && m.establishedAt < sight.from && m.healthyAll(sight) &&
			!m.unready.touch(sight) && !m.draining.touch(span{0, sent - 1}) && len(m.protected) == 0 && min(m.waivedAt, m.forcedAt, m.disturbedAt) > at &&
			count(g.machinesIn(sight), func(twin *machine) bool { return twin.member == m.member }) == 1
	}
	answers := filter(m.answers[fleet.Leader], func(a answer) bool { return sight.from <= a.to && a.to <= at })
	leads := len(answers) > 0 && !slices.ContainsFunc(answers, func(a answer) bool { return !a.passed }) && !g.otherLed(m, sight)
	// A leader that is to go for a reason of its own does not wait for the others' turns.
	aside := len(m.unwanted) > 0 || w.maxAge > 0
	// With a drain time, it may have been a follower when its removal began.
	if !leads || !waiting(m) || w.presence != active || g.drainTime > 0 || aside {
		return nil
	}
	if followers := filter(g.machines, func(other *machine) bool { return other != m && other.destroySentAt > at && waiting(other) }); len(followers) > 0 {
		return offend("leader", "%s leads, and is to go before %v", m, followers)
	}
	return nil
}

// checkDrainTime makes sure that nothing is done to a running machine until it has been out of discovery for long enough.
func (g *group) checkDrainTime(r removal) {
	m := r.machine
	if g.drainTime == 0 || r.offeredAt == 0 || min(m.endedAt(), m.forcedAt) <= r.at || !m.familiar(g.wishAt(r.at)) {
		return
	}
	if left := g.decidedIn(r.offeredAt).from; r.at < left+g.drainTime {
		g.violateAt(r.at, "drain_time", "%s is sent for %s, which was in discovery at %.3f", r.verb, m, r.offeredAt.Seconds())
	}
	// A destroy may be all that the last leader left to do.
	if !r.final() && r.at < g.election.endedAt[r.term-1]+g.drainTime {
		g.violateAt(r.at, "drain_time", "%s is sent for %s, although a failover starts its drain time again", r.verb, m)
	}
}
