package gce

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
)

func behind(group string, services ...string) Template {
	return with(func(t *Template) { t.InstanceGroup, t.BackendServices = group, services })
}

var checked = behind("web", "web", "regions/us-central1/backendServices/internal")

func addBalancers(cloud *gcefake.Cloud) {
	for _, zone := range []string{zoneA, zoneB} {
		cloud.AddGroup(zone, "web")
		cloud.AddGroup(zone, "next")
	}
	cloud.AddBackendService("web", "web")
	cloud.AddBackendService("us-central1/internal", "web")
}

func inService(t *testing.T, options gcefake.Options, count int) (*gcefake.Cloud, *provider, []string) {
	t.Helper()
	t.Parallel()
	cloud, p := setup(t, options)
	addBalancers(cloud)
	ids := create(t, p, scalerLaunch(count, checked))
	whileBusy(t, func() error { return p.Finish(t.Context(), checked, ids) })
	return cloud, p, ids
}

func impaired(t *testing.T, p *provider) map[string]string {
	t.Helper()
	details := map[string]string{}
	for _, vm := range list(t, p, ofCluster) {
		if vm.Impaired {
			details[vm.ID] = vm.Detail
		}
	}
	return details
}

func only(id string) func(gcefake.VM) bool { return func(vm gcefake.VM) bool { return vm.ID() == id } }

func every(gcefake.VM) bool { return true }

func TestNewVMIsUnfinishedButNotImpairedUntilTheBalancerUsesIt(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	addBalancers(cloud)
	cloud.SetSick(every)
	ids := create(t, p, scalerLaunch(2, checked))
	err := p.Finish(t.Context(), checked, ids)
	requireClass(t, sdk.Busy, err)
	require.ErrorContains(t, err, "backend service web")
	assert.Empty(t, impaired(t, p))
	requireClass(t, sdk.Invalid, p.Finish(t.Context(), behind("web", "mistyped"), ids))

	cloud.SetSick(nil)
	require.NoError(t, p.Finish(t.Context(), checked, ids))
	assert.Equal(t, "v1_web_-_-_web_-_us-central1_internal", cloud.VMs()[0].Labels["remuda-balancer"])
}

func TestBalancerHealthLastsAndOutlivesTheProvider(t *testing.T) {
	cloud, _, ids := inService(t, gcefake.Options{}, 3)
	successor := start(t, settingsFor(cloud, zoneA))
	cloud.SetSick(only(ids[0]))
	assert.Equal(t, map[string]string{ids[0]: "unhealthy in backend service web"}, impaired(t, successor))
	cloud.SetSick(nil)
	assert.Empty(t, impaired(t, successor))
}

func TestInstanceGroupAloneReadsNoHealth(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	addBalancers(cloud)
	cloud.SetSick(every)
	require.NoError(t, p.Finish(t.Context(), balanced, create(t, p, scalerLaunch(1, balanced))))
	assert.Empty(t, impaired(t, p))
	assert.Zero(t, cloud.Calls("backendServices.getHealth")+cloud.Calls("instances.setLabels"))
}

func TestHealthThatIsReadOnlyInPartImpairsNoVM(t *testing.T) {
	cloud, p, _ := inService(t, gcefake.Options{}, 2)
	far := checked
	far.Zone = zoneB
	require.NoError(t, p.Finish(t.Context(), far, create(t, p, scalerLaunch(2, far))))
	cloud.SetSick(every)
	cloud.Inject(gcefake.Fault{Method: "backendServices.getHealth", After: 1, Status: http.StatusServiceUnavailable, Reason: "backendError"})
	assert.Empty(t, impaired(t, p))
	assert.Len(t, impaired(t, p), 4)
}

func TestMarkOfANewerPluginImpairsNoVM(t *testing.T) {
	cloud, p, ids := inService(t, gcefake.Options{}, 1)
	newer := strings.Replace(string(checked.mark()), "v1", "v2", 1)
	require.NoError(t, p.Tag(t.Context(), ids[0], map[string]string{markKey: newer}))
	cloud.SetSick(every)
	assert.Empty(t, impaired(t, p))
}

func TestDrainKeepsTheLastVerdict(t *testing.T) {
	cloud, p, ids := inService(t, gcefake.Options{}, 2)
	cloud.SetSick(only(ids[0]))
	whileBusy(t, func() error { return p.Drain(t.Context(), checked, ids) })
	assert.Equal(t, map[string]string{ids[0]: "unhealthy when it left its load balancer"}, impaired(t, p))

	requireClass(t, sdk.Busy, p.Finish(t.Context(), checked, ids[:1]))
	assert.Len(t, impaired(t, p), 1)
	cloud.SetSick(nil)
	require.NoError(t, p.Finish(t.Context(), checked, ids[:1]))
	assert.Empty(t, impaired(t, p))
}

func TestDeletedBackendServiceHoldsUpNoDrain(t *testing.T) {
	cloud, p, ids := inService(t, gcefake.Options{}, 1)
	cloud.Inject(gcefake.Fault{Method: "backendServices.getHealth", Times: gcefake.Always, Status: http.StatusNotFound, Reason: "notFound"})
	whileBusy(t, func() error { return p.Drain(t.Context(), checked, ids) })
	assert.Empty(t, cloud.GroupMembers(zoneA, "web"))
}

