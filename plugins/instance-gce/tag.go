package gce

import (
	"context"
	"net/http"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk"
)

const maxTagAttempts = 4

// Tag rewrites all of a VM's labels, and starts again if someone else changed them meanwhile.
func (p *provider) Tag(ctx context.Context, text string, tags map[string]string) error {
	id, ok := parseID(text)
	if !ok {
		return sdk.Errorf(sdk.Invalid, "%q is not a VM's ID, which is its zone and number, such as us-central1-a-4711", text)
	}
	a, err := p.cloud.open(ctx)
	if err != nil {
		return err
	}
	for range maxTagAttempts {
		if err = a.tag(ctx, id, tags); statusOf(err) != http.StatusPreconditionFailed {
			return err
		}
	}
	return sdk.Errorf(sdk.Busy, "%w", err)
}

func (a *api) tag(ctx context.Context, id vmID, tags map[string]string) error {
	vm, err := a.get(ctx, id.zone, id.number)
	if err != nil {
		return err
	}
	if vm == nil {
		return sdk.Errorf(sdk.Invalid, "there is no VM %s in project %s", id, a.project)
	}
	labels, err := codec.Labels(vm.GetLabels(), tags)
	if err != nil {
		return err
	}
	return a.setLabels(ctx, vm, labels)
}

func (a *api) setLabels(ctx context.Context, vm *computepb.Instance, labels map[string]string) error {
	started, err := a.startLabelling(ctx, vm, labels)
	return a.complete(ctx, idOf(vm).zone, "labelling VM "+vm.GetName(), started, err)
}

func (a *api) startLabelling(ctx context.Context, vm *computepb.Instance, labels map[string]string) (*compute.Operation, error) {
	id := idOf(vm)
	return a.instances.SetLabels(ctx, &computepb.SetLabelsInstanceRequest{
		Project: a.project, Zone: id.zone, Instance: id.number,
		InstancesSetLabelsRequestResource: &computepb.InstancesSetLabelsRequest{Labels: labels, LabelFingerprint: vm.LabelFingerprint},
	})
}
