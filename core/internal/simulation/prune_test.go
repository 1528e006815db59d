package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

func (u *user) prune(g *group) { u.pruneTo(g, pick(u.choice, 0, 0, 0, 1, 2)) }

// pruneTo changes no wish, so every guarantee must hold as if it had not been asked.
func (u *user) pruneTo(g *group, keep int) {
	u.command(g, fleet.Command{Verb: fleet.VerbPrune, Keep: keep}, func(next *wish, _ fleet.GroupStatus) { next.life.pruned = true })
}

// pruneInMidRollout drops what a revert, an undo or an instance that lags behind would need.
func (u *user) pruneInMidRollout(g *group) {
	for range pick(u.choice, 1, 1, 2) {
		pick(u.choice, u.restart, u.undo, func(g *group) { u.applyImage(g, "") }, func(g *group) { u.applyImage(g, u.anyFlaw()) })(g)
		u.linger(10)
	}
	u.pruneTo(g, 0)
	if u.linger(15); u.choice.chance(0.4) {
		pick(u.choice, u.restart, u.undo)(g)
	}
}

// pruneAll requires a group at rest to lose the password of every image that it has left behind.
func (u *user) pruneAll(g *group) {
	var atRest bool
	u.locked(func() {
		w := g.wish()
		atRest = w.presence == active && !w.vague && w.maxAge == 0 && w.desired() > 0 && g.status.Rollout == nil
	})
	if !atRest {
		return
	}
	var left []string
	for until := u.now() + patience; u.now() < until && u.ctx.Err() == nil; u.pass(20 * time.Second) {
		u.pruneTo(g, 0)
		u.pass(time.Second)
		u.locked(func() { left = slices.DeleteFunc(g.storedPasswords(), g.needsPassword) })
		if len(left) == 0 {
			return
		}
	}
	u.locked(func() { u.violate("secrets", "%s is pruned, and the ledger still has %v", g.name, left) })
}

// needsPassword allows for a machine that has merely left the lists, which is remembered for a day in case it returns.
func (g *group) needsPassword(password string) bool {
	hasIt := func(w *wish) bool {
		return w.has(func(s slot) bool { return passwordOf(s.template.Image) == password })
	}
	return hasIt(g.wish()) || slices.ContainsFunc(g.everyMachine(), func(m *machine) bool {
		mayReturn := m.destroyedAt == never || !m.provider.listsGone || len(m.omitted) > 0
		// One that was made by hand has no image, and counts as the revision that it was found under.
		adopted := m.launch == nil && slices.ContainsFunc(g.wishesIn(span{m.adoptedAt, m.goneAt}), hasIt)
		// A revision is kept whole, and a quorum's may give other members another image.
		// A member that has retired also holds on to the last revision that had it.
		retired := g.quorum && g.wish().slots[m.member] == slot{}
		shares := slices.ContainsFunc(g.wishes, func(w *wish) bool {
			return (m.fits(w.revision, true) || retired && w.slots[m.member] != slot{}) && hasIt(w)
		})
		return (m.goneAt > g.now() || mayReturn) && (passwordOf(m.template.Image) == password || adopted || shares)
	})
}
