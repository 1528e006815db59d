package scaler

import (
	"cmp"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/rollout"
)

// propose proposes one of a queue's instances, and drops its class from the queue unless that is admitted.
func (s *scaler) propose(queue *index.Queue, r budget.Removal) (admitted bool) {
	admitted = s.review.Remove(r) == budget.Admitted
	if !admitted && r.Instance.Phase != index.Draining {
		queue.Skip(r.Instance)
	}
	return admitted
}

// removeBroken proposes the instances that go before their replacements come, or are rebooted instead.
func (s *scaler) removeBroken() {
	queue := s.Index.Queue(func(c index.Class) bool {
		return c.NeedsRemoval() || c.Living() && (c.Force || s.needsRepair(c) ||
			c.Phase == index.Draining && !c.Protected && c.Condition != index.Healthy && !c.Undecided())
	}, index.OlderFirst, false)
	for it := queue.Pop(); it != nil; it = queue.Pop() {
		r := budget.Removal{Instance: it, Reason: fleet.Replace, Cause: s.Index.Ailment(it, cause.Unhealthy)}
		switch {
		case it.Dead():
			r.Cause.Code = cause.Dead
		case it.Force:
			r.Cause = cause.Cause{Code: cause.Requested}
		case it.FailsByDrain() && (it.Removal.To == fleet.ToDestroy || it.Removal.To == fleet.ToPool):
			r.Reason, r.Cause, r.To = it.Removal.Reason, it.Removal.Cause, it.Removal.To
		case it.FailsByDrain() || !s.needsRepair(it.Class):
			continue
		case it.MayReboot && s.whyReplace(it.Class) == "":
			r.To = fleet.ToReboot
		}
		if s.propose(queue, r) && r.To != fleet.ToReboot {
			s.takeOut(it)
		}
	}
}

// needsRepair leaves out the unhealthy instances that a person, the provider or the rollout has another use for.
func (s *scaler) needsRepair(c index.Class) bool {
	return c.Condition == index.Unhealthy && !c.Reboot && !c.StandbyAsked && !c.Ends() && !s.rollout.AwaitsVerdict(c)
}

// reboot proposes the reboots that were asked for. If the budget lets no instance be unavailable, each
// has a substitute launched for it first.
func (s *scaler) reboot() {
	_, unavailable := s.Store.Policy.Update.Budget(s.Store.Size)
	for _, it := range s.Index.All(func(c index.Class) bool { return c.Reboot && s.kept(c) && !c.Force }) {
		if s.out[it] {
			continue
		}
		verdict := s.review.Remove(budget.Removal{Instance: it, Reason: fleet.Replace, Cause: cause.Cause{Code: cause.RebootAsked}, To: fleet.ToReboot})
		if verdict != budget.Forbidden && unavailable == 0 && s.review.Worth(it.Class) != budget.Nothing {
			s.takeOut(it)
			s.replacing = cmp.Or(s.replacing, cause.RebootAsked)
		}
	}
}

// replace proposes the instances whose replacements may come first.
func (s *scaler) replace() {
	picked := s.pickForTrial()
	proposePicked := func(draining bool) {
		for _, it := range picked {
			if draining == (it.Phase == index.Draining) {
				s.review.Remove(budget.Removal{Instance: it, Reason: fleet.Replace, Cause: cause.Cause{Code: cause.Outdated}})
			}
		}
	}
	proposePicked(true)
	queue, next := s.replacementOrder(s.stale)
	for it := next(); it != nil; it = next() {
		if !pinned(it.Class) {
			s.replacing = cmp.Or(s.replacing, s.whyReplace(it.Class))
		}
		s.propose(queue, budget.Removal{Instance: it, Reason: fleet.Replace, Cause: cause.Cause{Code: s.whyReplace(it.Class)}})
	}
	proposePicked(false)

	if s.limit != rollout.Open && s.limit != rollout.Held && len(picked) == 0 && !s.Index.Any(func(c index.Class) bool { return c.Trial && c.Living() }) {
		// Only protected instances may be left to try the revision in place of.
		if it := s.Index.Oldest(func(c index.Class) bool { return c.Living() && c.Outdated() && c.Protected }); it != nil {
			s.review.Remove(budget.Removal{Instance: it, Reason: fleet.Replace, Cause: cause.Cause{Code: cause.Outdated}})
		}
	}
}

// pickForTrial makes room within a limit for the new instances that vacancies do not already make room for.
func (s *scaler) pickForTrial() (picked []*index.Instance) {
	allowance := s.rollout.Allowance()
	if s.limit == rollout.Open || allowance == 0 {
		return nil
	}
	wanted := min(allowance, s.rollout.Round()) - s.vacancies()
	_, next := s.replacementOrder(func(c index.Class) bool { return s.kept(c) && c.Outdated() && !c.Protected })
	for len(picked) < wanted {
		it := next()
		if it == nil {
			break
		}
		s.takeOut(it)
		s.replacing, picked = cause.Outdated, append(picked, it)
	}
	return picked
}

