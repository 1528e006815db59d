package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// spend reports whether an instance can go without leaving fewer than floor that are as good as it,
// and if so takes it out of the count.
func (s *scaler) spend(it *item, floor int) bool {
	if it.pinned() {
		return false
	}
	own := 1
	if s.withdrawn(it) {
		own = 0
	}
	// One that has only begun to fail may be healthy, and others in doubt may not be.
	cover := s.serving[available]
	if it.standing > doubtful || it.standing == doubtful && it.health == fleet.Unhealthy {
		cover = -own
		for _, count := range s.serving[it.standing:] {
			cover += count
		}
	}
	if it.standing != spare && cover < floor {
		return false
	}
	s.serving[it.standing] -= own
	return true
}

// take condemns an instance that spend has allowed.
func (s *scaler) take(it *item, floor int, reason fleet.Reason, why string) {
	if floor <= 0 {
		s.discard(it, reason, why)
	} else {
		s.condemn(it, reason, why)
	}
}

func (s *scaler) removeStale() {
	if len(s.stale) == 0 {
		return
	}
	floor := s.size - s.unavailable
	s.notes.replacing = len(s.stale)
	if !slices.ContainsFunc(s.target.Slots, func(slot fleet.Slot) bool { return s.source(slot.Provider) != nil }) {
		return // nothing could take their place
	}
	// Most passes of a rollout are waiting for health, and need not order thousands of instances.
	if !s.anyWithdrawn && s.serving[spare]+s.serving[untested]+s.serving[doubtful]+s.serving[warming] == 0 && s.serving[available] <= floor {
		return
	}
	s.sortForReplacement(s.stale)
	for _, v := range s.stale {
		if s.spend(v.item, floor) {
			s.take(v.item, floor, fleet.Replace, v.why)
		}
	}
}

// sortForReplacement puts first those that are already draining, then those that are worth least.
// Among equals, placements take turns and the oldest goes first.
func (s *scaler) sortForReplacement(victims []victim) {
	class := func(a, b victim) int {
		return cmp.Or(
			trueFirst(a.draining(), b.draining()),
			trueFirst(b.ID == s.in.Self, a.ID == s.in.Self),
			cmp.Compare(a.standing, b.standing),
			trueFirst(a.mark.Replace, b.mark.Replace),
			trueFirst(b.onStable, a.onStable),
		)
	}
	slices.SortFunc(victims, func(a, b victim) int { return cmp.Or(class(a, b), olderFirst(a.item, b.item)) })
	if len(s.target.Slots) == 1 {
		return
	}
	left := map[string]int{}
	rank := make(map[*item]int, len(victims))
	for _, v := range slices.Backward(victims) {
		left[v.Placement]++
		rank[v.item] = left[v.Placement]
	}
	slices.SortStableFunc(victims, func(a, b victim) int { return cmp.Or(class(a, b), cmp.Compare(rank[b.item], rank[a.item])) })
}

func (s *scaler) removeSurplus(surplus int) {
	why := sentence("the size is %d", s.size)
	for _, it := range s.surplusOrder(s.keep) {
		class := s.surplusClass(it)
		// Instances that are still to appear are the newest of all, so their turn comes before a sound one's.
		if surplus == 0 || class >= sound && surplus <= s.comingTotal {
			return
		}
		surplus--
		reason, why := fleet.Retire, why
		if class == outmoded {
			reason, why = fleet.Replace, cmp.Or(s.grounds(it, true), why)
		}
		if s.spend(it, s.size) {
			s.take(it, s.size, reason, why)
		}
	}
	if surplus > s.comingTotal {
		s.notes.protected = sentence("the size is %d, but more instances than that are protected", s.size)
	}
}

// surplusClass orders the instances of a scaler that has too many.
type surplusClass int

const (
	alreadyDraining surplusClass = iota
	ofFailedLaunch
	ailing
	outmoded
	sound
	ownHost
)

func (p *pass) surplusClass(it *item) surplusClass {
	switch {
	case it.draining():
		return alreadyDraining
	case it.Launch != "" && slices.Contains(p.group.FailedLaunches, it.Launch):
		return ofFailedLaunch
	case it.health == fleet.Unhealthy && !p.onTrial(it):
		return ailing
	case it.ID == p.in.Self:
		return ownHost
	case !it.current || p.expired(it):
		return outmoded
	default:
		return sound
	}
}

// surplusOrder returns the unprotected instances in the order that scaling in takes them: by class, then
// from the least preferred and fullest placement, then those not yet in service and the newest.
func (p *pass) surplusOrder(items []*item) []*item {
	type ranked struct {
		*item
		class    surplusClass
		priority int
		// fullness is how many its placement holds when its turn comes.
		fullness int
	}
	held := map[*fleet.Slot]int{}
	order := make([]ranked, 0, len(items))
	for _, it := range items {
		held[it.slot]++
		if !it.mark.Protected {
			order = append(order, ranked{item: it, class: p.surplusClass(it)})
		}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.standing, b.standing), olderFirst(b.item, a.item))
	})
	if len(p.target.Slots) > 1 {
		for i, r := range order {
			if order[i].fullness = held[r.slot]; r.slot != nil {
				order[i].priority = r.slot.Priority
			}
			held[r.slot]--
		}
		slices.SortStableFunc(order, func(a, b ranked) int {
			return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(b.priority, a.priority), cmp.Compare(b.fullness, a.fullness))
		})
	}
	sorted := make([]*item, len(order))
	for i, r := range order {
		sorted[i] = r.item
	}
	return sorted
}
