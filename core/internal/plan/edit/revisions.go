package edit

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
)

// supersede marks a change that takes the place of whatever was being rolled out.
func supersede(g *fleet.Group) {
	g.Generation++
	g.Change = g.Generation
}

// retarget makes the given slots the target. Templates that an earlier revision had get its number back.
func retarget(g *fleet.Group, next fleet.Revision, now time.Time) {
	before := *g
	next.Number, next.CreatedAt, next.Proven = g.LastNumber+1, now, g.Stable == 0 // a first revision has none to fall back on
	for _, old := range g.Revisions {
		next.Number = max(next.Number, old.Number+1)
	}
	for _, old := range g.Revisions {
		if old.Restart == next.Restart && sameTemplates(old.Slots, next.Slots) {
			next.Number, next.CreatedAt, next.Cause, next.Credit, next.Proven = old.Number, old.CreatedAt, old.Cause, old.Credit, old.Proven
		}
	}
	next.Generation, next.Failure, next.Former = g.Generation, "", nil
	next.Accepts = equivalents(g, next.Slots)
	others := slices.DeleteFunc(slices.Clone(g.Revisions), func(old *fleet.Revision) bool { return old.Number == next.Number })
	g.Revisions = append(others, &next)
	noteFormer(&before, g)
	if g.Stable == 0 {
		g.Stable = next.Number
	}
	if g.Target == next.Number && g.Rollout.Halted != nil {
		g.ResumedAt = now
	}
	switch {
	case g.Target == next.Number && g.Rollout.Halted == nil:
	case before.Rolling() && g.Rollout.Halted == nil && next.Number != g.Stable && sameInstances(before.Revision(g.Target), &next):
		// A change in place costs a rollout none of its progress, ends no wait, and may mend what has failed so far.
		r := g.Rollout
		g.Target, g.Rollout = next.Number, fleet.Rollout{
			ID: r.ID, Held: r.Held, Promoted: r.Promoted, Ungated: r.Ungated, Passed: r.Passed, Bake: r.Bake, Readings: r.Readings, Served: r.Served,
		}
	default:
		if g.Target, g.Rollout = next.Number, (fleet.Rollout{}); g.Rolling() {
			g.Rollout.ID = g.Generation
		}
	}
}

// goBack returns to an earlier revision's templates, and reports false if the group has them already.
// A quorum keeps its present members: undoing a template must neither retire one nor bring one back.
// One that the earlier revision lacks keeps its stable template, and not one that is still on trial.
func goBack(g *fleet.Group, earlier *fleet.Revision, how cause.Code, now time.Time) bool {
	present, next := g.Revision(g.Target), *earlier
	next.Cause = describe.Cause(g, cause.Cause{Code: how, Revision: earlier.Number})
	// The policy stays, and so must the knowledge of what is secret in it.
	next.Secrets = lo.Union(earlier.Secrets, fleet.SecretsIn(g.Policy, present.Secrets))
	if g.Policy.Kind == fleet.Quorum {
		next.Slots = slices.Clone(present.Slots)
		var sources []*fleet.Revision
		for i, slot := range next.Slots {
			source, _ := lo.Find([]*fleet.Revision{earlier, g.Revision(g.Stable), present}, func(r *fleet.Revision) bool { return r.Slot(slot.Name) != nil })
			next.Slots[i], sources = *source.Slot(slot.Name), append(sources, source)
		}
		for _, source := range lo.Uniq(sources) {
			next.Secrets = lo.Union(next.Secrets, source.Secrets)
		}
	}
	if present.Restart == next.Restart && sameTemplates(present.Slots, next.Slots) {
		return false
	}
	supersede(g)
	retarget(g, next, now)
	g.TakenBack = g.Change
	g.Failed = 0
	return true
}

// Revert takes a group whose rollout has failed back to its stable templates, and reports whether that changed any.
func Revert(g *fleet.Group, failure string, now time.Time) bool {
	old, reversion := *g, &fleet.Reversion{Change: g.Change, Cause: failure}
	if !goBack(g, g.Revision(g.Stable), cause.RevertedTo, now) {
		return false
	}
	g.Reverted, g.Revert, g.Failed = reversion, g.Change, old.Target
	Sign(&old, g, fleet.Author{Actor: fleet.ActorRevert})
	return true
}

func sameTemplates(a, b []fleet.Slot) bool {
	return slices.EqualFunc(a, b, func(a, b fleet.Slot) bool {
		return a.Name == b.Name && a.Provider == b.Provider && a.Hash == b.Hash && fleet.SameTemplate(a.Template, b.Template)
	})
}

// sameInstances reports revisions that differ at most in in-place fields.
func sameInstances(a, b *fleet.Revision) bool {
	return a.Restart == b.Restart && slices.EqualFunc(a.Slots, b.Slots, func(a, b fleet.Slot) bool {
		return a.Name == b.Name && a.Provider == b.Provider && a.Hash == b.Hash
	})
}
