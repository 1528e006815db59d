package plan

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// Preview says what would happen if changes.Stored took the place of old, which is nil for a new group.
// It changes nothing. The policies propose as they do in a step, but all that they propose is listed.
func (g *Group) Preview(now time.Time, old *fleet.Group, changes Changes) fleet.GroupPreview {
	next := changes.Stored.Group
	preview := fleet.GroupPreview{Name: next.Name, Tag: next.OtherTag, Kind: next.Policy.Kind, Action: fleet.ActionUpdate}
	if old != nil && old.Name != next.Name {
		preview.MovedFrom = old.Name
	}
	switch {
	case old == next:
		preview.Action = fleet.ActionNone
	case next.Life == fleet.Leaving:
		preview.Action = fleet.ActionDestroy
	case old == nil || old.Life == fleet.Removed:
		preview.Action, preview.Diff = fleet.ActionCreate, describe.Diff(nil, next)
	default:
		preview.Diff = describe.Diff(old, next)
	}

	fork := g.fork()
	surveyed := fork.observe(now, changes)
	if doubt := fork.step.Reason; !doubt.None() {
		fork.step.Warn(cause.Cause{Code: cause.Incomplete}.For(doubt))
	}
	var listed []change
	if surveyed {
		var order []*index.Instance
		listed, order = fork.listChanges()
		for _, it := range order {
			if preview.Order = append(preview.Order, it.Member); it.Leads {
				preview.Leader = it.Member
			}
		}
		preview.Pool = fork.previewPool()
		fork.warnOfTrial(listed)
		fork.warnOfChecks()
		if doubles := fork.doubles(changes.Lookalike); doubles != nil {
			fork.step.Warn(*doubles)
		}
	}
	for _, c := range listed {
		preview.Instances = append(preview.Instances, fleet.InstanceChange{
			Action: c.action, Slot: c.slot, Count: c.count, IDs: c.ids, Why: describe.Cause(next, c.why), Data: describe.Cause(next, c.data),
		})
	}
	if status := fork.rollout().Status(); len(status.Waves) > 0 && next.Life == fleet.Active && fork.store.Desired() > 0 {
		preview.Rollout = status
	}
	if next.Waits() {
		preview.WaitsFor = next.Awaited()
	}
	preview.Size = fork.store.Desired()
	if scale := next.Policy.Autoscale; scale != nil && next.Life == fleet.Active {
		preview.SizeReason = describe.Cause(next, cause.Cause{Code: cause.Autoscaled, Count: scale.Min, Of: scale.Max})
	}
	fork.warnOfSurprises(old, listed)
	for _, warning := range fork.step.Warnings {
		preview.Warnings = append(preview.Warnings, describe.Cause(next, warning))
	}
	return preview
}

// fork returns a planner that knows what this one does, and that takes a stored group for its own at its first look.
func (g *Group) fork() *Group {
	fork := &Group{config: g.config, store: g.store, index: g.index, working: g.working, pool: g.pool, generation: g.generation, change: g.change}
	fork.working.backoff, fork.pool.backoff = g.working.backoff.Copy(&fork.step), g.pool.backoff.Copy(&fork.step)
	return fork
}

// warnOfTrial says if a new revision will have no instance to prove itself on.
func (g *Group) warnOfTrial(listed []change) {
	tried := g.rollout().UnderWay() && g.store.Desired() > 0 || slices.ContainsFunc(listed, func(c change) bool {
		return c.action == fleet.ActionCreate && g.index.IsUnproven(g.index.Target.Slot(c.slot))
	})
	if g.index.Unproven && !tried && g.store.Life == fleet.Active {
		g.step.Warn(cause.Cause{Code: cause.Untried, Revision: g.store.Target})
	}
}

func (g *Group) warnOfSurprises(old *fleet.Group, listed []change) {
	replaces := slices.ContainsFunc(listed, func(c change) bool { return c.action == fleet.ActionReplace })
	if members := len(g.index.Target.Slots); g.store.Policy.Kind == fleet.Quorum && members < 3 && replaces {
		g.step.Warn(cause.Cause{Code: cause.SmallQuorum, Count: members})
	}
	if it := g.index.In(index.Standby).Oldest(anyClass); it != nil && it.Member != "" && len(listed) > 0 {
		g.step.Warn(it.About(cause.MemberOnStandby))
	}
	if policy := g.store.Policy; policy.WarmPool != nil && policy.Update.MinHealthyTime == 0 && g.index.Target.Slots[0].Health == nil {
		g.step.Warn(cause.Cause{Code: cause.UncheckedPool})
	}
	if g.store.Scaled {
		g.step.Warn(cause.Cause{Code: cause.SizeStays, Count: g.store.Size, Of: g.store.Policy.Size})
	}
	if g.store.Paused {
		g.step.Warn(cause.Cause{Code: cause.WhilePaused})
	}
	if old == nil {
		return
	}
	if old.Paused && g.store.Life == fleet.Leaving && !g.store.Paused {
		g.step.Warn(cause.Cause{Code: cause.DespitePause})
	}
	if old.Hold != nil {
		g.step.Warn(cause.Cause{Code: cause.WhileHeld})
	}
	if halt := g.rollout().Halt(); !halt.None() && len(g.rollout().Status().Waves) > 0 {
		g.step.Warn(halt)
	}
	if earlier := old.Revision(g.store.Target); earlier != nil && earlier.Failure != "" {
		g.step.Warn(cause.Cause{Code: cause.FailedBefore, Revision: earlier.Number, Detail: earlier.Failure})
	}
}
