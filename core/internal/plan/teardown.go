package plan

import (
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/provider"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// proposeTeardown proposes every instance and member of a group that is being destroyed.
func (g *Group) proposeTeardown(members []*index.Member, review budget.Reviewer) {
	why := cause.Cause{Code: cause.Teardown}
	queue := g.index.Queue(func(c index.Class) bool { return c.Living() || c.NeedsRemoval() }, index.OlderFirst, false)
	for it := queue.Pop(); it != nil; it = queue.Pop() {
		if review.Remove(budget.Removal{Instance: it, Reason: fleet.Destroy, Cause: why}) != budget.Admitted {
			queue.Skip(it)
		}
	}
	for _, m := range members {
		if m.Joined() && len(m.Instances) == 0 && m.Start == nil && m.Removal == nil {
			review.Remove(budget.Removal{Member: m, Reason: fleet.Destroy, Cause: why})
		}
	}
}

// finishTeardown removes the group itself, once nothing is left of it.
func (g *Group) finishTeardown() {
	left := len(g.store.Intents()) + len(g.store.Members()) + g.index.In(index.Anywhere).Count(func(c index.Class) bool { return c.Exists() || c.NeedsRemoval() })
	// A last look, for anything that a poll has not shown yet.
	if left > 0 || g.step.Frozen || !g.providers.AllSound() || slices.ContainsFunc(g.providers.Listed, func(p *provider.Provider) bool {
		return !p.ListedSince(step.Latest(g.changedAt, g.store.LastClosed))
	}) {
		return
	}
	for _, it := range g.index.All(ignored) {
		g.step.Announce(fleet.Warning, "left", it.About(cause.LeftRunning))
	}
	g.step.Announce(fleet.Info, "destroyed", cause.Cause{Code: cause.Destroyed})
	for ref := range g.store.Instances() {
		g.store.SaveInstance(fleet.InstanceRecord{Ref: ref})
	}
	*g.store.Edit() = *edit.Tombstone(g.store.Group, g.step.Now)
}

func ignored(c index.Class) bool { return c.Phase == index.Ignored && c.Condition != index.Gone }
