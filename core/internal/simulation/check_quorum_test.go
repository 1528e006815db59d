package simulation

import "slices"

// voters returns the members that the quorum surely has: those with a machine, and those that have had one
// and been wanted ever since.
func (v verdict) voters() map[string]bool {
	g, voters := v.machine.group, map[string]bool{v.machine.member: true}
	for _, m := range g.machines {
		if m.createdAt >= v.now || len(m.unseen) > 0 || m.waivedAt <= v.now || m.launch.life != v.life {
			continue
		}
		if g.wantedSince(m, v.now) || m.goneAt > v.now && !v.leaves(m) {
			voters[m.member] = true
		}
	}
	return voters
}

// wantedSince reports that a machine's member has been wanted ever since it was launched, up to t.
func (g *group) wantedSince(m *machine, t moment) bool {
	return !slices.ContainsFunc(g.wishesIn(span{g.decidedIn(m.launch.at).from + 1, t}), func(w *wish) bool { return w.slots[m.member] == slot{} })
}

func membersOf(machines []*machine) map[string]bool {
	members := map[string]bool{}
	for _, m := range machines {
		members[m.member] = true
	}
	return members
}

// checkQuorum lets a person's change go ahead in the dark one member at a time, since it may be the cure.
func (v verdict) checkQuorum() *offence {
	m, g := v.machine, v.machine.group
	needed := m.needed(v.wish, v.now)
	cover := v.cover(!v.blind)
	healthy, voters := membersOf(cover), v.voters()
	if healthy[m.member] {
		return v.checkTwin(cover)
	}
	if v.blind && !needed {
		if !slices.ContainsFunc(g.machinesIn(instant(v.now)), func(other *machine) bool {
			return v.leaves(other) && other.healthyAll(v.sight) && other.forcedAt > v.now
		}) {
			return nil
		}
	}
	staying, down := len(voters), 1
	if v.slots[m.member] == (slot{}) {
		staying--
	}
	for member := range v.slots {
		if voters[member] && !healthy[member] && member != m.member {
			down++
		}
	}
	// A quorum under three cannot lose a member and keep its majority, so it rolls singly.
	singly := len(voters) < 3 && len(healthy) >= len(voters)-1
	switch {
	case 2*len(healthy) <= staying && !singly:
		return offend(v.promise("G4"), "removing the healthy %s leaves only %v, of %d members", m, cover, staying)
	case down > v.allowedDown() && !m.outOfTime(v.now):
		return offend(v.promise("G4"), "removing the healthy %s leaves %d members down, of whom %d may be", m, down, v.allowedDown())
	case needed && count(g.machinesIn(v.sight), func(twin *machine) bool { return twin.member == m.member }) == 1:
		return offend(v.promise("G7"), "%s is removed although it is healthy and up to date", m)
	}
	return nil
}

// checkTwin makes sure that of a member's working instances the older stays.
func (v verdict) checkTwin(cover []*machine) *offence {
	m := v.machine
	outranked := slices.ContainsFunc(cover, func(twin *machine) bool {
		return twin.member == m.member && (twin.createdAt <= m.createdAt || twin.protected.touch(v.sight))
	})
	if outranked || m.stray || len(m.unseen) > 0 && !v.established(m) || m.launch == nil || !m.needed(v.wish, v.now) || len(m.draining) > 0 && m.draining[0].from < v.at {
		return nil
	}
	return offend("G10", "%s is removed in favour of a younger twin, although it works", m)
}
