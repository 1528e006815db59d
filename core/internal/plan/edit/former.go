package edit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// cohort is the instances that share a scope and their tags.
type cohort struct{ scope, slot, tag string }

// cohorts returns all that a group's revisions may have launched.
func cohorts(g *fleet.Group) (all []cohort) {
	seen := map[cohort]bool{}
	for _, scope := range slices.Sorted(maps.Values(g.Scopes)) {
		for _, revision := range g.Revisions {
			for i, slot := range revision.Slots {
				if c := (cohort{scope, slot.Name, revision.Tag(&revision.Slots[i])}); !seen[c] && c.reachedBy(g, slot.Provider) {
					seen[c], all = true, append(all, c)
				}
			}
		}
	}
	return all
}

// reachedBy allows for a provider that has no pin, since it may be one that has only been renamed.
func (c cohort) reachedBy(g *fleet.Group, provider string) bool {
	scope, pinned := g.Scopes[provider]
	return !pinned || scope == c.scope
}

// home returns the latest slot that the cohort satisfies, whose in-place fields it is to have.
func (c cohort) home(g *fleet.Group) (*fleet.Revision, *fleet.Slot) {
	for _, revision := range slices.Backward(g.Revisions) {
		// A provider that is known to reach it comes before one that only may, as a new placement's does.
		known := revision.Fit(g.Policy.Kind, c.slot, c.tag, func(provider string) bool { return g.Scopes[provider] == c.scope })
		possible := revision.Fit(g.Policy.Kind, c.slot, c.tag, func(provider string) bool { return c.reachedBy(g, provider) })
		if slot := cmp.Or(known, possible); slot != nil {
			return revision, slot
		}
	}
	return nil, nil
}

// noteFormer records, wherever a change of target gives instances other in-place fields, all that they may have had.
func noteFormer(before, g *fleet.Group) {
	if len(g.InPlace) == 0 {
		return
	}
	noted := map[*fleet.Revision]map[string][]fleet.Former{}
	for _, c := range cohorts(before) {
		left, old := c.home(before)
		revision, slot := c.home(g)
		if slot == nil || revision == left {
			continue
		}
		names := g.InPlace[slot.Provider]
		wanted := fleet.FieldsOf(slot.Template).Only(names)
		for _, had := range append(slices.Clip(left.Former[old.Name]), fleet.Former{Scope: c.scope, Fields: fleet.FieldsOf(old.Template).Only(names)}) {
			if had.Scope != c.scope || had.Fields.Same(wanted) {
				continue
			}
			if noted[revision] == nil {
				noted[revision] = map[string][]fleet.Former{}
				maps.Copy(noted[revision], revision.Former)
			}
			known := noted[revision][slot.Name]
			if !slices.ContainsFunc(known, func(f fleet.Former) bool { return f.Scope == had.Scope && f.Fields.Same(had.Fields) }) {
				noted[revision][slot.Name] = append(slices.Clip(known), had)
			}
		}
	}
	for revision, former := range noted {
		changed := *revision
		changed.Former = former
		g.PutRevision(changed)
	}
}

// forgetFormer takes the instances of a revision's slot to have its in-place fields.
func forgetFormer(g *fleet.Group, number int, slot string) {
	if revision := g.Revision(number); revision != nil {
		changed := *revision
		changed.Former = maps.Clone(revision.Former)
		delete(changed.Former, slot)
		g.PutRevision(changed)
	}
}
