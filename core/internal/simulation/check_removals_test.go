package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// sight returns the stretch of the past, up to now, that a leader may still take for the present: what
// happened earlier has had time to show in a list and then in a probe. A group without scopes may be anywhere.
func (w *world) sight(g *fleet.Group) span {
	var delay time.Duration
	for _, p := range w.providers {
		if g.Scopes == nil || g.Scopes[p.name] != "" {
			delay = max(delay, p.info.ListLag+p.poll+2*maxLatency)
		}
	}
	if healthCheck(g) != nil {
		delay += probeInterval + 2*maxLatency
	}
	return w.lookBack(delay)
}

// lookBack returns the last so much time, not counting any that a core spent frozen.
func (w *world) lookBack(d time.Duration) span {
	window := span{w.now() - d, w.now()}
	for _, freeze := range slices.Backward(w.freezes) {
		if freeze.to > window.from {
			window.from = min(window.from, freeze.from-d)
		}
	}
	return window
}

// checkRemoval holds the drain or the destroy of a machine to G4 and G7, at the moment that its intent is
// recorded. Remuda can act only on what it could have observed by then, so each doubt is settled its way:
// the victim is healthy only if it has been for all of that sight, and others cover for it if they were
// available at any moment of it.
func (w *world) checkRemoval(old, g *fleet.Group, victim *machine) {
	mark, sight := markOn(g, victim.id), w.sight(g)
	if mark.Protected && victim.goneAt > w.now() {
		w.violate("G6", "%s is removed although it is protected", victim)
	}
	overruled := g.Life == fleet.Leaving || mark.Force
	knownHealthy := victim.healthyAll(g, sight) && !victim.hidden && !w.unfinished(old, victim) && !w.looksUnhealthy(old, victim, sight)
	if overruled || !knownHealthy {
		return
	}
	needless := w.upToDate(victim, g) && !mark.Replace
	// A group whose probes all fail looks down, and a person's change may be the cure. So that goes ahead
	// in the dark: in a scaler within its budget, and in a quorum for one member at a time.
	cure := !needless && w.blind(g, sight)
	cover := slices.DeleteFunc(w.machinesOf(g.Name, sight.from), func(m *machine) bool {
		return isRemoval(intentOn(g, m)) || m.doomedAt != never || !m.mayServe(sight, healthCheck(g) != nil && !cure)
	})
	if g.Policy.Kind == fleet.Quorum {
		if !cure || count(g.Intents, func(intent fleet.Intent) bool { return isRemoval(&intent) }) > 1 {
			w.checkMajority(g, victim, cover, needless)
		}
		return
	}
	_, unavailable := g.Policy.Update.Budget(g.Size)
	switch {
	case len(cover) < g.Size-unavailable:
		w.violate("G4", "removing the healthy %s leaves %s only %v, of %d less %d", victim, g.Name, cover, g.Size, unavailable)
	case len(cover) < g.Size && needless:
		w.violate("G7", "%s is removed although it is healthy, up to date and needed beside %v", victim, cover)
	}
}

// unfinished reports a machine that is not available yet, since its launch awaits the answer to Finish.
func (w *world) unfinished(g *fleet.Group, m *machine) bool {
	for _, intent := range g.Intents {
		if intent.Kind == fleet.Launch && m.provider.abilities.Finish && slices.Contains(intent.Instances, m.id) {
			return m.finishedIn != w.election.term || m.finishedAt <= intent.StageAt.Sub(w.epoch) || m.finishedAt == w.now()
		}
	}
	return false
}

// blind reports a group whose probes have been cut off within sight.
func (w *world) blind(g *fleet.Group, sight span) bool {
	return healthCheck(g) != nil && w.blackouts.touch(sight)
}

// looksUnhealthy reports a healthy machine that a prober which is cut off cannot tell from a sick one:
// it has never been in service, or too few others fail with it to trip the repair breaker.
func (w *world) looksUnhealthy(g *fleet.Group, m *machine, sight span) bool {
	if !w.blind(g, sight) {
		return false
	}
	inService := func(m *machine) bool { return intentOn(g, m) == nil && m.endedAt() > w.now() && m.listedAt < w.now() }
	return !inService(m) || count(w.machinesOf(g.Name, w.now()), inService) <= max(1, g.Policy.MaxUnhealthy.RoundedDown(g.Desired()))
}

func (w *world) checkMajority(g *fleet.Group, victim *machine, cover []*machine, needless bool) {
	healthy := map[string]bool{}
	for _, m := range cover {
		healthy[m.member] = true
	}
	if healthy[victim.member] {
		return // a twin stays
	}
	voters := len(g.Seats)
	if g.Revision(g.Target).Slot(victim.member) == nil {
		voters--
	}
	// A quorum under three cannot lose a member and keep its majority, so it rolls singly.
	singly := len(g.Seats) < 3 && len(healthy) >= len(g.Seats)-1
	switch {
	case len(healthy) <= voters/2 && !singly:
		w.violate("G4", "removing the healthy %s leaves %s only %v, of %d members", victim, g.Name, cover, voters)
	case needless:
		w.violate("G7", "%s is removed although it is healthy and up to date", victim)
	}
}
