package plan

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Preview says what would happen if in.Group took the place of old, which is nil for a new group.
// It sorts the instances as a pass does, but looks to the end of the work and not just to its next step.
func Preview(old *fleet.Group, in Input) fleet.GroupPreview {
	next := in.Group
	preview := fleet.GroupPreview{Name: next.Name, Kind: next.Policy.Kind, Action: fleet.ActionUpdate}
	switch {
	case old == next:
		preview.Action = fleet.ActionNone
	case next.Life == fleet.Leaving:
		preview.Action = fleet.ActionDestroy
	case old == nil || old.Life == fleet.Removed:
		preview.Action, preview.Diff = fleet.ActionCreate, differ(nil, next)
	default:
		preview.Diff = differ(old, next)
	}

	p := newPass(in)
	if p.checkProviders() {
		p.survey()
		p.judge()
		p.inheritSize()
		preview.Instances = p.outlook()
	}
	if p.notes.gravest.gravity > 0 {
		p.warn("the instances shown may be incomplete: %s", p.notes.gravest.text)
	}
	preview.Size = p.group.Desired()
	if scale := next.Policy.Autoscale; scale != nil && next.Life == fleet.Active {
		preview.SizeReason = sentence("autoscaled between %d and %d", scale.Min, scale.Max)
	}
	p.warnOfSurprises(old, preview.Instances)
	preview.Warnings = p.notes.warnings
	return preview
}

func (p *pass) warnOfSurprises(old *fleet.Group, changes []fleet.InstanceChange) {
	g := &p.group
	replaces := slices.ContainsFunc(changes, func(c fleet.InstanceChange) bool { return c.Action == fleet.ActionReplace })
	if g.Policy.Kind == fleet.Quorum && len(p.target.Slots) < 3 && replaces {
		p.warn("a quorum of %d has no majority while a member is being replaced", len(p.target.Slots))
	}
	if g.Scaled {
		p.warn("the size stays %d, as set by `remuda scale`, until the file's size (%d) changes or you pass --reset-scale", g.Size, g.Policy.Size)
	}
	if g.Paused {
		p.warn("the group is paused, so nothing happens until `remuda resume %s`", g.Name)
	}
	if old == nil {
		return
	}
	if old.Hold != "" {
		p.warn("the group is held back until this is applied")
	}
	if earlier := old.Revision(g.Target); earlier != nil && earlier.Failure != "" {
		p.warn("this template was tried as revision %d and failed: %s", earlier.Number, earlier.Failure)
	}
}

// changes gathers instance changes that are alike.
type changes struct {
	list  []fleet.InstanceChange
	index map[[3]string]int
}

func (c *changes) add(action fleet.Action, slot, why string, count int, ids ...string) {
	key := [3]string{string(action), slot, why}
	if _, ok := c.index[key]; !ok {
		c.index[key] = len(c.list)
		c.list = append(c.list, fleet.InstanceChange{Action: action, Slot: slot, Why: why})
	}
	change := &c.list[c.index[key]]
	change.Count += count
	change.IDs = append(change.IDs, ids...)
}

func (c *changes) addItem(action fleet.Action, it *item, why string) {
	c.add(action, it.Member+it.Placement, why, 1, it.ID)
}

// outlook lists what has to happen to instances before the group is steady.
func (p *pass) outlook() []fleet.InstanceChange {
	c := &changes{index: map[[3]string]int{}}
	present := slices.DeleteFunc(slices.Clone(p.items), func(it *item) bool { return it.gone() || it.doomed() })
	slices.SortFunc(present, olderFirst)
	switch {
	case p.group.Life == fleet.Leaving:
		for _, it := range present {
			c.addItem(fleet.ActionDestroy, it, "the group is destroyed")
		}
	case p.group.Policy.Kind == fleet.Quorum:
		p.quorumOutlook(c)
	default:
		p.scalerOutlook(c, present)
	}
	return c.list
}

func (p *pass) scalerOutlook(c *changes, present []*item) {
	s := &scaler{pass: p, size: p.group.Size, coming: map[string]int{}}
	unlisted := p.unlisted()
	for _, intent := range p.intents {
		if intent.Kind != fleet.Removal {
			s.coming[intent.Slot] += unlisted[intent]
			s.comingTotal += unlisted[intent]
		}
	}
	why := sentence("the size is %d", s.size)
	leaving := map[*item]bool{}
	if surplus := len(present) - s.size; surplus > 0 {
		order := p.surplusOrder(present)
		for _, it := range order[:min(surplus, len(order))] {
			leaving[it] = true
			c.addItem(fleet.ActionDestroy, it, why)
		}
	}
	s.keep = slices.DeleteFunc(present, func(it *item) bool { return leaving[it] })
	for _, it := range s.keep {
		p.keeperOutlook(c, it)
	}
	open := p.preferred(p.target.Slots)
	if len(open) == 0 {
		open = []*fleet.Slot{&p.target.Slots[0]}
	}
	shares := s.share(open, s.size-len(s.keep)-s.comingTotal)
	for _, slot := range open {
		if shares[slot] > 0 {
			c.add(fleet.ActionCreate, slot.Name, why, shares[slot])
		}
	}
}

func (p *pass) quorumOutlook(c *changes) {
	q := p.seatMembers()
	for _, m := range q.members {
		present := slices.DeleteFunc(slices.Clone(m.instances), func(it *item) bool { return it.gone() || it.doomed() })
		slices.SortFunc(present, q.survivorFirst)
		for i, it := range present {
			switch {
			case m.slot == nil:
				c.addItem(fleet.ActionDestroy, it, "it is not a member")
			case i > 0:
				c.addItem(fleet.ActionDestroy, it, m.name+" already has "+present[0].ID)
			default:
				p.keeperOutlook(c, it)
			}
		}
		if m.slot != nil && len(present) == 0 && m.launch == nil {
			why := launchCauses[m.seat]
			if m.seat == "" {
				why = launchCauses[fleet.Join]
			}
			c.add(fleet.ActionCreate, m.name, why, 1)
		}
	}
}

// keeperOutlook says what becomes of an instance whose place in the group remains.
func (p *pass) keeperOutlook(c *changes, it *item) {
	why := p.grounds(it, false)
	if it.Dead() {
		why = "it is " + string(it.State)
	}
	switch {
	case why != "" && it.mark.Protected:
		p.warn("%s is protected, and stays although %s", it.label(), why)
	case why != "":
		c.addItem(fleet.ActionReplace, it, why)
	case it.Revision == "" && it.mark.Adopted == "" && !it.Missing:
		c.addItem(fleet.ActionAdopt, it, "it has the group's tags and no revision")
	}
}

// History lists a group's revisions, oldest first.
func History(g *fleet.Group, instances []fleet.InstanceStatus) []fleet.RevisionSummary {
	counts := map[int]int{}
	for _, i := range instances {
		counts[i.Revision]++
	}
	history := make([]fleet.RevisionSummary, len(g.Revisions))
	for i, r := range g.Revisions {
		history[i] = fleet.RevisionSummary{
			Number: r.Number, CreatedAt: r.CreatedAt, Cause: r.Cause,
			Current: r.Number == g.Target, Instances: counts[r.Number], Failure: r.Failure,
		}
	}
	slices.SortFunc(history, func(a, b fleet.RevisionSummary) int { return a.Number - b.Number })
	return history
}
