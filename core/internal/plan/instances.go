package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// reported is what the last InstanceChanges rested on, beside the index.
type reported struct {
	// providers holds the name of each scope's provider.
	providers map[string]string
	doubted   map[fleet.Ref]bool
}

// InstanceChanges describes the instances that may have changed since it was last called, at the cost of those
// alone, or with whole all of them. Read it before the next step.
func (g *Group) InstanceChanges(whole bool) fleet.InstanceChanges {
	before := g.reported
	g.reported = reported{providers: map[string]string{}, doubted: g.doubted}
	for _, p := range g.providers.Listed {
		g.reported.providers[p.Scope] = g.providers.Of(p.Scope).Name
	}
	changed, whole := g.index.Changes(whole || !maps.Equal(before.providers, g.reported.providers))
	for _, doubted := range []map[fleet.Ref]bool{before.doubted, g.doubted} {
		for ref := range doubted {
			if it := g.index.Find(ref); it != nil && before.doubted[ref] != g.doubted[ref] {
				changed = append(changed, it)
			}
		}
	}
	return fleet.InstanceChanges{Whole: whole, Instances: func(yield func(fleet.InstanceStatus, bool) bool) {
		for _, it := range changed {
			status, exists := fleet.InstanceStatus{ID: it.ID, Provider: g.providerOf(it)}, !it.Forgotten() && shown(it.Class)
			if exists {
				status = g.describe(it)
			}
			if !yield(status, exists) {
				return
			}
		}
	}}
}

// Instances describes all of the instances as the last step left them.
func (g *Group) Instances() []fleet.InstanceStatus {
	all := g.index.In(index.Anywhere).All(shown)
	if g.store.Policy.Kind == fleet.Quorum {
		slices.SortStableFunc(all, func(a, b *index.Instance) int { return cmp.Compare(a.Member, b.Member) })
	}
	statuses := make([]fleet.InstanceStatus, len(all))
	for i, it := range all {
		statuses[i] = g.describe(it)
	}
	return statuses
}

// shown leaves the pool out, since whatever is described becomes a node.
func shown(c index.Class) bool { return c.Condition != index.Gone && c.Section != index.Pool }

func (g *Group) providerOf(it *index.Instance) string {
	if p := g.providers.Of(it.Scope); p != nil {
		return p.Name
	}
	return ""
}

func (g *Group) describe(it *index.Instance) fleet.InstanceStatus {
	// A new leader's silence is no bad news, or every failover would empty discovery until its first probes.
	sound := it.Health() == fleet.Healthy || it.Condition == index.Unprobed || g.doubted[it.Ref] && it.Probe.Failures == 0
	status := fleet.InstanceStatus{
		ID: it.ID, Member: it.Member, Address: it.Address, Port: it.Port, State: string(it.State), Health: it.Health(),
		Revision: it.Origin.Revision, Name: it.Name, Provider: g.providerOf(it), Placement: it.Instance.Placement, Protected: it.Protected,
		LaunchedAt: it.LaunchedAt, CPUs: it.CPUs, MemoryMB: it.MemoryMB, Notice: string(it.Notice.Kind),
		InService: sound && it.Phase == index.Active && it.Section == index.Working && !it.Checked(fleet.Ready).Fails(), Leader: it.Leads, Busy: it.Checked(fleet.Busy).Passes(),
	}
	if it.Current && it.Placement != nil {
		status.Placement = it.Placement.Name
	}
	switch {
	case it.Phase == index.Ignored:
		status.Health = fleet.HealthUnknown
	case it.Section == index.Standby:
		status.State, status.Health = "standby", fleet.HealthUnknown
		if status.Detail = describe.Cause(g.store.Group, it.Warning()); !it.Running {
			status.Detail = describe.Cause(g.store.Group, *g.index.Ailment(it, cause.Ails).Because)
		}
	case it.Phase == index.Draining:
		status.State, status.Detail = "draining", describe.Cause(g.store.Group, it.Removal.Cause)
	case it.Removal != nil:
		status.State, status.Detail = "destroying", describe.Cause(g.store.Group, it.Removal.Cause)
	case it.Warm():
		status.Health, status.Detail = fleet.HealthUnknown, describe.Cause(g.store.Group, it.Warning())
	case it.Condition != index.Healthy:
		status.Detail = describe.Cause(g.store.Group, *g.index.Ailment(it, cause.Ails).Because)
	case it.Reboot:
		status.Detail = describe.Cause(g.store.Group, cause.Cause{Code: cause.RebootWaits})
	case it.StandbyAsked:
		status.Detail = describe.Cause(g.store.Group, cause.Cause{Code: cause.StandbyWaits})
	case it.Notice.Kind != "":
		status.Detail = describe.Cause(g.store.Group, it.Warning())
	}
	if it.Rebooting && it.Removal == nil {
		status.State = "rebooting"
	}
	return status
}
