package plan

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

// outagePatience is how long a placement whose provider cannot be listed keeps its share of launches.
const outagePatience = time.Minute

const whyRebalance = "moving an instance to a better placement"

// resting reports a placement whose share goes to others for now.
func (p *pass) resting(slot *fleet.Slot) bool {
	if refused := p.memory.refusals[slot.Name]; refused.Class == sdk.NoCapacity && !p.reached(refused.until) {
		return true
	}
	view := p.in.Views[slot.Provider]
	return view.Failure != nil && p.reached(view.FailingSince.Add(outagePatience))
}

// preferred returns the placements of the best priority that has any not resting.
func (p *pass) preferred(slots []fleet.Slot) []*fleet.Slot {
	var best []*fleet.Slot
	for i := range slots {
		switch slot := &slots[i]; {
		case p.resting(slot):
		case len(best) == 0 || slot.Priority < best[0].Priority:
			best = []*fleet.Slot{slot}
		case slot.Priority == best[0].Priority:
			best = append(best, slot)
		}
	}
	return best
}

// held counts, by placement, the instances that are there or coming to stay.
func (s *scaler) held() map[string]int {
	counts := map[string]int{}
	for name, count := range s.coming {
		counts[name] = count
	}
	for _, it := range s.keep {
		if it.slot != nil {
			counts[it.slot.Name]++
		}
	}
	return counts
}

func emptiest(slots []*fleet.Slot, held map[string]int) *fleet.Slot {
	return slices.MinFunc(slots, func(a, b *fleet.Slot) int { return held[a.Name] - held[b.Name] })
}

// share deals new instances out among placements, always to the emptiest.
func (s *scaler) share(open []*fleet.Slot, count int) map[*fleet.Slot]int {
	if len(open) == 1 {
		return map[*fleet.Slot]int{open[0]: count}
	}
	held, shares := s.held(), map[*fleet.Slot]int{}
	for range count {
		slot := emptiest(open, held)
		held[slot.Name]++
		shares[slot]++
	}
	return shares
}

// place launches instances in the preferred placements.
func (s *scaler) place(revision *fleet.Revision, slots []fleet.Slot, count int, reason fleet.Reason, why string) {
	if count <= 0 || len(slots) == 0 {
		return
	}
	open := s.preferred(slots)
	if len(open) == 0 {
		s.mayLaunch(&slots[0]) // to say why not
		return
	}
	shares := s.share(open, min(count, maxUnanswered*maxBatch))
	open = slices.DeleteFunc(open, func(slot *fleet.Slot) bool { return shares[slot] == 0 || !s.mayLaunch(slot) })
	// Placements take turns, so that none is starved by the bound on unanswered launches.
	for len(open) > 0 && s.unanswered < maxUnanswered {
		slot := open[0]
		batch := min(shares[slot], s.source(slot.Provider).batch())
		if len(s.hooksAt(fleet.BeforeCreate, "")) > 0 {
			batch = 1
		}
		s.launch(revision, slot, batch, reason, why)
		s.unanswered++
		s.coming[slot.Name] += batch
		open = open[1:]
		if shares[slot] -= batch; shares[slot] > 0 {
			open = append(open, slot)
		}
	}
}

// rebalance launches instances beyond the size where some of the present ones ought to be.
// Once they are in service, removing the surplus takes the worst placed.
func (s *scaler) rebalance() {
	after := s.group.Policy.RebalanceAfter.Std()
	quiet := !s.group.Rolling() && s.live == s.size && s.serving[available] == s.size && len(s.stale) == 0
	if len(s.target.Slots) == 1 || after == 0 || !quiet || !s.allSound() {
		return
	}
	open := s.preferred(s.target.Slots)
	if len(open) == 0 {
		return
	}
	held, moves := s.held(), 0
	for _, it := range s.surplusOrder(s.keep) {
		if moves == s.surge || it.slot == nil || it.slot.Priority < open[0].Priority {
			break
		}
		to := emptiest(open, held)
		if it.slot.Priority == to.Priority && held[it.slot.Name] <= held[to.Name]+1 {
			break
		}
		if s.reached(it.LaunchedAt.Add(after)) {
			held[it.slot.Name]--
			held[to.Name]++
			moves++
		}
	}
	s.place(s.target, s.target.Slots, moves, fleet.Replace, whyRebalance)
}
