package plan

import (
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// warnOfChecks points out checks that may be mistaken. Failing is normal for them, so nothing else would.
func (g *Group) warnOfChecks() {
	if it := g.index.Oldest(func(c index.Class) bool { return c.Busy && c.Living() }); it != nil && it.Checked(fleet.Busy).Unanswered {
		silent := it.About(cause.BusyUnanswered)
		silent.Detail = it.Checked(fleet.Busy).Detail
		g.step.Warn(silent)
	}
	if it := g.index.Oldest(index.Class.Serving); it != nil && it.Checked(fleet.Leader).Failures > 0 && !g.index.Any(func(c index.Class) bool { return c.Leads }) {
		leaderless := it.About(cause.Leaderless)
		leaderless.Detail = it.Checked(fleet.Leader).Detail
		g.step.Warn(leaderless)
	}
}
