package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const codeNoTargetGroup = "TargetGroupNotFound"

// targetGroups returns the groups of both fields.
func (t Template) targetGroups() []TargetGroup {
	return append(lo.Map(t.TargetGroupARNs, func(arn string, _ int) TargetGroup { return TargetGroup{ARN: arn} }), t.TargetGroups...)
}

// target is one registration. An instance has several in a group if someone added it on other ports.
type target struct {
	types.TargetDescription
	types.TargetHealth
}

// serves is false for an unused target: its zone or its group has no load balancer, so no traffic reaches it.
func (t target) serves() bool {
	return t.State == types.TargetHealthStateEnumHealthy || t.Reason == types.TargetHealthReasonEnumHealthCheckDisabled
}

func (t target) isLeaving() bool { return t.State == types.TargetHealthStateEnumDraining }

// mayBeLeaving includes unhealthy.draining, which a target can be in whether or not it is deregistered.
func (t target) mayBeLeaving() bool {
	return t.isLeaving() || t.State == types.TargetHealthStateEnumUnhealthyDraining
}

func (t target) String() string {
	if t.Description == nil {
		return string(t.State)
	}
	return string(t.State) + " (" + *t.Description + ")"
}

// join registers instances with a target group, and is Busy until they all serve.
func (p *provider) join(ctx context.Context, g TargetGroup, ids []string) error {
	group := g.ARN
	targets, err := p.describeTargets(ctx, g, ids)
	if err != nil {
		return err
	}
	outside := lo.Filter(ids, func(id string, _ int) bool { return lo.EveryBy(targets[id], target.mayBeLeaving) })
	if len(outside) > 0 {
		request := &elb.RegisterTargetsInput{TargetGroupArn: &group}
		for _, id := range outside {
			request.Targets = append(request.Targets, types.TargetDescription{Id: &id, Port: lo.EmptyableToPtr(int32(g.Port))})
		}
		if _, err := p.elb.RegisterTargets(ctx, request, onceELB); err != nil {
			return classify(err, "registering %s with target group %s", someOf(outside), groupName(group))
		}
		return sdk.Errorf(sdk.Busy, "registering %s with target group %s", someOf(outside), groupName(group))
	}

	waiting := lo.Reject(ids, func(id string, _ int) bool { return slices.ContainsFunc(targets[id], target.serves) })
	if len(waiting) == 0 {
		return nil
	}
	class := sdk.Busy
	checking := slices.ContainsFunc(waiting, func(id string) bool { return targets[id][0].State == types.TargetHealthStateEnumInitial })
	if len(waiting) < len(ids) && !checking {
		// Busy speaks for the whole batch. A failure makes the core split it, which frees those that serve.
		class = sdk.Unknown
	}
	return sdk.Errorf(class, "waiting for %s to be healthy in target group %s: %s", someOf(waiting), groupName(group), targets[waiting[0]][0])
}

// leave deregisters instances from a target group, and is Busy while they may have connections.
func (p *provider) leave(ctx context.Context, g TargetGroup, ids []string) error {
	group := g.ARN
	targets, err := p.describeTargets(ctx, g, ids)
	if hasCode(err, codeNoTargetGroup) {
		return nil
	}
	if err != nil || len(targets) == 0 {
		return err
	}
	listed := slices.Sorted(maps.Keys(targets))
	request := &elb.DeregisterTargetsInput{TargetGroupArn: &group}
	for _, id := range listed {
		for _, t := range targets[id] {
			if !t.isLeaving() {
				request.Targets = append(request.Targets, t.TargetDescription)
			}
		}
	}
	if len(request.Targets) > 0 {
		if _, err := p.elb.DeregisterTargets(ctx, request, onceELB); err != nil {
			return classify(err, "deregistering %s from target group %s", someOf(listed), groupName(group))
		}
	}

	// ELB sits out the whole delay even for a dead instance, which would hold up its replacement.
	machines, err := p.describe(ctx, instance.Filter{IDs: listed})
	if err != nil {
		return err
	}
	for _, m := range machines {
		if m.State == instance.Stopped || m.State == instance.Gone {
			delete(targets, m.ID)
		}
	}
	if len(targets) == 0 {
		return nil
	}
	return sdk.Errorf(sdk.Busy, "draining %s from target group %s", someOf(slices.Sorted(maps.Keys(targets))), groupName(group))
}

// describeTargets returns the instances' registrations, by ID, on the group's port if it names one. It asks
// for the whole group, since naming a target that ELB does not know can fail the call.
func (p *provider) describeTargets(ctx context.Context, g TargetGroup, ids []string) (map[string][]target, error) {
	group := g.ARN
	reply, err := p.elb.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &group})
	if err != nil {
		return nil, classify(err, "reading %s", group) // in full, since the name may be right and the rest wrong
	}
	wanted := lo.Keyify(ids)
	targets := map[string][]target{}
	for _, described := range reply.TargetHealthDescriptions {
		t := target{lo.FromPtr(described.Target), lo.FromPtr(described.TargetHealth)}
		id := aws.ToString(t.Id)
		onPort := g.Port == 0 || g.Port == int(aws.ToInt32(t.Port))
		if lo.HasKey(wanted, id) && onPort && t.Reason != types.TargetHealthReasonEnumNotRegistered {
			targets[id] = append(targets[id], t)
		}
	}
	return targets, nil
}

// withPort fills in the target group's own port, unless one is named.
func (p *provider) withPort(ctx context.Context, g TargetGroup) (TargetGroup, error) {
	if g.Port != 0 {
		return g, nil
	}
	reply, err := p.elb.DescribeTargetGroups(ctx, &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{g.ARN}})
	if err != nil {
		return g, classify(err, "finding the port of %s", g.ARN)
	}
	g.Port = int(aws.ToInt32(lo.FirstOrEmpty(reply.TargetGroups).Port))
	return g, nil
}

// groupName picks NAME out of arn:...:targetgroup/NAME/ID.
func groupName(arn string) string {
	_, resource, _ := strings.Cut(arn, "/")
	name, _, _ := strings.Cut(resource, "/")
	return name
}
