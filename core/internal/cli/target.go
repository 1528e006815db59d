package cli

import (
	"errors"

	"github.com/samber/lo"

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
