package simulation

import (
	"slices"
	"time"
)

// judge holds the whole record of a run to the guarantees. Remuda can act only on what it could have
// observed, so each doubt about that is settled its way.
func (w *world) judge() {
	for _, g := range w.groups {
		for _, m := range g.everyMachine() {
			m.closeAbsence()
		}
		g.findDelays()
	}
	for _, s := range w.steps {
		w.checkStep(s)
	}
	for _, r := range w.removals {
		if g := r.machine.group; g != nil && !r.machine.inPool {
			g.checkRemoval(r)
		}
	}
	for _, g := range w.groups {
		for _, l := range g.launchOrder {
			if l.forPool {
				g.checkPoolLaunch(l)
			} else {
				g.checkLaunch(l)
			}
		}
		for _, h := range g.handovers {
			g.checkDecision(h.at, func(at moment, w *wish) *offence { return g.checkHandover(h, at, w) })
		}
		g.checkGate()
		g.checkUpkeep()
		g.checkStack()
		g.checkRetirements()
		g.checkRollouts()
		g.checkClaims()
	}
}

// offence is a guarantee that is broken, and how.
type offence struct {
	promise, format string
	args            []any
}

func offend(promise, format string, args ...any) *offence { return &offence{promise, format, args} }

// checkDecision passes something that was first sent at t if it was right at any moment at which it can have
// been decided, by any wish that may have been in force then.
func (g *group) checkDecision(t moment, check func(at moment, w *wish) *offence) {
	var first *offence
	for _, at := range slices.Backward(g.decisions(g.decidedIn(t))) {
		for _, w := range g.wishesIn(instant(at)) {
			o := check(at, w)
			if o == nil {
				return
			}
			if first == nil {
				first = o
			}
		}
	}
	g.violateAt(t, first.promise, first.format, first.args...)
}

// sight returns the stretch of the past that a leader may still take for the present at t: what happened
// earlier has had time to show in a list and then in a probe.
func (g *group) sight(t moment) span {
	var delay time.Duration
	for _, p := range g.providers {
		if slices.ContainsFunc(g.wishes, func(w *wish) bool { return w.lasted.from <= t && w.uses(p) }) {
			lag := p.info.ListLag
			if p.abilities.Watch && p.watchFaults.touch(span{t - lag - p.poll - 2*maxLatency, t}) {
				lag *= 2 // no list overrules a watch's last word until the lag has passed again
			}
			delay = max(delay, lag+p.poll+2*maxLatency)
		}
	}
	if g.probed {
		delay += probeInterval + 2*maxLatency
	}
	return g.lookBack(t, delay)
}

// lookBack returns so much time up to t, not counting any that a core spent frozen.
func (w *world) lookBack(t moment, d time.Duration) span {
	window := span{t - d, t}
	for _, freeze := range slices.Backward(w.freezes) {
		if freeze.from <= t && freeze.to > window.from {
			window.from = min(window.from, freeze.from-d)
		}
	}
	return window
}

// known reports a machine that a leader must have known of throughout the window. One that Remuda did not
// launch, or has had reason to forget, may be at a provider where nothing looks for it.
func (m *machine) known(window span) bool {
	// After five tries a launch may be given up with no answer, and then nothing can tell of a hidden machine.
	if m.waivedAt <= window.to || m.hidden && m.launch.repeats >= 4 || m.unseen.touch(span{window.from - time.Nanosecond, window.to}) {
		return false
	}
	return !slices.ContainsFunc(m.group.wishesIn(window), func(w *wish) bool {
		regular := len(m.unseen) == 0 && m.launch.life == w.life
		return !regular && !w.uses(m.provider)
	})
}

// checkStep is G1 and, for a paused group, G6. It also holds after_destroy to its name.
func (w *world) checkStep(s step) {
	m, g := s.machine, s.machine.group
	if g == nil || m.launch == nil && s.at < m.adoptedAt {
		w.violateAt(s.at, "G1", "%s is sent for %s, which is no instance of a group", s.verb, m)
		return
	}
	g.checkAllowed(s.sending, string(s.verb)+" is sent for "+m.id)
	g.checkPoolStep(s)
	if s.verb == afterDestroy && m.goneAt > s.at && !m.hidden && m.waivedAt > s.at && !m.unseen.touch(span{0, s.at}) {
		w.violateAt(s.at, "hooks", "after_destroy is run for %s, which still exists", m)
	}
}

func (g *group) checkAllowed(s sending, what string) {
	if endedAt, ended := g.election.endedAt[s.term]; ended && endedAt <= s.at {
		if s.at > endedAt+lease {
			g.violateAt(s.at, "G6", "%s by a core whose term ended at %.3f", what, endedAt.Seconds())
		}
		return
	}
	switch wishes := g.wishesIn(instant(s.at)); {
	case !slices.ContainsFunc(wishes, func(w *wish) bool { return w.presence != absent }):
		g.violateAt(s.at, "G1", "%s, although %s was released or destroyed", what, g.name)
	case !slices.ContainsFunc(wishes, func(w *wish) bool { return !w.paused }):
		g.violateAt(s.at, "G6", "%s, although %s is paused", what, g.name)
	}
}
