package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// hearsay is how much older a status may be on a core that does not lead: the silence after which it
// becomes unknown, the time that a deposed leader may go on speaking, and the lag of the state.
const hearsay = 15*time.Second + lease + gossipLag

// readStatuses holds what every core says to G8.
func (w *world) readStatuses() {
	for _, p := range w.awake() {
		leading, groups := p.leading(), p.engine.Status().Groups
		w.locked(func() {
			for _, status := range groups {
				w.checkStatus(p, status, leading && w.election.holder == p)
			}
		})
	}
}

func (w *world) checkStatus(p *process, status fleet.GroupStatus, firstHand bool) {
	if said := string(status.Phase) + ": " + status.Reason; firstHand && said != w.books.lastSaid[status.Name] {
		w.books.lastSaid[status.Name] = said
		w.note("status: %s is %s", status.Name, said)
	}
	if status.Phase != fleet.Steady {
		if status.Reason == "" {
			w.violate("G8", "%s calls %s %s, and gives no reason", p.name, status.Name, status.Phase)
		}
		return
	}
	v := w.books.version(status.Name, status.Generation)
	if v == nil || v.group.Life != fleet.Active || firstHand && v.lasted.to != never {
		w.violate("G8", "%s calls %s steady at generation %d, which is not what is wanted", p.name, status.Name, status.Generation)
		return
	}
	g := w.books.groups[status.Name]
	var sight span
	if firstHand {
		sight = w.sight(g)
	} else {
		g = new(*v.group)
		g.Scopes = nil // which providers it was looking at by then is not known
		sight = w.lookBack(w.now() - w.sight(g).from + hearsay)
	}
	if v.lasted.to < sight.from {
		w.violate("G8", "%s still calls %s steady at generation %d", p.name, status.Name, status.Generation)
	} else if flaw := w.unsteady(g, sight); flaw != "" {
		w.violate("G8", "%s calls %s steady, but %s", p.name, status.Name, flaw)
	}
}

// unsteady says why a group cannot have looked as it should at any time in the window, if it cannot.
func (w *world) unsteady(g *fleet.Group, window span) string {
	var good, present []*machine
	places := map[string]bool{}
	for _, m := range w.machinesOf(g.Name, window.from) {
		if w.upToDate(m, g) && m.doomedAt >= window.from && m.mayServe(window, healthCheck(g) != nil) {
			good, places[m.member] = append(good, m), true
		}
		// A stray may have come to a provider that the group has left, where nothing looks for it.
		if m.createdAt < window.from && m.goneAt > window.to && (!m.stray || g.Scopes[m.provider.name] != "") {
			present = append(present, m)
		}
	}
	vacant := g.Policy.Kind == fleet.Quorum && slices.ContainsFunc(g.Revision(g.Target).Slots, func(slot fleet.Slot) bool { return !places[slot.Name] })
	switch {
	case len(good) < g.Desired() || vacant:
		return fmt.Sprintf("only %v are available and up to date, of %d", good, g.Desired())
	case len(present) > g.Desired():
		return fmt.Sprintf("it has %v, and wants %d", present, g.Desired())
	}
	return ""
}
