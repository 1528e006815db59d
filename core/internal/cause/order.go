package cause

import "slices"

// What waits for other groups. Each is as grave as what lies behind it, if anything does.
const (
	LaunchWaits  Code = "launch-waits"
	RolloutWaits Code = "rollout-waits"
	DestroyWaits Code = "destroy-waits"
)

// Why another group will not get there by itself.
const (
	OtherPaused   Code = "other-paused"
	OtherAtCanary Code = "other-at-canary"
	OtherBlocked  Code = "other-blocked"
	OtherReverted Code = "other-reverted"
	OtherUndone   Code = "other-undone"
	OtherGone     Code = "other-gone"
)

// The end of a wait, and the requests that dependencies rule out.
const (
	WaitOver         Code = "wait-over"
	DidEndWait       Code = "did-end-wait"
	Needed           Code = "needed"
	NoSuchDependency Code = "no-such-dependency"
	DependsOnLeaving Code = "depends-on-leaving"
	DependsOnItself  Code = "depends-on-itself"
)

// Mentions returns the other groups that a wait, or a cycle, tells of.
func (c Cause) Mentions() []string {
	groups := c.Groups
	if slices.Contains([]Code{OtherPaused, OtherAtCanary, OtherBlocked, OtherReverted, OtherUndone, OtherGone}, c.Code) {
		groups = []string{c.Other}
	}
	if c.Because == nil {
		return groups
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(groups, c.Because.Mentions()))))
}
