package plan

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// supersede marks a change that takes the place of whatever was being rolled out.
func supersede(g *fleet.Group) {
	g.Generation++
	g.Change = g.Generation
}

// retarget makes the given slots the target. Templates that an earlier revision had get its number back.
func retarget(g *fleet.Group, next fleet.Revision, now time.Time) {
	next.Number, next.CreatedAt = 1, now
	for _, old := range g.Revisions {
		next.Number = max(next.Number, old.Number+1)
	}
	for _, old := range g.Revisions {
		if old.Restart == next.Restart && sameTemplates(old.Slots, next.Slots) {
			next.Number, next.CreatedAt, next.Cause = old.Number, old.CreatedAt, old.Cause
		}
	}
	next.Generation, next.Failure = g.Generation, ""
	next.Accepts = equivalents(g, next.Slots)
	others := slices.DeleteFunc(slices.Clone(g.Revisions), func(old *fleet.Revision) bool { return old.Number == next.Number })
	g.Revisions = append(others, &next)
	if g.Target != next.Number || g.Rollout.Failure != "" {
		g.Target, g.Rollout = next.Number, fleet.Rollout{}
	}
	if g.Stable == 0 {
		g.Stable = g.Target
	}
}

// goBack returns to an earlier revision's templates. A quorum keeps its present members: undoing a
// template must neither retire one nor bring one back.
func goBack(g *fleet.Group, earlier *fleet.Revision, cause string, now time.Time) {
	next := *earlier
	next.Cause = sentence("%s to the templates of revision %d", cause, earlier.Number)
	if g.Policy.Kind == fleet.Quorum {
		present := g.Revision(g.Target)
		next.Slots = slices.Clone(present.Slots)
		next.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(present.Secrets, earlier.Secrets))))
		for i, slot := range next.Slots {
			if old := earlier.Slot(slot.Name); old != nil {
				next.Slots[i] = *old
			}
		}
	}
	retarget(g, next, now)
}

func withRevision(revisions []*fleet.Revision, changed *fleet.Revision) []*fleet.Revision {
	revisions = slices.Clone(revisions)
	revisions[slices.IndexFunc(revisions, func(r *fleet.Revision) bool { return r.Number == changed.Number })] = changed
	return revisions
}

func sameTemplates(a, b []fleet.Slot) bool {
	return slices.EqualFunc(a, b, func(a, b fleet.Slot) bool {
		return a.Name == b.Name && a.Provider == b.Provider && a.Hash == b.Hash
	})
}

// equivalents finds the earlier hashes of each slot that differ from it only in ignored fields.
// The hash itself ignores nothing, so that editing ignore_changes does not replace every instance.
func equivalents(g *fleet.Group, slots []fleet.Slot) map[string][]string {
	ignored := g.Policy.Update.IgnoreChanges
	if len(ignored) == 0 {
		return nil
	}
	var accepts map[string][]string
	for _, slot := range slots {
		essence := without(slot.Template, ignored)
		var hashes []string
		for _, revision := range g.Revisions {
			if old := revision.Slot(slot.Name); old != nil && old.Hash != slot.Hash && reflect.DeepEqual(without(old.Template, ignored), essence) {
				hashes = append(hashes, old.Hash)
			}
		}
		if len(hashes) > 0 {
			if accepts == nil {
				accepts = map[string][]string{}
			}
			slices.Sort(hashes)
			accepts[slot.Name] = slices.Compact(hashes)
		}
	}
	return accepts
}

// without returns a template's values, less those at or under the given paths.
func without(template json.RawMessage, paths [][]string) []value {
	return slices.DeleteFunc(flatten(template), func(v value) bool { return v.under(paths) })
}
