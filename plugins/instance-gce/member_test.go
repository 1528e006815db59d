package gce

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var equipped = with(func(t *Template) { t.Zone, t.Disks = zoneA, []Disk{{Source: "data-0", Size: 20, Type: "pd-ssd"}} })

func TestMemberWaitsForItsExternalAddress(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{StopTime: time.Hour})
	template := with(func(t *Template) { t.ExternalAddress = "front" })
	_, err := p.Create(t.Context(), memberLaunch("db-0", template))
	requireClass(t, sdk.Invalid, err)
	cloud.AddAddress("front", "10.0.0.5")
	_, err = p.Create(t.Context(), memberLaunch("db-0", template))
	requireField(t, "external_address", err)

	cloud.AddAddress("front", "203.0.113.5")
	require.NoError(t, p.Destroy(t.Context(), create(t, p, memberLaunch("db-0", template))))
	old := cloud.VMs()[0]
	_, err = p.Create(t.Context(), memberLaunch("db-0", template))
	requireClass(t, sdk.Busy, err)
	require.ErrorContains(t, err, old.Name)

	cloud.Remove(old)
	create(t, p, memberLaunch("db-0", template))
	assert.Equal(t, "203.0.113.5", cloud.VMs()[0].ExternalAddress)
}

func TestDiskIsCreatedOnceAndOutlivesEveryVM(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.Inject(gcefake.Fault{Method: "disks.insert", Late: true, Status: http.StatusForbidden, Reason: "QUOTA_EXCEEDED"})
	cloud.Inject(gcefake.Fault{Method: "disks.insert", LoseReply: true})
	cloud.Inject(gcefake.Fault{Method: "instances.insert", Late: true, Status: http.StatusServiceUnavailable, Reason: "ZONE_RESOURCE_POOL_EXHAUSTED"})
	for _, class := range []sdk.Class{sdk.NoCapacity, sdk.Unknown, sdk.NoCapacity} {
		_, err := p.Create(t.Context(), memberLaunch("10.0.0.5", equipped))
		requireClass(t, class, err)
	}
	disk := cloud.Disk(zoneA, "data-0")
	assert.Equal(t, gcefake.Disk{
		Number: disk.Number, Name: "data-0", Status: "READY", SizeGB: 20, Type: "zones/us-central1-a/diskTypes/pd-ssd",
		Labels: map[string]string{"remuda-cluster": "demo", "remuda-group": "db", "remuda-member": "10__2e0__2e0__2e5"},
	}, disk)

	larger := with(func(t *Template) { t.Zone, t.Disks = zoneA, []Disk{{Source: "data-0", Size: 50}} })
	for _, template := range []Template{equipped, larger} {
		ids := create(t, p, memberLaunch("10.0.0.5", template))
		assert.Equal(t, []string{"data-0"}, cloud.VMs()[0].Disks)
		require.NoError(t, p.Destroy(t.Context(), ids))
	}
	assert.Equal(t, disk, cloud.Disk(zoneA, "data-0"))
}

func TestMemberGetsNeitherAnothersDiskNorABlankInPlaceOfItsOwn(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	require.NoError(t, p.Destroy(t.Context(), create(t, p, memberLaunch("db-0", equipped))))

	elsewhere, namesake := equipped, memberLaunch("db-0", equipped)
	elsewhere.Zone, namesake.Tags[instance.TagCluster] = zoneB, "staging"
	for _, launch := range []instance.Launch[Template]{memberLaunch("db-1", equipped), namesake, memberLaunch("db-0", elsewhere)} {
		_, err := p.Create(t.Context(), launch)
		requireField(t, "disks.0.source", err)
	}
	assert.Empty(t, cloud.VMs())
	assert.False(t, cloud.HasDisk(zoneB, "data-0"))
	create(t, p, memberLaunch("db-1", elsewhere)) // the name is free in another zone
}

func TestTwoLeadersEquipOneMember(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{OperationTime: 100 * time.Millisecond})
	cloud.AddAddress("front", "203.0.113.5")
	launch := memberLaunch("db-0", equipped)
	launch.Template.ExternalAddress = "front"
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			made, err := p.Create(t.Context(), launch)
			assert.ElementsMatch(t, existing(cloud), idsOf(made))
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.Len(t, cloud.Events(gcefake.Created), 1)
}
