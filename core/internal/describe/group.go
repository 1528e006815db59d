package describe

import (
	"fmt"
	"iter"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Unobserved returns the status of a group that no step has described yet.
func Unobserved(g *fleet.Group, why cause.Cause) fleet.GroupStatus {
	return fleet.GroupStatus{
		Name: g.Name, Tag: g.OtherTag, Kind: g.Policy.Kind, Phase: fleet.Unknown, Reason: Cause(g, why), ReasonCode: why.Key(), Revision: g.Target,
		Generation: g.Generation, Change: g.Change, Reverted: g.Reverted, Desired: g.Desired(),
		Failure: failure(g), DependsOn: g.Policy.DependsOn, Intents: []fleet.IntentStatus{},
	}
}

// Explain gives a status its phase, and the reason for it.
func Explain(status *fleet.GroupStatus, g *fleet.Group, phase fleet.Phase, why cause.Cause) {
	status.Phase, status.Reason, status.ReasonCode = phase, Cause(g, why), why.Key()
	status.Mentions = why.Mentions()
}

// Warn adds a warning to a status.
func Warn(status *fleet.GroupStatus, g *fleet.Group, warning cause.Cause) {
	status.Warnings, status.WarningCodes = append(status.Warnings, Cause(g, warning)), append(status.WarningCodes, warning.Key())
}

func failure(g *fleet.Group) *fleet.FailureStatus {
	if g.Failed == 0 || g.Reverted == nil || g.Life != fleet.Active {
		return nil
	}
	why := cause.Cause{Code: cause.StaysReverted, Revision: g.Failed, Detail: g.Reverted.Cause}
	return &fleet.FailureStatus{Revision: g.Failed, Message: Cause(g, why)}
}

// Overtaken returns a status as it reads now that the group may have changed since it was observed.
func Overtaken(status fleet.GroupStatus, g *fleet.Group) fleet.GroupStatus {
	if status.ObservedGeneration == g.Generation && status.Desired == g.Desired() {
		return status
	}
	status.Name, status.Tag = g.Name, g.OtherTag
	status.Generation, status.Change, status.Reverted = g.Generation, g.Change, g.Reverted
	status.Revision, status.Desired, status.Rollout, status.WaitsFor = g.Target, g.Desired(), nil, nil
	status.Failure, status.DependsOn, status.Troubled = failure(g), g.Policy.DependsOn, false
	Explain(&status, g, fleet.Converging, cause.Cause{Code: cause.JustCommitted})
	switch {
	case g.Paused:
		status.Phase = fleet.Paused
	case g.Life == fleet.Leaving:
		status.Phase = fleet.Destroying
	}
	return status
}

// Applied says what an apply does to a group. old is nil for one that the ledger has never known.
func Applied(old, next *fleet.Group) string {
	switch {
	case next == old:
		return "no change to " + next.Name
	case next.Life == fleet.Leaving:
		return "destroy " + next.Name
	case old != nil && old.Name != next.Name:
		renamed, moved := *old, "rename "+old.Name+" to "+next.Name
		if renamed.Name = next.Name; next.Change == old.Change {
			return moved
		}
		return moved + ", and " + Applied(&renamed, next)
	case old == nil || old.Life == fleet.Removed:
		return "create " + next.Name
	case next.Target == old.Target:
		return "update " + next.Name
	}
	// Members that come and go may make an earlier revision again, but nothing is rolled back.
	switch regrouped := regrouping(old.Revision(old.Target), next.Revision(next.Target), next.Policy.Kind); {
	case regrouped != "":
		return "update " + next.Name + ": " + regrouped
	case next.Target < old.Target:
		return fmt.Sprintf("update %s from revision %d back to %d", next.Name, old.Target, next.Target)
	case old.Revision(next.Target) != nil:
		return fmt.Sprintf("update %s from revision %d to %d, which was applied before", next.Name, old.Target, next.Target)
	default:
		return fmt.Sprintf("update %s from revision %d to %d", next.Name, old.Target, next.Target)
	}
}

// History lists a group's revisions, oldest first.
func History(g *fleet.Group, instances iter.Seq[fleet.InstanceStatus]) []fleet.RevisionSummary {
	counts := map[int]int{}
	for i := range instances {
		counts[i.Revision]++
	}
	history := make([]fleet.RevisionSummary, len(g.Revisions))
	for i, r := range g.Revisions {
		history[i] = fleet.RevisionSummary{
			Number: r.Number, CreatedAt: r.CreatedAt, Cause: r.Cause, Credit: r.Credit,
			Current: r.Number == g.Target, Instances: counts[r.Number], Failure: r.Failure,
		}
	}
	slices.SortFunc(history, func(a, b fleet.RevisionSummary) int { return a.Number - b.Number })
	return history
}
