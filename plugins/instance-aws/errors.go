package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/remuda/remuda/sdk"
)

// codesByClass holds the error codes whose HTTP status does not give their meaning.
var codesByClass = map[sdk.Class][]string{
	sdk.Throttled: {"RequestLimitExceeded", "Throttling", "ThrottlingException", "RequestThrottled"},
	sdk.Denied: {
		"AccessDenied", "AuthFailure", "Blocked", "ExpiredToken", "OptInRequired", "PendingVerification",
		"RequestExpired", "UnauthorizedOperation",
	},
	sdk.NoCapacity: {
		"InstanceLimitExceeded", "InsufficientCapacity", "InsufficientFreeAddressesInSubnet",
		"InsufficientHostCapacity", "InsufficientInstanceCapacity", "InsufficientReservedInstanceCapacity",
		"InsufficientVolumeCapacity", "MaxSpotInstanceCountExceeded", "ReservationCapacityExceeded",
		"SpotMaxPriceTooLow", "UnfulfillableCapacity", "Unsupported", "VcpuLimitExceeded", "VolumeLimitExceeded",
	},
	sdk.Busy: {
		"IncorrectInstanceState", "IncorrectState", "InvalidIPAddress.InUse", "InvalidNetworkInterface.InUse",
		"InvalidTarget", "VolumeInUse", codeNotFound,
	},
	sdk.Unknown: {"RequestTimeout", "RequestTimeoutException"},
}

const (
	codeNotFound    = "InvalidInstanceID.NotFound"
	codeUnsupported = "UnsupportedOperation"
	codeMalformed   = "InvalidInstanceID.Malformed"
)

// fieldsByCode gives the template field at fault, by the part of an error code before its dot.
var fieldsByCode = map[string]string{
	"InvalidAMIID":              "ami",
	"InvalidGroup":              "security_group_ids",
	"InvalidIPAddress":          "private_ip",
	"InvalidKeyPair":            "key_name",
	"InvalidLaunchTemplateId":   "launch_template",
	"InvalidLaunchTemplateName": "launch_template",
	"InvalidSubnetID":           "subnet_id",
	"InvalidVolume":             "volumes",
	"TargetGroupNotFound":       "target_group_arns",

	"UnsupportedHibernationConfiguration": "hibernation",
}

// classify turns an error from the AWS SDK into one that tells the core what to do next.
func classify(err error, format string, args ...any) error {
	doing := fmt.Sprintf(format, args...)
	if unsent, ok := errors.AsType[*sdk.Error](err); ok {
		return fmt.Errorf("%s: %w", doing, unsent)
	}
	refusal, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return fmt.Errorf("%s: %w", doing, err)
	}
	family, _, _ := strings.Cut(refusal.ErrorCode(), ".")
	return &sdk.Error{
		Class: classOf(err),
		Field: fieldsByCode[family],
		// The SDK's own text holds a request ID, which would make each repeat look like news.
		Err: fmt.Errorf("%s: %w", doing, refusal),
	}
}

func classOf(err error) sdk.Class {
	for class, codes := range codesByClass {
		if hasCode(err, codes...) {
			return class
		}
	}
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok {
		return sdk.Unknown
	}
	switch reply.HTTPStatusCode() {
	case http.StatusBadRequest:
		return sdk.Invalid
	case http.StatusUnauthorized, http.StatusForbidden:
		return sdk.Denied
	case http.StatusTooManyRequests:
		return sdk.Throttled
	default:
		return sdk.Unknown
	}
}

// isRefusal reports that EC2 read a request and turned it down.
func isRefusal(err error) bool {
	return slices.Contains([]sdk.Class{sdk.Invalid, sdk.NoCapacity, sdk.Busy}, sdk.ClassOf(err))
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode())
}

// classifiedCredentials marks a failure to get credentials, after which no request is sent.
type classifiedCredentials struct{ aws.CredentialsProvider }

func (c classifiedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := c.CredentialsProvider.Retrieve(ctx)
	switch {
	case err == nil || ctx.Err() != nil:
		return credentials, err
	case classOf(err) == sdk.Throttled:
		return credentials, sdk.Errorf(sdk.Throttled, "getting AWS credentials: %w", err)
	default:
		return credentials, sdk.Errorf(sdk.Denied, "no usable AWS credentials; check the core's environment, profile or role: %w", err)
	}
}
