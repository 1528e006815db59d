package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/provider"
)

// lister is the reviewer of a preview. It looks to the end of the work, and not just to its next step.
type lister struct {
	*budget.Budget
	listed   map[*index.Instance]bool
	removals []budget.Removal
	launches []budget.Launch
	// vacant has the removals of members that leave, and have no instance to destroy.
	vacant []budget.Removal
}

func (l *lister) Remove(r budget.Removal) budget.Verdict {
	if r = budget.Route(r); l.Forbids(r) {
		if r.Instance.Protected && !l.listed[r.Instance] {
			l.listed[r.Instance] = true
			l.Step.Warn(r.Instance.About(cause.ProtectedStays).For(r.Cause))
		}
		return budget.Forbidden
	}
	if it := r.Instance; it != nil && it.Exists() && !l.listed[it] {
		l.listed[it], l.removals = true, append(l.removals, r)
	} else if (it == nil || !it.Exists()) && r.Member != nil && ends(r) {
		l.vacant = append(l.vacant, r)
	}
	return budget.Admitted
}

func (l *lister) Join(*index.Member) budget.Verdict { return budget.Admitted }

func (l *lister) Room(bool) int { return fleet.MaxSize }

func (l *lister) Launch(launch budget.Launch) {
	if m := launch.Member; m == nil || m.Start == nil {
		l.launches = append(l.launches, launch)
	}
}

// replaces pairs a removal with a launch, in its own slot if there is one, and reports whether it found any.
func (l *lister) replaces(r budget.Removal) bool {
	if r.Reason != fleet.Replace || r.Cause.Code == cause.Surplus || r.Cause.Code == cause.Twin {
		return false
	}
	i := slices.IndexFunc(l.launches, func(launch budget.Launch) bool { return launch.Count > 0 && launch.Slot == r.Instance.Origin.Slot })
	if i < 0 && r.Member == nil {
		i = slices.IndexFunc(l.launches, func(launch budget.Launch) bool { return launch.Count > 0 })
	}
	if i >= 0 {
		l.launches[i].Count--
	}
	// A member is launched only once its instance has gone, so that is proposed later.
	return i >= 0 || r.Member != nil && (r.Member.Holder == nil || r.Member.Holder == r.Instance)
}

// change is a fleet.InstanceChange before it is put into words.
type change struct {
	action fleet.Action
	slot   string
	count  int
	ids    []string
	why    cause.Cause
	// data says what becomes of a member's.
	data cause.Cause
}

// listChanges lists what has to happen to instances before the group is steady. It leaves the planner unfit for a step.
// order has the instances that leave a quorum, in turn, if checks have a say in that.
func (g *Group) listChanges() (changes []change, order []*index.Instance) {
	type likeness struct {
		action       fleet.Action
		slot         string
		why, ailment cause.Code
	}
	places := map[likeness]int{}
	add := func(action fleet.Action, slot string, why cause.Cause, count int, ids ...string) *change {
		key := likeness{action, slot, why.Code, cmp.Or(why.Because, &why).Code}
		if _, known := places[key]; !known {
			places[key], changes = len(changes), append(changes, change{action: action, slot: slot, why: why})
		}
		c := &changes[places[key]]
		c.count, c.ids = c.count+count, append(c.ids, ids...)
		return c
	}

	l, assumed := &lister{Budget: g.newBudget(), listed: map[*index.Instance]bool{}}, g.rollout()
	assumed.Assumed = true
	g.propose(l.Budget, assumed, l)
	size := cause.Cause{Code: cause.Surplus, Count: g.store.Size}
	for _, r := range l.removals {
		action, why := fleet.ActionDestroy, r.Cause
		if r.To != fleet.ToDestroy {
			action = destinationActions[r.To]
		} else if l.replaces(r) {
			action = fleet.ActionReplace
		} else if r.Member == nil && r.Reason == fleet.Replace {
			why = size
		}
		add(action, r.Instance.Member+r.Instance.Instance.Placement, why, 1, r.Instance.ID).data = g.fateOfData(r)
	}
	for _, r := range l.vacant {
		add(fleet.ActionDestroy, r.Member.Name, r.Cause, 0).data = g.fateOfData(r)
	}
	for _, it := range g.index.All(func(c index.Class) bool { return c.Task == index.Adopt }) {
		if !l.listed[it] {
			add(fleet.ActionAdopt, it.Member+it.Instance.Placement, cause.Cause{Code: cause.Untagged}, 1, it.ID)
		}
	}
	changeOf := map[*index.Origin]cause.Cause{}
	for _, it := range g.index.All(func(c index.Class) bool { return c.Stale && c.Staying() }) {
		if changeOf[it.Origin].None() {
			changeOf[it.Origin] = it.Origin.Change()
		}
		if !l.listed[it] {
			add(fleet.ActionUpdate, it.Member+it.Instance.Placement, changeOf[it.Origin], 1, it.ID)
		}
	}
	for _, launch := range l.launches {
		if launch.Cause.Code == cause.Replacing {
			launch.Cause = size
		}
		if launch.Count > 0 {
			add(lo.Ternary(launch.Stock == nil, fleet.ActionCreate, fleet.ActionStart), launch.Slot.Name, launch.Cause, launch.Count)
		}
	}
	turns := map[string]int{}
	if slices.ContainsFunc(l.removals, func(r budget.Removal) bool { return r.Member != nil && r.Instance.HasChecks() }) {
		for _, r := range l.removals {
			order = append(order, r.Instance)
			turns[r.Instance.Member] = len(order)
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int {
		if g.store.Policy.Kind == fleet.Quorum {
			return cmp.Or(cmp.Compare(turns[a.slot], turns[b.slot]), cmp.Compare(a.slot, b.slot))
		}
		return index.TrueFirst(a.action == fleet.ActionDestroy, b.action == fleet.ActionDestroy)
	})
	return changes, order
}

// ends reports a removal that nothing takes the place of.
func ends(r budget.Removal) bool { return r.Reason == fleet.Retire || r.Reason == fleet.Destroy }

// fateOfData says what becomes of a member's data, if the removal is its last.
func (g *Group) fateOfData(r budget.Removal) cause.Cause {
	var p *provider.Provider
	if r.Instance == nil {
		p = g.providers.OfMember(g.store.Revisions, r.Member.Name)
	} else if r.Instance.Member != "" {
		p = g.providers.Of(r.Instance.Scope)
	}
	if p == nil || !ends(r) {
		return cause.Cause{}
	}
	return cause.Cause{Code: lo.Ternary(p.Abilities.Retire, cause.DataSetAside, cause.DataGoes), Provider: p.Name}
}

var destinationActions = map[fleet.Destination]fleet.Action{fleet.ToPool: fleet.ActionStop, fleet.ToStandby: fleet.ActionStandby, fleet.ToReboot: fleet.ActionReboot}

// previewPool says what would become of the warm pool.
func (g *Group) previewPool() *fleet.PoolPreview {
	if !g.hasPool() {
		return nil
	}
	pool := g.index.In(index.Pool)
	return &fleet.PoolPreview{
		Size: g.store.PoolSize(), Holds: pool.Count(index.Class.Staying),
		Outdated: pool.Count(func(c index.Class) bool { return c.Staying() && (c.Stock == nil || !g.stocksTarget(c.Stock)) }),
	}
}

func (g *Group) stocksTarget(stock *fleet.Slot) bool {
	return g.index.Stocks(stock, g.index.Target, g.index.Target.Slot(stock.Name))
}
