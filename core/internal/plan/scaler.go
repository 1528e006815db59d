package plan

import (
	"cmp"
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

// withdrawn reports an instance that a drain has taken out of service, and that so covers for no other.
func (p *pass) withdrawn(it *item) bool {
	return it.draining() || it.starting != nil && it.starting.Kind == fleet.Restore && !p.finished(it)
}

func (p *pass) noteProtected(it *item, why string) {
	p.notes.protectedAiling = p.notes.protectedAiling || it.health == fleet.Unhealthy
	if why == whyOutdated {
		p.notes.protected = sentence("%s is outdated but protected; `remuda unprotect %s %s` lets the rollout finish", it.label(), p.group.Name, it.ID)
	} else if it.health == fleet.Unhealthy {
		p.notes.protected = sentence("%s is %s, but protected from repair", it.label(), p.ailment(it))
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

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

func olderFirst(a, b *item) int {
	if order := a.LaunchedAt.Compare(b.LaunchedAt); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Scope, b.Scope))
}
