package quorum

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// enrol records the members that need not wait their turn to join, and reports false if that is not known yet.
// A new quorum's start together, since none may be able to be healthy alone. If it was started by hand
// and is healthy already, the others join it one at a time instead.
func (q *quorum) enrol(assumeHealthy bool) bool {
	var founders fleet.Reason
	if len(q.Store.Members()) == 0 {
		switch {
		case !assumeHealthy && q.Index.Any(func(c index.Class) bool { return c.Staying() && c.Undecided() && !c.Failing() }):
			return false
		case !q.Index.Any(index.Class.Staying):
			founders = fleet.Bootstrap
		case q.Index.Any(func(c index.Class) bool { return c.Staying() && c.Condition != index.Healthy }):
			founders = fleet.Join
		}
	}
	for _, m := range q.members {
		switch {
		case m.Reason != fleet.Replace && slices.ContainsFunc(m.Instances, func(it *index.Instance) bool { return established(m, it) }):
			q.record(m, fleet.Replace)
		case founders != "" && m.Slot != nil:
			q.record(m, founders)
		}
	}
	return true
}

// established reports an instance that shows its member to be part of the cluster. One that is being taken back
// after a retirement does not, until it is in service.
func established(m *index.Member, it *index.Instance) bool {
	return it.Staying() && !it.New && !it.Unserved && (m.Reason != fleet.Join || it.Phase != index.Restoring)
}

func (q *quorum) record(m *index.Member, reason fleet.Reason) {
	m.Reason = reason
	q.Store.SaveMember(m.Member)
}

// changeMembership proposes joins and retirements, and reports whether none is left waiting.
// A dead or unhealthy member that is to retire goes first: it would only make a larger majority harder to reach.
func (q *quorum) changeMembership() bool {
	var retirees []*index.Member
	for _, m := range q.members {
		if m.Slot == nil && m.Standby == nil {
			retirees = append(retirees, m)
		}
	}
	idle := func(m *index.Member) bool {
		return q.worth(m) == budget.Nothing && (m.Holder == nil || m.Holder.Phase != index.Draining || m.Holder.Removal.Ailing)
	}
	slices.SortStableFunc(retirees, func(a, b *index.Member) int {
		return cmp.Or(
			index.TrueFirst(a.Removal != nil, b.Removal != nil),
			index.TrueFirst(idle(a), idle(b)),
			byDisruption(a, b),
		)
	})
	if slices.ContainsFunc(retirees, func(m *index.Member) bool { return (m.Joined() || len(m.Instances) > 0) && idle(m) }) {
		return q.retire(retirees) && q.join()
	}
	return q.join() && q.retire(retirees)
}

func (q *quorum) join() bool {
	for _, m := range q.members {
		if m.Slot == nil || m.Joined() {
			continue
		}
		due, awaits := q.turns.Due(m)
		if !due && !awaits.None() {
			q.Step.Note(cause.Cause{Code: cause.JoinsWhenHealthy, Member: m.Name})
		}
		if !due || q.review.Join(m) != budget.Admitted {
			return false
		}
		q.record(m, fleet.Join)
		q.turns.Take(m)
	}
	return true
}

func (q *quorum) retire(retirees []*index.Member) bool {
	for _, m := range retirees {
		r := budget.Removal{Instance: m.Holder, Member: m, Reason: fleet.Retire, Cause: cause.Cause{Code: cause.NotAMember}}
		// Without a living instance, its hooks still have to run.
		if i := slices.IndexFunc(m.Instances, func(it *index.Instance) bool { return it.Phase <= index.Draining }); r.Instance == nil && i >= 0 {
			r.Instance = m.Instances[i]
		}
		if r.Instance == nil && !m.Joined() && m.Removal == nil {
			return false // a launch for it is being called off, or an instance is on its way out
		}
		if q.review.Remove(r) != budget.Admitted {
			return false
		}
	}
	return true
}
