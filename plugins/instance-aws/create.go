package aws

import (
	"context"
	"errors"
	"fmt"
	"time"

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
		machines, err = p.confirmRefusal(ctx, launch, err)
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
	var err error
	if launch.Template, err = p.Resolve(ctx, launch.Template); err != nil {
		return nil, err
	}
	base, err := p.readBase(ctx, launch.Template)
	if err != nil {
		return nil, err
	}
	if len(launch.Template.InstanceTypes) > 0 {
		return p.runFleet(ctx, launch, base)
	}
	return p.runInstances(ctx, launch, base)
}

func (p *provider) runInstances(ctx context.Context, launch instance.Launch[Template], base base) ([]machine, error) {
	if spot := launch.Template.Spot; spot != nil && !*spot && base.isSpot() {
		return nil, sdk.FieldErrorf("spot", "is false, but the launch template asks for spot; take that out of it, and set spot where it is wanted")
	}
	request := runRequest(launch, base)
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
func (p *provider) confirmRefusal(ctx context.Context, launch instance.Launch[Template], refusal error) ([]machine, error) {
	asked := time.Now()
	earlier, err := p.describe(ctx, instance.Filter{Tags: map[string]string{instance.TagLaunch: launch.Token}})
	spent := hasCode(refusal, "IdempotentInstanceTerminated", codeMismatch) || errors.Is(refusal, errEmptyFleet)
	// A fleet launches each type apart, so lists may show some of its instances before the others.
	whole := len(earlier) >= launch.Count || len(earlier) > 0 && len(launch.Template.InstanceTypes) == 0
	switch {
	case err != nil:
		class := lo.Ternary(sdk.ClassOf(err) == sdk.Denied, sdk.Denied, sdk.Unknown)
		return nil, &sdk.Error{Class: class, Err: fmt.Errorf("%w; checking for an earlier attempt: %w", refusal, err)}
	case whole:
		return earlier, nil
	case len(earlier) == 0 && !spent:
		return nil, refusal
	// EC2 knows the token, so its instances are either too new to be listed or long gone.
	case p.spent.mayHide(launch.Token, asked):
		return nil, sdk.Errorf(sdk.Unknown, "waiting for EC2 to list the instances of an earlier attempt: %w", refusal)
	case len(earlier) > 0:
		return earlier, nil
	default:
		return nil, sdk.Errorf(sdk.Busy, "the launch's token is spent and none of its instances is left: %w", refusal)
	}
}
