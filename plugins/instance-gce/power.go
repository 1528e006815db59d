package gce

import (
	"context"
	"net/http"
	"slices"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// transition is a change, mostly of power, that each VM takes a request of its own for.
type transition struct {
	doing string
	// A VM in the state from is changed, one in notYet makes the call Busy, and any other is left alone.
	from, notYet instance.State
	// prepare, if set, must succeed for a VM before it is changed.
	prepare func(*api, context.Context, *computepb.Instance) error
	request func(*api, context.Context, *computepb.Instance) (*compute.Operation, error)
	// failsLate has the operation followed to its end.
	failsLate bool
}

func (p *provider) PowerOff(ctx context.Context, ids []string) error {
	return p.shift(ctx, ids, transition{doing: "stopping", from: instance.Running, notYet: instance.Pending, request: (*api).stop})
}

// Suspend waits, since only the operation tells of a guest that cannot sleep.
func (p *provider) Suspend(ctx context.Context, ids []string) error {
	return p.shift(ctx, ids, transition{
		doing: "suspending", from: instance.Running, notYet: instance.Pending, request: (*api).suspend, failsLate: true,
	})
}

// PowerOn waits, since only the operation tells of a zone that lacks stock.
func (p *provider) PowerOn(ctx context.Context, ids []string) error {
	return p.shift(ctx, ids, transition{
		doing: "starting", from: instance.Stopped, notYet: instance.Stopping, prepare: (*api).endWarming, request: (*api).wake, failsLate: true,
	})
}

// Reboot is a hard reset. A clean one would be a stop and a start, which lists would show as a loss.
func (p *provider) Reboot(ctx context.Context, ids []string) error {
	return p.shift(ctx, ids, transition{
		doing: "resetting", from: instance.Running, notYet: instance.Pending, request: (*api).reset, failsLate: true,
	})
}

func (p *provider) shift(ctx context.Context, ids []string, t transition) error {
	a, err := p.cloud.open(ctx)
	if err != nil {
		return err
	}
	vms, err := a.getAll(ctx, ids)
	if err != nil {
		return err
	}
	for _, vm := range vms {
		if describe(vm).State == t.notYet {
			return sdk.Errorf(sdk.Busy, "VM %s is still %s", vm.GetName(), vm.GetStatus())
		}
	}
	return a.shift(ctx, slices.DeleteFunc(vms, func(vm *computepb.Instance) bool { return describe(vm).State != t.from }), t)
}

// shift sends every request before it follows any operation, so that the VMs change together.
func (a *api) shift(ctx context.Context, vms []*computepb.Instance, t transition) error {
	operations, failures := make([]*compute.Operation, len(vms)), make([]error, len(vms))
	_ = inParallel(vms, func(i int, vm *computepb.Instance) error {
		operations[i], failures[i] = a.begin(ctx, vm, t)
		return failures[i]
	})
	_ = inParallel(vms, func(i int, vm *computepb.Instance) error {
		if operations[i] != nil && (t.failsLate || isDone(operations[i].Proto())) {
			if failures[i] = a.complete(ctx, idOf(vm).zone, t.doing+" VM "+vm.GetName(), operations[i], nil); failures[i] != nil {
				operations[i] = nil
			}
		}
		return nil
	})

	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil || isNotFound(err) })
	if len(failures) == 0 {
		return nil
	}
	// Any other class would deny that a VM was changed.
	if len(lo.Compact(operations)) > 0 || slices.ContainsFunc(failures, func(err error) bool { return sdk.ClassOf(err) == sdk.Unknown }) {
		return sdk.Errorf(sdk.Unknown, "%w", failures[0])
	}
	return failures[0]
}

func (a *api) begin(ctx context.Context, vm *computepb.Instance, t transition) (*compute.Operation, error) {
	if t.prepare != nil {
		if err := t.prepare(a, ctx, vm); statusOf(err) == http.StatusPreconditionFailed {
			return nil, sdk.Errorf(sdk.Busy, "%w", err) // someone else has just changed it
		} else if err != nil {
			return nil, err
		}
	}
	started, err := t.request(a, ctx, vm)
	if err != nil {
		return nil, classify(err, "%s VM %s", t.doing, vm.GetName())
	}
	return started, nil
}

func (a *api) stop(ctx context.Context, vm *computepb.Instance) (*compute.Operation, error) {
	id := idOf(vm)
	return a.instances.Stop(ctx, &computepb.StopInstanceRequest{Project: a.project, Zone: id.zone, Instance: id.number, DiscardLocalSsd: keepLocalSSD(vm)})
}

func (a *api) suspend(ctx context.Context, vm *computepb.Instance) (*compute.Operation, error) {
	id := idOf(vm)
	return a.instances.Suspend(ctx, &computepb.SuspendInstanceRequest{Project: a.project, Zone: id.zone, Instance: id.number, DiscardLocalSsd: keepLocalSSD(vm)})
}

// keepLocalSSD gives the discardLocalSsd that a VM with local SSD must be sent.
func keepLocalSSD(vm *computepb.Instance) *bool {
	if slices.ContainsFunc(vm.GetDisks(), func(disk *computepb.AttachedDisk) bool { return disk.GetType() == "SCRATCH" }) {
		return new(false)
	}
	return nil
}

func (a *api) wake(ctx context.Context, vm *computepb.Instance) (*compute.Operation, error) {
	id := idOf(vm)
	if vm.GetStatus() == "SUSPENDED" {
		return a.instances.Resume(ctx, &computepb.ResumeInstanceRequest{Project: a.project, Zone: id.zone, Instance: id.number})
	}
	return a.instances.Start(ctx, &computepb.StartInstanceRequest{Project: a.project, Zone: id.zone, Instance: id.number})
}

func (a *api) reset(ctx context.Context, vm *computepb.Instance) (*compute.Operation, error) {
	id := idOf(vm)
	return a.instances.Reset(ctx, &computepb.ResetInstanceRequest{Project: a.project, Zone: id.zone, Instance: id.number})
}
