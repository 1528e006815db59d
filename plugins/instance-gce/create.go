package gce

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var tokenPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// attempt is one call of Create.
type attempt struct {
	*api
	instance.Launch[Template]
	zone string
}

// Create follows the launch's operation to its end, because stock and quota can fail after an insert
// is accepted. Three things keep a repeat from starting more: it looks for the operation of an
// earlier call, it sends the same request ID, and it asks for the same names.
func (p *provider) Create(ctx context.Context, launch instance.Launch[Template]) (made []instance.Instance, err error) {
	if err := checkLaunch(launch); err != nil {
		return nil, err
	}
	p.provisional.begin(launch.Token)
	defer func() { p.provisional.end(launch.Token, made, err, p.listLag) }()

	api, err := p.cloud.open(ctx)
	if err != nil {
		return nil, err
	}
	a := &attempt{api: api, Launch: launch, zone: cmp.Or(launch.Template.Zone, p.zones[0])}
	if !a.single() {
		if err := p.bulk.Acquire(ctx, 1); err != nil {
			return nil, sdk.Errorf(sdk.Throttled, "waiting behind %d other bulk inserts: %w", maxBulkOperations, err)
		}
		defer p.bulk.Release(1)
	}

	operation, err := a.resume(ctx, p.zones)
	if err != nil {
		return nil, err
	}
	if operation == nil {
		if operation, err = a.start(ctx, p.zones); err != nil {
			return a.refused(ctx, err)
		}
	}
	if operation, err = a.await(ctx, a.zone, operation); err != nil {
		return nil, err
	}
	return a.outcome(ctx, operation)
}

func checkLaunch(launch instance.Launch[Template]) error {
	switch {
	case !tokenPattern.MatchString(launch.Token):
		return sdk.Errorf(sdk.Invalid, "launch token %q is not 32 hexadecimal digits", launch.Token)
	case launch.Count < 1 || launch.Count > maxBatch:
		return sdk.Errorf(sdk.Invalid, "a launch takes 1 to %d VMs, not %d", maxBatch, launch.Count)
	case launch.Count > 1 && launch.Template.hasIdentity():
		return sdk.Errorf(sdk.Invalid, "%d VMs cannot share an address or a disk", launch.Count)
	}
	return nil
}

// single reports whether the launch needs insert, since bulkInsert cannot give a VM its own address or disk.
func (a *attempt) single() bool {
	return a.Count == 1 && a.Tags[instance.TagMember] != ""
}

// resume finds the operation that an earlier call started, if any, and moves the attempt to its zone.
func (a *attempt) resume(ctx context.Context, zones []string) (*computepb.Operation, error) {
	if a.Template.Zone != "" { // otherwise the default may have been another zone then
		zones = []string{a.zone}
	}
	for _, zone := range zones {
		operations, err := a.findOperations(ctx, zone, fmt.Sprintf(`clientOperationId = "%s"`, requestID(a.Token)))
		if err != nil {
			return nil, err
		}
		for _, operation := range operations {
			if a.single() || operation.GetOperationType() != "insert" { // not one VM's part of a bulk insert
				a.zone = zone
				return operation, nil
			}
		}
	}
	return nil, nil
}

func (a *attempt) start(ctx context.Context, zones []string) (*computepb.Operation, error) {
	if !slices.Contains(zones, a.zone) {
		return nil, sdk.FieldErrorf("zone", "%s is not among the provider's zones; add it there, or choose one of %q", a.zone, zones)
	}
	if err := a.Template.Validate(instance.Use{Member: a.Tags[instance.TagMember], PowerOff: a.Tags[instance.TagWarming] != ""}); err != nil {
		return nil, err
	}
	blueprint, err := a.blueprintFor(ctx, a.Template, a.zone, a.Tags)
	if err != nil {
		return nil, err
	}
	if a.single() {
		return a.insert(ctx, blueprint)
	}
	return a.bulkInsert(ctx, blueprint)
}

func (a *attempt) insert(ctx context.Context, blueprint blueprint) (*computepb.Operation, error) {
	started, err := a.instances.Insert(ctx, &computepb.InsertInstanceRequest{
		Project:                a.project,
		Zone:                   a.zone,
		RequestId:              new(requestID(a.Token)),
		SourceInstanceTemplate: blueprint.source,
		InstanceResource:       blueprint.asInstance(a.zone, vmName(a.Launch)),
	})
	if err != nil {
		return nil, classify(err, "%s", a.doing())
	}
	return started.Proto(), nil
}

func (a *attempt) bulkInsert(ctx context.Context, blueprint blueprint) (*computepb.Operation, error) {
	// A name pattern would number on from the VMs of an earlier call, and so make more.
	names, stem := map[string]*computepb.BulkInsertInstanceResourcePerInstanceProperties{}, vmName(a.Launch)
	for i := range a.Count {
		names[fmt.Sprintf("%s-%d", stem, i)] = &computepb.BulkInsertInstanceResourcePerInstanceProperties{}
	}
	started, err := a.instances.BulkInsert(ctx, &computepb.BulkInsertInstanceRequest{
		Project:   a.project,
		Zone:      a.zone,
		RequestId: new(requestID(a.Token)),
		BulkInsertInstanceResourceResource: &computepb.BulkInsertInstanceResource{
			Count:                  new(int64(a.Count)),
			MinCount:               new(int64(1)),
			PerInstanceProperties:  names,
			SourceInstanceTemplate: blueprint.source,
			InstanceProperties:     blueprint.properties,
		},
	})
	if err != nil {
		return nil, classify(err, "%s", a.doing())
	}
	return started.Proto(), nil
}

func (a *attempt) doing() string {
	if a.Count == 1 {
		return "creating a VM in " + a.zone
	}
	return fmt.Sprintf("creating %d VMs in %s", a.Count, a.zone)
}
