package gce

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (a *api) instanceTemplate(ctx context.Context, reference string) (blueprint, error) {
	if reference == "" {
		return blueprint{properties: &computepb.InstanceProperties{}}, nil
	}
	ref, _ := parseReference(reference)
	project := cmp.Or(ref.project, a.project)
	var found *computepb.InstanceTemplate
	var err error
	if ref.location == "" {
		found, err = a.templates.Get(ctx, &computepb.GetInstanceTemplateRequest{Project: project, InstanceTemplate: ref.name}, once)
	} else {
		request := &computepb.GetRegionInstanceTemplateRequest{Project: project, Region: ref.location, InstanceTemplate: ref.name}
		found, err = a.regionTemplates.Get(ctx, request, once)
	}
	if err != nil {
		return blueprint{}, classify(err, "reading instance template %s", reference)
	}
	return blueprint{
		source:     new(within("global/instanceTemplates", reference)),
		properties: cmp.Or(found.GetProperties(), &computepb.InstanceProperties{}),
	}, nil
}

// checkInheritedLabels refuses a label of Remuda's that the launch would not overwrite, as an instance template
// made from a managed VM may have. It would give the new VMs another's member or placement.
func checkInheritedLabels(labels, tags map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if _, overwritten := tags[key]; strings.HasPrefix(key, reservedPrefix) && !overwritten {
			return sdk.FieldErrorf("instance_template", "has the label %q, and the prefix %q is Remuda's; use one without it", key, reservedPrefix)
		}
	}
	return nil
}

// checkInheritedIdentity refuses a scaler what only one VM at a time can hold.
func checkInheritedIdentity(p *computepb.InstanceProperties, tags map[string]string) error {
	if tags[instance.TagMember] != "" {
		return nil
	}
	const advice = "which a scaler's instances cannot share; use one without it, or members in place of size"
	for _, nic := range p.NetworkInterfaces {
		addresses := []string{nic.GetNetworkIP()}
		for _, access := range nic.AccessConfigs {
			addresses = append(addresses, access.GetNatIP())
		}
		if address := cmp.Or(addresses...); address != "" {
			return sdk.FieldErrorf("instance_template", "fixes the address %s, %s", address, advice)
		}
	}
	for _, disk := range p.Disks {
		if disk.GetSource() != "" && disk.GetMode() != "READ_ONLY" {
			return sdk.FieldErrorf("instance_template", "writes to the disk %s, %s", disk.GetSource(), advice)
		}
	}
	return nil
}

// keepInheritedDisks unties from the VM each disk that was there before it, and each data disk of a member.
// Destroy would be too late for that, since a preemption or a failed insert deletes a VM too.
func keepInheritedDisks(p *computepb.InstanceProperties, tags map[string]string) {
	for _, disk := range p.Disks {
		if disk.GetSource() != "" || tags[instance.TagMember] != "" && holdsData(disk) {
			disk.AutoDelete = new(false)
		}
	}
}

// holdsData leaves out local SSDs, which cannot outlive their VM.
func holdsData(disk *computepb.AttachedDisk) bool {
	return !disk.GetBoot() && disk.GetType() != "SCRATCH"
}
