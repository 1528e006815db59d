package budget

import (
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// MaxRemovals bounds a group's open removals, so that a provider with small batches fills no ledger.
const MaxRemovals = 256

// Remove implements Reviewer. It is the one place where it is decided that an instance may go.
func (b *Budget) Remove(r Removal) Verdict {
	it := r.Instance
	if b.admitted[it] {
		return Admitted
	}
	if r = Route(r); b.Forbids(r) {
		return Forbidden
	}
	if it != nil && it.Awaited && !slices.Contains(b.awaited, it.Class) {
		b.awaited = append(b.awaited, it.Class)
	}
	if it != nil && it.Living() && r.Reason == fleet.Replace {
		b.Pending++
	}
	switch {
	case it != nil && it.Phase == index.Launching:
		return Deferred // the launch is finished first, or a repeat of it could bring the instance back
	case it != nil && it.Absent && it.Condition != index.Gone && !it.Force:
		return Deferred // lists also lack an instance whose tags a person has taken off
	case r.Member != nil && r.Reason == fleet.Retire && !b.mayRetire(r):
		return Deferred
	case it == nil || it.Dead() || it.Force || b.Store.Life == fleet.Leaving || b.Section == index.Pool:
		// It takes nothing from the group, or a person has overruled the budget.
	case r.Member == nil && it.Urgency == index.Imminent:
		// It is going in any case, and had better be drained first.
	case r.Member != nil && !b.quorumCanSpare(r), r.Member == nil && !b.scalerCanSpare(r):
		return Deferred
	default:
		r.Conditional = r.Member != nil || b.floor(r) > 0 || r.Cause.Code == cause.Unhealthy
	}
	return b.admit(r)
}

// Route returns a removal with the destination that it really has.
func Route(r Removal) Removal {
	if it := r.Instance; it != nil && standsBy(it.Class) && r.Cause.Code != cause.Teardown {
		r.To = fleet.ToStandby
	}
	return r
}

// Forbids reports a removal that no amount of waiting for other work would allow, and notes why.
func (b *Budget) Forbids(r Removal) bool {
	it := r.Instance
	switch {
	case it == nil || it.Condition == index.Gone || it.Force || b.Store.Life == fleet.Leaving:
		return false
	case Shielded(it.Class) && r.Cause.Code != cause.RebootAsked:
		b.noteProtection(r)
		return true
	case Routine(r.Cause.Code):
		return b.breakerOpen
	case r.Cause.Code == cause.Outdated && b.Store.Revert == b.Store.Change && !it.New:
		// No person asked for a revert, and while nothing is healthy its cause may be the prober.
		// One that drains counts too, or the last removal would forbid itself, and be called off without end.
		return b.breakerOpen && !b.Index.Any(func(c index.Class) bool {
			return c.Condition == index.Healthy && (c.Phase == index.Active || c.Phase == index.Draining)
		})
	case r.Cause.Code != cause.Unhealthy:
		return false
	case b.breakerOpen:
		return true
	case r.Member != nil && r.Reason == fleet.Replace && !b.count().majority():
		b.Breaker = cause.First(b.Breaker, b.Index.Ailment(it, cause.NoMajority))
		return true
	default:
		return false
	}
}

// scalerCanSpare reports whether enough instances stay that are at least as good as the one that goes.
func (b *Budget) scalerCanSpare(r Removal) bool {
	it, worth := r.Instance, b.worthOf(r.Instance)
	if r.Cause.Code != cause.Surplus && r.Cause.Code != cause.Unhealthy && r.To != fleet.ToReboot && !b.canReplace(b.Index.Target.Slots) {
		return false
	}
	// One that has only begun to fail may be healthy, and others in doubt may not be.
	cover := b.staying[Serving]
	if worth > Doubtful || worth == Doubtful && it.Condition != index.Faltering {
		cover = 0
		for _, count := range b.staying[worth:] {
			cover += count
		}
		if covers(it.Class) {
			cover--
		}
	}
	return worth == Nothing || cover >= b.floor(r)
}

// floor returns how many instances must cover for one that leaves a scaler. One with a notice waits for its
// substitute, but is not called back because another removal has since used the budget.
func (b *Budget) floor(r Removal) int {
	if r.Cause.Code == cause.Surplus || r.Cause.Code == cause.Ending && r.Instance.Phase != index.Draining {
		return b.Store.Size
	}
	_, unavailable := b.Store.Policy.Update.Budget(b.Store.Size)
	return b.Store.Size - unavailable
}

// quorumCanSpare reports whether a quorum can do without a living instance of one of its members.
func (b *Budget) quorumCanSpare(r Removal) bool {
	m, it, v, worth := r.Member, r.Instance, b.count(), b.worthOf(r.Instance)
	_, tolerated := b.Store.Policy.Update.Budget(len(b.Index.Target.Slots))
	if it != m.Holder {
		// Its twin stays, and must be at least as far into service, unless it is the twin only for having begun to go.
		begun := it.Phase == index.Draining && it.Removal.Ailing && mayCure(it, it.Removal.Cause)
		return worth == Nothing || begun || m.Holder.Condition == index.Healthy && (m.Up() || worth < Serving)
	}
	if r.Reason == fleet.Retire {
		return worth == Nothing || v.down < tolerated && v.majorityWithout(m, v.voters-1) || b.wait(cause.RetiresWhenHealthy, m, "")
	}

	switch removing := b.otherThan(m, beingRemoved); {
	case b.changing:
		return false
	case !b.canReplace([]fleet.Slot{*m.Slot}):
		return b.wait(cause.AwaitsProvider, m, m.Slot.Provider)
	case removing != "":
		return b.wait(cause.AwaitsRemoval, m, removing)
	case m.NeverWorked():
		absent := b.otherThan(m, func(other *index.Member) bool { return b.expected(other) && other.Holder == nil })
		return absent == "" || b.wait(cause.AwaitsRunning, m, absent)
	case worth == Nothing && v.majority():
		return true
	case it.Undecided():
		return b.wait(cause.AwaitsVerdict, m, "")
	case worth != Serving && mayCure(it, r.Cause) && b.otherThan(m, onStandby) == "":
		starting := b.otherThan(m, func(other *index.Member) bool {
			looping := b.Backoff.Obstacle(other.Name).Code == cause.CrashLoop // it may need this one's turn to end
			return b.expected(other) && !looping && (other.Holder == nil || other.Holder.Health() == fleet.Starting)
		})
		return starting == "" || b.wait(cause.AwaitsStarting, m, "")
	default:
		return (v.down+one(m.Up()) <= tolerated || worth == Nothing || it.Urgency == index.Imminent) && v.majorityWithout(m, v.voters) || b.wait(cause.AwaitsOthers, m, "")
	}
}

// mayCure reports a person's change to a member that is unhealthy, or was not ready by its deadline. That may be
// the cure for a quorum that is down, so it goes ahead without a majority, while no other member is taken out.
func mayCure(it *index.Instance, why cause.Cause) bool {
	failed := it.Condition == index.Unhealthy || it.Condition == index.Unready && it.New && it.Overdue
	return failed && (why.Code == cause.Outdated || why.Code == cause.Requested || why.Code == cause.RebootAsked || why.Code == cause.StandbyAsked)
}

// expected reports a member that is worth waiting for. One that a halt has left without a template is not.
func (b *Budget) expected(m *index.Member) bool {
	return m.Staying() && m.Standby == nil && (m.Holder != nil || !b.Store.Rollout.Withheld() || b.Index.Stable.Slot(m.Name) != nil || !b.Index.IsUnproven(m.Slot))
}

// mayRetire holds retirements to one at a time, dead members included.
func (b *Budget) mayRetire(r Removal) bool {
	m := r.Member
	busy := b.otherThan(m, beingRemoved) != "" ||
		m.Removal != nil && m.Removal.Stage != fleet.StageDrain ||
		m.Holder == nil && m.Start != nil && (m.Start.Stage != fleet.StageStart || len(m.Start.Unseen) > 0)
	return !b.changing && (!busy || b.wait(cause.RetiresLater, m, ""))
}

// votes counts a quorum's members that have joined.
type votes struct {
	// serving are healthy and in service, and ending are those of them that the provider is about to end.
	voters, serving, ending int
	// down counts those that are to stay and are not up.
	down int
}

func (b *Budget) count() *votes {
	if b.votes == nil {
		b.votes = &votes{}
		for _, m := range b.Members {
			b.votes.voters += one(m.Joined())
			b.votes.serving += one(m.Joined() && m.Serving())
			b.votes.ending += one(m.Joined() && m.Serving() && m.Holder.Ends())
			b.votes.down += one(m.Staying() && !m.Up())
		}
	}
	return b.votes
}

func (v *votes) majority() bool { return v.serving > v.voters/2 }

// majorityWithout is the majority rule: the other members must be a healthy majority of so many voters.
// Under three, no member can go without costing the majority, so the others need only all be healthy.
func (v *votes) majorityWithout(m *index.Member, voters int) bool {
	others := v.serving - one(m.Joined() && m.Serving())
	if !m.Holder.Ends() {
		others -= v.ending // those have to go first
	}
	return others > voters/2 || v.voters < 3 && others == v.voters-1
}

// worthOf weighs an instance that was healthy until its drain as if it still were, since failing probes
// are just what a drain may bring about. One that is being restored weighs what it would once it was draining
// again, or its removal would be opened and called off without end.
func (b *Budget) worthOf(it *index.Instance) Worth {
	if it.Phase == index.Draining && !it.Removal.Ailing && !it.Dead() && !it.New || it.Phase == index.Restoring && it.Condition == index.Healthy {
		return Serving
	}
	return b.Worth(it.Class)
}

// covers reports an instance that may stand in for one that goes.
func covers(c index.Class) bool {
	return c.Staying() && c.Phase != index.Restoring && !c.Drained && !c.Force && !c.Ends()
}

// canReplace reports whether anything could take the place of an instance.
func (b *Budget) canReplace(slots []fleet.Slot) bool {
	return slices.ContainsFunc(slots, func(slot fleet.Slot) bool { return b.Providers.Named(slot.Provider) != nil })
}

// admit takes a safe removal into account, unless it is this core's own instance or one too many at once.
func (b *Budget) admit(r Removal) Verdict {
	if it := r.Instance; it != nil {
		if it.Self && !it.Dead() && r.To != fleet.ToStandby {
			b.SelfIsNext = true
			return Deferred
		}
		if it.Phase != index.Draining {
			if b.opened >= MaxRemovals {
				return Deferred
			}
			if b.Store.HasDestroyHooks(it.Member) {
				b.opened++
			} else {
				b.opened += 1 / float64(b.Providers.Of(it.Scope).Batch())
			}
		}
		b.admitted[it] = true
		b.staying[b.Worth(it.Class)] -= one(covers(it.Class))
	}
	if m := r.Member; m != nil && (r.Reason == fleet.Retire || r.Instance != nil && (r.Instance == m.Holder || r.Instance.Force || r.Cause.Code == cause.Twin)) {
		b.changing = true
	}
	b.removals = append(b.removals, r)
	return Admitted
}

func onStandby(m *index.Member) bool { return m.Holder == nil && m.Standby != nil }

func beingRemoved(m *index.Member) bool { return m.Removal != nil }

// otherThan returns the name of the first other member that matches, or nothing.
func (b *Budget) otherThan(m *index.Member, match func(*index.Member) bool) string {
	if i := slices.IndexFunc(b.Members, func(other *index.Member) bool { return other != m && match(other) }); i >= 0 {
		return b.Members[i].Name
	}
	return ""
}

// wait notes what a member waits for, and returns false.
func (b *Budget) wait(code cause.Code, m *index.Member, other string) bool {
	b.Step.Note(cause.Cause{Code: code, Member: m.Name, Other: other})
	return false
}

func (b *Budget) noteProtection(r Removal) {
	it := r.Instance
	b.ProtectsAiling = b.ProtectsAiling || it.Condition == index.Unhealthy || it.Vetoed
	switch code := r.Cause.Code; {
	case it.Dead():
		b.Step.Note(b.Index.Ailment(it, cause.ProtectedDead))
	case code == cause.Twin:
		b.Step.Note(cause.Cause{Code: cause.ProtectedTwins, Member: it.Member, ID: it.ID, Other: r.Cause.Other})
	case code == cause.Ending:
		b.Step.Note(cause.Cause{Code: cause.ProtectedEnding, ID: it.ID, Member: it.Member, At: it.Notice.At})
	case code == cause.Surplus:
		b.Protection = cause.Cause{Code: cause.ProtectedSurplus, Count: b.Store.Size}
	case r.Reason == fleet.Retire:
		b.Protection = it.About(cause.ProtectedRetiree)
	case code == cause.Outdated:
		b.Protection = it.About(cause.ProtectedOutdated)
	case code == cause.Unhealthy:
		b.Protection = b.Index.Ailment(it, cause.ProtectedAiling)
	}
}

func one(yes bool) int {
	if yes {
		return 1
	}
	return 0
}
