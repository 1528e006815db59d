package plan

import (
	"reflect"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// Demand is the size that a group's metrics and schedules ask for.
type Demand struct {
	// Policy is the one that it was worked out under.
	Policy *fleet.Autoscale
	Size   int
	// Reason and Warnings are the autoscaler's own words.
	Reason   string
	Warnings []string
}

// takeDemand resizes an autoscaled group. That is no person's change, so its generation stays.
func (g *Group) takeDemand(demand *Demand) {
	if demand != nil {
		g.demand = *demand
	}
	scale, old := g.store.Policy.Autoscale, g.store.Size
	if scale == nil || !reflect.DeepEqual(g.demand.Policy, scale) {
		g.demand = Demand{}
		return
	}
	if size := min(max(g.demand.Size, scale.Min), scale.Max); demand != nil && size != old && g.store.Life == fleet.Active && !g.store.Frozen() {
		g.store.Edit().Size = size
		g.step.Announce(fleet.Info, "autoscale", cause.Cause{Code: cause.Resized, Of: old, Count: size, Detail: demand.Reason})
	}
}

// inheritSize starts a new autoscaled group at the size that it is found at.
func (g *Group) inheritSize() {
	if scale := g.store.Policy.Autoscale; scale != nil {
		g.store.Edit().Size = min(max(g.index.Count(index.Class.Living), g.store.Size, scale.Min), scale.Max)
	}
}
