package aws

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (p *provider) Destroy(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	asked := time.Now()
	_, err := p.ec2.TerminateInstances(withInstanceCount(ctx, len(ids)), &ec2.TerminateInstancesInput{InstanceIds: ids}, once)
	switch err = p.orAbsent(ctx, err, ids...); {
	case err == nil:
		return nil
	case !hasCode(err, codeNotFound, codeMalformed, codeProtected):
		return classify(err, "terminating %s", someOf(ids))
	case len(ids) > 1:
		// One absent or protected instance fails the call, so halve it until that one stands alone.
		return p.destroyInHalves(ctx, ids)
	case hasCode(err, codeProtected):
		return protection(ids[0], err)
	case hasCode(err, codeNotFound) && p.launched.mayHide(ids[0], asked):
		return sdk.Errorf(sdk.Busy, "EC2 does not know %s, which may be too new; it counts as gone once list_lag has passed", ids[0])
	default:
		return nil
	}
}

func (p *provider) destroyInHalves(ctx context.Context, ids []string) error {
	half := len(ids) / 2
	first, second := p.Destroy(ctx, ids[:half]), p.Destroy(ctx, ids[half:])
	if sdk.ClassOf(first) == sdk.Busy && sdk.ClassOf(second) == sdk.Busy {
		return first
	}
	if err := errors.Join(first, second); err != nil {
		return &sdk.Error{Class: sdk.Unknown, Err: err} // Any other class would deny that some are gone.
	}
	return nil
}

// protection says which setting shields an instance. Stop protection blocks termination too, and only the text tells them apart.
func protection(id string, err error) error {
	refusal, _ := errors.AsType[smithy.APIError](err)
	switch text := refusal.ErrorMessage(); {
	case strings.Contains(text, "disableApiStop"):
		return sdk.Errorf(sdk.Denied, "%s has stop protection; turn it off in EC2: %w", id, refusal)
	case strings.Contains(text, "disableApiTermination"):
		return sdk.Errorf(sdk.Denied, "%s has termination protection; turn it off in EC2: %w", id, refusal)
	default:
		return sdk.Errorf(sdk.Denied, "EC2 protects %s: %w", id, refusal)
	}
}

// forceStuck cuts the power of the cluster's instances that have been shutting down for too long, as on a bad host.
// It is part of a list because the core asks for a termination only once, and then watches.
func (p *provider) forceStuck(ctx context.Context, machines []machine) {
	if p.ending.lag == 0 {
		return
	}
	var stuck []string
	for _, m := range machines {
		if m.shuttingDown && m.Tags[instance.TagCluster] == p.cluster && !p.ending.mayHide(m.ID, time.Now()) {
			stuck = append(stuck, m.ID)
			p.ending.close(m.ID) // If this does not help, it is repeated after as long again.
		}
	}
	for ids := range slices.Chunk(stuck, maxBatch) {
		p.log.Warn("forcing off instances that are stuck shutting down", "instances", someOf(ids), "after", p.ending.lag)
		request := &ec2.TerminateInstancesInput{InstanceIds: ids, Force: new(true), SkipOsShutdown: new(true)}
		if _, err := p.ec2.TerminateInstances(withInstanceCount(ctx, len(ids)), request, once); err != nil {
			p.log.Warn("instances stay stuck", "error", classify(err, "forcing off %s", someOf(ids)))
		}
	}
}

// someOf names enough of a batch for a message.
func someOf(ids []string) string {
	const shown = 3
	if len(ids) > shown {
		return strings.Join(ids[:shown], ", ") + " and others"
	}
	return strings.Join(ids, ", ")
}
