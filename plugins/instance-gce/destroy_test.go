package gce

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestDestroyHitsNothingButItsIDs(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	first := cloud.AddVM(gcefake.VM{Zone: zoneA, Name: "seed"})
	cloud.Remove(first)
	namesake := cloud.AddVM(gcefake.VM{Zone: zoneA, Name: "seed"})
	require.NoError(t, p.Destroy(t.Context(), []string{first.ID(), "seed", zoneA + "-seed", zoneB + "-" + namesake.Number, ""}))
	assert.Equal(t, []string{namesake.ID()}, existing(cloud))
}

func TestProtectedVMHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(3*parallelCalls, small))
	protected := cloud.VMs()[0]
	cloud.Protect(protected, true)
	err := p.Destroy(t.Context(), ids)
	requireClass(t, sdk.Invalid, err)
	require.ErrorContains(t, err, "--no-deletion-protection")
	assert.Equal(t, []string{protected.ID()}, existing(cloud))
}

func TestThrottledDestroyStopsCalling(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(100, small))
	cloud.Inject(gcefake.Fault{Method: "instances.delete", Status: http.StatusForbidden, Reason: "rateLimitExceeded", Times: gcefake.Always})
	requireClass(t, sdk.Throttled, p.Destroy(t.Context(), ids))
	assert.LessOrEqual(t, cloud.Calls("instances.delete"), parallelCalls+1)
}

func TestDestroyCanBeRepeatedAfterItsOperationFails(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(1, small))
	cloud.SetStatus(cloud.VMs()[0], "TERMINATED")
	cloud.Inject(gcefake.Fault{Method: "instances.delete", Late: true, Status: http.StatusServiceUnavailable, Reason: "INTERNAL_ERROR"})
	require.NoError(t, p.Destroy(t.Context(), ids))
	assert.Equal(t, instance.Stopped, list(t, p, ofCluster)[0].State)
	require.NoError(t, p.Destroy(t.Context(), ids))
	assert.Empty(t, cloud.VMs())
}

func TestDataDisksOutliveTheirMember(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.AddDisk(zoneA, "launched")
	cloud.AddDisk(zoneA, "adopted")
	launched := create(t, p, memberLaunch("db-0", with(func(t *Template) { t.Disks = []Disk{{Source: "launched"}} })))
	require.NoError(t, p.Destroy(t.Context(), launched))
	assert.Zero(t, cloud.Calls("instances.setDiskAutoDelete"))

	adopted := cloud.AddVM(gcefake.VM{Zone: zoneA, Name: "seed", Disks: []string{"adopted"}, Labels: map[string]string{instance.TagMember: "db-1"}})
	cloud.Inject(gcefake.Fault{Method: "instances.setDiskAutoDelete", Late: true, Status: http.StatusServiceUnavailable, Reason: "INTERNAL_ERROR"})
	require.Error(t, p.Destroy(t.Context(), []string{adopted.ID()}))
	require.NoError(t, p.Destroy(t.Context(), []string{adopted.ID()}))

	assert.Empty(t, cloud.VMs())
	assert.True(t, cloud.HasDisk(zoneA, "launched"))
	assert.True(t, cloud.HasDisk(zoneA, "adopted"))
}
