package gce

import (
	"context"
	"errors"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
)

// inTwoBalancedGroups refuses a VM that would be in two instance groups that are both backends.
const inTwoBalancedGroups reason = "instanceinmultipleloadbalancedigs"

// Reconfigure changes the instance group and backend services of VMs.
func (p *provider) Reconfigure(ctx context.Context, from, to Template, ids []string) error {
	switch from.InstanceGroup {
	case to.InstanceGroup:
		return p.Finish(ctx, to, ids)
	case "":
		return p.inGroups(ctx, to, ids, (*instanceGroup).joinOnceDrained)
	}
	return p.inGroups(ctx, from, ids, func(old *instanceGroup, ctx context.Context) error {
		old.mark = unmarked // what its balancers say no longer counts
		vms := slices.Concat(old.inside, old.outside)
		var err error
		if to.InstanceGroup == "" {
			err = old.setMark(ctx, vms, unmarked)
		} else {
			err = p.inGroups(ctx, to, idsOfVMs(vms), (*instanceGroup).joinOnceDrained)
		}
		if refusal, ok := errors.AsType[*failure](err); ok && slices.Contains(refusal.reasons, inTwoBalancedGroups) && (old.draining || len(old.inside) > 0) {
			return p.moveSome(ctx, old, to)
		} else if err != nil {
			return err
		}
		return old.leave(ctx)
	})
}

// joinOnceDrained allows for a change that is being undone: VMs that seem to be inside may be on their way out.
func (g *instanceGroup) joinOnceDrained(ctx context.Context) error {
	if g.draining {
		return g.stillDraining()
	}
	return g.join(ctx)
}

// moveSome takes a tenth of a zone's VMs out of one group and then into the other, so that the rest go on serving.
// The core splits its VMs among calls, and gives each member its own. So only one call takes a step at a time, and
// the step waits for both groups in every zone.
func (p *provider) moveSome(ctx context.Context, old *instanceGroup, to Template) error {
	moving := sdk.Errorf(sdk.Busy, "VMs are moving from %s to %s, a few at a time", old, to.InstanceGroup)
	if old.draining {
		return old.stillDraining()
	}
	if err := p.Finish(ctx, to, idsOfVMs(old.outside)); err != nil {
		return err
	}
	if _, taken := p.moves.LoadOrStore(old.name, true); taken {
		return moving
	}
	defer p.moves.Delete(old.name)
	for _, zone := range lo.Union(p.zones, []string{old.zone}) {
		if err := old.awaitLastStep(ctx, zone, to); err != nil {
			return err
		}
	}
	step := old.inside[:max(1, min(len(old.inside), (len(old.inside)+len(old.outside))/10))]
	started, err := old.remove(ctx, step)
	if err := old.complete(ctx, old.zone, "leaving "+old.String(), started, err); err != nil {
		return err
	}
	if err := p.Finish(ctx, to, idsOfVMs(step)); err != nil {
		return err
	}
	return moving
}

// awaitLastStep is Busy while a zone has VMs that are draining from the group, or that the new balancers do not use yet.
func (g *instanceGroup) awaitLastStep(ctx context.Context, zone string, to Template) error {
	there := &instanceGroup{api: g.api, zone: zone, name: g.name}
	if err := there.readDraining(ctx); err != nil {
		return err
	} else if there.draining {
		return there.stillDraining()
	}
	if to.mark() == unmarked {
		return nil
	}
	said, err := g.verdictsOn(ctx, zone, to.mark())
	if sdk.ClassOf(err) == sdk.Invalid && zone != g.zone {
		return nil // the balancers have no backend there
	} else if err != nil {
		return err
	}
	for _, one := range said {
		for _, name := range slices.Sorted(maps.Keys(one.states)) {
			if err := said.checkHealthy(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func idsOfVMs(vms []*computepb.Instance) []string {
	return lo.Map(vms, func(vm *computepb.Instance, _ int) string { return idOf(vm).String() })
}
