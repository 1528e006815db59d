package aws

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// codesByClass holds the error codes whose HTTP status does not give their meaning.
var codesByClass = map[sdk.Class][]string{
	sdk.Throttled: slices.Collect(maps.Keys(retry.DefaultThrottleErrorCodes)),
	sdk.Denied: {
		"AccessDenied", "AccessDeniedException", "AuthFailure", "Blocked", "ExpiredToken", "ExpiredTokenException",
		"OptInRequired", "PendingVerification", "RequestExpired", "UnrecognizedClientException", codeUnauthorized,
	},
	sdk.NoCapacity: {
		"InstanceLimitExceeded", "InsufficientCapacity", "InsufficientFreeAddressesInSubnet",
		"InsufficientHostCapacity", "InsufficientInstanceCapacity", "InsufficientReservedInstanceCapacity",
		"InsufficientVolumeCapacity", "MaxFleetCountExceeded", "MaxIOPSLimitExceeded", "MaxSpotFleetRequestCountExceeded",
		"MaxSpotInstanceCountExceeded", "NetworkInterfaceLimitExceeded", "ReservationCapacityExceeded",
		"SpotMaxPriceTooLow", "UnfulfillableCapacity", "Unsupported", "VcpuLimitExceeded", "VolumeLimitExceeded",
	},
	sdk.Busy: {
		"IncorrectInstanceState", "IncorrectState", "InvalidIPAddress.InUse", "InvalidNetworkInterface.InUse",
		"InvalidTarget", "Resource.AlreadyAssociated", "VolumeInUse", codeNotFound,
	},
	sdk.Unknown: {"RequestTimeout", "RequestTimeoutException"},
}

const (
	codeNotFound     = "InvalidInstanceID.NotFound"
	codeUnauthorized = "UnauthorizedOperation"
	codeProtected    = "OperationNotPermitted"
	codeMismatch     = "IdempotentParameterMismatch"
	codeUnsupported  = "UnsupportedOperation"
	codeMalformed    = "InvalidInstanceID.Malformed"
)

// fieldsByCode gives the template field at fault, by the part of an error code before its dot.
var fieldsByCode = map[string]string{
	"InvalidAMIID":              "ami",
	"InvalidAllocationID":       "elastic_ip",
	"InvalidGroup":              "security_group_ids",
	"InvalidIPAddress":          "private_ip",
	"InvalidKeyPair":            "key_name",
	"InvalidLaunchTemplateId":   "launch_template",
	"InvalidLaunchTemplateName": "launch_template",
	"InvalidSubnetID":           "subnet_id",
	"InvalidVolume":             "volumes",
	"ParameterNotFound":         "ami_parameter",
	"ParameterVersionNotFound":  "ami_parameter",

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
	return sdk.ClassOfStatus(reply.HTTPStatusCode())
}

// isRefusal reports that EC2 read a request and turned it down.
func isRefusal(err error) bool {
	return slices.Contains([]sdk.Class{sdk.Invalid, sdk.NoCapacity, sdk.Busy}, sdk.ClassOf(err))
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode())
}

// orAbsent turns a denial into EC2's error for an unknown instance, if one of the instances is. A policy that
// goes by tags denies every call on an instance that EC2 does not know, since that has none.
func (p *provider) orAbsent(ctx context.Context, err error, ids ...string) error {
	if !hasCode(err, codeUnauthorized) {
		return err
	}
	found, unread := p.describe(ctx, instance.Filter{IDs: ids})
	if unread != nil {
		return err
	}
	for _, id := range ids {
		// A terminated instance can lose its tags before it leaves the lists.
		if !slices.ContainsFunc(found, func(m machine) bool { return m.ID == id && (m.State != instance.Gone || len(m.Tags) > 0) }) {
			return &smithy.GenericAPIError{Code: codeNotFound, Message: "EC2 does not know " + id}
		}
	}
	return err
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
