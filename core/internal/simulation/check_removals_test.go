package simulation

import (
	"slices"
	"time"
)

// checkRemoval holds the beginning of a drain, or a destroy, to G4, G5, G7 and G10.
func (g *group) checkRemoval(r removal) {
	m, decided := r.machine, g.decidedIn(r.at)
	if m.waivedAt <= r.at {
		return
	}
	if r.skipped != "" {
		g.violateAt(r.at, "hooks", "%s is destroyed without its %s", m, r.skipped)
	}
	if decided.from == r.at {
		for _, p := range r.unlisted {
			if p == m.provider || !slices.ContainsFunc(g.wishesIn(decided), func(w *wish) bool { return !w.uses(p) }) && g.hasUsed(p, r.at) {
				g.violateAt(r.at, "G5", "%s is removed although the last list of %s failed", m, p.name)
			}
		}
		if r.by.host == m && (r.final() || !m.mayStandBy(g.sight(r.at))) && m.endedAt() > r.at && !m.omitted.touch(g.sight(r.at)) {
			g.violateAt(r.at, "self", "%s removes %s, which it runs on", r.by.name, m)
		}
	}
	g.checkDecision(r.at, func(at moment, w *wish) *offence { return g.checkVictim(r, at, w) })
	if g.maxWait > 0 || g.handsOver {
		g.checkDecision(r.at, func(at moment, w *wish) *offence { return g.checkConsent(r, at, w) })
	}
	if g.asksLead {
		g.checkDecision(r.at, func(at moment, w *wish) *offence { return g.checkLeaderLast(m, r.at, at, w) })
	}
	g.checkDrainTime(r)
	g.checkConsole(r)
}

// hasUsed reports a provider that holds a machine which the group launched before t.
func (g *group) hasUsed(p *provider, t moment) bool {
	return slices.ContainsFunc(g.machinesIn(instant(t)), func(m *machine) bool { return m.provider == p && len(m.unseen) == 0 && m.known(instant(t)) })
}

// verdict is a removal as things stood at one moment.
type verdict struct {
	removal
	*wish
	now   moment
	sight span
	// blind reports that probes were cut off within sight, and prompt that it was sent as soon as it was decided.
	blind, prompt bool
}

// checkVictim takes the victim for healthy only if it has been for all of the leader's sight, and lets others
// cover for it if they were available at any moment of that.
func (g *group) checkVictim(r removal, at moment, w *wish) *offence {
	m, sight := r.machine, g.sight(at)
	v := verdict{removal: r, wish: w, now: at, sight: sight, blind: g.probed && g.blackouts.touch(sight), prompt: g.decidedIn(r.at).from == r.at}
	forgotten := len(m.omitted) > 0 && m.unseen.touch(span{m.omitted[0].from, at})
	switch {
	case r.verb != drain && r.verb != beforeDestroy && m.sheltered.enclose(instant(at)) && m.goneAt > at && !m.unseen.touch(span{m.sheltered[0].from, at}):
		return offend("standby", "%s is sent for %s, which is on standby", r.verb, m)
	case m.protected.enclose(instant(at)) && (r.verb == destroy || r.verb == powerOff || m.disturbedAt > at) && m.goneAt > at && !m.unseen.touch(span{m.protected[0].from, at}):
		return offend("G6", "%s is removed although it is protected", m)
	case w.presence == leaving || m.forcedAt <= at || m.hidden || !g.quorum && m.outOfTime(at) || forgotten && (g.hooked || m.unseen.touch(sight)):
		return nil
	case slices.ContainsFunc(m.reboots, func(sent moment) bool { return r.offeredAt <= sent && sent < r.at }):
		return nil // it has been out of service since a reboot
	case !m.healthyAll(sight):
		return v.checkRepair()
	case !v.knownToWork() || !v.established(m) && (m.unready.touch(sight) || m.mayBeVetoed(w)):
		return nil
	case g.quorum:
		return v.checkQuorum()
	default:
		return v.checkScaler()
	}
}

// mayBeVetoed reports a machine that is never to serve, if it has not yet, since a hook may have failed its revision.
func (m *machine) mayBeVetoed(w *wish) bool {
	return m.group.hooksRevert && !m.surelyCurrent(w) && slices.ContainsFunc(m.group.failures, func(f turn) bool { return m.mayBeCurrent(f.wish) })
}

// knownToWork reports that the leader has had the chance to see that the healthy victim is so.
func (v verdict) knownToWork() bool {
	m, g := v.machine, v.machine.group
	if !v.blind {
		return v.established(m) || !m.provider.abilities.Finish || v.finished && m.unfinished.firstGap(m.createdAt) < v.sight.from
	}
	// A prober that is cut off cannot be told from a sick machine, unless enough fail with it to trip the breaker.
	failing := count(g.machinesIn(v.sight), func(other *machine) bool {
		return v.established(other) && other.plain(v.now) && other.establishedAt < v.now-g.drainTime && other.endedAt() > v.now && !v.leaves(other) && !other.omitted.touch(v.sight)
	})
	return v.established(m) && m.establishedAt < v.sight.from && failing > 1
}

