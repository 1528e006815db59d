package intent

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

const (
	// handoverProbes is how many intervals of the leader check a handover has to take effect.
	handoverProbes = 3
	// handoverRetry is the pause before one that did not is tried again.
	handoverRetry = time.Minute
)

func (d *Driver) openHandover(r budget.Removal) *record.Intent {
	it := r.Instance
	return d.open(fleet.Intent{
		Kind: fleet.Handover, Stage: fleet.StageHandover, Provider: d.Providers.Of(it.Scope).Name, Slot: it.Member,
		Subject: new(it.Subject()), Reason: r.Reason, Cause: r.Cause,
	})
}

// handOver has a member give up the lead, and reports whether that is done or no longer wanted. It is done only
// once another member leads: a check that merely fails on the old leader may have timed out.
func (d *Driver) handOver(intent *record.Intent, b *budget.Budget) bool {
	subject := *intent.Subject
	key := effect.Key{Intent: intent.ID, Action: effect.Action(fleet.HandoverPoint), Instance: subject.ID}
	it, attempt := d.Index.Find(d.Store.Ref(intent, subject.ID)), intent.Attempt(key.Action, key.Instance)
	if attempt.Running {
		d.runHooks(intent, fleet.HandoverPoint, subject)
		return false
	}
	if it == nil || it.Checked(fleet.Leader).Check == nil || len(d.Store.Hooks(it.Member, fleet.HandoverPoint)) == 0 {
		return true
	}
	since := step.Latest(attempt.EndedAt, intent.StageAt)
	check, fresh := it.Checked(fleet.Leader).Check, attempt.EndedAt.IsZero() && it.Leads || it.ReadSince(since)
	next := d.Index.Oldest(func(c index.Class) bool { return c.Leads && c.Living() })
	if fresh && !it.Leads && next != nil {
		d.Step.Announce(fleet.Info, "handover", cause.Cause{Code: cause.HandedOver, ID: it.ID, Member: it.Member, Other: next.Member})
		return true
	}
	// A removal that is only put off must not find, when it comes again, a follower in a quorum with no leader.
	if vacant := !fresh || next == nil; !b.Plans(it) && (!vacant || !b.Postpones(it)) {
		return !b.Unsure()
	}

	due := step.Latest(since, d.TermAt).Add(handoverProbes*check.Interval.Std() + check.Timeout.Std())
	intent.Overdue = intent.Overdue || (attempt.Succeeded() || !it.Leads) && d.Step.Reached(due)
	if intent.Overdue {
		intent.Note(cause.Cause{Code: lo.Ternary(it.Leads, cause.StillLeads, cause.NoneLeads), ID: it.ID, Member: it.Member, Other: intent.ID})
	}
	if attempt.Succeeded() && it.Leads && (attempt.EndedAt.Before(d.ChangedAt) || d.Step.Reached(due.Add(handoverRetry))) {
		delete(intent.Attempts, key)
		attempt = record.Attempt{}
	}
	switch {
	case !fresh:
		d.Step.Do(effect.Recheck{Since: since})
	case !it.Leads || attempt.Succeeded():
	case d.successor(subject.Member) == "":
		intent.Note(cause.Cause{Code: cause.NoSuccessor})
		if d.Step.Reached(intent.StageAt.Add(d.Store.Policy.Update.Deadline.Std())) {
			intent.Note(cause.Cause{Code: cause.StillLeads, ID: it.ID, Member: it.Member, Other: intent.ID})
		}
	default:
		d.runHooks(intent, fleet.HandoverPoint, subject)
	}
	intent.Note(cause.Cause{Code: cause.AwaitsLeader})
	return false
}

// successor names a ready member that stays, and that is not about to be replaced itself if there is one.
func (d *Driver) successor(leader string) string {
	others := slices.DeleteFunc(d.Index.All(func(c index.Class) bool { return c.Serving() && !c.Retiring }), func(it *index.Instance) bool {
		return it.Member == leader
	})
	if len(others) == 0 {
		return ""
	}
	return slices.MinFunc(others, func(a, b *index.Instance) int {
		return cmp.Or(
			index.TrueFirst(b.Ends(), a.Ends()),
			index.TrueFirst(a.Current, b.Current),
			index.TrueFirst(budget.WhyReplace(a.Class, true) == "", budget.WhyReplace(b.Class, true) == ""),
			index.OlderFirst(a, b),
		)
	}).Member
}
