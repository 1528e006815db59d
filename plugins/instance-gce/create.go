package gce

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var tokenPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// attempt is one call of Create, or one VM's part of it.
type attempt struct {
	*api
	instance.Launch[Template]
	zones           []string // the provider's
	zone, requestID string
	// name is the VM's if the attempt is one insert, and empty if it is a bulk insert.
	name string
	// blueprint is read at most once, and only when something has to be started.
	blueprint func() (blueprint, error)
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
	a := &attempt{api: api, Launch: launch, zones: p.zones, zone: cmp.Or(launch.Template.Zone, p.zones[0]), requestID: requestID(launch.Token, 0)}
	a.blueprint = sync.OnceValues(func() (blueprint, error) { return a.draw(ctx) })
	if launch.Count == 1 && launch.Tags[instance.TagMember] != "" {
		a.name = vmName(launch) // bulkInsert cannot give a VM its own address or disk
	} else {
		if err := p.bulk.Acquire(ctx, 1); err != nil {
			return nil, sdk.Errorf(sdk.Throttled, "waiting behind %d other bulk inserts: %w", maxBulkOperations, err)
		}
		defer p.bulk.Release(1)
	}

	operation, err := a.resume(ctx)
	switch {
	case err != nil:
		return nil, err
	case !a.single() && a.eachAlone(operation):
		return a.insertEach(ctx)
	case operation == nil:
		if operation, err = a.start(ctx); err != nil {
			return a.refused(ctx, err)
		}
	}
	return a.follow(ctx, operation)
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

func (a *attempt) single() bool { return a.name != "" }

// eachAlone reports whether a scaler's VMs take an insert each: as an earlier call's did, or else as they must.
func (a *attempt) eachAlone(earlier *computepb.Operation) bool {
	if earlier != nil {
		return earlier.GetOperationType() == "insert"
	}
	blueprint, err := a.blueprint()
	return err == nil && blueprint.bulkObstacle() != ""
}

// placeOf returns where the attempt's operation is kept, if it launches in a zone.
func (a *attempt) placeOf(zone string) string {
	if a.flexible() {
		return regionOf(zone)
	}
	return zone
}

// resume finds the operation that an earlier call started, if any, and moves the attempt to its zone.
func (a *attempt) resume(ctx context.Context) (*computepb.Operation, error) {
	zones := a.zones
	if a.Template.Zone != "" { // otherwise the default may have been another zone then
		zones = []string{a.zone}
	}
	for _, zone := range lo.UniqBy(zones, a.placeOf) {
		operations, err := a.findOperations(ctx, a.placeOf(zone), fmt.Sprintf(`clientOperationId = "%s"`, a.requestID))
		if err != nil {
			return nil, err
		}
		for _, operation := range operations {
			if operation.GetOperationType() != "insert" || operation.GetOperationGroupId() == "" || a.single() { // not one VM's part of a bulk insert
				a.zone = zone
				return operation, nil
			}
		}
	}
	return nil, nil
}

// draw checks the launch, and reads what it builds on.
func (a *attempt) draw(ctx context.Context) (blueprint, error) {
	if !slices.Contains(a.zones, a.zone) {
		return blueprint{}, sdk.FieldErrorf("zone", "%s is not among the provider's zones; add it there, or choose one of %q", a.zone, a.zones)
	}
	if err := a.Template.Validate(instance.Use{Member: a.Tags[instance.TagMember], PowerOff: a.Tags[instance.TagWarming] != ""}); err != nil {
		return blueprint{}, err
	}
	b, err := a.blueprintFor(ctx, a.Template, a.zone, a.Tags)
	if err != nil {
		return blueprint{}, err
	}
	if obstacle := b.bulkObstacle(); obstacle != "" && a.flexible() {
		return blueprint{}, sdk.FieldErrorf("machine_types", "cannot apply to an instance template that %s; use a placement for each type", obstacle)
	}
	return b, a.layExternalAddress(ctx, b.properties.NetworkInterfaces[0])
}

func (a *attempt) start(ctx context.Context) (*computepb.Operation, error) {
	blueprint, err := a.blueprint()
	if err != nil {
		return nil, err
	}
	if !a.single() {
		return a.bulkInsert(ctx, blueprint)
	}
	if err := a.provideDisks(ctx); err != nil {
		return nil, err
	}
	return a.accepted(a.instances.Insert(ctx, &computepb.InsertInstanceRequest{
		Project:                a.project,
		Zone:                   a.zone,
		RequestId:              &a.requestID,
		SourceInstanceTemplate: blueprint.source,
		InstanceResource:       blueprint.asInstance(a.zone, a.name),
	}))
}

func (a *attempt) accepted(started *compute.Operation, err error) (*computepb.Operation, error) {
	if err != nil {
		return nil, classify(err, "%s", a.doing())
	}
	return started.Proto(), nil
}

func (a *attempt) follow(ctx context.Context, operation *computepb.Operation) ([]instance.Instance, error) {
	operation, err := a.await(ctx, a.placeOf(a.zone), operation)
	if err != nil {
		return nil, err
	}
	a.followTo(operation)
	return a.outcome(ctx, operation)
}

func (a *attempt) doing() string {
	if a.Count == 1 {
		return "creating a VM in " + a.zone
	}
	return fmt.Sprintf("creating %d VMs in %s", a.Count, a.zone)
}
