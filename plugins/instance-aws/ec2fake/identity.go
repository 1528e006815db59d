package ec2fake

import (
	"net/http"
	"time"
)

const roleAccessKey = "ASIDEXAMPLE"

func (*Cloud) getCallerIdentity(r request) (any, *refusal) {
	if r.accessKey == roleAccessKey {
		return struct{ Account, Arn string }{RoleAccount, "arn:aws:sts::" + RoleAccount + ":assumed-role/remuda/remuda"}, nil
	}
	return struct{ Account, Arn string }{Account, "arn:aws:iam::" + Account + ":user/test"}, nil
}

func (c *Cloud) assumeRole(r request) (any, *refusal) {
	if r.Get("RoleArn") != Role || r.Get("ExternalId") != ExternalID {
		return nil, &refusal{http.StatusForbidden, "AccessDenied", "Not authorized to perform sts:AssumeRole."}
	}
	type credentials struct {
		AccessKeyID                   string `xml:"AccessKeyId"`
		SecretAccessKey, SessionToken string
		Expiration                    time.Time
	}
	return struct{ Credentials credentials }{credentials{roleAccessKey, "not-a-secret", "session", c.now().UTC().Add(time.Hour)}}, nil
}
