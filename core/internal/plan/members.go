package plan

import (
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
)

// quorum is a quorum's instances and intents, arranged by member.
type quorum struct {
	*pass
	// members are in name order, with those that are to join and those that are to retire.
	members []*member
	rolled  map[string]bool
	// limited reports a canary or a halt that limits which members may roll.
	limited bool
	// undecided reports a new quorum that has instances already, whose health is not known yet.
	undecided bool

	// voters counts the seated members, and healthy those of them that are in service.
	voters, healthy int
	// reliable counts those of the healthy that are not draining.
	reliable int
	// wanted counts the seated members that are to stay, and down those of them that are not in service.
	wanted, down int
	// tolerated is how many members may be down at once.
	tolerated int
	removing  bool
}

// member is one name in a quorum.
type member struct {
	name string
	// slot is nil for a member that is to retire.
	slot *fleet.Slot
	// seat is the Reason of its fleet.Seat, or empty if it has yet to join.
	seat      fleet.Reason
	instances []*item
	// holder is the living instance that is the member.
	holder *item
	// launch is an open launch, restore or adoption.
	launch, removal *fleet.Intent
}

func (m *member) inService() bool { return m.holder != nil && m.holder.standing == available }

func (m *member) reliable() bool { return m.seat != "" && m.inService() && !m.holder.draining() }

// vacant reports that nothing is left of any earlier instance, not even hooks to run for it.
func (m *member) vacant() bool {
	return !slices.ContainsFunc(m.instances, func(it *item) bool { return !it.gone() || it.condemned })
}

// awaitsInstance reports an intent that may yet bring the member an instance that no list has shown.
func (m *member) awaitsInstance() bool {
	return m.launch != nil && (m.launch.Stage != fleet.StageStart || len(m.launch.Unseen) > 0)
}

func (m *member) leavingReason() fleet.Reason {
	if m.slot == nil {
		return fleet.Retire
	}
	return fleet.Replace
}

func (q *quorum) hostsSelf(m *member) bool { return m.holder != nil && m.holder.ID == q.in.Self }

// seatMembers arranges the group by member, and seats those that need not wait their turn to join.
func (p *pass) seatMembers() *quorum {
	q := &quorum{pass: p, rolled: setOf(p.group.Rollout.Rolled), limited: p.gated()}
	_, q.tolerated = p.group.Policy.Update.Budget(len(p.target.Slots))

	wanted := make([]member, len(p.target.Slots))
	index, others := p.indexOf(p.target), map[string]*member{}
	q.members = make([]*member, len(wanted))
	for i := range wanted {
		wanted[i] = member{name: p.target.Slots[i].Name, slot: &p.target.Slots[i]}
		q.members[i] = &wanted[i]
	}
	named := func(name string) *member {
		if i, found := index[name]; found {
			return &wanted[i]
		}
		m := others[name]
		if m == nil {
			m = &member{name: name}
			q.members, others[name] = append(q.members, m), m
		}
		return m
	}
	for _, seat := range p.group.Seats {
		named(seat.Member).seat = seat.Reason
	}
	for _, intent := range p.intents {
		if intent.Kind == fleet.Removal && intent.Stage != "" {
			named(intent.Slot).removal = intent
		} else if intent.Stage != "" {
			named(intent.Slot).launch = intent
		}
	}
	var living []*item
	for i, it := range p.items {
		if it.gone() && !it.enrolled && it.removal == nil {
			continue
		}
		m := named(it.Member)
		if m.instances == nil {
			m.instances = p.items[i : i+1 : i+1] // most members have one, and need no slice of their own
		} else {
			m.instances = append(m.instances, it)
		}
		if !it.Dead() && it.removal == nil {
			living = append(living, it)
			if !it.unproven() {
				m.seat = fleet.Replace
			}
		}
	}
	if len(p.group.Seats) == 0 {
		q.seatFounders(living)
	}
	if len(q.members) > len(wanted) {
		slices.SortFunc(q.members, func(a, b *member) int { return strings.Compare(a.name, b.name) })
	}
	return q
}

// seatFounders lets a new quorum's members start together, since none may be able to be healthy alone.
// If it was started by hand and is healthy already, the others join it one at a time instead.
func (q *quorum) seatFounders(living []*item) {
	reason := fleet.Bootstrap
	if len(living) > 0 {
		q.undecided = slices.ContainsFunc(living, func(it *item) bool { return it.undecided && !it.failing })
		if q.undecided || !slices.ContainsFunc(living, func(it *item) bool { return it.standing < warming }) {
			return
		}
		reason = fleet.Join
	}
	for _, m := range q.members {
		if m.slot != nil && m.seat == "" {
			m.seat = reason
		}
	}
}

func (q *quorum) count() {
	for _, m := range q.members {
		q.removing = q.removing || m.removal != nil
		if m.seat == "" {
			continue
		}
		q.voters++
		if m.inService() {
			q.healthy++
		}
		if m.reliable() {
			q.reliable++
		}
		if m.slot != nil {
			q.wanted++
			if !m.inService() {
				q.down++
			}
		}
	}
}

func (q *quorum) removingOther(m *member) bool {
	return slices.ContainsFunc(q.members, func(other *member) bool { return other != m && other.removal != nil })
}

// keepsMajorityWithout reports whether the other members are a healthy majority of so many voters.
// Under three, no member can go without costing the majority, so the others need only all be healthy.
func (q *quorum) keepsMajorityWithout(m *member, voters int) bool {
	others := q.reliable
	if m.reliable() {
		others--
	}
	return others > voters/2 || q.voters < 3 && others == q.voters-1
}

// takeTurn lets a member that is being replaced come back on the target revision, if the rollout allows.
func (q *quorum) takeTurn(m *member) {
	if m.slot == nil || q.rolled[m.name] || !q.changed(m.slot) || !q.mayRoll(m) {
		return
	}
	q.group.Rollout.Rolled = slices.Concat(q.group.Rollout.Rolled, []string{m.name})
	q.rolled = setOf(q.group.Rollout.Rolled)
}

func (q *quorum) saveSeats() {
	seats := make([]fleet.Seat, 0, len(q.members))
	for _, m := range q.members {
		if m.seat != "" {
			seats = append(seats, fleet.Seat{Member: m.name, Reason: m.seat})
		}
	}
	if !slices.Equal(seats, q.group.Seats) {
		q.group.Seats = seats
	}
}
