package simulation

import (
	"slices"
	"time"
)

// checkLaunch holds a launch to G5 and G9, and each machine that it made to G2 and G3.
func (g *group) checkLaunch(l *launch) {
	decided := g.decidedIn(l.at)
	g.checkAllowed(l.sending, "a launch is sent")
	if decided.from == l.at && slices.Contains(l.unlisted, l.provider) {
		g.violateAt(l.at, "G5", "a launch goes ahead although the last list of %s failed", l.provider.name)
	}
	g.checkDecision(l.at, func(at moment, w *wish) *offence { return g.checkTemplate(l, at, w) })
	if l.token == "" {
		g.checkDecision(l.at, func(at moment, w *wish) *offence { return g.checkTake(l, at, w) })
	}
	for _, m := range l.machines {
		window := span{decided.from, m.createdAt}
		if m.stray || m.waivedAt <= m.createdAt {
			continue
		}
		live := filter(g.machinesIn(instant(m.createdAt)), func(other *machine) bool { return other.known(window) })
		if g.quorum {
			g.checkIdentity(m, live)
		} else {
			g.checkSurplus(m, live, window)
		}
		g.checkSpread(m, live, window)
	}
}

// doubt names G10 in place of a guarantee that was broken by believing a list too soon.
func (g *group) doubt(promise string, live []*machine, t moment) string {
	if slices.ContainsFunc(live, func(m *machine) bool { return m.omitted.touch(g.sight(t)) }) {
		return "G10"
	}
	return promise
}

func (g *group) checkIdentity(m *machine, live []*machine) {
	if twins := filter(live, func(other *machine) bool { return other.member == m.member }); len(twins) > 1 {
		g.violateAt(m.createdAt, g.doubt("G3", twins, m.createdAt), "a member has the instances %v", twins)
	}
}

// checkSurplus holds a launch to the largest size that it has known, since one that has become unwanted
// is finished and then destroyed.
func (g *group) checkSurplus(m *machine, live []*machine, window span) {
	live = filter(live, func(other *machine) bool {
		return other.destroyedAt > m.createdAt && !other.mayStandBy(window) && !other.mayBeInPool(m.createdAt)
	})
	ending := count(live, func(other *machine) bool { return other.ending(m.createdAt) })
	ceiling := highest(g.wishesIn(window), func(w *wish) int {
		if len(live) > w.size && g.replacing(w, window) {
			return w.size + w.allowedSurge() + min(ending, w.size)
		}
		return w.size
	})
	if len(live) > ceiling {
		g.violateAt(m.createdAt, g.doubt("G2", live, m.createdAt), "%s may have %d instances, and has %v", g.name, ceiling, live)
	}
}

// replacing reports whether a scaler may have a reason to surge.
func (g *group) replacing(w *wish, window span) bool {
	// While lists fail, a machine that has gone is taken to be as it was last seen.
	window.from = g.sight(window.from).from - longestFault
	return w.rebalanceAfter > 0 && len(w.slots) > 1 || slices.ContainsFunc(g.machinesIn(window), func(m *machine) bool {
		return !m.needed(w, window.to) || m.unwanted.touch(window)
	})
}

// checkRetirements makes sure that what a member keeps is not set aside while it has an instance.
func (g *group) checkRetirements() {
	for _, r := range g.retirements {
		for _, m := range g.machinesIn(instant(r.at)) {
			if m.member == r.member && len(m.unseen) == 0 && m.known(instant(r.at)) {
				g.violateAt(r.at, "G3", "%s is retired while %s exists", r.member, m)
			}
		}
	}
}

// checkResize holds a size that the autoscaler has chosen to what its metric has said.
func (g *group) checkResize(window span, w *wish, size int) {
	demand := func(from, to moment) int {
		return highest(g.readings, func(r reading) int {
			if from < r.at && r.at <= to {
				return r.demand
			}
			return 0
		})
	}
	// A new group starts at the number of instances that it finds.
	found := count(g.machines, func(m *machine) bool { return m.launch == nil || m.launch.life != w.life })
	switch {
	case size < g.minSize || size > g.maxSize:
		g.violate("autoscaling", "%s is sized %d, outside its bounds", g.name, size)
	case size > w.size && size > max(found, demand(window.from-time.Second, window.to)):
		g.violate("autoscaling", "%s grows from %d to %d, which its metric does not ask for", g.name, w.size, size)
	case size < min(w.size, demand(window.to-scaleInAfter, window.from-1)):
		g.violate("autoscaling", "%s shrinks from %d to %d, although it has lately needed more", g.name, w.size, size)
	}
}
