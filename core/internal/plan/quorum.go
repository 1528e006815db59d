package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// holdQuorum keeps each member alive, and changes one at a time: joins, then retirements, then replacements.
func (p *pass) holdQuorum() {
	q := p.seatMembers()
	if q.undecided {
		return
	}
	q.clearTwinsAndDead()
	q.count()
	step := q.join()
	if step == none {
		step = q.retire()
	}
	if step != taken {
		// A join or retirement that waits for a member's health must not keep that member from being mended.
		q.replace(step == held)
	}
	q.revive()
	q.saveSeats()
}

// clearTwinsAndDead leaves each member with at most one living instance.
func (q *quorum) clearTwinsAndDead() {
	for _, m := range q.members {
		if len(m.instances) > 1 {
			slices.SortFunc(m.instances, q.survivorFirst)
		}
		for _, it := range m.instances {
			switch {
			case it.doomed():
			case it.Dead() && m.slot == nil:
				// It waits for its turn to retire.
			case q.buryDead(it, fleet.Replace):
			case m.holder == nil && it.mark.Force:
				q.discard(it, m.leavingReason(), q.grounds(it, true))
				q.takeTurn(m)
			case m.holder == nil:
				m.holder = it
			case it.mark.Protected:
				q.block("%s has two protected instances, %s and %s; unprotect one", m.name, m.holder.ID, it.ID)
			case it.standing == spare || m.holder.standing >= warming:
				q.condemn(it, fleet.Replace, m.name+" already has "+m.holder.ID)
			}
		}
	}
}

// survivorFirst orders the instances of one member: the healthy, then the older, stays.
func (q *quorum) survivorFirst(a, b *item) int {
	failed := func(it *item) bool { return slices.Contains(q.group.FailedLaunches, it.Launch) }
	return cmp.Or(
		trueFirst(b.removal != nil, a.removal != nil),
		trueFirst(a.mark.Protected, b.mark.Protected),
		trueFirst(a.standing >= warming, b.standing >= warming),
		trueFirst(failed(b), failed(a)),
		cmp.Compare(b.standing, a.standing),
		olderFirst(a, b),
	)
}

// replace repairs or rolls the next member that needs it.
func (q *quorum) replace(onlyAiling bool) {
	maintenance := q.inMaintenance()
	var next *member
	var nextWhy string
	for _, m := range q.members {
		if m.slot == nil || m.seat == "" || onlyAiling && m.inService() {
			continue
		}
		why := q.whyReplace(m, maintenance)
		if why == "" {
			continue
		}
		q.notes.replacing++
		if next == nil || q.replacesBefore(m, next) {
			next, nextWhy = m, why
		}
	}
	if next == nil {
		return
	}
	if obstacle := q.obstacle(next, nextWhy); obstacle != "" {
		q.wait("%s is next to be replaced, %s", next.name, obstacle)
		return
	}
	q.takeTurn(next)
	if next.holder != nil {
		q.condemn(next.holder, fleet.Replace, nextWhy)
	}
}

func (q *quorum) whyReplace(m *member, maintenance bool) string {
	it := m.holder
	if it == nil {
		// A dead member is the cheapest one to try the new template on.
		if m.launch == nil && q.changed(m.slot) && !q.rolled[m.name] && q.mayRoll(m) {
			return whyOutdated
		}
		return ""
	}
	why := q.grounds(it, maintenance)
	if why == whyOutdated && it.onStable && !q.mayRoll(m) || why == whyOutdated && it.standing != spare && !q.mayRoll(m) {
		why = ""
	}
	switch {
	case it.mark.Protected:
		q.noteProtected(it, why)
		return ""
	case why != "":
		return why
	case it.draining() && it.standing < warming:
		return it.removal.Why
	case q.needsRepair(it) && q.keepsMajorityWithout(m, q.voters) && q.healthy > q.voters/2:
		return "it is " + q.ailment(it)
	case q.needsRepair(it):
		q.notes.breaker = sentence("the quorum has no healthy majority, so no running member is repaired; %s is %s; `remuda replace %s %s --force` overrides that",
			it.label(), q.ailment(it), q.group.Name, it.ID)
	}
	return ""
}

