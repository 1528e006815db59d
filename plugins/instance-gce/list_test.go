package gce

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestListReadsEveryPageOfEveryZone(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{PageSize: 2})
	ids := append(create(t, p, scalerLaunch(5, small)), create(t, p, scalerLaunch(2, with(func(t *Template) { t.Zone = zoneB })))...)
	byHand := cloud.AddVM(gcefake.VM{Zone: zoneA, Name: "seed", Labels: map[string]string{"remuda-cluster": "demo", "remuda-group": "web_tier"}})
	stranger := cloud.AddVM(gcefake.VM{Zone: gcefake.FarZone, Name: "old-mail", Address: "10.1.2.3"})

	assert.ElementsMatch(t, append(ids, byHand.ID()), idsOf(list(t, p, ofCluster)))
	assert.Equal(t, []string{byHand.ID()}, idsOf(list(t, p, instance.Filter{Tags: map[string]string{instance.TagGroup: "web_tier"}})))
	assert.ElementsMatch(t, existing(cloud), idsOf(list(t, p, instance.Filter{})))
	assert.Empty(t, list(t, p, instance.Filter{Tags: map[string]string{instance.TagCluster: `x") OR (labels.remuda-cluster = "demo`}}))

	found := list(t, p, instance.Filter{IDs: []string{stranger.ID(), "us-central1-a-1", "old-mail", "../x"}})
	require.Len(t, found, 1)
	assert.WithinDuration(t, cloud.Events(gcefake.Created)[8].Time, found[0].LaunchedAt, time.Millisecond)
	assert.Equal(t, instance.Instance{
		ID: stranger.ID(), Name: "old-mail", Address: "10.1.2.3", State: instance.Running,
		Tags: map[string]string{}, LaunchedAt: found[0].LaunchedAt, CPUs: 2, MemoryMB: 2048,
	}, found[0])
	assert.Equal(t, 1, cloud.Calls("machineTypes.get"))
}

func TestEveryStatusHasAState(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	vm := cloud.AddVM(gcefake.VM{Zone: zoneA, Name: "vm"})
	for want, statuses := range map[instance.State][]string{
		instance.Pending:  {"PENDING", "PROVISIONING", "STAGING"},
		instance.Running:  {"RUNNING", "REPAIRING"},
		instance.Stopping: {"PENDING_STOP", "STOPPING", "SUSPENDING", "DEPROVISIONING"},
		instance.Stopped:  {"STOPPED", "SUSPENDED", "TERMINATED"},
	} {
		for _, status := range statuses {
			cloud.SetStatus(vm, status)
			got := list(t, p, instance.Filter{})[0]
			assert.Equal(t, want, got.State, status)
			assert.Equal(t, status == "REPAIRING", got.Impaired, status)
		}
	}
}

func TestFailedPageFailsTheListAtOnce(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{PageSize: 1})
	create(t, p, scalerLaunch(3, small))
	cloud.Inject(gcefake.Fault{Method: "instances.aggregatedList", Times: 2}) // these go through
	cloud.Inject(gcefake.Fault{Method: "instances.aggregatedList", Status: http.StatusServiceUnavailable, Reason: "backendError"})
	found, err := p.List(t.Context(), ofCluster)
	requireClass(t, sdk.Unknown, err)
	assert.Empty(t, found)
	assert.Equal(t, 3, cloud.Calls("instances.aggregatedList"))
}

func TestAListThatRunsIntoTheRateLimitGoesOnFromThatPage(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{PageSize: 1})
	ids := create(t, p, scalerLaunch(3, small))
	for range 2 {
		cloud.Inject(gcefake.Fault{Method: "instances.aggregatedList", Times: 2}) // these go through
		cloud.Inject(gcefake.Fault{Method: "instances.aggregatedList", Times: 1, Status: http.StatusForbidden, Reason: "rateLimitExceeded"})
	}
	assert.ElementsMatch(t, ids, idsOf(list(t, p, ofCluster)))
}

