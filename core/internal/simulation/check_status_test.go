package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// followerLag is how much older a status may be on a core that does not lead: the silence after which it
// becomes unknown, the time that a deposed leader may go on speaking, and the lag of the state.
const followerLag = 15*time.Second + lease + gossipLag

// checkClaims holds to G8 each time that a core called the group steady.
func (g *group) checkClaims() {
	for _, c := range g.claims {
		if c.phase != fleet.Steady {
			continue
		}
		sight, current := g.sight(c.at), instant(c.at)
		if !c.firstHand {
			sight = g.lookBack(c.at, c.at-sight.from+followerLag)
			current = sight
		}
		flaw := fmt.Sprintf("generation %d is not what is wanted", c.generation)
		for _, w := range g.wishesIn(current) {
			if w.generation == c.generation && w.presence == active && !w.paused && flaw != "" {
				flaw = g.unsteady(w, sight)
			}
		}
		if flaw != "" {
			g.violateAt(c.at, "G8", "%s calls %s steady, but %s", c.core, g.name, flaw)
			return
		}
	}
}

// unsteady says why a group cannot have looked as it should at any time in the window, if it cannot.
func (g *group) unsteady(w *wish, window span) string {
	machines := g.machinesIn(window)
	good := filter(machines, func(m *machine) bool {
		remembered := !m.unseen.touch(span{0, window.to}) && m.waivedAt > window.to
		overdue := slices.Concat(m.unwanted, m.sheltered).enclose(instant(w.lasted.from+1)) && remembered ||
			w.maxAge > 0 && window.from-m.createdAt > w.maxAge && len(m.protected) == 0 && !g.mayTrip(window)
		return m.mayBeCurrent(w) && !overdue && (m.destroySentAt >= window.from || !remembered) &&
			m.mayRun(window) && m.mayPass(window) && m.mayBeReady(window) && m.mayBeRegistered(window)
	})
	present := filter(machines, func(m *machine) bool {
		returning := w.reuse && m.offeredAt < window.from // to the pool, though no call has said so yet
		return !returning && m.createdAt < window.from && m.goneAt > window.to && m.known(window) && !m.mayStandBy(window) && !m.mayBeInPool(window.to)
	})
	switch {
	case len(good) < w.desired() || g.quorum && len(membersOf(good)) < w.desired():
		return fmt.Sprintf("only %v are in service and up to date, of %d", good, w.desired())
	case len(present) > w.desired():
		return fmt.Sprintf("it has %v, and wants %d", present, w.desired())
	}
	return ""
}

// mayTrip reports whether the breaker, which holds up expiry too, can be open at the end of the window.
func (g *group) mayTrip(window span) bool {
	window.from -= 4 * probeInterval
	return g.blackouts.touch(window) || count(g.machinesIn(window), func(m *machine) bool { return !m.healthyAll(window) }) > 1
}

// checkDestroyed makes sure that a group is not forgotten while it has machines.
func (g *group) checkDestroyed() {
	now := instant(g.now())
	left := slices.DeleteFunc(g.everyMachine(), func(m *machine) bool {
		return m.goneAt <= now.to || len(m.unseen) > 0 || m.absence != nil || m.destroyedAt != never || !m.known(now)
	})
	if len(left) > 0 {
		g.violate("G8", "%s is called destroyed, but %v is left", g.name, left)
	}
}

// checkCleanedUp makes sure, once the group has settled, that each machine that served and has gone got its hooks.
func (g *group) checkCleanedUp() {
	for _, m := range g.machines {
		owed := g.hooked && m.successor == nil && m.establishedAt != never && m.waivedAt == never && len(m.unseen) == 0 && m.launch.life == g.wish().life
		if owed && m.goneAt < g.sight(g.now()).from && !m.done[afterDestroy] && g.wish().presence == active {
			g.violate("hooks", "%s has gone without its after_destroy", m)
		}
	}
}
