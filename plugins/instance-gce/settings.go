package gce

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/remuda/remuda/sdk"
)

// Settings is the body of an instance "gce" block.
type Settings struct {
	Project     string        `remuda:"project,required" doc:"ID of the project that holds the VMs. It is the provider's scope."`
	Zones       []string      `remuda:"zones,required" doc:"Where VMs may be launched. Changing it is safe: VMs in a removed zone are still listed and destroyed."`
	Credentials string        `remuda:"credentials,path" doc:"A credentials file. Without it, Application Default Credentials are used."`
	Impersonate string        `remuda:"impersonate_service_account" doc:"Email of a service account to act as. The credentials need roles/iam.serviceAccountTokenCreator on it."`
	Endpoint    string        `remuda:"endpoint" doc:"Another address for the API. A loopback one is called without authentication; any other needs HTTPS."`
	ListLag     time.Duration `remuda:"list_lag" default:"30s" doc:"The longest that a list may take to show a change. Google states no bound."`
}

var (
	accountPattern = regexp.MustCompile(`^[\w.+-]+@[\w.-]+$`)
	projectPattern = regexp.MustCompile(`^([-a-z0-9.]+:)?[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
)

// Validate reports the settings that cannot work.
func (s Settings) Validate() error {
	var errs []error
	if !projectPattern.MatchString(s.Project) {
		errs = append(errs, sdk.FieldErrorf("project", "%q is not a project ID, such as \"acme-prod\"", s.Project))
	}
	if len(s.Zones) == 0 {
		errs = append(errs, sdk.FieldErrorf("zones", "name at least one zone, such as \"us-central1-a\""))
	}
	for i, zone := range s.Zones {
		errs = append(errs, checkZone(fmt.Sprintf("zones.%d", i), zone))
	}
	if strings.Contains(s.Credentials, `"type"`) || strings.Contains(s.Credentials, `"private_key"`) {
		errs = append(errs, sdk.FieldErrorf("credentials", "takes the path of a file, not its contents"))
	}
	if s.Impersonate != "" && !accountPattern.MatchString(s.Impersonate) {
		errs = append(errs, sdk.FieldErrorf("impersonate_service_account", "%q is not an email address", s.Impersonate))
	}
	if s.ListLag < 0 {
		errs = append(errs, sdk.FieldErrorf("list_lag", "must not be negative"))
	}
	return errors.Join(append(errs, s.checkEndpoint())...)
}

func (s Settings) checkEndpoint() error {
	if s.Endpoint == "" {
		return nil
	}
	u, err := url.Parse(s.Endpoint)
	switch {
	case err != nil, u.Host == "", u.Scheme != "http" && u.Scheme != "https", u.Path != "" && u.Path != "/":
		return sdk.FieldErrorf("endpoint", "%q is not a URL without a path, such as \"https://compute.googleapis.com\"", s.Endpoint)
	case u.Scheme == "http" && !s.onLoopback():
		return sdk.FieldErrorf("endpoint", "%q would receive credentials unencrypted; use https", s.Endpoint)
	}
	return nil
}

func (s Settings) onLoopback() bool {
	u, err := url.Parse(s.Endpoint)
	if err != nil {
		return false
	}
	address, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && address.IsLoopback()
}
