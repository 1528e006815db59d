package hetzner

import (
	"testing"
	"time"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk/conformance"
)

// quick has a high limit, which makes the plugin poll as much faster.
var quick = hetznerfake.Options{
	Limit: 360_000, CreateTime: 40 * time.Millisecond, ActionTime: 20 * time.Millisecond, ShutdownTime: 40 * time.Millisecond,
	HealthTime: 40 * time.Millisecond, ListLag: 100 * time.Millisecond,
}

func TestConformance(t *testing.T) {
	t.Parallel()
	options := quick
	options.PageSize = 5
	cloud := hetznerfake.New(t, options)
	cloud.AddNetwork("shop", "10.0.0.0/16")
	cloud.AddLoadBalancer("web", "shop", "")
	suite := conformance.NewInstanceSuite(t, New,
		conformance.Values{"token": hetznerfake.Token, "endpoint": cloud.URL, "list_lag": "200ms"},
		conformance.Values{
			"server_type": "cx23", "image": "debian-12", "location": "fsn1",
			"networks": []string{"shop"}, "load_balancers": []string{"web"}, "drain_timeout": "50ms",
		})
	suite.MaxInstances = 12
	suite.Test(t)
}
