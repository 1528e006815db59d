package simulation

import (
	"errors"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// savedPlan is one try at applying a plan that changes one group.
type savedPlan struct {
	shown fleet.GroupPreview
	made  span
	// outdated reports that a deposed leader made it or answered, from a ledger that was no longer the latest.
	outdated bool
	// image is what the group's alias named, and aliasMoved reports that it no longer did at the try.
	image      int
	aliasMoved bool
	try        *deed
	err        error
}

// meanwhile is what may happen between a plan and its apply.
var meanwhile = []func(*user, *group){
	func(u *user, _ *group) { u.linger(30) },
	func(u *user, g *group) { u.scale(g, g.drawSize(u.choice)); u.linger(15) },
	func(u *user, _ *group) { u.locked(func() { breakMachine(u.world, u.choice) }); u.linger(20) },
	func(u *user, _ *group) { u.locked(func() { strikeAnyCore(u.world, u.choice) }); u.linger(20) },
	func(u *user, g *group) { u.applyImage(g, "") },
	func(u *user, g *group) {
		if e := pick(u.choice, episodes...); e.suits == nil || e.suits(g) {
			e.play(u, g)
		}
	},
}

func (u *user) planAndApplyLater(g *group) {
	if u.choice.chance(0.25) { // its revert may come at any time
		u.applyImage(g, u.anyFlaw())
	}
	switch roll := u.choice.IntN(4); {
	case roll == 0:
		g.drawLimits(u.choice)
	case roll == 1 && g.quorum:
		g.toggleMember(u.choice)
	case roll == 1:
		g.file.size = g.drawSize(u.choice)
	default:
		g.file.image, g.file.flaw = g.file.image+1, ""
	}
	effect := g.applied(g.file)
	proposal, plan := u.savePlan(g)
	if plan == nil {
		return
	}
	for range pick(u.choice, 1, 1, 2) {
		pick(u.choice, meanwhile...)(u, pick(u.choice, u.groups...))
		if u.renames && u.choice.chance(0.3) {
			u.mayRename(pick(u.choice, u.groups...))
		}
	}
	for range pick(u.choice, 1, 1, 1, 2) {
		u.applyPlan(g, proposal, *plan, effect)
	}
}

// savePlan plans the whole file, less any other group that would change. It returns no plan unless g would.
func (u *user) savePlan(g *group) (proposal fleet.Proposal, _ *savedPlan) {
	p := u.leader()
	if p == nil {
		return proposal, nil
	}
	for _, other := range u.groups {
		alone := fleet.Proposal{Groups: []fleet.Spec{other.spec(false)}}
		if u.pointAliases(alone) {
			defer u.moveAliases(alone)
		}
		if other != g {
			if preview, err := p.engine.Preview(u.ctx, alone); err != nil || preview.Changed {
				continue
			}
		}
		proposal.Groups = append(proposal.Groups, alone.Groups...)
	}
	plan := &savedPlan{made: instant(u.now()), image: g.file.image}
	u.locked(func() { plan.outdated = p.term != u.election.term })
	preview, err := p.engine.Preview(u.ctx, proposal)
	changed := filter(preview.Groups, func(shown fleet.GroupPreview) bool { return shown.Action != fleet.ActionNone })
	if err != nil || len(changed) != 1 || changed[0].Name != g.label {
		return proposal, nil
	}
	proposal.Review, plan.shown, plan.made.to = preview.Review, changed[0], u.now()
	u.locked(func() {
		u.note("user: saves a plan of %d groups, to %s %s: %v", len(proposal.Groups), plan.shown.Action, g.name, plan.shown.Diff)
	})
	return proposal, plan
}

// applyPlan leaves it to the wishes to show that the group is as the file was, and that no other has changed.
func (u *user) applyPlan(g *group, proposal fleet.Proposal, plan savedPlan, effect func(*wish, fleet.GroupStatus)) {
	r := &request{effect: effect}
	u.request(g, "apply the plan", r, func(p *process) (fleet.Receipt, error) {
		if plan.aliasMoved = g.aliased && u.choice.chance(0.2); !plan.aliasMoved {
			u.locked(func() { g.named = plan.image })
		}
		receipts, err := p.engine.Apply(u.ctx, proposal)
		u.locked(func() {
			g.named, u.applies = unreviewed, append(u.applies, span{r.deed.window.from, u.now()})
			plan.try, plan.err, plan.outdated = r.deed, err, plan.outdated || p.term != u.election.term
			u.team.plans = append(u.team.plans, &plan)
			if err == nil && (len(receipts) != 1 || receipts[0].Group != plan.shown.Name) {
				u.violate("plans", "a plan that changes only %s gives %v", g.name, receipts)
			}
		})
		if len(receipts) == 0 {
			return fleet.Receipt{}, err
		}
		return receipts[0], nil
	})
}

// checkPlans makes sure that a plan is refused just when its group has been changed, and else does what it showed.
func (t *team) checkPlans(trail []fleet.AuditEntry) {
	for _, p := range t.plans {
		wait := span{p.made.from, p.try.window.to}
		changes := filter(t.deeds, func(d *deed) bool {
			return d != p.try && d.group == p.try.group && d.act != resizing && (d.done || d.undecided) && d.window.to >= wait.from && d.window.from <= wait.to
		})
		sure := filter(changes, func(d *deed) bool { return d.done && d.window.from > p.made.to && d.window.to < p.try.window.from })
		i := slices.IndexFunc(trail, func(e fleet.AuditEntry) bool { return t.tellsOf(e, p.try) })
		switch refused := isRefusal(p.err) && !errors.Is(p.err, fleet.ErrUnavailable); {
		case refused && len(changes) == 0 && !p.outdated && !p.aliasMoved && !t.moves.touch(wait):
			t.violateAt(wait.to, "plans", "a plan is refused, although nobody has changed %s: %v", p.try.group.name, p.err)
		case p.err == nil && !p.try.done:
			t.violateAt(wait.to, "plans", "a plan is accepted, and changes nothing")
		case i < 0:
		case len(sure) > 0 && p.shown.Action != fleet.ActionCreate: // a group that has come and gone is as it was
			t.violateAt(wait.to, "plans", "a plan is applied after %s", sure[0])
		case !slices.Equal(pathsAndValues(trail[i].Diff), pathsAndValues(p.shown.Diff)) && len(p.shown.Diff) < 20:
			t.violateAt(wait.to, "plans", "a plan showed %v, and did %v", p.shown.Diff, trail[i].Diff)
		}
	}
}

// pathsAndValues keeps no more of each value than the trail is sure to.
func pathsAndValues(diff []fleet.Difference) (lines [][3]string) {
	start := func(text string) string { return text[:min(len(text), 100)] }
	for _, d := range diff {
		lines = append(lines, [3]string{d.Path, start(d.Old), start(d.New)})
	}
	return lines
}
