package budget

import (
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// tooMany reports whether so many of so many instances are more than max_unhealthy, and more than one.
func tooMany(policy fleet.Policy, count, of int) bool {
	return count > 1 && count > policy.MaxUnhealthy.RoundedDown(of)
}

// setBreaker stops repair while many instances fail at once, when the fault is more likely the prober's
// or the network's. It counts among the instances that there is news of, from their first failed probe.
// It stays open until one is healthy, and for one more window, as they do not recover in the same instant.
func (b *Budget) setBreaker() {
	healthy := b.Index.Count(func(c index.Class) bool { return c.Living() && c.Condition >= index.Unready })
	// New instances that fail say more about their template or placement than about the prober. They count
	// only if nothing works and there is nothing else to try.
	countNew := healthy == 0 && !b.placementLeftToTry()
	ailing := func(c index.Class) bool {
		return c.Staying() && c.Failing() && !c.Ends() && (!c.New || countNew && c.Current && !c.Trial)
	}
	count, m := b.Index.Count(ailing), b.memory
	tripped := tooMany(b.Store.Policy, count, count+healthy) || m.tripped && count > 0 && healthy == 0
	if m.tripped && !tripped {
		m.closedAt = b.Step.Now
	}
	m.tripped = tripped
	b.breakerOpen = tripped || !b.Step.Reached(m.closedAt.Add(b.Index.ProbeWindow))

	if !tripped || b.Store.Life != fleet.Active {
		return
	}
	if example := b.Index.Oldest(func(c index.Class) bool { return ailing(c) && c.Condition == index.Unhealthy }); example != nil {
		b.Breaker = cause.Cause{Code: cause.BreakerOpen, Count: count, Of: count + healthy, Other: b.Store.Policy.MaxUnhealthy.String()}.For(b.Index.Ailment(example, cause.Ails))
	}
}

// placementLeftToTry reports a placement of a scaler in which nothing has been seen to fail.
func (b *Budget) placementLeftToTry() bool {
	return b.Store.Policy.Kind == fleet.Scaler && slices.ContainsFunc(b.Index.Target.Slots, func(slot fleet.Slot) bool {
		return !b.Backoff.Faulty(slot.Name) && !b.Index.Any(func(c index.Class) bool {
			return c.Placement != nil && c.Placement.Name == slot.Name && c.Staying() && c.Failing()
		})
	})
}
