package simulation

import "slices"

// checkStack holds a group to the order that its dependencies ask for.
func (g *group) checkStack() {
	if g.needs == nil {
		return
	}
	for i, l := range g.launchOrder {
		if i == 0 || g.launchOrder[i-1].life != l.life {
			g.checkFirstLaunch(l)
		}
		for _, s := range g.sequences {
			if l.life == s.life && l.template.Image == s.image {
				g.checkSequence(l, s)
			}
		}
	}
	for _, w := range g.wishes {
		if w.presence == active && w.lasted.to-w.lasted.from > 2 && !slices.ContainsFunc(g.needs.wishesIn(instant(w.lasted.from+1)), func(w *wish) bool { return w.presence == active }) {
			g.violateAt(w.lasted.from, "order", "%s is let go, although %s needs it", g.needs.name, g.name)
		}
	}
	for _, r := range g.removals {
		if m := r.machine; m.group == g.needs && m.establishedAt < r.at && (len(m.draining) == 0 || m.draining[0].from == r.at) {
			g.needs.checkDecision(r.at, func(at moment, w *wish) *offence { return g.checkOutlasted(m, at, w) })
		}
	}
}

func within(moments []moment, window span) bool {
	return slices.ContainsFunc(moments, func(t moment) bool { return window.from <= t && t <= window.to })
}

// mayHaveMet reports whether enough machines can have served in the window for a wish to be met.
func (g *group) mayHaveMet(w *wish, window span) bool {
	window.from = g.sight(window.from).from
	return w.presence == active && w.desired() <= count(g.machinesIn(window), func(m *machine) bool {
		return g.quorum && m.mayStandBy(window) || m.mayBeCurrent(w) && m.firstServedAt() <= window.to
	})
}

// ranBefore reports a group that had machines when it was created or soon after, and so is not new.
func (g *group) ranBefore(l *life, t moment) bool {
	return slices.ContainsFunc(g.everyMachine(), func(m *machine) bool {
		return (m.launch == nil || m.launch.life != l) && m.createdAt <= t && m.goneAt >= g.sight(l.began).from
	})
}

func (g *group) checkFirstLaunch(l *launch) {
	window := span{l.life.began, l.at}
	met := slices.ContainsFunc(g.needs.wishesIn(window), func(w *wish) bool { return g.needs.mayHaveMet(w, window) })
	if !met && !within(g.promotions, window) && !g.ranBefore(l.life, l.at) {
		g.violateAt(l.at, "order", "%s is first launched, although %s has not been healthy", g.name, g.needs.name)
	}
}

// checkSequence requires the earlier group to have met what that apply asked of it, or what a later one did.
func (g *group) checkSequence(l *launch, s sequence) {
	window := span{s.at, l.at}
	for between := g; between != s.earlier; between = between.needs {
		if within(between.promotions, window) {
			return
		}
	}
	onlyJoins := g.quorum && slices.ContainsFunc(g.wishesIn(window), func(w *wish) bool { return w.hasImage(s.image) && g.onlyJoins(w, s.image) })
	if within(g.undos, window) || onlyJoins || s.image == s.life.firstImage && g.ranBefore(s.life, l.at) {
		return
	}
	asked := map[*revision]bool{}
	for _, w := range s.earlier.wishesIn(window) {
		reapplied := w.lasted.from >= s.at && slices.ContainsFunc(g.applies, func(at span) bool { return at.from > s.at && at.to >= w.lasted.from && at.from <= l.at })
		if asked[w.revision] = asked[w.revision] || w.hasImage(s.earlierImage) || reapplied; asked[w.revision] && s.earlier.mayHaveMet(w, window) {
			return
		}
	}
	g.violateAt(l.at, "order", "image %d is launched for %s, although %s has not got to image %d", s.image, g.name, s.earlier.name, s.earlierImage)
}

// checkOutlasted judges the removal of a machine of the group that this one needs.
func (g *group) checkOutlasted(m *machine, at moment, w *wish) *offence {
	now := instant(at)
	// A commit may take no time, and the removals that follow from it then share its instant.
	ordered := w.presence == leaving || w.lasted.to == at && g.needs.wishAt(at).presence == leaving
	if !ordered || within(g.needs.promotions, span{w.life.began, at}) ||
		slices.ContainsFunc(g.wishesIn(now), func(w *wish) bool { return w.presence == absent }) {
		return nil
	}
	if left := filter(g.machinesIn(now), func(m *machine) bool {
		return (m.destroySentAt > at || len(m.omitted) == 0 && !m.hidden) && m.known(now)
	}); len(left) > 0 {
		return offend("order", "%s is removed for the destroy of %s, although %s still has %v", m, g.needs.name, g.name, left)
	}
	return nil
}
