package simulation

import (
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// checkPoolStep makes sure that an instance serves only out of the pool, and rests only once it is known to work.
func (g *group) checkPoolStep(s step) {
	m := s.machine
	if endedAt, ended := g.election.endedAt[s.term]; ended && endedAt <= s.at || m.waivedAt <= s.at {
		return
	}
	switch {
	case m.inPool && (s.verb == finish || s.verb == afterHealthy):
		g.violateAt(s.at, "pool", "%s is sent for %s, which is in the pool", s.verb, m)
	case m.inPool && s.verb == powerOff && m.predecessor == nil && !m.mayHaveWorked(s.at):
		g.violateAt(s.at, "pool", "%s is stopped before it has been healthy", m)
	case s.verb == powerOn && m.establishedAt < s.at:
		g.violateAt(s.at, "pool", "%s is started, although it has served since it was last in the pool", m)
	}
}

func (m *machine) mayHaveWorked(t moment) bool {
	return m.runningAt <= t && m.runningAt < m.impairedAt && m.mayPass(span{m.runningAt, t})
}

// checkPoolLaunch holds a launch for the pool to G2 and G9.
func (g *group) checkPoolLaunch(l *launch) {
	g.checkAllowed(l.sending, "a launch is sent")
	g.checkDecision(l.at, func(at moment, w *wish) *offence {
		if !g.mayBeProven(w.life, l.template.Image, at) {
			return offend("G9", "image %d is launched for the pool, although it is not proven", l.template.Image)
		}
		return nil
	})
	for _, m := range l.machines {
		window := span{g.decidedIn(l.at).from, m.createdAt}
		held := filter(g.pool, func(other *machine) bool {
			leaving := other.take != nil && other.take.at <= m.createdAt || other.destroyedAt <= m.createdAt || other.draining.touch(window)
			// One that returns is welcome whatever has been launched, since it displaces another.
			returning := other.predecessor != nil && other.createdAt >= window.from
			return other.createdAt <= m.createdAt && m.createdAt < other.goneAt && other.known(window) && !leaving && !returning
		})
		if most := highest(g.wishesIn(window), (*wish).pool); slices.Contains(held, m) && len(held) > most {
			g.violateAt(m.createdAt, "G2", "the pool of %s may have %d instances, and has %v", g.name, most, held)
		}
	}
}

// checkTake makes sure that no instance of another image leaves the pool once the wanted one is rolled out.
func (g *group) checkTake(l *launch, at moment, w *wish) *offence {
	rolledOut := slices.ContainsFunc(g.claims, func(c claim) bool {
		return w.triedSince < c.at && c.at <= at && c.firstHand && c.phase == fleet.Steady && slices.ContainsFunc(g.machinesIn(instant(c.at)), func(m *machine) bool {
			return m.establishedAt < c.at && m.surelyCurrent(w) && m.healthyAll(g.sight(c.at)) && m.known(instant(c.at)) && m.disturbedAt > c.at
		})
	})
	if rolledOut && !w.hasImage(l.template.Image) {
		return offend("pool", "an instance of image %d is started, although that is outdated", l.template.Image)
	}
	return nil
}

// unpooled says how the pool of a steady group is not yet as it should be, if it is not.
func (g *group) unpooled(w *wish) string {
	now := instant(g.now())
	held := filter(g.everyMachine(), func(m *machine) bool {
		return (m.inPool || m.mayBeInPool(g.now())) && m.goneAt > g.now() && m.known(now) && !m.hidden
	})
	// Only then is the revision surely proven, and fit to fill the pool from.
	proven := !w.vague && !w.has(g.broken) && !w.has(func(s slot) bool {
		return !slices.ContainsFunc(g.machinesIn(now), func(m *machine) bool {
			return m.launch != nil && m.provider == s.provider && m.template == s.template && m.surelyCurrent(w) && m.standby == nil
		})
	})
	uncounted := count(g.everyMachine(), func(m *machine) bool { return m.stateAt(g.now()) == instance.Stopped && !m.known(now) })
	switch {
	case len(held) > w.pool() || proven && len(held)+uncounted < w.pool():
		return fmt.Sprintf("has %v in a pool of %d", held, w.pool())
	case proven && slices.ContainsFunc(held, func(m *machine) bool { return m.stateAt(g.now()) != instance.Stopped || !m.mayBeCurrent(w) }):
		return fmt.Sprintf("has %v in its pool, not all stopped and up to date", held)
	}
	return ""
}

// mayBeInPool reports a machine that was started and stopped again by t, perhaps before any core saw it run.
func (m *machine) mayBeInPool(t moment) bool {
	return m.predecessor != nil && m.stoppedAt <= t && m.establishedAt == never
}
