package aws

import (
	"context"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"

	"github.com/remuda/remuda/sdk"
)

const (
	// share is the part of each of AWS's allowances that is used. The rest absorbs uneven delivery,
	// and leaves room for the account's other users.
	share = 0.8
	// maxQueueTime bounds the wait for a turn. A call that would wait longer is handed back to the
	// core, which may no longer want it by then.
	maxQueueTime = 90 * time.Second
)

// pacer keeps calls under AWS's token buckets, which are per account, region and action.
type pacer struct {
	requests map[string]*sdk.RateLimit
	// instances holds the second bucket of the actions that also pay for each instance.
	instances map[string]*sdk.RateLimit
}

func newPacer() pacer {
	bucket := func(size, perSecond float64) *sdk.RateLimit {
		return sdk.NewRateLimit(int(size), time.Duration(size/perSecond*float64(time.Second)))
	}
	requests := func(size, refill float64) *sdk.RateLimit { return bucket(size*share, refill*share) }
	instances := func(refill float64) *sdk.RateLimit { return bucket(1000, refill*share) }
	registration, launches := requests(20, 4), instances(2)
	return pacer{
		requests: map[string]*sdk.RateLimit{
			"AssociateAddress":               requests(50, 5),
			"AttachVolume":                   requests(50, 5),
			"CreateFleet":                    requests(5, 2),
			"CreateLaunchTemplate":           requests(50, 5),
			"CreateTags":                     requests(100, 10),
			"CreateVolume":                   requests(100, 5),
			"DeleteLaunchTemplate":           requests(50, 5),
			"DeleteTags":                     requests(100, 10),
			"DeregisterTargets":              registration,
			"DescribeAddresses":              requests(100, 20),
			"DescribeImages":                 requests(100, 20),
			"DescribeInstanceStatus":         requests(50, 10),
			"DescribeInstanceTypes":          requests(100, 20),
			"DescribeInstances":              requests(100, 20),
			"DescribeLaunchTemplateVersions": requests(100, 20),
			"DescribeLaunchTemplates":        requests(100, 20),
			"DescribeSpotInstanceRequests":   requests(100, 20),
			"DescribeTargetGroups":           requests(40, 10),
			"DescribeTargetHealth":           requests(40, 10),
			"DescribeVolumes":                requests(100, 20),
			"GetConsoleOutput":               requests(100, 20),
			"ModifyInstanceAttribute":        requests(50, 5),
			"RebootInstances":                requests(50, 5),
			"RegisterTargets":                registration,
			"RunInstances":                   requests(5, 2),
			"StartInstances":                 requests(5, 2),
			"StopInstances":                  requests(50, 5),
			"TerminateInstances":             requests(100, 5),
		},
		instances: map[string]*sdk.RateLimit{
			"CreateFleet": launches, "RunInstances": launches,
			"StartInstances": instances(2), "StopInstances": instances(20), "TerminateInstances": instances(20),
		},
	}
}

type instanceCountKey struct{}

// withInstanceCount tells the pacer how many instances a call is about.
func withInstanceCount(ctx context.Context, count int) context.Context {
	return context.WithValue(ctx, instanceCountKey{}, count)
}

// install makes each attempt at a call wait for its turn, before it is signed.
func (p pacer) install(stack *middleware.Stack) error {
	pace := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
		middleware.FinalizeOutput, middleware.Metadata, error,
	) {
		if err := p.wait(ctx, awsmiddleware.GetOperationName(ctx)); err != nil {
			return middleware.FinalizeOutput{}, middleware.Metadata{}, err
		}
		return next.HandleFinalize(ctx, in)
	}
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("Pace", pace), "Retry", middleware.After)
}

func (p pacer) wait(ctx context.Context, action string) error {
	if p.requests[action] == nil {
		return nil // SQS and SSM have no limit within reach.
	}
	queue, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	var err error
	if count, ok := ctx.Value(instanceCountKey{}).(int); ok {
		err = p.instances[action].Take(queue, count)
	}
	if err == nil {
		err = p.requests[action].Take(queue, 1)
	}
	if err != nil && ctx.Err() == nil {
		return sdk.Errorf(sdk.Throttled, "held back to stay under AWS's rate limit for %s", action)
	}
	return err
}
