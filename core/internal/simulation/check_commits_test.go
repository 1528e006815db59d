package simulation

import (
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// checkCommit judges what one commit does to a group. old is nil for a new one.
func (w *world) checkCommit(from *process, old, g *fleet.Group, requested bool) {
	if g.Life != fleet.Removed && (g.Revision(g.Target) == nil || g.Revision(g.Stable) == nil) {
		w.violate("G6", "%s has lost revision %d or %d", g.Name, g.Target, g.Stable)
		return
	}
	if old == nil {
		return
	}
	w.checkDurability(old, g, requested)
	var removed []*machine
	for _, intent := range g.Intents {
		was := intentByID(old, intent.ID)
		begins := was == nil || was.Stage != intent.Stage
		if begins && g.Paused && old.Paused && (was == nil || intent.Stage == fleet.StageDestroy) {
			w.violate("G6", "%s is paused, yet a %s goes ahead", g.Name, intent.Kind)
		}
		switch {
		case intent.Stage == fleet.StageCreate:
			if begins {
				w.checkListed(from, intent, intent.Provider)
			}
			w.allowLaunch(g, intent)
		case begins && (intent.Stage == fleet.StageDrain || intent.Stage == fleet.StageDestroy):
			for provider := range g.Scopes {
				w.checkListed(from, intent, provider)
			}
			removed = append(removed, w.takeRemoval(g, intent)...)
		}
	}
	for _, m := range removed {
		w.checkRemoval(old, g, m)
	}
}

// takeRemoval returns the machines that an intent begins to drain or destroy, and holds it to G1.
func (w *world) takeRemoval(g *fleet.Group, intent fleet.Intent) (machines []*machine) {
	for _, id := range intent.Instances {
		m := w.machine(id)
		if m == nil || m.group != g.Name {
			w.violate("G1", "%s means to remove %s, which is not its own", g.Name, id)
			continue
		}
		if intent.Stage == fleet.StageDestroy {
			m.doomedAt = min(m.doomedAt, w.now())
		}
		machines = append(machines, m)
	}
	return machines
}

// checkListed is G5: a provider whose latest list failed authorises nothing.
func (w *world) checkListed(from *process, intent fleet.Intent, name string) {
	for p, since := range from.listFailedAt {
		// A commit that was held up was decided earlier, and its sender has abdicated since.
		if p.name == name && since < w.now() && since < intent.StageAt.Sub(w.epoch) {
			w.violate("G5", "a %s goes ahead although lists of %s have failed since %.3f", intent.Kind, name, since.Seconds())
		}
	}
}

// checkDurability is G6: what was asked for changes only at a user's request, or by a revert that the
// policy allows. user.request has checked that it was stored when it was acknowledged.
func (w *world) checkDurability(old, g *fleet.Group, requested bool) {
	reverted := old.Rolling() && old.Policy.Update.AutoRevert && g.Reverted != nil && g.Reverted.Change == old.Change
	switch {
	case g.Generation == old.Generation && old.Life == fleet.Leaving && g.Life == fleet.Removed:
		w.checkDestroyed(old)
	case g.Generation == old.Generation && (g.Target != old.Target || wishes(g) != wishes(old)):
		w.violate("G6", "%s went from revision %d, %s to revision %d, %s unasked", g.Name, old.Target, wishes(old), g.Target, wishes(g))
	case g.Generation == old.Generation:
		for _, mark := range old.Marks {
			m, kept := w.machine(mark.ID), markOn(g, mark.ID)
			if m != nil && w.now() < m.goneAt && (kept.Protected != mark.Protected || kept.Replace != mark.Replace) {
				w.violate("G6", "%s has lost its mark %+v", m, mark)
			}
		}
	case g.Generation != old.Generation+1:
		w.violate("G6", "%s went from generation %d to %d", g.Name, old.Generation, g.Generation)
	case !requested && (!reverted || wishes(g) != wishes(old)):
		w.violate("G6", "nobody asked for generation %d of %s", g.Generation, g.Name)
	}
}

// wishes sums up what only a user may change.
func wishes(g *fleet.Group) string { return fmt.Sprint(g.Life, " ", g.Size, g.Paused) }

// checkDestroyed makes sure that a group is not forgotten while it has machines.
func (w *world) checkDestroyed(g *fleet.Group) {
	left := slices.DeleteFunc(w.machinesOf(g.Name, w.now()), func(m *machine) bool { return m.stray || m.destroyedAt != never })
	if len(left) > 0 {
		w.violate("G8", "%s is called destroyed, but %v is left", g.Name, left)
	}
}
