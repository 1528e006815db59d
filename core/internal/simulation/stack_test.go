package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

const balancerName = "lb"

// stack is a group's place in a chain of dependencies, and what the user has done about that.
type stack struct {
	// needs is the group that it depends on, or nil.
	needs *group
	// sequences are the images that one apply gave both to this group and to one before it.
	sequences []sequence
	// undos are when the user chose a revision by hand.
	undos []moment
}

// sequence is an image that may not be launched until an earlier group has its own.
type sequence struct {
	at                  moment
	life                *life
	image, earlierImage int
	earlier             *group
}

// drawChain returns the names of a stack's groups, each of which depends on the one before.
func drawChain(d dice) []string {
	return pick(d, []string{quorumName, scalerName}, []string{scalerName, quorumName}, []string{quorumName, scalerName, balancerName})
}

var stackEpisodes = []episode{
	{90, func(g *group) bool { return g.stacked }, (*user).rollStack},
	{15, func(g *group) bool { return g.stacked }, (*user).destroyStack},
}

// applyStack applies every group's block at once, with the given moves in place of their groups' earlier ones.
func (u *user) applyStack(moves ...fleet.Move) (applied bool) {
	p := u.leader()
	if p == nil {
		return false
	}
	u.look(false)
	var proposal fleet.Proposal
	requests := make([]*request, len(u.groups))
	u.locked(func() {
		deeds := u.sign("apply", u.groups...)
		for i, g := range u.groups {
			u.note("user: asks %s to apply %s, among all, at size %d, %v, %+v", p.name, g.name, g.file.size, g.file.slots(), g.file.limits)
			spec, moved, effect := g.spec(false), g.moved, g.applied(g.file)
			if j := slices.IndexFunc(moves, func(m fleet.Move) bool { return m.From == g.label }); j >= 0 {
				spec.Name, moved = moves[j].To, moves[j:j+1]
			}
			if i > 0 {
				spec.Policy.DependsOn = []string{proposal.Groups[i-1].Name}
			}
			requests[i] = &request{term: p.term, answeredAt: never, deed: deeds[i], effect: func(next *wish, status fleet.GroupStatus) {
				applied, g.label, g.moved = true, spec.Name, moved
				effect(next, status)
			}}
			g.pending, proposal.Groups, proposal.Moves = requests[i], append(proposal.Groups, spec), append(proposal.Moves, moved...)
		}
	})
	asked := u.now()
	receipts, err := u.submit(p, proposal)
	u.locked(func() {
		u.applies = append(u.applies, span{asked, u.now()})
		u.note("user: is told %v, %v", receipts, err)
		for i, g := range u.groups {
			u.signOff(requests[i].deed)
			switch requests[i].answeredAt = u.now(); {
			case err == nil && p.term == u.election.term:
				requests[i].receipt = &receipts[i]
			case isRefusal(err):
				g.pending = nil
			}
		}
	})
	for _, g := range u.groups {
		u.awaitOutcome(g)
	}
	return applied
}

// rollStack gives new images to the last group and to some before it, and may then interfere with one.
func (u *user) rollStack(g *group) {
	u.awaitCalm(g)
	changed := filter(u.groups, func(other *group) bool { return other.name != scalerName || len(u.groups) == 2 || u.choice.chance(0.5) })
	for _, other := range changed {
		if other.file.image, other.file.flaw = other.file.image+1, ""; u.choice.chance(0.15) {
			other.file.flaw = u.anyFlaw()
		}
	}
	asked := u.now()
	if u.applyStack() {
		u.locked(func() {
			for i, later := range changed {
				for _, earlier := range changed[:i] {
					later.sequences = append(later.sequences, sequence{asked, later.wish().life, later.file.image, earlier.file.image, earlier})
				}
			}
		})
	}
	u.linger(10)
	switch p := u.leader(); u.choice.IntN(5) {
	case 0:
		u.undo(u.groups[0])
	case 1:
		u.restart(g)
	case 2:
		onMachine(func(u *user, m *machine) { u.locked(func() { m.harm(vanishes) }) })(u, g)
	case 3:
		if p != nil {
			_ = p.engine.StepDown(u.ctx) // if it fails, there is merely no failover
		}
	}
	u.linger(40)
}

// destroyStack destroys each group without waiting for the one that needs it to go, and later starts afresh.
func (u *user) destroyStack(*group) {
	for _, g := range slices.Backward(u.groups) {
		u.destroy(g)
	}
	u.await(time.Minute, func() bool { return u.groups[0].wish().presence == absent })
	u.applyStack()
}

// learnRelay reports a generation that the apply of a later group has given this one, to pass a wait on.
func (g *group) learnRelay(window span, changes int64) bool {
	applying := func(other *group) bool {
		return other.needs == g && other.pending != nil && other.pending.deed != nil && other.pending.deed.action == "apply"
	}
	if changes != 1 || g.needs == nil || !slices.ContainsFunc(g.groups, applying) {
		return false
	}
	g.change(window, func(*wish) {})
	g.team.deeds = append(g.team.deeds, &deed{act: relaying, group: g, window: window, undecided: true})
	return true
}

// lacksDependency reports a group that cannot be applied alone.
func (g *group) lacksDependency() bool { return g.needs != nil && g.needs.wish().presence != active }

// stackRemedy lets a group go on that waits for a change which was taken back.
func (u *user) stackRemedy(g *group) func() {
	if g.needs == nil || g.wish().presence != active || g.status.Phase != fleet.Blocked || g.status.WaitsFor == nil {
		return nil
	}
	takenBack := false
	for earlier := g.needs; earlier != nil; earlier = earlier.needs {
		if earlier.status.Phase != fleet.Steady {
			return nil
		}
		takenBack = takenBack || len(earlier.failures)+len(earlier.undos) > 0
	}
	if !takenBack {
		return nil
	}
	return func() { pick(u.choice, u.promote, func(g *group) { u.apply(g, false) })(g) }
}
