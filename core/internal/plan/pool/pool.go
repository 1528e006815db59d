// Package pool says how a scaler's warm pool differs from its definition, as proposals. The pool holds only
// the templates of a proven revision. The scaler takes instances from it, and may return some.
package pool

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
)

type pool struct {
	budget.Input
	instances index.Set
	review    budget.Reviewer
	// held counts, by placement, the instances that are there or coming, and total all of them.
	held  map[string]int
	total int
}

// Propose proposes what would bring the pool to its size and revision. Without refill, it only removes.
func Propose(in budget.Input, refill bool, review budget.Reviewer) {
	p := &pool{Input: in, instances: in.Index.In(index.Pool), review: review, held: map[string]int{}}
	p.count()
	p.removeUnfit()
	if vacancies := p.Store.PoolSize() - p.total; vacancies < 0 {
		p.removeSurplus(-vacancies)
	} else if refill {
		p.fill(min(vacancies, review.Room(false)))
	}
}

// fit reports an instance that is, or may yet be, worth starting.
func fit(c index.Class) bool {
	return c.Living() && c.Poolable() && (c.Pooled || c.New || c.Absent) && c.Condition != index.Unhealthy && !c.MissedDeadline()
}

func (p *pool) count() {
	for c, count := range p.instances.Classes() {
		if fit(c) {
			p.held[c.Stock.Name] += count
			p.total += count
		}
	}
	for _, intent := range p.Store.Intents() {
		if intent.Pool && intent.Kind == fleet.Launch {
			p.held[intent.Slot] += p.Index.Unlisted(intent)
			p.total += p.Index.Unlisted(intent)
		}
	}
}

func (p *pool) removeUnfit() {
	queue := p.instances.Queue(func(c index.Class) bool { return c.NeedsRemoval() || c.Living() && !fit(c) }, index.OlderFirst, false)
	for it := queue.Pop(); it != nil; it = queue.Pop() {
		if !p.remove(it, p.whyUnfit(it)) {
			queue.Skip(it)
		}
	}
}

func (p *pool) whyUnfit(it *index.Instance) cause.Cause {
	switch {
	case p.Store.Life == fleet.Leaving:
		return cause.Cause{Code: cause.Teardown}
	case it.Stock == nil:
		return cause.Cause{Code: cause.Outdated}
	case !it.Poolable():
		class := it.Class
		class.Current = true // to the pool, whatever is on trial
		return cause.Cause{Code: budget.WhyReplace(class, true)}
	case !it.Pooled && !it.New:
		return cause.Cause{Code: cause.Unvetted}
	case it.Dead():
		return p.Index.Ailment(it, cause.Dead)
	case it.Pooled && it.Overdue:
		return cause.Cause{Code: cause.Unhealthy}.For(cause.Cause{Code: cause.NotStopped})
	default:
		return p.Index.Ailment(it, cause.Unhealthy)
	}
}

// removeSurplus keeps the instances that have been used, and then those that are ready.
func (p *pool) removeSurplus(surplus int) {
	queue := p.instances.Queue(fit, func(a, b *index.Instance) int {
		return cmp.Or(
			index.TrueFirst(a.Unused, b.Unused),
			index.TrueFirst(b.Warm(), a.Warm()),
			cmp.Compare(b.Stock.Priority, a.Stock.Priority),
			cmp.Compare(p.held[b.Stock.Name], p.held[a.Stock.Name]),
			index.OlderFirst(a, b),
		)
	}, false)
	// Those that no list shows yet are the furthest from being ready, and their turn comes first.
	surplus -= p.total - p.instances.Count(fit)
	for it := queue.Pop(); it != nil && surplus > 0; it, surplus = queue.Pop(), surplus-1 {
		if p.held[it.Stock.Name]--; !p.remove(it, cause.Cause{Code: cause.PoolSurplus, Count: p.Store.PoolSize()}) {
			return
		}
	}
}

func (p *pool) remove(it *index.Instance, why cause.Cause) bool {
	return p.review.Remove(budget.Removal{Instance: it, Reason: fleet.ForPool, Cause: why}) == budget.Admitted
}

// fill deals launches out among the preferred placements, as the scaler does its own.
func (p *pool) fill(count int) {
	if count == 0 {
		return
	}
	var slots []fleet.Slot
	for _, slot := range p.Index.Stocked() {
		if provider := p.Providers.Named(slot.Provider); provider != nil && !provider.CanStop(p.Store.Policy.WarmPool.State) {
			p.Step.Note(cause.Cause{Code: cause.CannotStop, Provider: slot.Provider})
		} else if provider != nil {
			slots = append(slots, *slot)
		}
	}
	if len(slots) == 0 {
		return
	}
	open := p.Backoff.Preferred(slots, p.Providers.Views, false)
	if len(open) == 0 {
		open = []*fleet.Slot{&slots[0]} // which will say why it rests
	}
	shares := map[*fleet.Slot]int{}
	for range count {
		slot := slices.MinFunc(open, func(a, b *fleet.Slot) int { return p.held[a.Name] - p.held[b.Name] })
		shares[slot]++
		p.held[slot.Name]++
	}
	revision, why := p.Index.Proven(), cause.Cause{Code: cause.PoolVacancy, Count: p.Store.PoolSize()}
	for _, slot := range open {
		p.review.Launch(budget.Launch{Revision: revision, Slot: revision.Slot(slot.Name), Count: shares[slot], Reason: fleet.ForPool, Cause: why})
	}
}
