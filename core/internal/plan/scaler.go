package plan

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// scaler sorts a scaler's instances by what is to become of them.
type scaler struct {
	*pass
	size, surge, unavailable int

	// live counts what exists or may exist, less what the provider has agreed to destroy.
	live int
	// keep fills the size, unless it is too many. stale is to be replaced, as the budget allows.
	keep  []*item
	stale []victim
	// coming counts, by placement, the instances that are launched to be kept but not listed yet.
	coming      map[string]int
	comingTotal int
	// novel counts the instances, listed or not, of the revision that a rollout is trying out.
	novel      int
	unanswered int
	// serving counts the instances that are not on their way out, by standing.
	serving      [available + 1]int
	anyWithdrawn bool
}

// holdScaler keeps a scaler at its size, revision and health.
func (p *pass) holdScaler() {
	s := &scaler{pass: p, size: p.group.Size, coming: map[string]int{}, keep: make([]*item, 0, len(p.items))}
	s.surge, s.unavailable = p.group.Policy.Update.Budget(s.size)
	s.sortInstances()
	s.countLaunches()
	s.pickCanaries()

	s.removeStale()
	if surplus := len(s.keep) + s.comingTotal - s.size; surplus > 0 {
		s.removeSurplus(surplus)
	} else if surplus < 0 {
		s.fill(-surplus)
	} else {
		s.rebalance()
	}
}

func (s *scaler) sortInstances() {
	maintenance, gated := s.inMaintenance(), s.gated()
	for _, it := range s.items {
		if !it.gone() && !it.accepted {
			s.live++
		}
		if it.doomed() || s.buryDead(it, fleet.Replace) {
			continue
		}
		why := s.grounds(it, maintenance)
		switch {
		case it.mark.Force:
			s.discard(it, fleet.Replace, why)
			continue
		case it.draining() && it.standing < warming && !it.undecided && !it.mark.Protected:
			// Failing probes are just what a drain may bring about.
			s.discard(it, it.removal.Reason, it.removal.Why)
			continue
		case s.needsRepair(it) && !it.pinned():
			s.condemn(it, fleet.Replace, "it is "+s.ailment(it))
			continue
		case it.mark.Protected:
			s.noteProtected(it, why)
			s.keep = append(s.keep, it)
		case why == "" || why == whyOutdated && gated && (it.onStable || it.standing != spare):
			s.keep = append(s.keep, it)
		default:
			s.stale = append(s.stale, victim{item: it, why: why})
		}
		if s.withdrawn(it) {
			s.anyWithdrawn = true
		} else {
			s.serving[it.standing]++
		}
		if it.novel() && why == "" {
			s.novel++
		}
	}
}

func (s *scaler) countLaunches() {
	unlisted, gated := s.unlisted(), s.gated()
	// Launches that can still be called off come last, so that they are the ones found to be too many.
	for _, revocable := range []bool{false, true} {
		for _, intent := range s.intents {
			count := unlisted[intent]
			if count == 0 || revocable != (intent.Stage == fleet.StagePrepare) {
				continue
			}
			kept := intent.Kind != fleet.Removal && (s.satisfiedBy(intent, s.target) || gated && s.satisfiedBy(intent, s.stable))
			if revocable && !s.prepareOrCancel(intent, kept && s.hasRoomFor(intent)) {
				continue
			}
			s.live += count
			if intent.Stage == fleet.StagePrepare || intent.Stage == fleet.StageCreate {
				s.unanswered++
			}
			if kept {
				s.coming[intent.Slot] += count
				s.comingTotal += count
				if s.isNovel(intent) {
					s.novel += count
				}
			}
		}
	}
}

// hasRoomFor reports whether a launch that has not been sent yet is still needed, and still fits.
func (s *scaler) hasRoomFor(intent *fleet.Intent) bool {
	vacancies := s.size - len(s.keep) - s.comingTotal
	switch {
	case s.live >= s.size+s.surge:
		return false
	case s.gated() && s.isNovel(intent):
		return s.canariesLeft() > 0 && s.size > 0
	case intent.Why == whyRebalance:
		return vacancies > -s.surge
	default:
		return vacancies > 0
	}
}

// canariesLeft returns how many more instances may get the target revision while the rollout is gated.
func (s *scaler) canariesLeft() int {
	if s.group.Rollout.Failure != "" {
		return 0
	}
	return max(s.group.Policy.Update.Canary-s.novel, 0)
}

// pickCanaries makes room for the canaries that vacancies do not already make room for.
func (s *scaler) pickCanaries() {
	if !s.gated() {
		return
	}
	wanted := s.canariesLeft() - max(s.size-len(s.keep)-s.comingTotal, 0)
	if wanted <= 0 {
		return
	}
	var outdated []victim
	for _, it := range s.keep {
		if !it.current && !it.mark.Protected {
			outdated = append(outdated, victim{item: it, why: whyOutdated})
		}
	}
	s.sortForReplacement(outdated)
	picked := map[*item]bool{}
	for _, v := range outdated[:min(wanted, len(outdated))] {
		s.stale, picked[v.item] = append(s.stale, v), true
	}
	s.keep = slices.DeleteFunc(s.keep, func(it *item) bool { return picked[it] })
}

// fill launches toward the size, as far as the instances that are still there leave room.
func (s *scaler) fill(vacancies int) {
	ceiling := s.size
	reason, why := fleet.Join, sentence("the size is %d", s.size)
	switch {
	case len(s.stale) > 0:
		ceiling += s.surge
		reason, why = fleet.Replace, "replacing an instance, since "+s.stale[0].why
	case s.group.Rolling() || len(s.memory.crashes) > 0 || slices.ContainsFunc(s.items, replaced):
		reason = fleet.Replace
	case s.group.LastClosed.IsZero() && len(s.items) == 0:
		reason = fleet.Bootstrap
	}
	count := min(vacancies, ceiling-s.live)
	if count <= 0 {
		return
	}
	if !s.gated() {
		s.place(s.target, s.target.Slots, count, reason, why)
		return
	}
	canaries := min(count, s.canariesLeft())
	changed := slices.DeleteFunc(slices.Clone(s.target.Slots), func(slot fleet.Slot) bool { return !s.changed(&slot) })
	s.place(s.target, changed, canaries, fleet.Replace, "a canary")
	s.place(s.stable, s.stable.Slots, count-canaries, reason, why)
}

// replaced reports an instance that has left, or is leaving, a vacancy that scaling did not ask for.
func replaced(it *item) bool {
	if it.removal != nil {
		return it.removal.Reason == fleet.Replace
	}
	return it.Dead()
}
