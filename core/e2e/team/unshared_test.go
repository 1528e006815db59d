package team_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

const unsharedFile = `
variable "address" {}

elector "etcd" {
  endpoints = [%q]
  ttl       = "10m"
}

discovery { dns = var.address }
`

func TestFollowersWithNoStatePluginGiveTheLeadersAnswers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.lab.Write("main.hcl", fleetFile+fmt.Sprintf(unsharedFile, s.etcd.Endpoint))
	a, b, stranger := s.cores[0], s.cores[1], s.cores[2]
	resolve := func(core *harness.Core) ([]string, error) {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(core.Env[0], "REMUDA_VAR_address="))
		}}
		addresses, err := resolver.LookupHost(t.Context(), "web.demo.remuda.")
		return slices.Sorted(slices.Values(addresses)), err
	}
	agree := func(leader, follower *harness.Core, size int) {
		t.Helper()
		leader.Must("scale", "web", fmt.Sprint(size), "--wait")
		follower.Await("web", "the new size", func(g fleet.GroupStatus) bool { return g.Phase == fleet.Steady && len(g.Instances) == size })
		var live, listed []string
		for _, machine := range s.lab.Cloud("cloud").Judge("demo").Group("web").Live {
			live = append(live, machine.ID)
		}
		var nodes []fleet.Node
		follower.Spawn("nodes", "web", "--json").Decode(&nodes)
		for _, node := range nodes {
			listed = append(listed, node.ID)
		}
		assert.ElementsMatch(t, live, listed)
		want, _ := resolve(leader)
		got, _ := resolve(follower)
		assert.Equal(t, want, got)
		assert.Equal(t, size > 0, len(got) > 0)
		assert.Empty(t, follower.Status().Problem)
	}
	a.Start()
	a.AwaitSteady("web")
	b.Start()
	agree(a, b, 2500)
	harness.Eventually(t, "the leader to hear of b", func() bool { return strings.Contains(a.Must("cluster"), "follower") })

	// The old leader was away while its groups changed.
	a.Kill()
	s.roles()
	b.Must("destroy", "billing", "--yes", "--wait")
	b.Must("scale", "web", "0", "--wait")
	a.Start()
	agree(b, a, 0)
	agree(b, a, 2)
	assert.Len(t, a.Status().Groups, 1)
	assert.Contains(t, a.Must("events"), "destroy billing")

	stranger.Env = append(stranger.Env, "REMUDA_TOKEN=another")
	stranger.Start()
	harness.Eventually(t, "the third core to say why it knows nothing", func() bool { return strings.Contains(stranger.Status().Problem, "the same REMUDA_TOKEN") })
	assert.NotContains(t, stranger.Must("status"), "No groups")
	requireRefused(t, stranger.Spawn("nodes"), "cannot copy the leader's state")
	var failure *net.DNSError
	_, err := resolve(stranger)
	require.ErrorAs(t, err, &failure)
	assert.False(t, failure.IsNotFound)
}
