package gce

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"
	"google.golang.org/protobuf/proto"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const scopesURL = "https://www.googleapis.com/auth"

// blueprint is what a launch asks for, in the form that bulkInsert takes.
type blueprint struct {
	// source is the path of the instance template, if there is one.
	source     *string
	properties *computepb.InstanceProperties
}

// blueprintFor lays a template over its instance template. Compute Engine would replace whole lists,
// so that a data disk would cost a VM its boot disk, and an address its subnetwork.
func (a *api) blueprintFor(ctx context.Context, t Template, zone string, tags map[string]string) (blueprint, error) {
	b, err := a.instanceTemplate(ctx, t.InstanceTemplate)
	if err != nil {
		return blueprint{}, err
	}
	p := b.properties
	if err := checkInheritedLabels(p.Labels, tags); err != nil {
		return blueprint{}, err
	}
	keepInheritedDisks(p, tags)
	if p.Labels, err = codec.Labels(lo.Assign(p.Labels, t.Labels), tags); err != nil {
		return blueprint{}, err
	}
	p.MachineType = lo.EmptyableToPtr(cmp.Or(t.MachineType, p.GetMachineType()))
	t.layNetwork(p, zone)
	t.layMetadata(p, tags)
	t.layServiceAccount(p)
	return b, errors.Join(t.layScheduling(p), t.layDisks(p, zone), checkInheritedIdentity(p, tags), t.checkLabelCount(p.Labels))
}

func (t Template) layNetwork(p *computepb.InstanceProperties, zone string) {
	if len(p.NetworkInterfaces) == 0 {
		p.NetworkInterfaces = []*computepb.NetworkInterface{{Network: new("global/networks/default")}}
	}
	nic := p.NetworkInterfaces[0]
	if t.Network != "" || t.Subnetwork != "" {
		nic.Network, nic.Subnetwork = nil, nil // either implies the other
	}
	if t.Network != "" {
		nic.Network = new(within("global/networks", t.Network))
	}
	if t.Subnetwork != "" {
		nic.Subnetwork = new(within("regions/"+regionOf(zone)+"/subnetworks", t.Subnetwork))
	}
	if t.NetworkIP != "" {
		nic.NetworkIP = &t.NetworkIP
	}
	if t.ExternalIP != nil && !*t.ExternalIP {
		nic.AccessConfigs = nil
	} else if t.ExternalIP != nil && len(nic.AccessConfigs) == 0 {
		nic.AccessConfigs = []*computepb.AccessConfig{{Type: new("ONE_TO_ONE_NAT")}}
	}
	if len(t.NetworkTags) > 0 {
		p.Tags = &computepb.Tags{Items: lo.Uniq(t.NetworkTags)}
	}
}

func (t Template) layMetadata(p *computepb.InstanceProperties, tags map[string]string) {
	entries := map[string]string{}
	for _, item := range p.GetMetadata().GetItems() {
		entries[item.GetKey()] = item.GetValue()
	}
	maps.Copy(entries, t.Metadata)
	if t.StartupScript != "" {
		entries[startupScriptKey] = t.StartupScript
	}
	if warming, ok := tags[instance.TagWarming]; ok {
		entries[warmingKey] = warming
	}
	if len(entries) == 0 {
		return
	}
	p.Metadata = &computepb.Metadata{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		p.Metadata.Items = append(p.Metadata.Items, &computepb.Items{Key: &key, Value: new(entries[key])})
	}
}

func (t Template) layServiceAccount(p *computepb.InstanceProperties) {
	if t.ServiceAccount == "" {
		return
	}
	scopes := []string{platformScope}
	if len(t.Scopes) > 0 {
		scopes = lo.Map(t.Scopes, func(scope string, _ int) string { return within(scopesURL, scope) })
	}
	p.ServiceAccounts = []*computepb.ServiceAccount{{Email: &t.ServiceAccount, Scopes: scopes}}
}

func (t Template) layScheduling(p *computepb.InstanceProperties) error {
	if !lo.FromPtr(t.Spot) {
		// A request cannot unset the fields that only a Spot VM may have.
		if t.Spot != nil && isSpot(p.GetScheduling()) {
			return sdk.FieldErrorf("spot", "cannot be turned off over an instance template for Spot VMs; use a standard one, and set spot where you want it")
		}
		return nil
	}
	p.Scheduling = cmp.Or(p.Scheduling, &computepb.Scheduling{})
	p.Scheduling.ProvisioningModel = new("SPOT")
	p.Scheduling.Preemptible = new(true)
	p.Scheduling.InstanceTerminationAction = new("DELETE") // by default it would stop, and its disks be billed
	p.Scheduling.AutomaticRestart = new(false)
	p.Scheduling.OnHostMaintenance = new("TERMINATE")
	return nil
}

func (t Template) layDisks(p *computepb.InstanceProperties, zone string) error {
	boot, ok := lo.Find(p.Disks, (*computepb.AttachedDisk).GetBoot)
	if !ok {
		boot = &computepb.AttachedDisk{Boot: new(true), AutoDelete: new(true), InitializeParams: &computepb.AttachedDiskInitializeParams{}}
		p.Disks = slices.Insert(p.Disks, 0, boot)
	}
	shape := lo.FromPtr(t.BootDisk)
	if boot.InitializeParams == nil && (t.sourceImage() != "" || shape != BootDisk{}) {
		return sdk.FieldErrorf("instance_template", "boots from an existing disk, so image and boot_disk cannot apply; remove them")
	}
	if t.sourceImage() != "" {
		params := boot.InitializeParams
		params.SourceImage, params.SourceImageEncryptionKey = new(t.sourceImage()), nil
		params.SourceSnapshot, params.SourceSnapshotEncryptionKey = nil, nil // a disk has one source
	}
	if shape.Size != 0 {
		boot.InitializeParams.DiskSizeGb = new(int64(shape.Size))
	}
	if shape.Type != "" {
		boot.InitializeParams.DiskType = &shape.Type
	}
	for _, disk := range t.Disks {
		p.Disks = append(p.Disks, &computepb.AttachedDisk{
			Source:     new(within("zones/"+zone+"/disks", disk.Source)),
			DeviceName: new(disk.device()),
			Mode:       new("READ_WRITE"),
			AutoDelete: new(false),
		})
	}
	return nil
}

// asInstance gives the form that insert takes, which has paths where bulkInsert has bare names.
// The properties that a template cannot change are left to the instance template.
func (b blueprint) asInstance(zone, name string) *computepb.Instance {
	p, zonal := proto.CloneOf(b.properties), "zones/"+zone
	for _, disk := range p.Disks {
		if disk.Source != nil {
			disk.Source = new(within(zonal+"/disks", *disk.Source))
		}
		if params := disk.InitializeParams; params.GetDiskType() != "" {
			params.DiskType = new(within(zonal+"/diskTypes", *params.DiskType))
		}
		for i, policy := range disk.InitializeParams.GetResourcePolicies() {
			disk.InitializeParams.ResourcePolicies[i] = within("regions/"+regionOf(zone)+"/resourcePolicies", policy)
		}
	}
	return &computepb.Instance{
		Name:              &name,
		MachineType:       new(within(zonal+"/machineTypes", p.GetMachineType())),
		Disks:             p.Disks,
		NetworkInterfaces: p.NetworkInterfaces,
		Labels:            p.Labels,
		Metadata:          p.Metadata,
		Tags:              p.Tags,
		ServiceAccounts:   p.ServiceAccounts,
		Scheduling:        p.Scheduling,
	}
}
