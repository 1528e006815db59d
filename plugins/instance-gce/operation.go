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
func (a *api) await(ctx context.Context, place string, operation *computepb.Operation) (*computepb.Operation, error) {
	name := operation.GetName()
	pause := 50 * time.Millisecond
	for failed := 0; !isDone(operation); pause = min(2*pause, 2*time.Second) {
		err := gax.Sleep(ctx, pause)
		if err == nil {
			var latest *computepb.Operation
			if latest, err = a.getOperation(ctx, place, name); err == nil {
				operation, failed = latest, 0
				continue
			}
		}
		if failed++; failed == maxFailedPolls || ctx.Err() != nil {
			return nil, sdk.Errorf(sdk.Unknown, "%w", classify(err, "following operation %s", name))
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

// getOperation and findOperations take a zone or a region as the place.
func (a *api) getOperation(ctx context.Context, place, name string) (*computepb.Operation, error) {
	if zonePattern.MatchString(place) {
		return a.operations.Get(ctx, &computepb.GetZoneOperationRequest{Project: a.project, Zone: place, Operation: name}, once)
	}
	return a.regionOperations.Get(ctx, &computepb.GetRegionOperationRequest{Project: a.project, Region: place, Operation: name}, once)
}

func (a *api) findOperations(ctx context.Context, place, filter string) ([]*computepb.Operation, error) {
	var found *compute.OperationIterator
	if zonePattern.MatchString(place) {
		found = a.operations.List(ctx, &computepb.ListZoneOperationsRequest{Project: a.project, Zone: place, Filter: &filter}, once)
	} else {
		found = a.regionOperations.List(ctx, &computepb.ListRegionOperationsRequest{Project: a.project, Region: place, Filter: &filter}, once)
	}
	operations, err := collect(found.All())
	if err != nil {
		return nil, classify(err, "listing operations in %s", place)
	}
	return operations, nil
}