// replacementOrder puts first those that are already draining, then those that are worth least, then the idle.
// Among equals, placements take turns and the oldest goes first.
func (s *scaler) replacementOrder(match func(index.Class) bool) (*index.Queue, func() *index.Instance) {
	left := s.byPlacement(match)
	queue := s.Index.Queue(match, func(a, b *index.Instance) int {
		return cmp.Or(
			index.TrueFirst(a.Phase == index.Draining, b.Phase == index.Draining),
			index.TrueFirst(b.Self, a.Self),
			cmp.Compare(s.review.Worth(a.Class), s.review.Worth(b.Class)),
			index.IdleFirst(a.Class, b.Class),
			index.TrueFirst(a.Replace, b.Replace),
			index.TrueFirst(b.OnStable, a.OnStable),
			cmp.Compare(left[b.Placement], left[a.Placement]),
			index.OlderFirst(a, b),
		)
	}, false)
	return queue, s.taker(queue, left)
}

func (s *scaler) byPlacement(match func(index.Class) bool) map[*fleet.Slot]int {
	counts := map[*fleet.Slot]int{}
	for c, count := range s.Index.Classes() {
		if match(c) {
			counts[c.Placement] += count - s.outOf[c]
		}
	}
	return counts
}

// taker returns a function that pops the queue's next instance that is not out, and counts its placement down.
func (s *scaler) taker(queue *index.Queue, left map[*fleet.Slot]int) func() *index.Instance {
	return func() *index.Instance {
		it := queue.Pop()
		for it != nil && s.out[it] {
			it = queue.Pop()
		}
		if it != nil {
			left[it.Placement]--
		}
		return it
	}
}

// rank orders the instances of a scaler that has too many.
type rank int

const (
	draining rank = iota
	late
	unhealthy
	old
	unready
	sound
	rebooting
	protected
)

func (s *scaler) rank(c index.Class) rank {
	switch {
	case c.Protected:
		return protected
	case c.Phase == index.Draining:
		return draining
	case c.Late:
		return late
	case c.Condition == index.Unhealthy && s.review.Worth(c) == budget.Nothing && !s.rollout.AwaitsVerdict(c):
		return unhealthy
	case c.Rebooting:
		return rebooting // its substitute is the one too many
	case !c.Current || c.Expired || c.Urgency != index.Unwarned:
		return old
	case c.Condition == index.Unready && (!c.New || c.Overdue):
		return unready
	default:
		return sound
	}
}

// removeSurplus goes by rank, with the busy and this core's own instance last in their rank, then from the least
// preferred and fullest placement, then takes those not yet in service and the newest.
func (s *scaler) removeSurplus(surplus int) {
	held := s.byPlacement(s.kept)
	worth := func(it *index.Instance) budget.Worth {
		if !it.New && (it.Undecided() || it.Condition == index.Healthy) {
			return budget.Serving // having been out of sight is no reason to go first
		}
		return s.review.Worth(it.Class)
	}
	queue := s.Index.Queue(s.kept, func(a, b *index.Instance) int {
		return cmp.Or(
			cmp.Compare(s.rank(a.Class), s.rank(b.Class)),
			index.IdleFirst(a.Class, b.Class),
			index.TrueFirst(b.Self, a.Self),
			cmp.Compare(priority(b.Placement), priority(a.Placement)),
			cmp.Compare(held[b.Placement], held[a.Placement]),
			cmp.Compare(worth(a), worth(b)),
			index.OlderFirst(b, a),
		)
	}, true)
	// Looking further than the budget could open at once would cost every step the whole surplus.
	next, waiting, room := s.taker(queue, held), 0, s.roomInPool()
	for it := next(); it != nil && surplus > 0 && waiting < budget.MaxRemovals; it = next() {
		// Instances that are still to appear are the newest of all, so their turn comes before a sound one's.
		if s.rank(it.Class) >= sound && surplus <= s.comingTotal {
			return
		}
		r := budget.Removal{Instance: it, Reason: fleet.Retire, Cause: cause.Cause{Code: cause.Surplus, Count: s.Store.Size}}
		switch {
		case it.Phase == index.Draining && it.Removal.Cause.Code == cause.Outdated && it.Outdated():
			r.Reason, r.Cause = fleet.Replace, it.Removal.Cause
		case s.rank(it.Class) == old:
			r.Reason, r.Cause = fleet.Replace, r.Cause.For(cause.Cause{Code: budget.WhyReplace(it.Class, true)})
		case room > 0 && it.Poolable() && (it.Serving() || it.Phase == index.Draining && it.Removal.To == fleet.ToPool) && s.canStop(it):
			r.To, room = fleet.ToPool, room-1
		}
		// One that has to wait keeps its place in the surplus, so that a better one does not go instead.
		if s.review.Remove(r) == budget.Deferred && it.Phase != index.Draining {
			waiting++
		}
		surplus--
	}
}

// roomInPool returns how many instances scale-in may return to the warm pool. They take the place of
// those that have never been used, since the pool is mostly full.
func (s *scaler) roomInPool() int {
	if pool := s.Store.Policy.WarmPool; pool == nil || !pool.Reuse {
		return 0
	}
	return s.Store.PoolSize() - s.Index.In(index.Pool).Count(func(c index.Class) bool { return c.Living() && !c.Unused })
}

func (s *scaler) canStop(it *index.Instance) bool {
	return s.Providers.Of(it.Scope).CanStop(s.Store.Policy.WarmPool.State)
}

func priority(slot *fleet.Slot) int {
	if slot == nil {
		return 0
	}
	return slot.Priority
}
