package engine

import (
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
)

// adviseOfMoves warns of each new group that looks like a rename without its moved block.
func (l *leader) adviseOfMoves(edits []change, preview *fleet.Preview) {
	// left has the groups that the proposal leaves out, by what they are like.
	left := map[string]*fleet.Group{}
	note := func(g *fleet.Group, traits ...string) {
		for _, trait := range traits {
			left[trait] = lo.CoalesceOrEmpty(left[trait], g)
		}
	}
	for _, c := range edits {
		if c.next.Life == fleet.Leaving && c.old.Life == fleet.Active {
			note(c.old, append(likenesses(c.old), shapeOf(c.old))...) // more is at stake, so less will do
		}
	}
	for _, name := range preview.Kept {
		if g := l.ledger.Group(name); exists(g) {
			note(g, likenesses(g)...)
		}
	}
	for i, c := range edits {
		if exists(c.old) || len(c.vacated) > 0 {
			continue
		}
		warn := func(code cause.Code, other string) {
			preview.Groups[i].Warnings = append(preview.Groups[i].Warnings, describe.Cause(c.next, cause.Cause{Code: code, Other: other}))
		}
		if c.old != nil && c.old.MovedTo != "" {
			warn(cause.NameWasMoved, c.old.MovedTo)
		}
		if trait, found := lo.Find(append(likenesses(c.next), shapeOf(c.next)), func(trait string) bool { return left[trait] != nil }); found {
			warn(cause.LooksRenamed, left[trait].Name)
		}
	}
}

// shapeOf sums up a group's kind, providers, and members or placements.
func shapeOf(g *fleet.Group) string {
	shape := []string{string(g.Policy.Kind)}
	for _, slot := range g.Revision(g.Target).Slots {
		shape = append(shape, slot.Name, slot.Provider)
	}
	return strings.Join(shape, " ")
}

// likenesses adds its first template to that: as it is, and without any mention of the group's name.
func likenesses(g *fleet.Group) []string {
	shape, template := shapeOf(g), string(g.Revision(g.Target).Slots[0].Template)
	return []string{shape + template, shape + strings.ReplaceAll(template, g.Name, "\x00")}
}
