package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/fleet"
)

// stuckBefore returns a warning for each group that needs a person already, and that a plan gives no work.
func stuckBefore(ctx context.Context, core *api.Client, preview fleet.Preview, waiting waitFlags) (map[string]string, error) {
	if !waiting.wait || !slices.ContainsFunc(preview.Groups, getsNoWork) {
		return nil, nil
	}
	cluster, _, err := core.Status(ctx, api.Read{FromLeader: true})
	return stuckAmong(preview.Groups, cluster.Groups), err
}

func stuckAmong(planned []fleet.GroupPreview, before []fleet.GroupStatus) map[string]string {
	statuses := lo.KeyBy(before, func(status fleet.GroupStatus) string { return status.Name })
	stuck, waiters := map[string]string{}, map[string][]string{}
	note := func(name string, state fleet.Phase, why string) {
		stuck[name] = fmt.Sprintf("%s was already %s, and is not waited for, since this apply gives it no work: %s", name, state, why)
	}
	var unfinished []string
	for _, group := range planned {
		switch status := statuses[lo.CoalesceOrEmpty(group.MovedFrom, group.Name)]; {
		case !getsNoWork(group):
		case status.Phase == fleet.Paused:
			note(group.Name, status.Phase, fmt.Sprintf("nothing changes until `remuda resume %s`", group.Name))
			if len(group.Instances) > 0 {
				unfinished = append(unfinished, group.Name)
			}
		case status.Phase == fleet.Blocked && group.Action == fleet.ActionNone: // any change may be what unblocks it
			note(group.Name, status.Phase, status.Reason)
		case status.WaitsFor != nil:
			for _, other := range group.WaitsFor {
				waiters[other] = append(waiters[other], group.Name)
			}
		}
	}
	// A pause that leaves work undone also holds up the groups that wait for that work.
	for i := 0; i < len(unfinished); i++ {
		for _, name := range waiters[unfinished[i]] {
			if stuck[name] == "" {
				note(name, "held up", "it waits for "+unfinished[i])
				unfinished = append(unfinished, name)
			}
		}
	}
	return stuck
}

// getsNoWork reports a group that a plan changes in no more than names, or whose instances have nothing to do.
func getsNoWork(group fleet.GroupPreview) bool {
	if group.Action != fleet.ActionUpdate {
		return group.Action == fleet.ActionNone
	}
	onlyNames := lo.EveryBy(group.Diff, func(d fleet.Difference) bool { return d.Path == "depends_on" })
	return onlyNames || len(group.Instances) == 0 && describePoolChange(group.Pool) == ""
}

// excuse warns of the groups that were stuck before an apply, and returns the other goals.
func (a *app) excuse(goals []await.Goal, stuck map[string]string) []await.Goal {
	return slices.DeleteFunc(goals, func(goal await.Goal) bool {
		warning, excused := stuck[goal.Receipt.Group]
		if excused {
			a.warn("%s", warning)
		}
		return excused
	})
}
