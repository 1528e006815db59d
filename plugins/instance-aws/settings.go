package aws

import (
	"errors"
	"net/url"
	"time"

	"github.com/remuda/remuda/sdk"
)

// Settings say which account and region to use.
type Settings struct {
	Region              string        `remuda:"region" doc:"By default, that of the environment or the profile. With the account, it is the scope that the ledger pins."`
	Profile             string        `remuda:"profile" doc:"A profile in the shared AWS configuration."`
	AssumeRole          *AssumeRole   `remuda:"assume_role" doc:"A role to assume with the credentials found."`
	Endpoint            string        `remuda:"endpoint" doc:"One URL for EC2, ELB, SQS, SSM and STS, such as an emulator's."`
	ListLag             time.Duration `remuda:"list_lag" default:"5m" doc:"The longest that EC2 may take to show a change. AWS advises five minutes; less risks surplus instances."`
	ForceTerminateAfter time.Duration `remuda:"force_terminate_after" default:"10m" doc:"How long an instance may be shutting down before it is forced off. Zero means never."`
	NoticeQueueURL      string        `remuda:"notice_queue_url" doc:"An SQS queue in the region, for this block alone, to which EventBridge sends spot warnings and rebalance advice."`
}

// AssumeRole names a role to act as.
type AssumeRole struct {
	RoleARN     string `remuda:"role_arn,required" doc:"The role's ARN."`
	SessionName string `remuda:"session_name" default:"remuda" doc:"The name that CloudTrail shows."`
	ExternalID  string `remuda:"external_id,sensitive" doc:"The external ID that the role's trust policy asks for."`
}

// Validate checks the settings offline.
func (s Settings) Validate() error {
	var found problems
	if s.Endpoint != "" && !isHTTP(s.Endpoint) {
		found.add("endpoint", "%q is not an http or https URL", s.Endpoint)
	}
	if s.NoticeQueueURL != "" && !isHTTP(s.NoticeQueueURL) {
		found.add("notice_queue_url", "%q is not like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME", s.NoticeQueueURL)
	}
	if s.AssumeRole != nil && !isARN(s.AssumeRole.RoleARN, "iam", "role/") {
		found.add("assume_role.role_arn", "%q is not like arn:aws:iam::123456789012:role/NAME", s.AssumeRole.RoleARN)
	}
	if s.ListLag < 0 {
		found.add("list_lag", "must not be negative")
	}
	if s.ForceTerminateAfter < 0 {
		found.add("force_terminate_after", "must not be negative")
	}
	return errors.Join(found...)
}

func isHTTP(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// problems collects what is wrong, so that a user sees all of it at once.
type problems []error

func (p *problems) add(field, format string, args ...any) {
	*p = append(*p, sdk.FieldErrorf(field, format, args...))
}
