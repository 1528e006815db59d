package hetzner

import (
	"cmp"
	"context"
	"os"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-hetzner/hetznerfake"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

// TestSmoke makes real servers, which are billed.
func TestSmoke(t *testing.T) {
	token, location := os.Getenv("REMUDA_HETZNER_SMOKE_TOKEN"), os.Getenv("REMUDA_HETZNER_SMOKE_LOCATION")
	if token == "" || location == "" {
		t.Skip("set REMUDA_HETZNER_SMOKE_TOKEN and REMUDA_HETZNER_SMOKE_LOCATION to run against a real project")
	}
	p, err := New(t.Context(), quietly, withDefaults[Settings](conformance.Values{"token": token}))
	require.NoError(t, err)
	smoke(t, p.(*provider), with(func(t *Template) {
		t.Location, t.ServerType = location, cmp.Or(os.Getenv("REMUDA_HETZNER_SMOKE_TYPE"), t.ServerType)
	}))
}

func TestRehearseSmoke(t *testing.T) {
	onFakeTime(t, func(t *testing.T, r *rig) {
		r.cloud.AddNetwork(smokeName, "10.0.0.0/24")
		r.cloud.AddVolume(smokeName, "fsn1")
		r.cloud.AddPrimaryIP(smokeName, "fsn1", "ipv4")
		r.cloud.AddLoadBalancer(smokeName, smokeName, "")
		smoke(t, r.provider, small)
		assert.Len(t, r.cloud.Events(hetznerfake.Created), 4)
		assert.Empty(t, r.cloud.Servers())
	})
}

// smokeName is that of the network, volume, primary IP and load balancer that the manual has its reader make.
const smokeName = "remuda-smoke"

// smoke leans on what Hetzner does not document: the states that a server passes through, when a deleted one lets
// go of what it had, and pages of any size.
func smoke(t *testing.T, p *provider, template Template) {
	template.Networks = []string{smokeName}
	web, db := template, template
	web.LoadBalancers, web.DrainTimeout = []string{smokeName}, time.Second
	db.PrivateIP, db.Volumes, db.PrimaryIPv4 = "10.0.0.10", []string{smokeName}, smokeName

	ours := instance.Filter{Tags: map[string]string{instance.TagCluster: conformance.NewClusterName()}}
	t.Logf("the servers are labelled %v", ours.Tags)
	t.Cleanup(func() {
		left, err := p.List(context.Background(), ours)
		require.NoError(t, err)
		untilDone(t, func() error { return p.Destroy(context.Background(), idsOf(left)) })
	})
	r := &rig{provider: p, t: t}
	launch := func(launch instance.Launch[Template]) []string {
		launch.Tags = lo.Assign(launch.Tags, ours.Tags)
		made := r.create(launch)
		require.ElementsMatch(t, made, r.create(launch), "a repeat")
		return made
	}
	states := func(ids []string) []instance.State {
		return lo.UniqMap(r.list(instance.Filter{Tags: ours.Tags, IDs: ids}), func(i instance.Instance, _ int) instance.State { return i.State })
	}

	pool := launch(warmLaunch(2, web))
	assert.Equal(t, []instance.State{instance.Running}, states(pool))
	_, reply, err := p.api.Server.List(t.Context(), hcloud.ServerListOpts{ListOpts: pageFrom(49)})
	require.NoError(t, err)
	assert.Equal(t, 49, reply.Meta.Pagination.PerPage)
	assert.Positive(t, reply.Meta.Ratelimit.Remaining)

	untilDone(t, func() error { return p.PowerOff(t.Context(), pool) })
	assert.Equal(t, []instance.State{instance.Stopped}, states(pool))
	untilDone(t, func() error { return p.PowerOn(t.Context(), pool) })
	require.NoError(t, whileCalling(func() error { return p.Reboot(t.Context(), pool) }, func() {
		assert.Subset(t, []instance.State{instance.Pending, instance.Running}, states(pool))
	}))
	r.finish(web, pool)
	untilDone(t, func() error { return p.Drain(t.Context(), web, pool) })
	require.NoError(t, p.Destroy(t.Context(), pool))
	assert.Equal(t, []instance.State{instance.Gone}, states(pool))

	for range 2 {
		ids := launch(memberLaunch("DB 0", db))
		require.NoError(t, p.Tag(t.Context(), ids[0], map[string]string{instance.TagRevision: "v1:2"}))
		member := r.list(instance.Filter{IDs: ids})
		require.Len(t, member, 1)
		assert.Subset(t, member[0].Tags, map[string]string{instance.TagMember: "DB 0", instance.TagRevision: "v1:2"})
		assert.Equal(t, "10.0.0.10", member[0].Address)
		server, err := p.api.server(t.Context(), ids[0])
		require.NoError(t, err)
		assert.Len(t, server.Volumes, 1)
		untilDone(t, func() error { return p.Destroy(t.Context(), ids) })
	}
}
