package config

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/remuda/remuda/core/internal/fleet"
)

var (
	defaultHook = fleet.Hook{Timeout: fleet.Duration(5 * time.Minute)}
	hookSchema  = bodySchema("name", "command", "timeout", "on_failure")
	hookPoints  = asStrings(fleet.HookPoints)
)

// hooks are sorted by point, since only the order within one point means anything.
func (b block) hooks() (hooks []fleet.Hook) {
	sources := b.content.Blocks.OfType("hook")
	slices.SortStableFunc(sources, func(a, b *hcl.Block) int {
		return cmp.Compare(slices.Index(hookPoints, a.Labels[0]), slices.Index(hookPoints, b.Labels[0]))
	})
	for i, source := range sources {
		b, hook := b.nth(i, source, hookSchema), defaultHook
		b.knownLabel(source, "point", hookPoints)
		hook.Point = fleet.HookPoint(source.Labels[0])
		b.text("name", &hook.Name)
		b.required("command", func() bool { return b.command(&hook.Command) })
		b.duration("timeout", &hook.Timeout)
		onFailure := "halt"
		b.text("on_failure", &onFailure)
		if hook.Continue, hook.Revert = onFailure == "continue", onFailure == "revert"; !hook.Continue && !hook.Revert && onFailure != "halt" {
			b.invalid("on_failure", errors.New(`must be "halt", "continue" or "revert"`))
		}
		hooks = append(hooks, hook)
	}
	return hooks
}
