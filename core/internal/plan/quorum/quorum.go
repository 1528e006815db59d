// Package quorum says how a quorum differs from its definition, as proposals. It keeps each member alive,
// and puts changes in order: joins, then retirements, then replacements.
package quorum

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/rollout"
)

type quorum struct {
	budget.Input
	review      budget.Reviewer
	members     []*index.Member
	turns       *rollout.Turns
	maintenance bool
}

// Propose proposes what would bring a quorum to its members, revision and health.
func Propose(in budget.Input, members []*index.Member, r *rollout.Rollout, maintenance bool, review budget.Reviewer) {
	q := &quorum{Input: in, review: review, members: members, maintenance: maintenance}
	if !q.enrol(r.Assumed) {
		return
	}
	q.turns = r.Turns(members)
	q.removeLeftovers()
	// A join or retirement that waits for a member's health must not keep that member from being mended.
	onlyAiling := !q.changeMembership()
	q.replace(onlyAiling)
	q.revive()
}

// removeLeftovers leaves each member with no instance but its holder.
func (q *quorum) removeLeftovers() {
	for _, m := range q.members {
		for _, it := range m.Instances {
			r := budget.Removal{Instance: it, Member: m, Reason: fleet.Replace}
			switch {
			case it.Section == index.Standby && m.Holder != nil:
				q.Step.Note(cause.Cause{Code: cause.StandbyTwin, Member: m.Name, ID: it.ID, Other: m.Holder.ID})
				continue
			case it == m.Holder || it.Phase > index.Draining || it.Section == index.Standby:
				continue
			case m.Slot == nil && m.Holder == nil:
				continue // it waits for its turn to retire
			case it.Dead():
				r.Cause = q.Index.Ailment(it, cause.Dead)
			case it.Force:
				r.Cause = cause.Cause{Code: cause.Requested}
			default:
				r.Cause = cause.Cause{Code: cause.Twin, Member: m.Name, Other: m.Holder.ID}
			}
			q.review.Remove(r)
		}
		// Its turn comes when its instance has gone, be that for the rollout or by itself.
		if m.Staying() && m.Holder == nil && m.Start == nil && m.Standby == nil {
			q.turns.Take(m)
		}
	}
}

// replace repairs or rolls the members that need it. They go by name, except that a replacement in hand
// and the unhealthy come first, then those that the provider is about to end, and the busy and the leader last.
func (q *quorum) replace(onlyAiling bool) {
	var due []*index.Member
	for _, m := range q.members {
		if m.Staying() && m.Holder != nil && (!onlyAiling || !m.Up() || m.Holder.Ends()) && !q.whyReplace(m).None() {
			due = append(due, m)
		}
	}
	immovable := func(m *index.Member) bool { return budget.Shielded(m.Holder.Class) && !m.Holder.Reboot }
	slices.SortStableFunc(due, func(a, b *index.Member) int {
		return cmp.Or(
			index.TrueFirst(a.Removal != nil, b.Removal != nil),
			index.TrueFirst(immovable(a), immovable(b)),
			cmp.Compare(q.worth(a), q.worth(b)),
			index.TrueFirst(a.Holder.Drained, b.Holder.Drained),                                   // it is down already
			index.TrueFirst(a.Holder.Ends() && a.Holder.Leads, b.Holder.Ends() && b.Holder.Leads), // it must have time to hand over
			index.TrueFirst(a.Holder.Ends(), b.Holder.Ends()),
			byDisruption(a, b),
		)
	})
	for _, m := range due {
		r := budget.Removal{Instance: m.Holder, Member: m, Reason: fleet.Replace, Cause: q.whyReplace(m)}
		if why := r.Cause.Code; why == cause.RebootAsked || why == cause.Unhealthy && m.Holder.MayReboot && !m.Holder.Expired {
			r.To = fleet.ToReboot
		}
		if q.review.Remove(r) == budget.Deferred {
			return
		}
	}
}

// byDisruption puts last the members whose going disturbs most.
func byDisruption(a, b *index.Member) int {
	classOf := func(m *index.Member) (c index.Class) {
		if m.Holder != nil {
			c = m.Holder.Class
		}
		return c
	}
	x, y := classOf(a), classOf(b)
	return cmp.Or(index.TrueFirst(y.Leads, x.Leads), index.IdleFirst(x, y), index.TrueFirst(y.Self, x.Self))
}

func (q *quorum) worth(m *index.Member) budget.Worth {
	if m.Holder == nil {
		return budget.Nothing
	}
	return q.review.Worth(m.Holder.Class)
}

// whyReplace says why a member's holder should be replaced, if it should.
func (q *quorum) whyReplace(m *index.Member) cause.Cause {
	it, class := m.Holder, m.Holder.Class
	due, awaits := q.turns.Due(m)
	// Until its turn, being outdated is not enough, unless it is of a third revision and serves nobody.
	if !it.Current && (it.OnStable || q.worth(m) != budget.Nothing) {
		class.Current = !due
		q.Step.Note(awaits)
	}
	switch motive := budget.WhyReplace(class, q.maintenance); {
	case motive == cause.StandbyAsked:
		return cause.Cause{Code: motive}
	case it.Reboot && (motive == "" || it.Protected):
		return cause.Cause{Code: cause.RebootAsked}
	case motive == "" && it.Serving():
		return cause.Cause{}
	case it.Condition != index.Unhealthy && !due && q.turns.Revision(m) == nil:
		return cause.Cause{} // nothing could take its place
	case motive != "" && (!budget.Routine(motive) || it.Condition != index.Unhealthy):
		return cause.Cause{Code: motive}
	case it.FailsByDrain() && it.Removal.To == fleet.ToDestroy:
		return it.Removal.Cause
	case it.Condition == index.Unhealthy && !it.FailsByDrain() && !q.turns.AwaitsVerdict(it.Class):
		return q.Index.Ailment(it, cause.Unhealthy)
	default:
		return cause.Cause{}
	}
}

var launchCauses = map[fleet.Reason]cause.Code{fleet.Bootstrap: cause.Founder, fleet.Join: cause.NewMember, fleet.Replace: cause.Revival}

// revive launches every member that has joined and has no instance, all at once.
func (q *quorum) revive() {
	for _, m := range q.members {
		if !m.Staying() || m.Holder != nil || m.Standby != nil {
			continue
		}
		if revision := q.turns.Revision(m); revision != nil {
			why := cause.Cause{Code: launchCauses[m.Reason]}
			if q.turns.Rolls(m) {
				why.Code = cause.Turn
			}
			q.review.Launch(budget.Launch{Revision: revision, Slot: revision.Slot(m.Name), Member: m, Count: 1, Reason: m.Reason, Cause: why})
		}
	}
}
