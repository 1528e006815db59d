package gce

import (
	"context"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Destroy deletes VMs by number, so it cannot hit a later VM of the same name. It sends no request
// ID: a repeat is harmless, and after a failed operation it must not be ignored.
func (p *provider) Destroy(ctx context.Context, ids []string) error {
	a, err := p.cloud.open(ctx)
	if err != nil {
		return err
	}
	return inParallel(lo.Uniq(ids), func(_ int, text string) error {
		if id, ok := parseID(text); ok {
			return a.destroy(ctx, id)
		}
		return nil
	})
}

func (a *api) destroy(ctx context.Context, id vmID) error {
	vm, err := a.get(ctx, id.zone, id.number)
	if vm == nil {
		return err
	}
	if vm.GetDeletionProtection() {
		return sdk.Errorf(sdk.Invalid, "VM %[1]s is protected from deletion; to allow it, run `gcloud compute instances update %[1]s --zone %[2]s --no-deletion-protection`",
			vm.GetName(), id.zone)
	}
	if err := a.keepDataDisks(ctx, vm); err != nil {
		return err
	}
	started, err := a.instances.Delete(ctx, &computepb.DeleteInstanceRequest{Project: a.project, Zone: id.zone, Instance: id.number})
	if err == nil {
		if failed := failureOf(started.Proto()); failed != nil {
			err = failed
		}
	}
	if err != nil && !isNotFound(err) {
		return classify(err, "deleting VM %s", vm.GetName())
	}
	return nil
}

// keepDataDisks unties a member's data disks from its VM. One made by hand may be set to take them with it.
func (a *api) keepDataDisks(ctx context.Context, vm *computepb.Instance) error {
	if vm.GetLabels()[instance.TagMember] == "" {
		return nil
	}
	id := idOf(vm)
	for _, disk := range vm.GetDisks() {
		if !holdsData(disk) || !disk.GetAutoDelete() {
			continue
		}
		started, err := a.instances.SetDiskAutoDelete(ctx, &computepb.SetDiskAutoDeleteInstanceRequest{
			Project: a.project, Zone: id.zone, Instance: id.number, DeviceName: disk.GetDeviceName(), AutoDelete: false,
		})
		if err := a.complete(ctx, id.zone, "keeping disk "+disk.GetDeviceName()+" of VM "+vm.GetName(), started, err); err != nil {
			return err
		}
	}
	return nil
}
