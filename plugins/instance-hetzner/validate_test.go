package hetzner

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

func TestTemplatesThatCannotWork(t *testing.T) {
	private := func(t *Template) { t.PublicIPv4, t.PublicIPv6 = false, false }
	for says, change := range map[string]func(*Template){
		`server_type: "CX 23" is not`:                 func(t *Template) { t.ServerType = "CX 23" },
		`image: must name`:                            func(t *Template) { t.Image = " " },
		`location: "fsn1-dc14" is not a location`:     func(t *Template) { t.Location = "fsn1-dc14" },
		`user_data: has 32769 bytes`:                  func(t *Template) { t.UserData = strings.Repeat("#", 32769) },
		`drain_timeout: must be from`:                 func(t *Template) { t.DrainTimeout = 2 * time.Hour },
		`ssh_keys.1: must be a name`:                  func(t *Template) { t.SSHKeys = []string{"a", ""} },
		`volumes.1: "a" is listed twice`:              func(t *Template) { t.Volumes = []string{"a", "a"} },
		`the prefix "remuda-" is reserved`:            func(t *Template) { t.Labels = map[string]string{"remuda-group": "a"} },
		`the prefix "hetzner.cloud/" is reserved`:     func(t *Template) { t.Labels = map[string]string{"hetzner.cloud/a": "a"} },
		`labels: key "a b"`:                           func(t *Template) { t.Labels = map[string]string{"a b": "a"} },
		`labels: value "a-"`:                          func(t *Template) { t.Labels = map[string]string{"a": "a-"} },
		`labels: value "aaaa`:                         func(t *Template) { t.Labels = map[string]string{"a": strings.Repeat("a", 64)} },
		`networks: a server with no public`:           private,
		`firewalls: apply only`:                       func(t *Template) { private(t); t.Networks, t.Firewalls = []string{"a"}, []string{"a"} },
		`load_balancers: can reach`:                   func(t *Template) { t.PublicIPv4, t.LoadBalancers = false, []string{"a"} },
		`primary_ipv4: cannot be used`:                func(t *Template) { t.PublicIPv4, t.PrimaryIPv4 = false, "a" },
		`primary_ipv6: cannot be used`:                func(t *Template) { t.PublicIPv6, t.PrimaryIPv6 = false, "a" },
		`ssh_keys.0: is a key, not`:                   func(t *Template) { t.SSHKeys = []string{"ssh-ed25519 AAAAC3Nz ops"} },
		`primary_ipv4: "192.0.2.1" is an address`:     func(t *Template) { t.PrimaryIPv4 = "192.0.2.1" },
		`primary_ipv6: "2001:db8::/64" is an address`: func(t *Template) { t.PrimaryIPv6 = "2001:db8::/64" },
		`private_ip: needs a network`:                 func(t *Template) { t.PrivateIP = "10.0.0.5" },
		`private_ip: "10.0.0.5/32" is not`:            func(t *Template) { t.Networks, t.PrivateIP = []string{"a"}, "10.0.0.5/32" },
	} {
		err := with(change).Validate(instance.Use{Member: "db-0"})
		requireFailure(t, err, sdk.Invalid, says)
		assert.NotContains(t, err.Error(), "\n", "one mistake gives one error")
	}
	requireFailure(t, small.Validate(instance.Use{Member: strings.Repeat(" ", 200)}), sdk.Invalid, "too long")
}

func TestOnlyAMemberHasAnIdentity(t *testing.T) {
	template := with(func(t *Template) {
		t.Networks, t.PrivateIP, t.Volumes, t.PrimaryIPv4, t.PrimaryIPv6 = []string{"a"}, "10.0.0.5", []string{"a"}, "a", "b"
		t.UserData = strings.Repeat("#", 32768)
	})
	require.NoError(t, template.Validate(instance.Use{Member: "db-0", PowerOff: true, Reboot: true}))
	for _, field := range []string{"volumes", "private_ip", "primary_ipv4", "primary_ipv6"} {
		requireFailure(t, template.Validate(instance.Use{}), sdk.Invalid, field+": belongs to one server")
	}
}

func TestSettings(t *testing.T) {
	assert.NoError(t, withDefaults[Settings](conformance.Values{}).Validate())
	for says, values := range map[string]conformance.Values{
		"would receive the token unencrypted": {"endpoint": "http://api.example.com/v1"},
		`"api.example.com" is not a URL`:      {"endpoint": "api.example.com"},
		`/v1?a" is not a URL`:                 {"endpoint": "https://api.example.com/v1?a"},
		"shutdown_timeout: must be from":      {"shutdown_timeout": "6m"},
		"list_lag: must not be negative":      {"list_lag": "-1s"},
	} {
		requireFailure(t, withDefaults[Settings](values).Validate(), sdk.Invalid, says)
	}
}
