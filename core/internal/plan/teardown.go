package plan

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// tearDown removes every instance of a group that is being destroyed, and then the group.
// A launch that may have reached the provider is finished first, so that nothing appears afterwards.
func (p *pass) tearDown() {
	const why = "the group is being destroyed"
	p.each(fleet.StagePrepare, p.close)
	occupied := map[string]bool{}
	for _, it := range p.items {
		if it.gone() && !it.draining() && !p.owedHooks(it) {
			continue
		}
		occupied[it.Member] = true
		if !it.doomed() {
			p.discard(it, fleet.Destroy, why)
		}
	}
	for _, intent := range p.intents {
		if intent.Stage != "" {
			occupied[intent.Slot] = true
		}
	}
	if !p.allSound() {
		return
	}
	for _, seat := range p.group.Seats {
		if !occupied[seat.Member] {
			p.removeVacant(seat.Member, fleet.Destroy, why)
		}
	}
	if len(occupied) > 0 || len(p.group.Seats) > 0 {
		return
	}
	// A last look, for anything that a poll has not shown yet.
	if slices.ContainsFunc(p.sources, func(s *source) bool { return !p.listedSince(s, latest(p.memory.changedAt, p.group.LastClosed)) }) {
		return
	}
	for _, it := range p.bystanders {
		p.event(fleet.Warning, "left", it.ID, "%s is left running, since it was no member of the group", it.ID)
	}
	p.event(fleet.Info, "destroyed", "", "the group is destroyed")
	p.group = tombstone(&p.group)
}

// tombstone returns what the ledger keeps of a group that is destroyed or released.
func tombstone(g *fleet.Group) fleet.Group {
	return fleet.Group{
		Name: g.Name, Life: fleet.Removed, Policy: fleet.Policy{Kind: g.Policy.Kind},
		Generation: g.Generation, Change: g.Change, LastClosed: g.LastClosed,
	}
}
