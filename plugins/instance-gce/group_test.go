package gce

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
)

var balanced = with(func(t *Template) { t.InstanceGroup = "web" })

func TestNoInstanceGroupMeansNoCalls(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	require.NoError(t, p.Finish(t.Context(), small, []string{zoneA + "-1"}))
	require.NoError(t, p.Drain(t.Context(), small, []string{zoneA + "-1"}))
	assert.Zero(t, cloud.Calls(""))
}

func TestJoinDrainAndRejoin(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{PageSize: 2, DrainTime: 200 * time.Millisecond})
	cloud.AddGroup(zoneA, "web")
	ids := create(t, p, scalerLaunch(5, balanced))

	cloud.Inject(gcefake.Fault{Method: "instanceGroups.addInstances", LoseReply: true})
	requireClass(t, sdk.Unknown, p.Finish(t.Context(), balanced, ids[:3]))
	for range 2 {
		require.NoError(t, p.Finish(t.Context(), balanced, ids))
	}
	assert.Len(t, cloud.GroupMembers(zoneA, "web"), 5)

	for range 2 {
		whileBusy(t, func() error { return p.Drain(t.Context(), balanced, []string{ids[0], zoneA + "-1"}) })
		assert.Len(t, cloud.Events(gcefake.Left), 1)
		assert.Len(t, cloud.GroupMembers(zoneA, "web"), 4)
	}
	require.NoError(t, p.Finish(t.Context(), balanced, ids[:1]))
	assert.Len(t, cloud.GroupMembers(zoneA, "web"), 5)
}

func TestSuccessorWaitsForADrainUnderWay(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{DrainTime: time.Hour})
	cloud.AddGroup(zoneA, "web")
	ids := create(t, p, scalerLaunch(2, balanced))
	require.NoError(t, p.Finish(t.Context(), balanced, ids[:1]))

	requireClass(t, sdk.Busy, p.Drain(t.Context(), balanced, ids[:1]))
	successor := start(t, settingsFor(cloud, zoneA))
	requireClass(t, sdk.Busy, successor.Drain(t.Context(), balanced, ids[:1]))
	assert.Equal(t, 1, cloud.Calls("instanceGroups.removeInstances"))
	require.NoError(t, successor.Finish(t.Context(), balanced, ids[1:]), "a newcomer need not wait")
}

func TestFailedRemovalIsReported(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	cloud.AddGroup(zoneA, "web")
	ids := create(t, p, scalerLaunch(1, balanced))
	require.NoError(t, p.Finish(t.Context(), balanced, ids))
	cloud.Inject(gcefake.Fault{Method: "instanceGroups.removeInstances", Late: true, Status: http.StatusForbidden, Reason: "PERMISSIONS_ERROR", Times: gcefake.Always})
	require.Eventually(t, func() bool { return sdk.ClassOf(p.Drain(t.Context(), balanced, ids)) == sdk.Denied }, time.Minute, 50*time.Millisecond)
}

func TestMissingInstanceGroupCannotBeJoinedButBlocksNoDestroy(t *testing.T) {
	t.Parallel()
	_, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(1, balanced))
	err := p.Finish(t.Context(), balanced, ids)
	requireClass(t, sdk.Invalid, err)
	require.ErrorContains(t, err, "instance group web in "+zoneA)
	require.NoError(t, p.Drain(t.Context(), balanced, ids))
}