func TestUnreachableZoneIsNeverLoss(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{PageSize: 10})
	ids := create(t, p, scalerLaunch(2, small))
	narrowed := start(t, settingsFor(cloud, zoneB))
	assert.Equal(t, p.Info().Scope, narrowed.Info().Scope)
	assert.ElementsMatch(t, ids, idsOf(list(t, p, ofCluster)))
	assert.ElementsMatch(t, ids, idsOf(list(t, narrowed, ofCluster)))

	cloud.SetUnreachable(zoneA, true)
	for name, p := range map[string]*provider{"in zones": p, "seen there": narrowed, "never listed": start(t, settingsFor(cloud, zoneB))} {
		for _, filter := range []instance.Filter{ofCluster, {IDs: ids}} {
			_, err := p.List(t.Context(), filter)
			require.ErrorContains(t, err, zoneA, name)
		}
	}
	requireClass(t, sdk.Unknown, p.Destroy(t.Context(), ids))
}

func TestOutageOfAnUnusedZoneIsPassedOver(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(2, small))
	list(t, p, ofCluster)
	cloud.SetUnreachable(gcefake.FarZone, true)
	for range 2 {
		assert.ElementsMatch(t, ids, idsOf(list(t, p, ofCluster)))
	}
	cloud.SetUnreachable(zoneB, true)
	_, err := p.List(t.Context(), ofCluster)
	require.ErrorContains(t, err, zoneB, "a launch may have put VMs there since")
}

func TestOnlyAConfirmedDeletionIsGone(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(2, small))
	states := func() map[string]instance.State {
		return lo.SliceToMap(list(t, p, ofCluster), func(i instance.Instance) (string, instance.State) { return i.ID, i.State })
	}
	require.Len(t, states(), 2)

	cloud.Remove(cloud.VMs()[0])
	cloud.SetListLag(time.Hour) // both drop out of the list
	for range 2 {
		assert.Equal(t, map[string]instance.State{ids[0]: instance.Gone, ids[1]: instance.Running}, states())
	}
	cloud.Inject(gcefake.Fault{Method: "instances.get", Status: http.StatusForbidden, Reason: "rateLimitExceeded"})
	assert.NotEqual(t, instance.Gone, states()[ids[1]])
}

func TestVMsAreNotListedUntilTheirLaunchHasMadeThem(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{OperationTime: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() {
		_, err := p.Create(ctx, scalerLaunch(2, small))
		result <- err
	}()
	require.Eventually(t, func() bool { return len(cloud.VMs()) == 2 }, time.Minute, 10*time.Millisecond)
	assert.Empty(t, list(t, p, ofCluster))

	cancel()
	requireClass(t, sdk.Unknown, <-result)
	assert.Len(t, list(t, p, ofCluster), 2, "after an unknown outcome they must be findable")
}

func TestLaggingListDoesNotShowVMsThatFailed(t *testing.T) {
	t.Parallel()
	cloud := gcefake.New(t, gcefake.Options{OperationTime: time.Second})
	settings := settingsFor(cloud, zoneA)
	settings.ListLag = time.Hour
	p := start(t, settings)
	cloud.SetCapacity(zoneA, 1)
	made, err := p.Create(t.Context(), scalerLaunch(3, small))
	requireClass(t, sdk.NoCapacity, err)

	cloud.SetListLag(time.Since(cloud.Events()[0].Time)) // back to when all three were provisioning
	assert.Equal(t, idsOf(made), idsOf(list(t, p, ofCluster)))
}

func TestListSurvivesUnreadableMachineTypes(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	create(t, p, scalerLaunch(3, small))
	cloud.Inject(gcefake.Fault{Method: "machineTypes.get", Status: http.StatusForbidden, Reason: "forbidden", Times: gcefake.Always})
	assert.Len(t, list(t, p, ofCluster), 3)
	assert.Equal(t, 1, cloud.Calls("machineTypes.get"))
}
