package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// patience is how long the fleet may take to settle. It is well above the longest backoff.
const patience = 30 * time.Minute

// settle stops the faults, and requires every group to end up as the ledger wants it. The user steps in
// only where the cloud or the ledger shows that a person is needed, so a group that blocks for no good
// reason, or that cannot be got going again, fails.
func (w *world) settle() {
	w.locked(w.calm)
	for deadline := w.now() + patience; w.pass(time.Second); {
		unsettled := "no core leads"
		for _, p := range w.awake() {
			if p.leading() {
				unsettled = w.tend(p.engine.Status().Groups)
			}
		}
		if unsettled == "" {
			return
		}
		if w.now() > deadline {
			w.locked(func() { w.violate("liveness", "%s after the faults stopped, %s", patience, unsettled) })
		}
	}
}

// tend helps the groups that need it, and says what has not settled yet.
func (w *world) tend(statuses []fleet.GroupStatus) (unsettled string) {
	for _, b := range w.user.file {
		status := fleet.GroupStatus{Reason: "it has no status"}
		if i := slices.IndexFunc(statuses, func(s fleet.GroupStatus) bool { return s.Name == b.name }); i >= 0 {
			status = statuses[i]
		}
		var remedy func()
		w.locked(func() {
			g := w.books.groups[b.name]
			switch {
			case g == nil || w.inTransit > 0:
				unsettled = "a commit or a call is still on its way"
			case g.Life == fleet.Removed:
			case status.Phase != fleet.Steady:
				unsettled, remedy = b.name+" is "+string(status.Phase)+": "+status.Reason, w.remedy(b, g, status)
			default:
				if flaw := w.unsteady(g, span{w.now(), w.now()}); flaw != "" {
					unsettled = b.name + " is called steady, but " + flaw
				}
			}
		})
		if remedy != nil {
			remedy()
		}
	}
	return unsettled
}

// remedy returns what a person would have to do for a group, or nil if Remuda should manage alone.
func (w *world) remedy(b *block, g *fleet.Group, status fleet.GroupStatus) func() {
	order := func(command fleet.Command) func() { return func() { w.user.command(g.Name, command) } }
	mend := func() {
		b.version, b.flaw = b.version+1, ""
		w.user.apply(b, false)
	}
	protected := slices.IndexFunc(g.Marks, func(mark fleet.Mark) bool { return mark.Protected })
	switch {
	case g.Paused:
		return order(fleet.Command{Verb: fleet.VerbResume})
	case g.Life != fleet.Active:
		return nil
	case status.Rollout != nil && status.Rollout.AwaitingPromotion:
		return order(fleet.Command{Verb: fleet.VerbPromote})
	case w.flawed(g, g.Target) && w.beyondRevert(g):
		return mend
	case w.flawed(g, g.Stable) && g.Rolling() && g.Policy.Update.Canary > 0 && !g.Rollout.Promoted && g.Rollout.Failure == "":
		return order(fleet.Command{Verb: fleet.VerbPromote}) // all but the canaries are kept on the flawed template
	case status.Phase != fleet.Blocked:
		return nil
	case g.Rollout.Failure != "":
		return mend
	case protected >= 0:
		return order(fleet.Command{Verb: fleet.VerbUnprotect, Instance: g.Marks[protected].ID})
	}
	// Repair stops while too many are unhealthy, and one that will never recover then needs a person.
	for _, m := range w.machinesOf(g.Name, w.now()) {
		if m.endedAt() > w.now() && w.incurable(m, g) && !markOn(g, m.id).Force {
			return order(fleet.Command{Verb: fleet.VerbReplace, Instance: m.id, Force: true})
		}
	}
	return nil
}

func (w *world) incurable(m *machine, g *fleet.Group) bool {
	return m.impairedAt != never || healthCheck(g) != nil && m.sick.cover(never-1)
}

func (w *world) flawed(g *fleet.Group, revision int) bool {
	return slices.ContainsFunc(g.Revision(revision).Slots, func(slot fleet.Slot) bool { return w.templateOf(slot.Template).Flaw != "" })
}

// beyondRevert reports that going back would not rid a group of a flawed template.
func (w *world) beyondRevert(g *fleet.Group) bool {
	joins := g.Policy.Kind == fleet.Quorum && slices.ContainsFunc(g.Revision(g.Target).Slots, func(slot fleet.Slot) bool {
		return g.Revision(g.Stable).Slot(slot.Name) == nil
	})
	return joins || w.flawed(g, g.Stable)
}
