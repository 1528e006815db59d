package budget

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// A planned removal that the group can afford still waits for its own instance: to be idle, and to have handed
// leadership over. Meanwhile it keeps its place in the budget, and the instance stays in service.

// planned reports a removal that nothing makes urgent.
func (b *Budget) planned(r Removal) bool {
	it := r.Instance
	return it != nil && it.Living() && !it.Broken() && !it.Force && b.Store.Life == fleet.Active && r.Cause.Code != cause.Twin
}

// Plans reports whether a planned removal of an instance has been admitted.
func (b *Budget) Plans(it *index.Instance) bool {
	return slices.ContainsFunc(b.removals, func(r Removal) bool { return r.Instance == it && b.planned(r) })
}

// Postpones reports a member's instance that a planned removal is still to take, if not just now.
func (b *Budget) Postpones(it *index.Instance) bool {
	return b.planned(Removal{Instance: it}) && !Shielded(it.Class) && (it.Retiring || it.Reboot || WhyReplace(it.Class, true) != "")
}

// Reprieved returns the awaited instances that no policy wants gone any more.
func (b *Budget) Reprieved() []*index.Instance {
	if b.Unsure() {
		return nil
	}
	return b.Index.In(b.Section).All(func(c index.Class) bool { return c.Awaited && c.Staying() && !slices.Contains(b.awaited, c) })
}

// consults reports a removal that asks its instance's checks.
func (b *Budget) consults(r Removal) bool { return b.planned(r) && r.Instance.HasChecks() }

// objection says what a removal has to wait for, by the latest readings.
func (b *Budget) objection(r Removal) cause.Cause {
	it := r.Instance
	switch {
	case !b.consults(r):
	case it.Busy:
		if !it.Awaited {
			b.ToAwait = append(b.ToAwait, it)
		}
		waits := it.About(cause.AwaitsIdle)
		waits.At = cmp.Or(b.Index.IdleBy(it), b.Step.Now.Add(it.Checked(fleet.Busy).Check.MaxWait.Std()))
		return waits
	case r.Member != nil && slices.ContainsFunc(b.Store.Intents(), func(intent *record.Intent) bool { return intent.Kind == fleet.Handover }):
		return it.About(cause.AwaitsHandover)
	}
	return cause.Cause{}
}

// handsOver reports a removal whose instance must first give up the lead, and asks for that. With no other
// instance there is nobody to take it, and a member that has yet to join may be waiting for this very removal.
func (b *Budget) handsOver(r Removal) bool {
	it := r.Instance
	if !b.planned(r) || !it.Leads || b.otherThan(r.Member, hasHolder) == "" || len(b.Store.Hooks(it.Member, fleet.HandoverPoint)) == 0 || b.Store.Instance(it.Ref).SkipHandover {
		return false
	}
	b.Handover = &r
	return true
}

func hasHolder(m *index.Member) bool { return m.Holder != nil }

// readSinceProposed is readSince, from when each removal began to be wanted.
func (b *Budget) readSinceProposed(removals []Removal) bool {
	m, read := b.memory, true
	m.proposedAt = lo.SliceToMap(removals, func(r Removal) (fleet.Ref, time.Time) {
		return r.Instance.Ref, step.Latest(m.wantedAt, cmp.Or(m.proposedAt[r.Instance.Ref], b.Step.Now))
	})
	since := func(r Removal) time.Time { return m.proposedAt[r.Instance.Ref] }
	for _, together := range lo.PartitionBy(removals, since) {
		read = b.readSince(since(together[0]), together) && read
	}
	return read
}

// readSince reports whether the checks of the removals' own instances are that fresh, and if not asks for probes.
func (b *Budget) readSince(since time.Time, removals []Removal) bool {
	recheck := effect.Recheck{Since: since}
	for _, r := range removals {
		if b.consults(r) && !r.Instance.ReadSince(since) {
			recheck.Only = append(recheck.Only, r.Instance.Ref)
		}
	}
	if len(recheck.Only) > 0 {
		b.Step.Do(recheck)
	}
	return len(recheck.Only) == 0
}

// Clear returns the removals that may go on to their destroy, of those whose drain ended at the given time, and
// says what the others wait for. An instance may have taken work, or the lead, since its drain began.
func (b *Budget) Clear(drained []Removal, ended time.Time) (cleared []Removal, waiting cause.Cause) {
	since := ended
	for _, r := range drained {
		if objection := b.objection(r); !objection.None() {
			waiting = objection
			continue
		}
		if cleared = append(cleared, r); b.consults(r) {
			// The wait for it may have been long, so the rest are looked at again when that ends.
			since = step.Latest(since, step.Latest(r.Instance.Checked(fleet.Busy).Since, r.Instance.Checked(fleet.Leader).Since))
		}
	}
	observed := !slices.ContainsFunc(cleared, func(r Removal) bool { return r.Conditional }) || b.observedSince(since, true)
	switch {
	case !b.readSince(since, cleared) || !observed || !b.polledSince(since, cleared):
		return nil, cause.Cause{Code: cause.ConfirmingDestroy}
	case slices.ContainsFunc(cleared, b.handsOver):
		return nil, b.Handover.Instance.About(cause.AwaitsHandover)
	default:
		return cleared, waiting
	}
}