func (v verdict) established(m *machine) bool { return m.establishedAt < v.now && m.waivedAt > v.now }

// begun reports a removal that began before this step. A drain time passes before the first.
func (v verdict) begun() bool {
	return v.machine.draining.touch(span{0, v.at - 1}) || v.machine.group.drainTime > 0
}

// leaves reports another machine whose removal is under way.
func (v verdict) leaves(m *machine) bool {
	if m.forcedAt <= v.now && m.destroySentAt >= v.at && !m.draining.touch(span{0, v.at - 1}) {
		return false // it may have been forced out just after this removal was decided
	}
	return m != v.machine && (m.destroySentAt <= v.now || m.resting.cover(v.now) || slices.Contains(m.reboots, v.now) || m.draining.cover(v.now) || slices.Contains(v.batch, m))
}

// cover returns the machines that can have looked at least as good as the victim.
func (v verdict) cover(probed bool) []*machine {
	inService := v.established(v.machine) && !v.blind && len(v.machine.draining) <= 1
	return filter(v.machine.group.machinesIn(v.sight), func(m *machine) bool {
		listed, passed := v.evidence(m)
		// With the breaker open, the provider's word that a machine is impaired is doubted like the prober's.
		runs := m.mayRun(listed) || v.blind && !m.group.quorum && m.impairedAt <= v.now && m.endedAt() > listed.from
		return m != v.machine && !v.leaves(m) && runs && (!probed || m.mayPass(passed) && m.mayBeReady(passed)) && (!inService || m.mayBeRegistered(v.sight))
	})
}

// evidence returns when what is known of another machine's state, and of its probes, may date from. Before a
// removal begins the group is listed again, and a quorum, or any group with a ready check, probed again too.
func (v verdict) evidence(m *machine) (listed, passed span) {
	const lookingAgain = 2500 * time.Millisecond
	g := m.group
	if !v.prompt || v.begun() {
		return v.sight, v.sight
	}
	if passed = v.sight; g.quorum || g.asksReady {
		passed = g.lookBack(v.now, lookingAgain)
	}
	return g.lookBack(v.now, m.provider.info.ListLag+lookingAgain), passed
}

// promise names G10 in place of a guarantee that was broken by believing probes or lists too soon.
func (v verdict) promise(promise string) string {
	if v.blind || v.machine.omitted.touch(v.sight) {
		return "G10"
	}
	return promise
}

// checkScaler lets a person's change go ahead in the dark within the budget, since it may be the cure.
func (v verdict) checkScaler() *offence {
	m, cover := v.machine, v.cover(!v.blind)
	if m.unready.touch(v.sight) { // it is out of service, so any other is as good
		cover = filter(m.group.machinesIn(v.sight), func(other *machine) bool { return other != m })
	}
	switch {
	case len(cover) < v.size-v.allowedDown():
		return offend(v.promise("G4"), "removing the healthy %s leaves only %v, of %d less %d", m, cover, v.size, v.allowedDown())
	case len(cover) < v.size && v.onlyEnding():
		return offend("notice", "%s is removed early, which leaves only %v, of %d", m, cover, v.size)
	case len(cover) < v.size && m.needed(v.wish, v.now):
		return offend(v.promise("G7"), "%s is removed although it is healthy, up to date and needed beside %v", m, cover)
	}
	return nil
}

// checkRepair makes sure that no running machine is repaired while most of the group is failing, or while a
// quorum has no healthy majority.
func (v verdict) checkRepair() *offence {
	m, g := v.machine, v.machine.group
	machines := g.machinesIn(v.sight)
	surplus := len(machines) > v.desired() || g.quorum && len(membersOf(machines)) < len(machines)
	if surplus || !v.established(m) || m.endedAt() <= v.now || !m.needed(v.wish, v.now) || v.begun() {
		return nil
	}
	failing := filter(machines, func(other *machine) bool {
		fails := other.impairedAt < v.sight.from || g.probed && other.sick.enclose(v.sight)
		return fails && other.forcedAt > v.now && other.plain(v.now) && v.established(other) && other.endedAt() > v.now && !v.leaves(other) && !other.omitted.touch(v.sight)
	})
	if len(failing) > 1 && 2*len(failing) > len(machines) {
		return offend("G10", "%s is repaired although %v are failing, of %d", m, failing, len(machines))
	}
	v.prompt = false
	if cover, voters := v.cover(true), v.voters(); g.quorum && 2*len(cover) <= len(voters) && len(voters) >= 3 {
		return offend("G10", "%s is repaired although only %v are healthy, of %d members", m, cover, len(voters))
	}
	return nil
}
