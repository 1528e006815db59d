package hetzner

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
)

// hundredGroups prepares the project for 100 groups of three, and returns them: ten quorums with volumes and
// fixed addresses, and ninety scalers that share twenty load balancers.
func (s *site) hundredGroups() string {
	s.cloud.AddNetwork("shop", "10.0.0.0/16")
	s.cloud.Add(hetznerfake.SSHKey, "ops", nil)
	s.cloud.Add(hetznerfake.Firewall, "closed", nil)
	for i := range 20 {
		s.cloud.AddLoadBalancer(fmt.Sprint("front-", i), "shop", "")
	}
	var groups strings.Builder
	for i := range 100 {
		size, own := "size = 3", fmt.Sprintf(`load_balancers = ["front-%d"]`, i%20)
		if i < 10 {
			size, own = "members = { a = 1, b = 2, c = 3 }", fmt.Sprintf("volumes = [\"%d-${each.key}\"]\nprivate_ip = \"10.0.%d.${each.value}\"", i, 100+i)
			for _, member := range []string{"a", "b", "c"} {
				s.cloud.AddVolume(fmt.Sprintf("%d-%s", i, member), "fsn1")
			}
		}
		fmt.Fprintf(&groups, `
			group "g%d" {
				provider = instance.hetzner.main
				%s
				template {
					server_type = "cx23"
					image       = "debian-12"
					location    = "fsn1"
					ssh_keys    = ["ops"]
					firewalls   = ["closed"]
					networks    = ["shop"]
					%s
				}
			}`, i, size, own)
	}
	return groups.String()
}

// hour lets one pass after a change, by the end of which all must be steady. It returns the requests that were made.
func (s *site) hour(what string, change func()) int {
	began, before := time.Now(), len(s.cloud.Requests())
	change()
	var unsteady time.Duration
	for time.Since(began) < time.Hour {
		time.Sleep(10 * time.Second)
		if !s.steady() {
			unsteady = time.Since(began)
		}
	}
	require.True(s.t, s.steady(), "%s: %+v", what, lo.CountValuesBy(s.Status().Groups, func(g fleet.GroupStatus) string { return string(g.Phase) + " " + g.Reason }))
	requests := s.cloud.Requests()[before:]
	s.t.Logf("%s: %d requests, steady after %s: %v", what, len(requests), unsteady, lo.CountValuesBy(requests, func(r hetznerfake.Request) string { return r.Route }))
	assert.Zero(s.t, lo.CountBy(requests, func(r hetznerfake.Request) bool { return r.Status == http.StatusTooManyRequests }), "%s: requests that were turned away", what)
	return len(requests)
}

func (s *site) steady() bool {
	groups := s.Status().Groups
	return len(groups) == 100 && lo.EveryBy(groups, func(g fleet.GroupStatus) bool { return g.Phase == fleet.Steady })
}

func TestAHundredGroupsStayInsideTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		groups := s.hundredGroups()
		assert.LessOrEqual(t, s.hour("making 300 servers", func() { s.start(groups) }), 3600)
		assert.LessOrEqual(t, s.hour("at rest", func() {}), 1300)
		assert.LessOrEqual(t, s.hour("replacing them all at once", func() { s.apply(strings.ReplaceAll(groups, "cx23", "cx33")) }), 3600)
		assert.Equal(t, 300, lo.CountBy(s.cloud.Servers(), larger))
		assert.Len(t, s.cloud.Requests("POST /servers"), 600)
	})
}
