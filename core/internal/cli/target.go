package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
)

// targeted narrows the files' groups to those of --target, if it is given.
func (a *app) targeted(files *config.Config, groups []fleet.Spec, flags planFlags) ([]fleet.Spec, error) {
	switch {
	case len(flags.targets) == 0:
		return groups, nil
	case flags.prune:
		return nil, errors.New("--prune would destroy every group that --target leaves out, so they cannot go together; `remuda destroy GROUP` destroys one")
	}
	selected, needed, err := files.Select(groups, flags.targets)
	if len(needed) > 0 {
		a.warn("--target also takes in what its groups depend on: %s", someOf(needed))
	}
	return selected, err
}

func namesOf(groups []fleet.Spec) []string {
	return lo.Map(groups, func(spec fleet.Spec, _ int) string { return spec.Name })
}

// stuckBefore returns the status of each group that a plan leaves unchanged, and that is blocked or paused already.
func stuckBefore(ctx context.Context, core *api.Client, preview fleet.Preview, waiting waitFlags) (map[string]fleet.GroupStatus, error) {
	unchanged := lo.FilterSliceToMap(preview.Groups, func(group fleet.GroupPreview) (string, bool, bool) {
		return group.Name, true, group.Action == fleet.ActionNone
	})
	if !waiting.wait || len(unchanged) == 0 {
		return nil, nil
	}
	cluster, _, err := core.Status(ctx, api.Read{FromLeader: true})
	return lo.FilterSliceToMap(cluster.Groups, func(status fleet.GroupStatus) (string, fleet.GroupStatus, bool) {
		return status.Name, status, unchanged[status.Name] && (status.Phase == fleet.Blocked || status.Phase == fleet.Paused)
	}), err
}

// excuse warns of the groups that were stuck before an apply, and returns the other goals.
func (a *app) excuse(goals []await.Goal, stuck map[string]fleet.GroupStatus) []await.Goal {
	return slices.DeleteFunc(goals, func(goal await.Goal) bool {
		status, excused := stuck[goal.Receipt.Group]
		if excused {
			a.warn("%s was already %s, and is not waited for, since this apply does not change it: %s", status.Name, status.Phase, status.Reason)
		}
		return excused
	})
}
