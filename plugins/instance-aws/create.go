package aws

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (p *provider) Create(ctx context.Context, launch instance.Launch[Template]) ([]instance.Instance, error) {
	if launch.Token == "" || launch.Count < 1 || launch.Count > maxBatch {
		return nil, sdk.Errorf(sdk.Invalid, "a launch needs a token and a count from 1 to %d", maxBatch)
	}
	machines, err := p.run(ctx, launch)
	if isRefusal(err) {
		machines, err = p.confirmRefusal(ctx, launch.Token, err)
	}
	for _, m := range machines {
		p.launched.open(m.ID, time.Now())
	}
	return instancesOf(machines), err
}

func (p *provider) run(ctx context.Context, launch instance.Launch[Template]) ([]machine, error) {
	if err := p.shortages.refusal(launch.Tags, time.Now()); err != nil {
		return nil, err
	}
	rootDevice, err := p.rootDevice(ctx, launch.Template)
	if err != nil {
		return nil, err
	}
	request := runRequest(launch, rootDevice)
	reply, err := p.ec2.RunInstances(withInstanceCount(ctx, launch.Count), request, once)
	if err != nil {
		return nil, classify(err, "launching instances")
	}
	if len(reply.Instances) == 0 {
		// EC2 launches at least one or refuses. Passing this on would say that capacity ran out.
		return nil, sdk.Errorf(sdk.Unknown, "launching instances: the reply names none")
	}
	return lo.Map(reply.Instances, func(started types.Instance, _ int) machine {
		if len(started.Tags) == 0 { // They are set with the launch, whether or not the reply shows them.
			started.Tags = request.TagSpecifications[0].Tags
		}
		return toMachine(started)
	}), nil
}

// confirmRefusal looks for an earlier attempt's instances before a refusal is passed on, because the
// core takes one to mean that the token has started nothing, and goes on to another.
func (p *provider) confirmRefusal(ctx context.Context, token string, refusal error) ([]machine, error) {
	asked := time.Now()
	earlier, err := p.describe(ctx, instance.Filter{Tags: map[string]string{instance.TagLaunch: token}})
	switch {
	case err != nil:
		class := lo.Ternary(sdk.ClassOf(err) == sdk.Denied, sdk.Denied, sdk.Unknown)
		return nil, &sdk.Error{Class: class, Err: fmt.Errorf("%w; checking for an earlier attempt: %w", refusal, err)}
	case len(earlier) > 0:
		return earlier, nil
	case !hasCode(refusal, "IdempotentInstanceTerminated", "IdempotentParameterMismatch"):
		return nil, refusal
	}
	// EC2 knows the token, so its instances are either too new to be listed or long gone.
	if p.spent.mayHide(token, asked) {
		return nil, sdk.Errorf(sdk.Unknown, "waiting for EC2 to list the instances of an earlier attempt: %w", refusal)
	}
	return nil, sdk.Errorf(sdk.Busy, "the launch's token is spent and none of its instances is left: %w", refusal)
}

// rootDevice names the device that root_volume applies to. Under any other name EC2 would add a second disk.
func (p *provider) rootDevice(ctx context.Context, t Template) (string, error) {
	if t.RootVolume == nil {
		return "", nil
	}
	if t.RootVolume.DeviceName != "" {
		return t.RootVolume.DeviceName, nil
	}
	if device, ok := p.rootDevices.Load(t.AMI); ok {
		return device.(string), nil
	}
	reply, err := p.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{t.AMI}})
	if err != nil {
		return "", classify(err, "finding the root device of %s", t.AMI)
	}
	if len(reply.Images) == 0 {
		return "", sdk.FieldErrorf("ami", "%s is not available in %s", t.AMI, p.info.Scope)
	}
	device := aws.ToString(reply.Images[0].RootDeviceName)
	p.rootDevices.Store(t.AMI, device)
	return device, nil
}
