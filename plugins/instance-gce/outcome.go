package gce

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// outcome reads what a finished operation made. It trusts operations over lists, which lag, and which
// can show a VM whose creation then fails.
func (a *attempt) outcome(ctx context.Context, operation *computepb.Operation) ([]instance.Instance, error) {
	parts, err := a.partsOf(ctx, operation)
	if err != nil {
		return nil, sdk.Errorf(sdk.Unknown, "%w", err)
	}
	var made []instance.Instance
	cause := failureOf(operation)
	for _, part := range parts {
		switch failed := failureOf(part); {
		case !isDone(part):
			return nil, sdk.Errorf(sdk.Unknown, "%s: operation %s is still running", a.doing(), part.GetName())
		case failed == nil && part.GetTargetId() != 0:
			made = append(made, a.madeBy(part))
		case failed != nil && (cause == nil || cause.class() == sdk.Unknown || slices.Contains(cause.reasons, minCountNotReached)):
			cause = failed
		}
	}

	expected := a.expected(operation, parts)
	switch {
	case expected == 0 && cause != nil:
		return a.failed(ctx, cause)
	case len(made) < expected:
		if made, err = a.listed(ctx); err != nil {
			return nil, err
		}
		if len(made) < expected {
			return made, sdk.Errorf(sdk.Unknown, "%s: only %d of the %d that were made are listed yet", a.doing(), len(made), expected)
		}
	}
	if len(made) < a.Count && cause != nil {
		return made, a.final(cause)
	}
	return made, nil
}

// minCountNotReached only says that every part of a bulk insert failed. The parts say why.
const minCountNotReached reason = "vmmincountnotreached"

// partsOf returns the operations that each make one VM.
func (a *attempt) partsOf(ctx context.Context, operation *computepb.Operation) ([]*computepb.Operation, error) {
	if a.single() {
		return []*computepb.Operation{operation}, nil
	}
	if operation.GetOperationGroupId() == "" {
		return nil, nil
	}
	group, err := a.findOperations(ctx, a.zone, fmt.Sprintf("operationGroupId = %q", operation.GetOperationGroupId()))
	return lo.Filter(group, func(part *computepb.Operation, _ int) bool { return part.GetOperationType() == "insert" }), err
}

// expected returns how many VMs a finished operation has left. Without a count from Compute Engine it
// errs high, since a VM that is overlooked would be launched again.
func (a *attempt) expected(operation *computepb.Operation, parts []*computepb.Operation) int {
	if counts := operation.GetInstancesBulkInsertOperationMetadata().GetPerLocationStatus(); len(counts) > 0 {
		return lo.SumBy(lo.Values(counts), func(status *computepb.BulkInsertOperationStatus) int {
			return int(status.GetCreatedVmCount() - status.GetDeletedVmCount())
		})
	}
	failed := lo.CountBy(parts, func(part *computepb.Operation) bool { return failureOf(part) != nil })
	if failureOf(operation) != nil {
		return len(parts) - failed
	}
	return a.Count - failed
}

func (a *attempt) madeBy(operation *computepb.Operation) instance.Instance {
	return instance.Instance{
		ID:         newID(a.zone, operation.GetTargetId()).String(),
		Name:       path.Base(operation.GetTargetLink()),
		Address:    a.Template.NetworkIP,
		State:      instance.Pending,
		Tags:       a.Tags,
		LaunchedAt: parseTime(operation.GetInsertTime()),
	}
}

// failed settles a launch whose operation made nothing.
func (a *attempt) failed(ctx context.Context, cause *failure) ([]instance.Instance, error) {
	if cause.status == http.StatusConflict {
		return a.refused(ctx, classify(cause, "%s", a.doing()))
	}
	if cause.class() != sdk.Unknown {
		return nil, a.final(cause)
	}
	// An internal error may leave a VM behind.
	made, err := a.listed(ctx)
	if err != nil {
		return nil, err
	}
	return made, a.final(cause)
}

// final classes a finished operation's failure. A repeat would only find that operation again, so the
// class must be one that makes the core take a new token.
func (a *attempt) final(cause *failure) error {
	err := classify(cause, "%s", a.doing())
	switch {
	case slices.Equal(cause.reasons, []reason{minCountNotReached}):
		return sdk.Errorf(sdk.NoCapacity, "%w", err)
	case cause.class() == sdk.Unknown, cause.class() == sdk.Throttled:
		return sdk.Errorf(sdk.Busy, "%w", err)
	case cause.class() == sdk.Denied:
		return sdk.Errorf(sdk.Invalid, "%w", err)
	}
	return err
}

// refused settles a launch whose request was turned down. Once operations are forgotten, the name,
// address or quota that it lacked may be held by its own VMs.
func (a *attempt) refused(ctx context.Context, refusal error) ([]instance.Instance, error) {
	nameTaken := statusOf(refusal) == http.StatusConflict
	if !nameTaken && !speaksForToken(refusal) {
		return nil, refusal
	}
	made, err := a.listed(ctx)
	switch {
	case err != nil:
		return nil, sdk.Errorf(sdk.Unknown, "%w; then %w", refusal, err)
	case len(made) == 0:
		return nil, refusal
	case len(made) < a.Count && slices.ContainsFunc(made, func(i instance.Instance) bool { return i.State == instance.Pending }):
		return made, sdk.Errorf(sdk.Unknown, "%s: an earlier call is still at work", a.doing())
	}
	return made, nil
}

// listed returns the launch's VMs as a list shows them. Its error is Unknown.
func (a *attempt) listed(ctx context.Context) ([]instance.Instance, error) {
	filter := labelFilter(map[string]string{instance.TagLaunch: a.Token})
	vms, err := collect(a.instances.List(ctx, &computepb.ListInstancesRequest{Project: a.project, Zone: a.zone, Filter: &filter}, once).All())
	if err != nil {
		return nil, sdk.Errorf(sdk.Unknown, "%w", classify(err, "looking for the launch's VMs in %s", a.zone))
	}
	return lo.FilterMap(vms, func(vm *computepb.Instance, _ int) (instance.Instance, bool) {
		return describe(vm), !a.single() || vm.GetName() == a.name
	}), nil
}
