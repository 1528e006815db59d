package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// mayStandBy reports a machine that may have been on standby, and so beside the size, in the window. The cloud
// sends a protected one there by ending it.
func (m *machine) mayStandBy(window span) bool {
	return m.standby.touch(span{window.from - time.Nanosecond, window.to}) || m.ending(window.to) && len(m.protected) > 0
}

// outOfTime reports a machine whose end is so near that the manual has it drained whatever that costs.
func (m *machine) outOfTime(t moment) bool {
	return m.ending(t) && 4*(m.dueAt-m.group.drainTime-t) <= max(m.dueAt-m.warnedAt, 0)
}

// onlyEnding reports a victim that the leader knows to be ending, and that no person has asked to go.
func (v verdict) onlyEnding() bool {
	m := v.machine
	// Another removal may use the budget right after this one.
	alone := !v.begun() && !slices.ContainsFunc(m.group.machinesIn(instant(v.now)), func(other *machine) bool {
		return v.leaves(other) && (!other.ending(v.sight.from) || len(other.unwanted)+len(other.standby) > 0)
	})
	return alone && m.ending(v.sight.from) && len(m.unwanted)+len(m.standby)+len(m.unready) == 0 && m.rebootsAsked == 0 && v.established(m) && !v.blind
}

// plain reports a machine that neither a reboot, standby nor a notice keeps the breaker from counting.
func (m *machine) plain(t moment) bool { return len(m.reboots) == 0 && m.disturbedAt > t }

// checkUpkeep holds each working machine to what is promised of reboots and notices.
func (g *group) checkUpkeep() {
	for _, m := range g.machines {
		if m.launch == nil || !m.familiar(g.wish()) || m.waivedAt != never {
			continue
		}
		if most := g.reboots + m.rebootsAsked; len(m.reboots) > most {
			g.violateAt(m.reboots[most], "reboots", "%s is rebooted more than %d times", m, most)
		}
		if left := m.dueAt - g.drainTime; m.ending(left) && m.offeredAt > left && !g.quorum && g.leftInPeace(m, span{m.warnedAt, m.offeredAt}) {
			g.violateAt(m.offeredAt, "notice", "%s is still in discovery, and was to leave it by %.3f", m, left.Seconds())
		}
	}
}

// leftInPeace reports that a leader has had the time, and nothing in its way, to heed a machine's notice.
func (g *group) leftInPeace(m *machine, window span) bool {
	heard := g.sight(window.from)
	before := span{heard.from - longestFault, window.to}
	return g.faultPace == 0 && !g.selfHosted && window.to-window.from > heard.to-heard.from+15*time.Second && !g.takeovers.touch(before) && !g.delays.touch(before) &&
		len(filter(g.wishesIn(window), func(w *wish) bool { return w.presence != active })) == 0 &&
		!slices.ContainsFunc(g.machines, func(other *machine) bool { return other.omitted.touch(before) }) && m.establishedAt < window.from
}

// checkConsole makes sure that a new machine which never worked is not destroyed before a console of its kind is read.
func (g *group) checkConsole(r removal) {
	m, w := r.machine, g.wishAt(r.at)
	if r.verb != destroy || !m.provider.abilities.Logs || m.template.Flaw != impaired || !m.familiar(w) || m.kind != "" || len(m.standby) > 0 ||
		m.createdAt >= g.sight(g.decidedIn(r.at).from).from || r.at-m.createdAt > 50*time.Second || m.endedAt() <= r.at || len(m.draining) > 0 {
		return
	}
	if !slices.ContainsFunc(g.consoles, func(s step) bool { return s.at <= r.at && s.machine.template.Image == m.template.Image }) {
		g.violateAt(r.at, "console", "%s is destroyed, and nothing has read why it failed", m)
	}
}

// learnInstances takes in what the leader's status says of each instance.
func (w *world) learnInstances(instances []fleet.InstanceStatus) {
	for _, i := range instances {
		m := w.machines[i.ID]
		if m.rests = i.State == "standby"; m.rests && m.sheltered.cover(w.now()) {
			m.resting.begin(w.now())
		}
		if i.InService {
			m.offeredAt = w.now()
		}
		if m.tags[instance.TagWarming] != "" && m.endedAt() > w.now() && m.waivedAt > w.now() && len(m.unseen) == 0 {
			w.violate("pool", "%s is a node, although it is only warming", m)
		}
	}
}

// standbyRemedy returns how the user ends a standby, if there is one to end. A scaler has to come to rest beside it first.
func (u *user) standbyRemedy(g *group) func() {
	resting := filter(g.machinesIn(instant(u.now())), func(m *machine) bool { return m.rests })
	if len(resting) == 0 || g.status.Standby == 0 || !g.quorum && g.status.Phase != fleet.Steady {
		return nil
	}
	switch m := pick(u.choice, resting...); {
	case m.endedAt() > u.now():
		return func() { u.exitStandby(m) }
	case m.protected.cover(u.now()):
		return func() { u.unprotect(m) }
	default:
		return func() { u.replace(m, false) }
	}
}
