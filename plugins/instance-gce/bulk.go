package gce

import (
	"context"
	"fmt"
	"path"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
)

// The values of allocation_strategy.
const (
	prioritized = "prioritized"
	anyType     = "any"
)

// flexible reports a launch with several machine types, which only a regional bulk insert takes.
func (a *attempt) flexible() bool { return len(a.Template.MachineTypes) > 0 }

// nameOf names one of a scaler's VMs.
func (a *attempt) nameOf(i int) string { return fmt.Sprintf("%s-%d", vmName(a.Launch), i) }

func (a *attempt) bulkInsert(ctx context.Context, blueprint blueprint) (*computepb.Operation, error) {
	// A name pattern would number on from the VMs of an earlier call, and so make more.
	names := map[string]*computepb.BulkInsertInstanceResourcePerInstanceProperties{}
	for i := range a.Count {
		names[a.nameOf(i)] = &computepb.BulkInsertInstanceResourcePerInstanceProperties{}
	}
	// A quota may refuse the whole count in spite of the minimum. The core then asks for fewer, with a new token.
	bulk := &computepb.BulkInsertInstanceResource{
		Count:                  new(int64(a.Count)),
		MinCount:               new(int64(1)),
		PerInstanceProperties:  names,
		SourceInstanceTemplate: blueprint.source,
		InstanceProperties:     blueprint.properties,
	}
	if a.flexible() {
		return a.flexibleInsert(ctx, bulk)
	}
	return a.accepted(a.instances.BulkInsert(ctx, &computepb.BulkInsertInstanceRequest{
		Project: a.project, Zone: a.zone, RequestId: &a.requestID, BulkInsertInstanceResourceResource: bulk,
	}))
}

func (a *attempt) flexibleInsert(ctx context.Context, bulk *computepb.BulkInsertInstanceResource) (_ *computepb.Operation, err error) {
	bulk.InstanceFlexibilityPolicy = a.Template.flexibility()
	if bulk.LocationPolicy, err = a.onlyIn(ctx, a.zone); err != nil {
		return nil, err
	}
	return a.accepted(a.regionInstances.BulkInsert(ctx, &computepb.BulkInsertRegionInstanceRequest{
		Project: a.project, Region: regionOf(a.zone), RequestId: &a.requestID, BulkInsertInstanceResourceResource: bulk,
	}))
}

func (t Template) flexibility() *computepb.InstanceFlexibilityPolicy {
	selections := map[string]*computepb.InstanceFlexibilityPolicyInstanceSelection{}
	for i, machineType := range t.MachineTypes {
		selection := &computepb.InstanceFlexibilityPolicyInstanceSelection{MachineTypes: []string{machineType}}
		if t.AllocationStrategy != anyType {
			selection.Rank = new(int64(i + 1))
		}
		selections[machineType] = selection
	}
	return &computepb.InstanceFlexibilityPolicy{InstanceSelections: selections}
}

// onlyIn holds a regional request to one zone. Any zone that is not denied is allowed, except an AI zone.
func (a *api) onlyIn(ctx context.Context, zone string) (*computepb.LocationPolicy, error) {
	region, err := a.regions.Get(ctx, &computepb.GetRegionRequest{Project: a.project, Region: regionOf(zone)}, once)
	if err != nil {
		return nil, classify(err, "reading the zones of %s", regionOf(zone))
	}
	locations := map[string]*computepb.LocationPolicyLocation{"zones/" + zone: {Preference: new("ALLOW")}}
	for _, link := range region.GetZones() {
		if other := path.Base(link); other != zone && !strings.HasPrefix(other, regionOf(zone)+"-ai") {
			locations["zones/"+other] = &computepb.LocationPolicyLocation{Preference: new("DENY")}
		}
	}
	return &computepb.LocationPolicy{Locations: locations, TargetShape: new("ANY_SINGLE_ZONE")}, nil
}

// followTo moves the attempt to the zone that a bulk insert used, which the place of a regional one does not tell.
func (a *attempt) followTo(operation *computepb.Operation) {
	for location, status := range operation.GetInstancesBulkInsertOperationMetadata().GetPerLocationStatus() {
		if status.GetTargetVmCount() > 0 {
			a.zone = path.Base(location)
		}
	}
}
