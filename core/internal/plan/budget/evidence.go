package budget

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// smallQuorum is the most members that are all probed before one goes. That costs next to nothing, and a failure
// that goes unseen among so few would use up much of their margin.
const smallQuorum = 9

// Removals returns the admitted removals that may go ahead. A new one that is conditional, or that asks checks,
// waits until the group has been observed again: the last list may be a poll old, and a probe may be about to fail.
// While any provider cannot be listed, it reports false: no removal starts, goes on or is called off.
func (b *Budget) Removals() ([]Removal, bool) {
	isNew := func(r Removal) bool { return r.Instance != nil && r.Instance.Phase != index.Draining }
	awaits := func(r Removal) bool { return isNew(r) && (r.Conditional || b.consults(r)) }
	m := b.memory
	if !b.Providers.AllSound() {
		m.wantedAt = time.Time{}
		return nil, false
	}
	removals := slices.DeleteFunc(slices.Clone(b.removals), func(r Removal) bool {
		if !isNew(r) {
			return false
		}
		objection := b.objection(r)
		b.Step.Note(objection)
		return !objection.None()
	})
	if !b.listedLately(slices.DeleteFunc(slices.Clone(removals), func(r Removal) bool { return !isNew(r) })) {
		removals = slices.DeleteFunc(removals, func(r Removal) bool { return isNew(r) && !awaits(r) && r.Instance.Condition != index.Gone })
	}
	if !slices.ContainsFunc(removals, awaits) {
		m.wantedAt = time.Time{}
		return removals, true
	}
	if m.wantedAt.IsZero() {
		m.wantedAt = b.Step.Now
	}
	probes, stale := b.Members != nil || b.Index.Readiness, false
	for _, r := range removals {
		if it := r.Instance; awaits(r) && it.Condition != index.Healthy {
			// One that was failing may have just recovered, or just finished booting.
			probes, stale = true, stale || it.Probe.Failures > 0 && it.Probe.CheckedAt.Before(m.wantedAt)
		}
	}
	if stale {
		b.recheck(m.wantedAt)
	}
	// The first probes of the others may yet open the breaker.
	stale = stale || slices.ContainsFunc(removals, func(r Removal) bool { return awaits(r) && r.Cause.Code == cause.Unhealthy }) &&
		b.Index.Any(func(c index.Class) bool { return c.Phase == index.Active && c.Condition == index.Unprobed })
	read := b.readSinceProposed(lo.Filter(removals, func(r Removal, _ int) bool { return isNew(r) && b.consults(r) }))
	if b.observedSince(m.wantedAt, probes) && read && !stale {
		m.wantedAt = time.Time{}
		return slices.DeleteFunc(removals, func(r Removal) bool { return isNew(r) && b.handsOver(r) }), true
	}
	b.Step.Note(cause.Cause{Code: cause.Confirming})
	return slices.DeleteFunc(removals, awaits), true
}

// listedLately holds every removal to a list from the last poll, where lists are spaced. No watch tells of an instance
// whose tags a person has taken off, and any may lose the news that a stopped one runs again.
func (b *Budget) listedLately(removals []Removal) bool {
	since := cmp.Or(b.memory.listWantedAt, b.Step.Now) // a list may take longer than a poll
	if b.polledSince(since, removals) {
		b.memory.listWantedAt = time.Time{}
		return true
	}
	b.memory.listWantedAt = since
	b.Step.Note(cause.Cause{Code: cause.Confirming})
	return false
}

func (b *Budget) polledSince(since time.Time, removals []Removal) bool {
	return !slices.ContainsFunc(removals, func(r Removal) bool {
		return r.Instance.Condition != index.Gone && !b.Providers.Of(r.Instance.Scope).Polled(since)
	})
}

// Unsure reports an instance whose health is about to be settled one way or the other.
func (b *Budget) Unsure() bool {
	return b.Index.Any(func(c index.Class) bool {
		return c.Living() && (c.Condition == index.Unprobed || c.Absent) || c.Staying() && (c.Undecided() || c.Condition == index.Faltering)
	})
}

func (b *Budget) observedSince(since time.Time, probes bool) bool {
	fresh := true
	for _, p := range b.Providers.Listed {
		fresh = p.Current(since) && fresh
	}
	return (!probes || b.probedSince(since)) && fresh
}

// probedSince reports whether the passes that the removals rest on are that recent, and if not asks for probes.
func (b *Budget) probedSince(since time.Time) bool {
	if !b.Index.OldestPass().Before(since) {
		return true
	}
	if !b.restsOnMajority() {
		b.recheck(since)
		return false
	}
	lacking := b.lackingForMajority(since)
	if len(lacking) > 0 {
		b.Step.Do(effect.Recheck{Since: since, Only: lacking})
	}
	return len(lacking) == 0
}

// restsOnMajority reports that all a large quorum gives up is a member in good health. Whether to believe
// a failure, or which twin to keep, takes more than the majority rule.
func (b *Budget) restsOnMajority() bool {
	return len(b.Members) > smallQuorum && !slices.ContainsFunc(b.removals, func(r Removal) bool {
		return r.Conditional && (r.Member == nil || r.Instance != r.Member.Holder || b.worthOf(r.Instance) != Serving)
	})
}

// lackingForMajority returns the fewest members that have yet to pass a probe, for a majority of those that stay
// to have done so since the given time. It picks those that have gone longest without one.
func (b *Budget) lackingForMajority(since time.Time) []fleet.Ref {
	needed := b.count().voters/2 + 1
	var stale []*index.Instance
	for _, m := range b.Members {
		switch it := m.Holder; {
		case !m.Joined() || !m.Serving() || b.admitted[it]:
		case !it.PassedAt().IsZero() && it.PassedAt().Before(since):
			stale = append(stale, it)
		default:
			needed--
		}
	}
	slices.SortStableFunc(stale, func(a, b *index.Instance) int { return a.PassedAt().Compare(b.PassedAt()) })
	return lo.Map(lo.Slice(stale, 0, max(needed, 0)), func(it *index.Instance, _ int) fleet.Ref { return it.Ref })
}

func (b *Budget) recheck(since time.Time) {
	if since.After(b.memory.recheckedAt) {
		b.memory.recheckedAt = since
		b.Step.Do(effect.Recheck{Since: since})
	}
}
