package aws

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const codeNoLaunchTemplate = "InvalidLaunchTemplateName.NotFoundException"

// errEmptyFleet is a reply with neither instances nor errors. AWS does not promise that a repeat lists them again.
var errEmptyFleet = errors.New("the fleet's reply names no instance")

// runFleet launches from several instance types with one call under the launch's token, and never makes up a
// shortfall itself: a second token could launch again when the first is repeated.
//
// A fleet takes most of its settings only from a launch template, so each launch has one of its own for a
// moment. Its name comes from the token, so that a repeat sends the same request.
func (p *provider) runFleet(ctx context.Context, launch instance.Launch[Template], base base) (machines []machine, err error) {
	p.sweepLaunchTemplates(ctx)
	name := launchTemplateName(launch.Token)
	_, err = p.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name,
		LaunchTemplateData: fleetTemplate(launch, base),
		TagSpecifications:  tagged(launch.Tags, types.ResourceTypeLaunchTemplate),
	}, once)
	if err != nil && !hasCode(err, "InvalidLaunchTemplateName.AlreadyExistsException") {
		return nil, classify(err, "making a launch template for instance_types")
	}

	reply, err := p.ec2.CreateFleet(withInstanceCount(ctx, launch.Count), fleetRequest(launch, base, name), once)
	switch {
	case err == nil:
		machines, err = p.fleetResult(launch, reply)
	case hasCode(err, codeNoLaunchTemplate):
		err = sdk.Errorf(sdk.Unknown, "waiting for EC2 to know the new launch template %s", name)
	default:
		err = classify(err, "launching instances")
	}
	// While the outcome is unknown, EC2 may still be reading it, and the launch will be repeated.
	if err == nil || sdk.ClassOf(err) != sdk.Unknown {
		p.deleteLaunchTemplate(ctx, name)
	}
	return machines, err
}

func fleetRequest(launch instance.Launch[Template], base base, launchTemplate string) *ec2.CreateFleetInput {
	t := launch.Template
	request := &ec2.CreateFleetInput{
		ClientToken: &launch.Token,
		Type:        types.FleetTypeInstant, // Any other would go on launching by itself.
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{
			TotalTargetCapacity: aws.Int32(int32(launch.Count)),
		},
		TagSpecifications: tagged(launchTags(launch), types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeFleet),
	}
	var maxPrice *string
	var ranked bool
	if lo.FromPtrOr(t.Spot, base.isSpot()) {
		strategy := cmp.Or(types.SpotAllocationStrategy(t.SpotStrategy), types.SpotAllocationStrategyPriceCapacityOptimized)
		request.TargetCapacitySpecification.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeSpot
		request.SpotOptions = &types.SpotOptionsRequest{AllocationStrategy: strategy}
		maxPrice, ranked = base.maxPrice(t), strategy == types.SpotAllocationStrategyCapacityOptimizedPrioritized
	} else {
		strategy := cmp.Or(types.FleetOnDemandAllocationStrategy(t.OnDemandStrategy), types.FleetOnDemandAllocationStrategyPrioritized)
		request.TargetCapacitySpecification.DefaultTargetCapacityType = types.DefaultTargetCapacityTypeOnDemand
		request.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: strategy}
		ranked = strategy == types.FleetOnDemandAllocationStrategyPrioritized
	}
	request.LaunchTemplateConfigs = []types.FleetLaunchTemplateConfigRequest{{
		LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &launchTemplate, Version: new("1")},
		Overrides: lo.Map(t.InstanceTypes, func(name string, rank int) types.FleetLaunchTemplateOverridesRequest {
			return types.FleetLaunchTemplateOverridesRequest{
				InstanceType: types.InstanceType(name), SubnetId: lo.EmptyableToPtr(t.SubnetID),
				MaxPrice: maxPrice, Priority: lo.Ternary(ranked, new(float64(rank)), nil),
			}
		}),
	}}
	return request
}

// fleetResult reads a reply, which is a success even if nothing was launched.
func (p *provider) fleetResult(launch instance.Launch[Template], reply *ec2.CreateFleetOutput) (machines []machine, err error) {
	tags := sortedTags(launchTags(launch))
	for _, batch := range reply.Instances {
		for _, id := range batch.InstanceIds {
			machines = append(machines, toMachine(types.Instance{InstanceId: &id, Tags: tags, LaunchTime: new(time.Now())}))
		}
	}
	if len(reply.Errors) == 0 {
		return machines, lo.Ternary(len(machines) == 0, error(&sdk.Error{Class: sdk.Busy, Err: errEmptyFleet}), nil)
	}
	if err = fleetRefusal(reply.Errors); len(machines) == 0 {
		return nil, err
	}
	if sdk.ClassOf(err) != sdk.NoCapacity {
		p.log.Warn("some instance types cannot be launched", "error", err)
	}
	return machines, nil
}

// fleetRefusal gives the errors of a fleet's types one class. The token would get the same reply for ever, so what
// may pass, such as throttling or a denial, is Busy: unlike their own classes, that has the core take a new token.
func fleetRefusal(failures []types.CreateFleetError) error {
	texts, classes := map[string]string{}, map[sdk.Class]bool{}
	for _, failure := range failures {
		code := aws.ToString(failure.ErrorCode)
		class := classOf(&smithy.GenericAPIError{Code: code})
		if class == sdk.Unknown && strings.HasPrefix(code, "Invalid") {
			class = sdk.Invalid
		}
		classes[class], texts[code] = true, cmp.Or(texts[code], code+": "+aws.ToString(failure.ErrorMessage))
	}
	class := sdk.Busy
	if classes[sdk.NoCapacity] {
		class = sdk.NoCapacity
	} else if classes[sdk.Invalid] && len(classes) == 1 {
		class = sdk.Invalid
	}
	return sdk.Errorf(class, "launching instances: %s", strings.Join(slices.Sorted(maps.Values(texts)), "; "))
}
