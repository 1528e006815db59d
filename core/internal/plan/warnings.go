package plan

import (
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// slowStart is how long a group with nothing healthy fails its probes before that is worth a warning, whatever its grace.
const slowStart = time.Minute

// noteTrouble tells a group that is struggling from one that is merely busy, long before it is blocked.
func (r report) noteTrouble(status *fleet.GroupStatus, reason cause.Cause) {
	if status.Phase != fleet.Converging && status.Phase != fleet.Updating {
		return
	}
	status.Troubled = reason.Severity() == cause.Troubled || r.index.Any(func(c index.Class) bool { return c.Staying() && c.Condition == index.Unhealthy })
	// A rollout passes its own verdict on the instances that are on trial.
	it := r.index.Oldest(func(c index.Class) bool { return c.Staying() && c.New && !c.Trial })
	if it != nil && status.Healthy == 0 && it.Probe.Failures > 0 && r.step.Reached(it.Probe.Since.Add(slowStart)) {
		slow := r.index.Ailment(it, cause.NoneHealthyYet)
		slow.Wait, status.Troubled = slowStart, true
		r.step.Warn(slow)
	}
}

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
