package hetzner

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

// codeNoSuchTarget answers the removal of a target that has left already. The API's description omits it.
const codeNoSuchTarget hcloud.ErrorCode = "load_balancer_target_not_found"

// The status says too little: 403 may be a quota, 412 a lack of stock and 422 an address that is still in use.
var classByCode = map[hcloud.ErrorCode]sdk.Class{
	hcloud.ErrorCodeRateLimitExceeded:        sdk.Throttled,
	hcloud.ErrorCodeResourceLimitExceeded:    sdk.NoCapacity,
	hcloud.ErrorCodeResourceUnavailable:      sdk.NoCapacity,
	hcloud.ErrorCodePlacementError:           sdk.NoCapacity,
	hcloud.ErrorCodeNoSubnetAvailable:        sdk.NoCapacity,
	hcloud.ErrorCodeMaintenance:              sdk.NoCapacity,
	hcloud.ErrorCodeLocked:                   sdk.Busy,
	hcloud.ErrorCodeConflict:                 sdk.Busy,
	hcloud.ErrorCodeIPNotAvailable:           sdk.Busy,
	hcloud.ErrorCodePrimaryIPAssigned:        sdk.Busy,
	hcloud.ErrorCodePrimaryIPAlreadyAssigned: sdk.Busy,
	hcloud.ErrorCodeVolumeAlreadyAttached:    sdk.Busy,
	hcloud.ErrorCodeInvalidInput:             sdk.Invalid,
	hcloud.ErrorCodeProtected:                sdk.Invalid,
	hcloud.ErrorCodeResourceLocked:           sdk.Denied,
	hcloud.ErrorCodeUniquenessError:          sdk.Unknown, // an earlier try may have made it
}

// classify says what was being done, and gives an error from the client or an action its class. Nil stays nil.
func classify(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	if sending, ok := errors.AsType[*url.Error](err); ok {
		err = sending.Err
	}
	class, advice := sdk.ClassOf(err), ""
	if failed, ok := errors.AsType[hcloud.ActionError](err); ok {
		class = cmp.Or(classByCode[hcloud.ErrorCode(failed.Code)], sdk.Unknown)
	}
	// After a server's error the request may have taken effect, whatever the code says.
	if refused, ok := errors.AsType[hcloud.Error](err); ok && refused.Response().StatusCode < http.StatusInternalServerError {
		class, advice = cmp.Or(classByCode[refused.Code], sdk.ClassOfStatus(refused.Response().StatusCode)), faultyFields(refused)
		if class == sdk.Denied && refused.Code != hcloud.ErrorCodeResourceLocked {
			advice = "; check that the token exists and may write"
		}
	}
	// A correlation ID would make each repeat of an error look like a new one.
	return sdk.Errorf(class, "%s: %w%s", fmt.Sprintf(format, args...), hcloud.StabilizeError(err), advice)
}

func faultyFields(refused hcloud.Error) (text string) {
	if details, ok := refused.Details.(hcloud.ErrorDetailsInvalidInput); ok {
		for _, field := range details.Fields {
			text += fmt.Sprintf("; %s: %s", field.Name, strings.Join(field.Messages, ", "))
		}
	}
	return text
}

// hasCode reports a refused request or a failed action with the code.
func hasCode(err error, code hcloud.ErrorCode) bool {
	failed, ok := errors.AsType[hcloud.ActionError](err)
	return ok && failed.Code == string(code) || hcloud.IsError(err, code)
}

func isNotFound(err error) bool { return hcloud.IsError(err, hcloud.ErrorCodeNotFound) }

func isFailedAction(err error) bool {
	_, failed := errors.AsType[hcloud.ActionError](err)
	return failed
}

// gravest returns the error that promises the least: any of class Unknown, and last of all a Busy one.
func gravest(errs ...error) (worst error) {
	for _, err := range errs {
		if err != nil && (worst == nil || sdk.ClassOf(worst) == sdk.Busy || sdk.ClassOf(err) == sdk.Unknown) {
			worst = err
		}
	}
	return worst
}