// mayRoll reports whether the canary limit lets a member have the target revision.
func (q *quorum) mayRoll(m *member) bool {
	return !q.limited || q.rolled[m.name] && q.group.Rollout.Failure == "" ||
		q.group.Rollout.Failure == "" && len(q.rolled) < q.group.Policy.Update.Canary
}

// replacesBefore goes by name, except that a replacement in hand and the unhealthy come first.
func (q *quorum) replacesBefore(a, b *member) bool {
	worth := func(m *member) standing {
		if m.holder == nil {
			return spare
		}
		return m.holder.standing
	}
	return cmp.Or(
		trueFirst(a.removal != nil, b.removal != nil),
		cmp.Compare(worth(a), worth(b)),
		trueFirst(q.rolled[a.name], q.rolled[b.name]),
		trueFirst(q.hostsSelf(b), q.hostsSelf(a)),
	) < 0
}

// obstacle says why a member cannot be replaced yet, or nothing if it can.
func (q *quorum) obstacle(m *member, why string) string {
	if q.source(m.slot.Provider) == nil {
		return "once instance." + m.slot.Provider + " can be listed"
	}
	it := m.holder
	// A member whose template has never worked may need the others' new one to become healthy, as they
	// may need its own. So it waits for them to run, and not to be healthy.
	neverServed := it != nil && it.unproven() && it.worthless() && !it.current && (!it.onStable || m.seat != fleet.Replace)
	for _, other := range q.members {
		switch {
		case other == m:
		case other.removal != nil:
			return "once the removal of " + other.name + " is done"
		case other.slot == nil || other.seat == "":
		case other.holder == nil && neverServed:
			return "once " + other.name + " is running"
		case q.rolled[other.name] && !neverServed && !other.inService():
			return "once " + other.name + " is healthy"
		}
	}
	if it == nil || neverServed || it.worthless() && q.healthy > q.voters/2 {
		return ""
	}
	down := q.down
	if m.inService() {
		down++
	}
	switch {
	case it.undecided:
		return "once its health is known"
	case it.health == fleet.Unhealthy && !it.drainedAway() && (why == whyOutdated || it.mark.Replace):
		// A person's change may be the cure for a quorum that is down, so it goes ahead, one member at a time.
		if slices.ContainsFunc(q.members, func(other *member) bool {
			return other != m && other.slot != nil && other.seat != "" && (other.holder == nil || other.holder.health == fleet.Starting)
		}) {
			return "once the members that are starting are healthy"
		}
	case down > q.tolerated && it.standing != spare || !q.keepsMajorityWithout(m, q.voters):
		return "once the other members are healthy"
	}
	return ""
}

// revive launches every seated member that has no instance, all at once.
func (q *quorum) revive() {
	for _, m := range q.members {
		if m.launch != nil && m.launch.Stage == fleet.StagePrepare {
			wanted := m.slot != nil && m.vacant() && m.launch.Revision == q.revisionFor(m).Number
			if !q.prepareOrCancel(m.launch, wanted) {
				m.launch = nil
			}
		}
		if m.slot == nil || m.seat == "" || m.launch != nil || m.removal != nil || !m.vacant() {
			continue
		}
		revision := q.revisionFor(m)
		if slot := revision.Slot(m.name); q.mayLaunch(slot) {
			why := launchCauses[m.seat]
			if q.rolled[m.name] {
				why = "it is its turn in the rollout"
			}
			q.launch(revision, slot, 1, m.seat, why)
		}
	}
}

var launchCauses = map[fleet.Reason]string{
	fleet.Bootstrap: "the quorum is new",
	fleet.Join:      "it is a new member",
	fleet.Replace:   "its last instance is gone",
}

// revisionFor keeps a member on the stable revision until its turn, so that a bad template reaches one at most.
func (q *quorum) revisionFor(m *member) *fleet.Revision {
	if q.changed(m.slot) && !q.rolled[m.name] {
		return q.stable
	}
	return q.target
}