func TestReturningVMIsNotImpairedByItsFirstChecks(t *testing.T) {
	cloud, p, ids := inService(t, gcefake.Options{}, 1)
	whileBusy(t, func() error { return p.Drain(t.Context(), checked, ids) })
	marked := time.Now()
	cloud.SetSick(every)
	time.Sleep(time.Second) // the lagging list below shows a moment within this
	requireClass(t, sdk.Busy, p.Finish(t.Context(), checked, ids))
	assert.Empty(t, impaired(t, start(t, settingsFor(cloud, zoneA))))

	p.listLag = time.Minute
	cloud.SetListLag(time.Since(marked))
	assert.Empty(t, impaired(t, p), "while lists still show its mark")
}

func TestNewcomerDoesNotWaitForAnothersDrain(t *testing.T) {
	cloud, p, old := inService(t, gcefake.Options{DrainTime: time.Hour}, 1)
	ids := create(t, p, scalerLaunch(1, checked))
	cloud.SetSick(only(ids[0]))
	requireClass(t, sdk.Busy, p.Finish(t.Context(), checked, ids))
	requireClass(t, sdk.Busy, p.Drain(t.Context(), checked, old))
	cloud.SetSick(nil)
	require.NoError(t, p.Finish(t.Context(), checked, ids))
}

func TestReconfigureAttachesBeforeItDetaches(t *testing.T) {
	cloud, p, ids := inService(t, gcefake.Options{}, 2)
	requireClass(t, sdk.Invalid, p.Reconfigure(t.Context(), checked, behind("mistyped"), ids))
	require.Empty(t, cloud.Events(gcefake.Leaving))

	from := checked
	for _, step := range []struct {
		to              Template
		web, next, sick int
	}{
		{behind("web", "web"), 2, 0, 2},
		{behind("web"), 2, 0, 0},
		{behind("next"), 0, 2, 0},
		{checked, 2, 0, 2},
		{small, 0, 0, 0},
		{checked, 2, 0, 2},
	} {
		for range 2 {
			whileBusy(t, func() error { return p.Reconfigure(t.Context(), from, step.to, append(ids, zoneA+"-1")) })
		}
		assert.Len(t, cloud.GroupMembers(zoneA, "web"), step.web)
		assert.Len(t, cloud.GroupMembers(zoneA, "next"), step.next)
		cloud.SetSick(every)
		assert.Len(t, impaired(t, p), step.sick)
		cloud.SetSick(nil)
		from = step.to
	}
	assert.Empty(t, cloud.Events(gcefake.Deleting))
}

func TestReconfigureIsUndoneOnlyOnceItHasDrained(t *testing.T) {
	_, p, ids := inService(t, gcefake.Options{DrainTime: time.Hour}, 1)
	requireClass(t, sdk.Busy, p.Reconfigure(t.Context(), checked, small, ids))
	requireClass(t, sdk.Busy, p.Reconfigure(t.Context(), small, checked, ids))
}

func TestVMsMoveBetweenBackendsOneAfterAnother(t *testing.T) {
	cloud, p, ids := inService(t, gcefake.Options{DrainTime: 50 * time.Millisecond}, 4)
	cloud.AddBackendService("next", "next")
	to := behind("next", "next")

	cloud.SetSick(every)
	for range 2 {
		for _, part := range [][]string{ids, ids[2:], ids[:2]} { // as the core splits a batch that takes long
			requireClass(t, sdk.Busy, p.Reconfigure(t.Context(), checked, to, part))
		}
	}
	assert.Len(t, cloud.GroupMembers(zoneA, "web"), 3, "while the new balancer takes none")

	cloud.SetSick(nil)
	whileBusy(t, func() error { return p.Reconfigure(t.Context(), checked, to, ids) })
	assert.Empty(t, cloud.GroupMembers(zoneA, "web"))
	assert.Len(t, cloud.GroupMembers(zoneA, "next"), 4)
	out := 0
	for _, event := range cloud.Events(gcefake.Leaving, gcefake.Joined)[4:] {
		out += map[gcefake.EventKind]int{gcefake.Leaving: 1, gcefake.Joined: -1}[event.Kind]
		assert.LessOrEqual(t, out, 1, "VMs in neither group")
	}
}

func TestCallsForSeveralZonesMoveOneVMAtATime(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{DrainTime: 50 * time.Millisecond, CheckTime: 100 * time.Millisecond})
	addBalancers(cloud)
	cloud.AddBackendService("next", "next")
	var ids []string
	for _, zone := range []string{zoneA, zoneA, zoneB} {
		placed := checked
		placed.Zone = zone
		ids = append(ids, create(t, p, scalerLaunch(1, placed))...)
	}
	whileBusy(t, func() error { return p.Finish(t.Context(), checked, ids) })

	require.EventuallyWithT(t, func(collect *assert.CollectT) {
		var calls errgroup.Group
		for _, id := range ids { // as the core does for members
			calls.Go(func() error { return p.Reconfigure(t.Context(), checked, behind("next", "next"), []string{id}) })
		}
		require.NoError(collect, calls.Wait())
	}, time.Minute, 10*time.Millisecond)
	out, events := 0, cloud.Events(gcefake.Leaving, gcefake.Serving)
	require.Len(t, events, 9)
	for _, event := range events[3:] {
		out += map[gcefake.EventKind]int{gcefake.Leaving: 1, gcefake.Serving: -1}[event.Kind]
		assert.LessOrEqual(t, out, 1, "VMs that no balancer uses")
	}
}
