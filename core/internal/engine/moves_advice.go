package engine

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
)

// adviseOfMoves warns of each new group that looks like a rename without its moved block, and of what else
// comes with a name. It tells of no group that the caller does not see.
func (l *leader) adviseOfMoves(caller access.Caller, edits []change, preview *fleet.Preview) {
	left := leftOut{}
	for _, c := range edits {
		if c.next.Life == fleet.Leaving && c.old.Life == fleet.Active {
			left.add(c.old, append(likenesses(c.old), shapeOf(c.old))) // more is at stake, so less will do
		}
	}
	for _, name := range caller.Among(preview.Kept) {
		if g := l.ledger.Group(name); exists(g) {
			left.add(g, likenesses(g))
		}
	}
	granted := map[string][]access.Grant{}
	for _, token := range l.ledger.Tokens() {
		for _, name := range token.Groups {
			granted[name] = append(granted[name], token.Grant)
		}
	}
	for i, c := range edits {
		warn := func(code cause.Code, other string) {
			preview.Groups[i].Warnings = append(preview.Groups[i].Warnings, describe.Cause(c.next, cause.Cause{Code: code, Other: other}))
		}
		if len(c.vacated) > 0 && slices.ContainsFunc(granted[c.next.Name], func(grant access.Grant) bool { return !grant.Sees(c.old.Name) }) {
			warn(cause.NameIsGranted, c.old.Name)
		}
		if exists(c.old) || len(c.vacated) > 0 {
			continue
		}
		if c.old != nil && c.old.MovedTo != "" && caller.Sees(c.old.MovedTo) {
			warn(cause.NameWasMoved, c.old.MovedTo)
		}
		if like := left.like(c.next); like != nil {
			warn(cause.LooksRenamed, like.Name)
		}
	}
}

// leftOut has the groups that a proposal leaves out, by what they are like and then by how their names end.
type leftOut map[string]map[string]*fleet.Group

func (l leftOut) add(g *fleet.Group, traits []string) {
	for _, trait := range traits {
		if l[trait] == nil {
			l[trait] = map[string]*fleet.Group{}
		}
		for _, ending := range endings(g.Name) {
			l[trait][ending] = lo.CoalesceOrEmpty(l[trait][ending], g)
		}
	}
}

// like returns the group that a new one is most like, or nil. The groups of a for_each may differ only in their keys.
func (l leftOut) like(g *fleet.Group) *fleet.Group {
	for _, trait := range append(likenesses(g), shapeOf(g)) {
		for _, ending := range endings(g.Name) {
			if like := l[trait][ending]; like != nil {
				return like
			}
		}
	}
	return nil
}

// endings returns what could be a name's key, from the longest to none.
func endings(name string) (all []string) {
	for name != "" {
		_, name, _ = strings.Cut(name, "-")
		all = append(all, name)
	}
	return all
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
