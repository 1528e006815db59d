package aws

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/remuda/remuda/sdk"
)

const codeProtected = "OperationNotPermitted"

func (p *provider) Destroy(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	asked := time.Now()
	_, err := p.ec2.TerminateInstances(withInstanceCount(ctx, len(ids)), &ec2.TerminateInstancesInput{InstanceIds: ids}, once)
	switch {
	case err == nil:
		return nil
	case !hasCode(err, codeNotFound, codeMalformed, codeProtected):
		return classify(err, "terminating %s", someOf(ids))
	case len(ids) > 1:
		// One absent or protected instance fails the call, so halve it until that one stands alone.
		return p.destroyInHalves(ctx, ids)
	case hasCode(err, codeProtected):
		return sdk.Errorf(sdk.Denied, "%s has termination protection; turn it off in EC2 to let the instance go", ids[0])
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

// someOf names enough of a batch for a message.
func someOf(ids []string) string {
	const shown = 3
	if len(ids) > shown {
		return strings.Join(ids[:shown], ", ") + " and others"
	}
	return strings.Join(ids, ", ")
}
