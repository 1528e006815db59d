package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// Instances describes the instances as the last step left them.
func (g *Group) Instances() []fleet.InstanceStatus {
	all := g.index.All(func(c index.Class) bool { return c.Condition != index.Gone })
	if g.store.Policy.Kind == fleet.Quorum {
		slices.SortStableFunc(all, func(a, b *index.Instance) int { return cmp.Compare(a.Member, b.Member) })
	}
	statuses := make([]fleet.InstanceStatus, len(all))
	for i, it := range all {
		// A new leader's silence is no bad news, or every failover would empty discovery until its first probes.
		sound := it.Health() == fleet.Healthy || it.Condition == index.Unprobed || g.doubted[it.Ref] && it.Probe.Failures == 0
		status := fleet.InstanceStatus{
			ID: it.ID, Member: it.Member, Address: it.Address, Port: it.Port, State: string(it.State), Health: it.Health(),
			Revision: it.Origin.Revision, Name: it.Name, Placement: it.Instance.Placement, Protected: it.Protected,
			LaunchedAt: it.LaunchedAt, CPUs: it.CPUs, MemoryMB: it.MemoryMB, InService: sound && it.Phase == index.Active,
		}
		if p := g.providers.Of(it.Scope); p != nil {
			status.Provider = p.Name
		}
		if it.Current && it.Placement != nil {
			status.Placement = it.Placement.Name
		}
		switch {
		case it.Phase == index.Ignored:
			status.Health = fleet.HealthUnknown
		case it.Phase == index.Draining:
			status.State, status.Detail = "draining", describe.Cause(g.store.Group, it.Removal.Cause)
		case it.Removal != nil:
			status.State, status.Detail = "destroying", describe.Cause(g.store.Group, it.Removal.Cause)
		case it.Condition != index.Healthy:
			status.Detail = describe.Cause(g.store.Group, *g.index.Ailment(it, cause.Ails).Because)
		}
		statuses[i] = status
	}
	return statuses
}
