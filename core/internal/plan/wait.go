package plan

import (
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/order"
)

// await ends a wait for other groups once it is over. Until then it returns why no intent may be opened, unless
// only a rollout is held, which package rollout sees to.
func (g *Group) await(verdict order.Verdict) cause.Cause {
	switch {
	case len(g.store.Awaits) == 0:
	case g.step.Frozen && g.store.Waits():
		// The others are judged when it is resumed.
	case len(verdict.Pending) == 0:
		if g.store.Waits() {
			g.step.Announce(fleet.Info, "wait-over", cause.Cause{Code: cause.WaitOver, Groups: g.store.Awaited()})
		}
		g.store.Edit().EndWait()
	case g.store.Unstarted && g.index.Any(index.Class.Exists):
		g.store.Edit().Unstarted = false // it runs already, as after a release, and must be kept running
	}
	if g.store.Unstarted || g.store.Life == fleet.Leaving {
		return verdict.Reason(g.store.Group)
	}
	return cause.Cause{}
}

// noteWait says what the group waits for, unless it has something graver to say.
func (r report) noteWait(status *fleet.GroupStatus) {
	reason := r.verdict.Reason(r.store.Group)
	if reason.None() {
		return
	}
	r.step.Reason = cause.Graver(reason, r.step.Reason)
	status.WaitsFor = &fleet.WaitStatus{Groups: r.verdict.Pending}
	if r.verdict.Obstacle.Code == cause.OtherAtCanary {
		status.WaitsFor.Canary = r.verdict.Obstacle.Other
	}
}

// standing sums a status up for the groups that wait for this one. A pause holds them up only if it leaves work undone.
func (r report) standing(status fleet.GroupStatus) order.Standing {
	s := order.Standing{Generation: r.generation, Obstacle: r.verdict.Obstacle}
	own := func(code cause.Code) cause.Cause {
		return cause.Graver(s.Obstacle, cause.Cause{Code: code, Other: r.store.Name})
	}
	switch {
	case status.Phase == fleet.Steady || status.AwaitingStandby,
		status.Phase == fleet.Paused && r.store.Life == fleet.Active && !r.store.Waits() && r.whole(status.Desired):
		s.Settled = len(r.store.Awaits) == 0
	case status.Phase == fleet.Paused:
		s.Obstacle = own(cause.OtherPaused)
	case status.Phase == fleet.Blocked:
		s.Obstacle = own(cause.OtherBlocked)
	case status.Rollout != nil && status.Rollout.AwaitingPromotion:
		s.Obstacle = own(cause.OtherAtCanary)
	}
	return s
}
