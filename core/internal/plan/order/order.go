// Package order decides when a group has waited long enough for others. What it waits for is in the ledger,
// where package edit put it. How those groups stand is an observation.
package order

import (
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Standing is what one step of a group's planner has to say to the groups that wait for it.
type Standing struct {
	// Generation is the one that the step began with.
	Generation int64
	// Settled reports a group that waits for no other, and is seen at its size, revision and health.
	Settled bool
	// Obstacle says what a person has to see to first, in this group or in one before it.
	Obstacle cause.Cause
}

// Other is a group as the ledger has it, or nil, and its latest standing in this term, if it has had one.
type Other struct {
	Group    *fleet.Group
	Standing Standing
}

// Verdict is what a group still waits for.
type Verdict struct {
	Pending []string
	// Obstacle is the gravest among them.
	Obstacle cause.Cause
}

// Judge weighs a group's prerequisites. All must be met at once, so none is relied on that has since been taken back.
func Judge(g *fleet.Group, others map[string]Other) (v Verdict) {
	for _, p := range g.Awaits {
		if met, obstacle := judge(g, p, others[p.Group]); !met {
			v.Pending, v.Obstacle = append(v.Pending, p.Group), cause.Graver(v.Obstacle, obstacle)
		}
	}
	return v
}

func judge(g *fleet.Group, p fleet.Prerequisite, other Other) (met bool, obstacle cause.Cause) {
	switch o := other.Group; {
	case o == nil || o.Life == fleet.Removed:
		return g.Life == fleet.Leaving, cause.Cause{Code: cause.OtherGone, Other: p.Group}
	case o.Life == fleet.Active && o.Withdrew(p) && o.TakenBack == o.Revert:
		return false, cause.Cause{Code: cause.OtherReverted, Other: p.Group, Detail: o.Reverted.Cause}
	case o.Life == fleet.Active && o.Withdrew(p):
		return false, cause.Cause{Code: cause.OtherUndone, Other: p.Group}
	case other.Standing.Generation != o.Generation:
		return false, cause.Cause{}
	default:
		return other.Standing.Settled, other.Standing.Obstacle
	}
}

// Reason says what the verdict holds up in a group, if anything.
func (v Verdict) Reason(g *fleet.Group) cause.Cause {
	reason := cause.Cause{Code: cause.RolloutWaits, Groups: v.Pending, Revision: g.Target}
	switch {
	case len(v.Pending) == 0 || !g.Waits():
		return cause.Cause{}
	case g.Life == fleet.Leaving:
		reason.Code = cause.DestroyWaits
	case g.Unstarted:
		reason.Code = cause.LaunchWaits
	}
	if v.Obstacle.None() {
		return reason
	}
	return reason.For(v.Obstacle)
}
