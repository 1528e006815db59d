package simulation

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// allowLaunch notes how far a launch that awaits its answer may take its group. One that has become
// unwanted is finished and then destroyed, so it is held to the largest size that it has known.
func (w *world) allowLaunch(g *fleet.Group, intent fleet.Intent) {
	record := w.books.launches[intent.ID]
	if record == nil {
		record = &launchRecord{openedAt: intent.CreatedAt.Sub(w.epoch), scopes: g.Scopes}
		w.books.launches[intent.ID] = record
	}
	ceiling := g.Desired()
	if g.Life == fleet.Active && w.replacing(g) {
		ceiling += g.Policy.Update.MaxSurge.RoundedUp(g.Size)
	}
	record.ceiling = max(record.ceiling, ceiling)
}

// replacing reports whether a scaler may have a reason to surge.
func (w *world) replacing(g *fleet.Group) bool {
	rebalances := g.Policy.RebalanceAfter > 0 && len(g.Revision(g.Target).Slots) > 1
	// While lists fail, a machine that has gone is taken to be as it was last seen.
	return rebalances || slices.ContainsFunc(w.machinesOf(g.Name, w.sight(g).from-longestFault), func(m *machine) bool {
		return !w.upToDate(m, g) || markOn(g, m.id).Replace
	})
}

// checkCreation holds a machine that has just been created to G2 and G3.
func (w *world) checkCreation(m *machine) {
	record, g := w.books.launches[m.tags[instance.TagLaunch]], w.books.groups[m.group]
	if record == nil || g == nil || m.tags[instance.TagCluster] != cluster {
		w.violate("G1", "%s is created with no intent in the ledger, with %v", m, m.tags)
		return
	}
	if m.stray {
		return
	}
	live := slices.DeleteFunc(w.machinesOf(m.group, w.now()), func(other *machine) bool {
		// A stray counts like any other machine once the group has had sight of it.
		return other.stray && (other.listedAt >= record.openedAt || record.scopes[other.provider.name] == "")
	})
	if m.member != "" {
		if twins := slices.DeleteFunc(live, func(other *machine) bool { return other.member != m.member }); len(twins) > 1 {
			w.violate("G3", "a member has the instances %v", twins)
		}
		return
	}
	if live = slices.DeleteFunc(live, func(other *machine) bool { return other.destroyedAt != never }); len(live) > record.ceiling {
		w.violate("G2", "%s may have %d instances, and has %v", m.group, record.ceiling, live)
	}
}

// checkRetirement makes sure that what a member keeps is not set aside while it has an instance.
func (w *world) checkRetirement(group, member string, call arrival) {
	for _, m := range w.machinesOf(group, w.now()) {
		if m.member == member && !m.stray && !call.abandoned {
			w.violate("G3", "%s is retired while %s exists", member, m)
		}
	}
}

// upToDate compares values, and not hashes, so that it is a second opinion on G7.
func (w *world) upToDate(m *machine, g *fleet.Group) bool {
	target := g.Revision(g.Target)
	return fleet.RestartOf(m.tags[instance.TagRevision]) >= target.Restart && slices.ContainsFunc(target.Slots, func(slot fleet.Slot) bool {
		return (m.member == "" || slot.Name == m.member) && slot.Provider == m.provider.name && w.templateOf(slot.Template) == m.template
	})
}
