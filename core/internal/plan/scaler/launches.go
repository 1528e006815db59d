package scaler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/rollout"
)

// fill launches toward the size, as far as the instances that are still there leave room.
func (s *scaler) fill(vacancies int) {
	launch := budget.Launch{Revision: s.Index.Target, Reason: fleet.Join, Cause: cause.Cause{Code: cause.Vacancy, Count: s.Store.Size}}
	switch {
	case s.replacing != "":
		launch.Reason, launch.Cause = fleet.Replace, cause.Cause{Code: cause.Replacing}.For(cause.Cause{Code: s.replacing})
	case s.rollout.UnderWay() || s.Backoff.Replacing() || s.Index.Any(func(c index.Class) bool { return c.NeedsRemoval() }):
		launch.Reason = fleet.Replace
	case s.Store.LastClosed.IsZero() && !s.Index.Any(index.Class.Exists):
		launch.Reason = fleet.Bootstrap
	}
	held := s.held()
	// A revision is not tried in a faulty placement, unless that is the only one that it changes.
	avoidFaulty := s.limit != rollout.Open && slices.ContainsFunc(s.Index.Target.Slots, func(slot fleet.Slot) bool {
		return s.Index.IsUnproven(s.Index.Target.Slot(slot.Name)) && !s.Backoff.Faulty(slot.Name)
	})
	excess := s.place(launch, min(vacancies, s.review.Room(s.replacing != "")), held, avoidFaulty)
	if launch.Revision = s.rollout.Fallback(); excess > 0 && launch.Revision != nil {
		s.place(launch, excess, held, true)
	}
}

// place deals new instances out among the preferred placements, always to the emptiest.
// It returns how many would have taken an unproven template further than the rollout allows.
func (s *scaler) place(launch budget.Launch, count int, held map[string]int, avoidFaulty bool) (excess int) {
	// The stable revision is not launched in a placement that the target has dropped, unless it has no other.
	slots := launch.Revision.Slots
	if launch.Revision != s.Index.Target {
		if kept := slices.DeleteFunc(slices.Clone(slots), func(slot fleet.Slot) bool { return s.Index.Target.Slot(slot.Name) == nil }); len(kept) > 0 {
			slots = kept
		}
	}
	count -= s.takeWarm(launch, slots, count, held, avoidFaulty)
	open := s.Backoff.Preferred(slots, s.Providers.Views, avoidFaulty)
	if len(open) == 0 {
		open = []*fleet.Slot{&slots[0]} // which will say why it rests
	}
	shares, dealtTo, allowance := map[*fleet.Slot]int{}, maps.Clone(held), s.rollout.Allowance()
	for count > 0 {
		// With one placement there is nothing to deal.
		slot, dealt := emptiest(open, dealtTo), 1
		if len(open) == 1 {
			dealt = count
		}
		allowed := dealt
		if s.Index.IsUnproven(slot) {
			allowed = min(dealt, allowance)
			allowance -= allowed
		}
		shares[slot], dealtTo[slot.Name] = shares[slot]+allowed, dealtTo[slot.Name]+dealt
		count, excess = count-dealt, excess+dealt-allowed
	}
	for _, slot := range open {
		share := launch
		share.Slot, share.Count = slot, shares[slot]
		if s.limit == rollout.Canary && s.Index.IsUnproven(slot) {
			share.Cause = cause.Cause{Code: cause.Canary}
		}
		held[slot.Name] += share.Count
		s.review.Launch(share)
	}
	return excess
}

