package gce

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk/instance"
)

// fixtures name what the project has ready. The steps for one that is empty are left out.
type fixtures struct{ address, disk, template, group, service string }

// TestSmoke makes real VMs, which are billed.
func TestSmoke(t *testing.T) {
	project, zone := os.Getenv("REMUDA_GCE_SMOKE_PROJECT"), os.Getenv("REMUDA_GCE_SMOKE_ZONE")
	if project == "" || zone == "" {
		t.Skip("set REMUDA_GCE_SMOKE_PROJECT and REMUDA_GCE_SMOKE_ZONE to run against a real project")
	}
	p := start(t, Settings{Project: project, Zones: []string{zone}, Impersonate: os.Getenv("REMUDA_GCE_SMOKE_IMPERSONATE")})
	smoke(t, p, 5*time.Second, fixtures{
		address: os.Getenv("REMUDA_GCE_SMOKE_ADDRESS"), disk: os.Getenv("REMUDA_GCE_SMOKE_DISK"), template: os.Getenv("REMUDA_GCE_SMOKE_TEMPLATE"),
		group: os.Getenv("REMUDA_GCE_SMOKE_GROUP"), service: os.Getenv("REMUDA_GCE_SMOKE_SERVICE"),
	})
}

func TestRehearseSmoke(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{ListLag: 100 * time.Millisecond, StopTime: 100 * time.Millisecond})
	addBalancers(cloud)
	cloud.AddAddress("front", "203.0.113.5")
	cloud.PublishImage("debian-cloud", "debian-12", "debian-12-bookworm-v20260101")
	smoke(t, p, 50*time.Millisecond, fixtures{address: "front", disk: "data", template: fromSnapshot.InstanceTemplate, group: "web", service: "web"})
	assert.Len(t, cloud.Events(gcefake.Created), 7)
	assert.Len(t, cloud.Events(gcefake.Left), 1)
	assert.True(t, cloud.HasDisk(zoneA, "data"))
	assert.Empty(t, cloud.VMs())
}

// smoke leans on what Google does not document: finding operations by request ID, and addressing VMs by number.
func smoke(t *testing.T, p *provider, poll time.Duration, has fixtures) {
	micro, err := p.Resolve(t.Context(), Template{MachineType: "e2-micro", ImageFamily: "debian-cloud/debian-12"})
	require.NoError(t, err)
	server, mixed := micro, micro
	server.Zone, server.ExternalAddress, server.StartupScript = p.zones[0], has.address, "systemd-run python3 -m http.server 80 --directory /srv"
	if has.disk != "" {
		server.Disks = []Disk{{Source: has.disk, Size: 10}}
	}
	mixed.MachineType, mixed.MachineTypes = "", []string{"e2-micro", "e2-small"}
	launches := []instance.Launch[Template]{warmLaunch(2, micro), memberLaunch("10.0.0.5", server), scalerLaunch(2, mixed)}
	if has.template != "" {
		launches = append(launches, scalerLaunch(2, Template{InstanceTemplate: has.template}))
	}
	ours := instance.Filter{Tags: map[string]string{instance.TagCluster: "smoke-" + launches[0].Token}}
	t.Logf("the VMs are labelled %v", ours.Tags)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		left, err := p.List(ctx, ours)
		require.NoError(t, err)
		require.NoError(t, p.Destroy(ctx, idsOf(left)))
	})
	await := func(ids []string, state instance.State) {
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			found, err := p.List(t.Context(), ours)
			require.NoError(collect, err)
			assert.ElementsMatch(collect, ids, idsOf(lo.Filter(found, func(i instance.Instance, _ int) bool { return i.State == state })))
		}, 10*time.Minute, poll)
	}

	var ids []string
	for _, launch := range launches {
		launch.Tags = lo.Assign(launch.Tags, ours.Tags)
		made := create(t, p, launch)
		require.ElementsMatch(t, made, create(t, p, launch), "a repeat")
		ids = append(ids, made...)
	}
	await(ids, instance.Running)
	for _, id := range ids {
		assert.Contains(t, id, p.zones[0])
	}

	require.NoError(t, p.Tag(t.Context(), ids[2], map[string]string{instance.TagRevision: "V1.2"}))
	member := list(t, p, instance.Filter{IDs: ids[2:3]})
	require.Len(t, member, 1)
	assert.Subset(t, member[0].Tags, map[string]string{instance.TagMember: "10.0.0.5", instance.TagRevision: "V1.2"})
	assert.NotEmpty(t, member[0].Address)
	assert.Equal(t, 1024, member[0].MemoryMB)

	cyclePower(t, p, ids[:2], poll)
	if has.group != "" {
		cycleBalancer(t, p, behind(has.group, has.service), ids[2:3], poll)
	}

	require.NoError(t, p.Destroy(t.Context(), ids))
	await(ids, instance.Gone)
}

// cyclePower stops one VM and suspends another, and then starts and resets both.
func cyclePower(t *testing.T, p *provider, ids []string, poll time.Duration) {
	require.NoError(t, p.PowerOff(t.Context(), ids[:1]))
	require.EventuallyWithT(t, func(collect *assert.CollectT) { // a guest that is still booting cannot sleep
		require.NoError(collect, p.Suspend(t.Context(), ids[1:]))
		require.NoError(collect, p.PowerOn(t.Context(), ids))
	}, 10*time.Minute, poll)
	require.NoError(t, p.Reboot(t.Context(), ids))
	for _, vm := range list(t, p, instance.Filter{IDs: ids}) {
		assert.Equal(t, instance.Running, vm.State)
		assert.NotContains(t, vm.Tags, instance.TagWarming)
		_, err := p.Logs(t.Context(), vm.ID)
		assert.NoError(t, err)
	}
}

// cycleBalancer puts a VM behind a load balancer, and takes it out again.
func cycleBalancer(t *testing.T, p *provider, balanced Template, ids []string, poll time.Duration) {
	change := func(from, to Template) instance.Instance {
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			require.NoError(collect, p.Reconfigure(t.Context(), from, to, ids))
		}, 10*time.Minute, poll)
		return list(t, p, instance.Filter{IDs: ids})[0]
	}
	serving := change(small, balanced)
	assert.Contains(t, serving.Tags, markKey)
	assert.False(t, serving.Impaired)
	assert.NotContains(t, change(balanced, small).Tags, markKey)
}
