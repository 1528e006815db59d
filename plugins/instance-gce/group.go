package gce

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
)

// removalWait is long enough to see a removal fail, or finish when there is nothing to drain.
const removalWait = 2 * time.Second

// instanceGroup is an unmanaged instance group, seen from some VMs of its zone.
type instanceGroup struct {
	*api
	zone, name string
	// mark is what a VM gets once the template's load balancers use it.
	mark            mark
	lifted          *liftedMarks
	inside, outside []*computepb.Instance
	// draining reports a removal under way, which lasts while a load balancer drains connections.
	draining bool
}

// Finish puts the VMs in the template's instance group, and waits for its backend services to use them.
func (p *provider) Finish(ctx context.Context, template Template, ids []string) error {
	return p.inGroups(ctx, template, ids, (*instanceGroup).join)
}

// Drain takes the VMs out of the template's instance group.
func (p *provider) Drain(ctx context.Context, template Template, ids []string) error {
	return p.inGroups(ctx, template, ids, (*instanceGroup).leave)
}

// inGroups reads everything afresh, so another core can carry on at any point.
func (p *provider) inGroups(ctx context.Context, t Template, ids []string, step func(*instanceGroup, context.Context) error) error {
	if t.InstanceGroup == "" {
		return nil
	}
	a, err := p.cloud.open(ctx)
	if err != nil {
		return err
	}
	vms, err := a.getAll(ctx, ids)
	if err != nil {
		return err
	}
	byZone := lo.GroupBy(vms, func(vm *computepb.Instance) string { return idOf(vm).zone })
	return inParallel(lo.Keys(byZone), func(_ int, zone string) error {
		group := &instanceGroup{api: a, zone: zone, name: t.InstanceGroup, mark: t.mark(), lifted: &p.lifted}
		if err := group.read(ctx, byZone[zone]); err != nil {
			return err
		}
		return step(group, ctx)
	})
}

// read takes a missing group as empty: there is nothing to leave, and joining reports it.
func (g *instanceGroup) read(ctx context.Context, vms []*computepb.Instance) error {
	if err := g.readDraining(ctx); err != nil {
		return err
	}
	request := &computepb.ListInstancesInstanceGroupsRequest{Project: g.project, Zone: g.zone, InstanceGroup: g.name}
	members, err := collect(g.groups.ListInstances(ctx, request, once).All())
	if err != nil && !isNotFound(err) {
		return classify(err, "listing %s", g)
	}
	names := lo.KeyBy(members, func(member *computepb.InstanceWithNamedPorts) string { return path.Base(member.GetInstance()) })
	g.inside, g.outside = lo.FilterReject(vms, func(vm *computepb.Instance, _ int) bool { return names[vm.GetName()] != nil })
	return nil
}

func (g *instanceGroup) readDraining(ctx context.Context) error {
	running, err := g.findOperations(ctx, g.zone, "status != DONE")
	if err != nil {
		return err
	}
	g.draining = slices.ContainsFunc(running, func(operation *computepb.Operation) bool {
		return strings.HasSuffix(operation.GetTargetLink(), "/instanceGroups/"+g.name) &&
			strings.HasSuffix(strings.ToLower(operation.GetOperationType()), "removeinstances")
	})
	return nil
}

func (g *instanceGroup) join(ctx context.Context) error {
	// A balancer finds a VM unhealthy at first, which must not be held against one that returns.
	returning := lo.Filter(g.outside, func(vm *computepb.Instance, _ int) bool { return markOf(vm) != unmarked && markOf(vm) != failedMark })
	if err := g.setMark(ctx, returning, unmarked); err != nil {
		return err
	}
	g.lifted.add(returning)
	if len(g.outside) > 0 {
		started, err := g.groups.AddInstances(ctx, &computepb.AddInstancesInstanceGroupRequest{
			Project: g.project, Zone: g.zone, InstanceGroup: g.name,
			InstanceGroupsAddInstancesRequestResource: &computepb.InstanceGroupsAddInstancesRequest{Instances: referencesTo(g.outside)},
		})
		if err := g.complete(ctx, g.zone, "joining "+g.String(), started, err); err != nil {
			return err
		}
	}
	switch {
	case g.draining && slices.ContainsFunc(g.inside, g.mayBeLeaving):
		return g.stillDraining()
	case len(returning) > 0 && g.mark != unmarked: // their labels have to be read again
		return sdk.Errorf(sdk.Busy, "%s has only just joined %s", returning[0].GetName(), g)
	}
	return g.awaitHealth(ctx, slices.Concat(g.inside, lo.Without(g.outside, returning...)))
}

// mayBeLeaving reports a VM that a removal under way may name. Under a balancer, each of those has a mark.
func (g *instanceGroup) mayBeLeaving(vm *computepb.Instance) bool {
	return g.mark == unmarked || markOf(vm) != unmarked
}

func (g *instanceGroup) leave(ctx context.Context) error {
	if g.draining {
		return g.stillDraining()
	}
	if len(g.inside) == 0 {
		return nil
	}
	if err := g.markLeavers(ctx); err != nil {
		return err
	}
	started, err := g.remove(ctx, g.inside)
	briefly, cancel := context.WithTimeout(ctx, removalWait)
	defer cancel()
	if err = g.complete(briefly, g.zone, "leaving "+g.String(), started, err); err != nil && briefly.Err() != nil {
		return g.stillDraining()
	}
	return err
}

func (g *instanceGroup) remove(ctx context.Context, vms []*computepb.Instance) (*compute.Operation, error) {
	return g.groups.RemoveInstances(ctx, &computepb.RemoveInstancesInstanceGroupRequest{
		Project: g.project, Zone: g.zone, InstanceGroup: g.name,
		InstanceGroupsRemoveInstancesRequestResource: &computepb.InstanceGroupsRemoveInstancesRequest{Instances: referencesTo(vms)},
	})
}

func (g *instanceGroup) stillDraining() error {
	return sdk.Errorf(sdk.Busy, "connections are draining from %s", g)
}

func (g *instanceGroup) String() string {
	return fmt.Sprintf("instance group %s in %s", g.name, g.zone)
}

func referencesTo(vms []*computepb.Instance) []*computepb.InstanceReference {
	return lo.Map(vms, func(vm *computepb.Instance, _ int) *computepb.InstanceReference {
		return &computepb.InstanceReference{Instance: vm.SelfLink}
	})
}