// takeWarm has the pool give as many of a launch's instances as it can, from the best and emptiest placements,
// and returns how many.
func (s *scaler) takeWarm(launch budget.Launch, slots []fleet.Slot, count int, held map[string]int, avoidFaulty bool) (taken int) {
	// Only a shortage hurries a launch. The pool's instances are old, and may not be where the target wants them.
	if s.replacing == cause.Outdated && launch.Revision == s.Index.Target {
		return 0
	}
	count = min(count, s.Store.Size-s.comingTotal-s.Index.Count(func(c index.Class) bool {
		return c.Staying() && !c.Ends() && !c.Force && c.Condition != index.Unhealthy
	}))
	allShunned := !slices.ContainsFunc(slots, func(slot fleet.Slot) bool { return !s.Backoff.Shuns(slot.Name, avoidFaulty) })
	var shares []*budget.Launch
	for stock, warm := range s.warm() {
		slot := launch.Revision.Slot(stock.Name)
		if p := s.Providers.Named(stock.Provider); warm > 0 && slot != nil && s.Index.Stocks(stock, launch.Revision, slot) && p != nil && p.Sound &&
			s.Backoff.MayStart(slot.Name) && (allShunned || !s.Backoff.Shuns(slot.Name, avoidFaulty)) {
			share := launch
			share.Slot, share.Stock = slot, stock
			shares = append(shares, &share)
		}
	}
	slices.SortFunc(shares, func(a, b *budget.Launch) int { return cmp.Compare(a.Slot.Name, b.Slot.Name) })
	for left := slices.Clone(shares); taken < count && len(left) > 0; taken++ {
		share := slices.MinFunc(left, func(a, b *budget.Launch) int {
			return cmp.Or(cmp.Compare(a.Slot.Priority, b.Slot.Priority), cmp.Compare(held[a.Slot.Name], held[b.Slot.Name]))
		})
		share.Count++
		held[share.Slot.Name]++
		if s.stock[share.Stock]--; s.stock[share.Stock] == 0 {
			left = slices.DeleteFunc(left, func(other *budget.Launch) bool { return other == share })
		}
	}
	for _, share := range shares {
		s.review.Launch(*share)
	}
	return taken
}

// warm counts, by slot, the pool's instances that are ready to start and that this step has not taken.
func (s *scaler) warm() map[*fleet.Slot]int {
	if s.stock == nil {
		s.stock = map[*fleet.Slot]int{}
		for c, count := range s.Index.In(index.Pool).Classes() {
			if c.Warm() {
				s.stock[c.Stock] += count
			}
		}
	}
	return s.stock
}

func emptiest(slots []*fleet.Slot, held map[string]int) *fleet.Slot {
	return slices.MinFunc(slots, func(a, b *fleet.Slot) int { return held[a.Name] - held[b.Name] })
}

// rebalance launches instances beyond the size where some of the present ones ought to be.
// Once they are in service, removing the surplus takes the worst placed.
func (s *scaler) rebalance() {
	after, size := s.Store.Policy.RebalanceAfter.Std(), s.Store.Size
	quiet := s.replacing == "" && !s.rollout.UnderWay() && s.Index.Count(index.Class.Exists) == size && s.count(index.Class.Serving) == size
	if len(s.Index.Target.Slots) == 1 || after == 0 || !quiet || !s.Providers.AllSound() {
		return
	}
	open := s.Backoff.Preferred(s.Index.Target.Slots, s.Providers.Views, false)
	held, moves, room := s.held(), 0, s.review.Room(true)
	queue := s.Index.Queue(func(c index.Class) bool {
		return c.Serving() && c.Placement != nil && !c.Protected && !c.Self && !c.Busy
	}, func(a, b *index.Instance) int {
		return cmp.Or(cmp.Compare(b.Placement.Priority, a.Placement.Priority), cmp.Compare(held[b.Placement.Name], held[a.Placement.Name]), index.OlderFirst(a, b))
	}, false)
	for it := queue.Pop(); it != nil && len(open) > 0 && moves < room; it = queue.Pop() {
		from, to := it.Placement, emptiest(open, held)
		if from.Priority < to.Priority || from.Priority == to.Priority && held[from.Name] <= held[to.Name]+1 {
			break
		}
		if !s.Step.Reached(it.LaunchedAt.Add(after)) {
			queue.Skip(it)
			continue
		}
		held[from.Name]--
		held[to.Name]++
		moves++
	}
	s.place(budget.Launch{Revision: s.Index.Target, Reason: fleet.Replace, Cause: cause.Cause{Code: cause.Rebalance}}, moves, s.held(), false)
}
