package gce

import (
	"context"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"

	"github.com/remuda/remuda/sdk"
)

// maxFailedPolls is how many polls in a row may fail before the outcome is reported as unknown.
const maxFailedPolls = 5

func isDone(operation *computepb.Operation) bool {
	return operation.GetStatus() == computepb.Operation_DONE
}

// await returns the operation once it is done, whether or not it succeeded. Its own error is always
// Unknown, since a failed poll says nothing about the operation. The SDK's Wait confuses the two.
func (a *api) await(ctx context.Context, zone string, operation *computepb.Operation) (*computepb.Operation, error) {
	request := &computepb.GetZoneOperationRequest{Project: a.project, Zone: zone, Operation: operation.GetName()}
	pause := 50 * time.Millisecond
	for failed := 0; !isDone(operation); pause = min(2*pause, 2*time.Second) {
		err := gax.Sleep(ctx, pause)
		if err == nil {
			var latest *computepb.Operation
			if latest, err = a.operations.Get(ctx, request, once); err == nil {
				operation, failed = latest, 0
				continue
			}
		}
		if failed++; failed == maxFailedPolls || ctx.Err() != nil {
			return nil, sdk.Errorf(sdk.Unknown, "%w", classify(err, "following operation %s", request.Operation))
		}
	}
	return operation, nil
}

// complete takes the results of a call that starts an operation, and returns the outcome of both.
func (a *api) complete(ctx context.Context, zone, doing string, started *compute.Operation, err error) error {
	if err != nil {
		return classify(err, "%s", doing)
	}
	done, err := a.await(ctx, zone, started.Proto())
	if err != nil {
		return err
	}
	if failed := failureOf(done); failed != nil {
		return classify(failed, "%s", doing)
	}
	return nil
}

func (a *api) findOperations(ctx context.Context, zone, filter string) ([]*computepb.Operation, error) {
	request := &computepb.ListZoneOperationsRequest{Project: a.project, Zone: zone, Filter: &filter}
	operations, err := collect(a.operations.List(ctx, request, once).All())
	if err != nil {
		return nil, classify(err, "listing operations in %s", zone)
	}
	return operations, nil
}
