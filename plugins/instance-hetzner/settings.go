package hetzner

import (
	"errors"
	"net/netip"
	"net/url"
	"time"

	"github.com/remuda/remuda/sdk"
)

// maxShutdownTimeout leaves half of the time that the core gives a call.
const maxShutdownTimeout = 5 * time.Minute

// Settings is the body of an instance "hetzner" block.
type Settings struct {
	Token           string        `remuda:"token,sensitive" doc:"An API token that may read and write the project. Without it, HCLOUD_TOKEN is used."`
	Endpoint        string        `remuda:"endpoint" default:"https://api.hetzner.cloud/v1" doc:"The API's address. Any but a loopback one needs HTTPS."`
	PublicAddress   bool          `remuda:"public_address" doc:"Reports a server's public address even if it has a private one, for a core outside the network."`
	ShutdownTimeout time.Duration `remuda:"shutdown_timeout" default:"1m" doc:"How long a guest has to shut down before its power is cut. At most 5m."`
	ListLag         time.Duration `remuda:"list_lag" default:"30s" doc:"The longest that a list may take to show a change, even after a lost reply. Hetzner states no bound."`
}

// Validate reports the settings that cannot work.
func (s Settings) Validate() error {
	var errs []error
	if s.ShutdownTimeout < 0 || s.ShutdownTimeout > maxShutdownTimeout {
		errs = append(errs, sdk.FieldErrorf("shutdown_timeout", "must be from 0s to 5m"))
	}
	if s.ListLag < 0 {
		errs = append(errs, sdk.FieldErrorf("list_lag", "must not be negative"))
	}
	switch u, err := url.Parse(s.Endpoint); {
	case err != nil, u.Host == "", u.Scheme != "http" && u.Scheme != "https", u.RawQuery != "", u.Fragment != "":
		errs = append(errs, sdk.FieldErrorf("endpoint", "%q is not a URL such as \"https://api.hetzner.cloud/v1\"", s.Endpoint))
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		errs = append(errs, sdk.FieldErrorf("endpoint", "%q would receive the token unencrypted; use https", s.Endpoint))
	}
	return errors.Join(errs...)
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
