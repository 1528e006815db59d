package gce

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/googleapi"

	"github.com/remuda/remuda/sdk"
)

// reason is an error's code. A refused request spells it quotaExceeded and a failed operation
// QUOTA_EXCEEDED, so it is kept in lowercase without underscores.
type reason string

func reasonOf(code string) reason { return reason(strings.ToLower(strings.ReplaceAll(code, "_", ""))) }

// The status says too little: 403 may be a rate, a quota or a permission, and 503 may be stock.
var classByReason = map[reason]sdk.Class{
	"ratelimitexceeded":                    sdk.Throttled,
	"userratelimitexceeded":                sdk.Throttled,
	"resourceoperationrateexceeded":        sdk.Throttled,
	"insufficientcapacity":                 sdk.NoCapacity,
	"resourcepoolexhausted":                sdk.NoCapacity,
	"zoneresourcepoolexhausted":            sdk.NoCapacity,
	"zoneresourcepoolexhaustedwithdetails": sdk.NoCapacity,
	"ipspaceexhausted":                     sdk.NoCapacity,
	"ipspaceexhaustedwithdetails":          sdk.NoCapacity,
	"ipinusebyanotherresource":             sdk.Busy,
	"resourceinusebyanotherresource":       sdk.Busy,
	"resourcenotready":                     sdk.Busy,
	"memberalreadyexists":                  sdk.Busy,
	"membernotfound":                       sdk.Busy,
}

// classByMessage is for reservations, whose troubles share CONDITION_NOT_MET with broken policies and stale labels.
var classByMessage = map[string]sdk.Class{
	"does not have available resources for the request": sdk.NoCapacity,
	"No available resources in specified reservation":   sdk.NoCapacity,
	"requires reservation to be in READY state":         sdk.Busy,
}

// failure is Compute Engine's own account of a refused request or a failed operation.
type failure struct {
	status   int
	reasons  []reason
	messages []string
}

func (f *failure) Error() string { return strings.Join(f.messages, "; ") }

func (f *failure) add(code, message string) {
	f.reasons = append(f.reasons, reasonOf(code))
	f.messages = append(f.messages, fmt.Sprintf("%s (%s)", message, code))
}

func (f *failure) class() sdk.Class {
	for _, reason := range f.reasons {
		if class, ok := classByReason[reason]; ok {
			return class
		}
		if strings.Contains(string(reason), "quota") {
			return sdk.NoCapacity
		}
	}
	for phrase, class := range classByMessage {
		if strings.Contains(f.Error(), phrase) {
			return class
		}
	}
	return sdk.ClassOfStatus(f.status)
}

// failureOf returns nil for an operation that has not failed.
func failureOf(operation *computepb.Operation) *failure {
	status := int(operation.GetHttpErrorStatusCode())
	if len(operation.GetError().GetErrors()) == 0 && status < http.StatusBadRequest {
		return nil
	}
	f := &failure{status: status}
	for _, item := range operation.GetError().GetErrors() {
		f.add(item.GetCode(), item.GetMessage())
	}
	if len(f.reasons) == 0 {
		f.add(fmt.Sprint("HTTP ", status), operation.GetHttpErrorMessage())
	}
	return f
}

// classify says what was being done, and gives an error from the SDK or an operation its class.
func classify(err error, format string, args ...any) error {
	if refused, ok := errors.AsType[*googleapi.Error](err); ok && len(refused.Errors) > 0 {
		f := &failure{status: refused.Code}
		for _, item := range refused.Errors {
			f.add(item.Reason, item.Message)
		}
		err = f
	}
	class, doing := sdk.ClassOf(err), fmt.Sprintf(format, args...)
	if f, ok := errors.AsType[*failure](err); ok {
		class = f.class()
	} else if status := statusOf(err); status != 0 {
		class = (&failure{status: status}).class()
	} else if credentialsRefused(err) {
		class = sdk.Denied
	}
	if class == sdk.Denied {
		return sdk.Errorf(class, "%s: %w; check the credentials and their role", doing, err)
	}
	return sdk.Errorf(class, "%s: %w", doing, err)
}

// statusOf returns the HTTP status with which Compute Engine answered, or zero.
func statusOf(err error) int {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.status
	}
	if refused, ok := errors.AsType[*googleapi.Error](err); ok {
		return refused.Code
	}
	return 0
}

func isNotFound(err error) bool { return statusOf(err) == http.StatusNotFound }

// credentialsRefused reports that no access token was given, so the request was never sent.
func credentialsRefused(err error) bool {
	refused, ok := errors.AsType[*auth.Error](err)
	return ok && !refused.Temporary() && (refused.Response == nil || refused.Response.StatusCode < http.StatusInternalServerError)
}
