package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// progress is what came of looking for the next join or retirement.
type progress int

const (
	none progress = iota
	held
	taken
)

// join seats the next new member once all others are in service.
func (q *quorum) join() progress {
	next := slices.IndexFunc(q.members, func(m *member) bool { return m.slot != nil && m.seat == "" })
	if next < 0 {
		return none
	}
	// A dead or unhealthy member that is to retire would only make the larger majority harder to reach.
	if slices.ContainsFunc(q.members, func(m *member) bool {
		return m.slot == nil && m.seat != "" && (m.holder == nil || m.holder.worthless())
	}) {
		return q.retire()
	}
	m := q.members[next]
	if q.down > 0 && q.wanted > 0 || q.removing {
		q.wait("%s joins once the other members are healthy", m.name)
		return held
	}
	m.seat = fleet.Join
	return taken
}

// retire removes the next member that the target does not have.
func (q *quorum) retire() progress {
	var next *member
	for _, m := range q.members {
		if m.slot == nil && (next == nil || q.retiresBefore(m, next)) {
			next = m
		}
	}
	if next == nil {
		return none
	}
	const why = "it is not a member"
	it := next.holder
	switch {
	case q.removingOther(next) || it == nil && next.awaitsInstance() || next.removal != nil && next.removal.Stage != fleet.StageDrain:
		q.wait("%s retires once the step in hand is done", next.name)
	case it == nil:
		q.retireVacant(next, why)
		return taken
	case it.mark.Protected:
		q.notes.protected = sentence("%s is to retire but protected; `remuda unprotect %s %s` lets it", it.label(), q.group.Name, it.ID)
	case it.worthless() || q.down < q.tolerated && q.keepsMajorityWithout(next, q.voters-1):
		q.condemn(it, fleet.Retire, why)
		return taken
	default:
		q.wait("%s retires once the other members are healthy", next.name)
	}
	return held
}

// retiresBefore goes by name, except that a retirement in hand and members that serve nobody come first.
func (q *quorum) retiresBefore(a, b *member) bool {
	useless := func(m *member) bool { return m.holder == nil || m.holder.standing == spare }
	return cmp.Or(
		trueFirst(a.removal != nil, b.removal != nil),
		trueFirst(useless(a), useless(b)),
		trueFirst(q.hostsSelf(b), q.hostsSelf(a)),
	) < 0
}

// retireVacant retires a member that has no living instance. Its hooks still have to run.
func (q *quorum) retireVacant(m *member, why string) {
	for _, it := range m.instances {
		if !it.doomed() && (!it.gone() || it.enrolled || it.draining()) {
			if it.gone() {
				q.discard(it, fleet.Retire, why)
			} else {
				q.buryDead(it, fleet.Retire)
			}
			return
		}
	}
	if m.removal == nil && m.seat != "" && q.allSound() {
		q.removeVacant(m.name, fleet.Retire, why)
	}
}

// removeVacant opens a removal for a member's seat alone.
func (p *pass) removeVacant(member string, reason fleet.Reason, why string) {
	provider := p.sources[0].name
	for _, revision := range p.group.Revisions {
		if slot := revision.Slot(member); slot != nil && p.source(slot.Provider) != nil {
			provider = slot.Provider
		}
	}
	p.announceRemoval(p.open(fleet.Intent{
		Kind: fleet.Removal, Stage: fleet.StageDrain, Provider: provider, Slot: member,
		Subject: &fleet.Known{Provider: provider, Member: member}, Reason: reason, Why: why,
	}))
}
