package gce

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestLaunchIsOneCallAndNeedsNoList(t *testing.T) {
	eachKind(t, func(t *testing.T, method string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{ListLag: time.Hour, PageSize: 2, OperationTime: 100 * time.Millisecond})
		ids := create(t, p, launch)
		assert.ElementsMatch(t, existing(cloud), ids)
		assert.Equal(t, 1, cloud.Calls(method))
		for _, created := range cloud.Events(gcefake.Created) {
			assert.Equal(t, launch.Tags, created.VM.Labels)
		}
	})
}

func TestLostReplyMakesNoDuplicate(t *testing.T) {
	for name, meanwhile := range map[string]func(*gcefake.Cloud){
		"remembered":           func(*gcefake.Cloud) {},
		"lists lag":            func(c *gcefake.Cloud) { c.SetListLag(5 * time.Minute) },
		"request ID forgotten": (*gcefake.Cloud).ForgetRequestIDs,
		"operations forgotten": (*gcefake.Cloud).ForgetOperations,
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(t *testing.T, method string, launch instance.Launch[Template]) {
				cloud, p := setup(t, gcefake.Options{})
				cloud.Inject(gcefake.Fault{Method: method, LoseReply: true})
				_, err := p.Create(t.Context(), launch)
				requireClass(t, sdk.Unknown, err)

				meanwhile(cloud)
				successor := start(t, settingsFor(cloud, zoneA, zoneB))
				ids := create(t, successor, launch)
				assert.ElementsMatch(t, existing(cloud), ids)
				assert.Len(t, cloud.Events(gcefake.Created), launch.Count)
			})
		})
	}
}

func TestRepeatIsUnknownWhileNothingShowsWhoHoldsItsNames(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{ListLag: time.Hour})
		create(t, p, launch)
		cloud.ForgetOperations()
		_, err := p.Create(t.Context(), launch)
		requireClass(t, sdk.Unknown, err)
		assert.Len(t, cloud.Events(gcefake.Created), launch.Count)
	})
}

func TestRepeatReturnsVMsThatAreGone(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{})
		ids := create(t, p, launch)
		require.NoError(t, p.Destroy(t.Context(), ids))
		cloud.ForgetRequestIDs()
		assert.ElementsMatch(t, ids, create(t, p, launch))
		assert.Empty(t, cloud.VMs())
	})
}

func TestRepeatStaysInItsZone(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{ListLag: time.Hour})
		ids := create(t, p, launch)
		assert.ElementsMatch(t, ids, create(t, start(t, settingsFor(cloud, zoneB, zoneA)), launch), "zones reordered")
		launch.Template.Zone = zoneA
		assert.ElementsMatch(t, ids, create(t, start(t, settingsFor(cloud, zoneB)), launch), "zone removed")
		assert.ElementsMatch(t, ids, existing(cloud))
	})
}

func TestTwoLeadersMakeOneLaunch(t *testing.T) {
	eachWay(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{OperationTime: 100 * time.Millisecond})
		var group errgroup.Group
		for range 4 {
			group.Go(func() error {
				made, err := p.Create(t.Context(), launch)
				assert.ElementsMatch(t, existing(cloud), idsOf(made))
				return err
			})
		}
		require.NoError(t, group.Wait())
		assert.Len(t, cloud.Events(gcefake.Created), launch.Count)
	})
}

func TestFailedPollIsNotAFailedCreate(t *testing.T) {
	eachKind(t, func(t *testing.T, _ string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{})
		throttle := gcefake.Fault{Method: "zoneOperations.get", Status: http.StatusForbidden, Reason: "rateLimitExceeded", Times: maxFailedPolls + 2}
		cloud.Inject(throttle)
		_, err := p.Create(t.Context(), launch)
		requireClass(t, sdk.Unknown, err)
		assert.ElementsMatch(t, existing(cloud), create(t, p, launch))

		cloud.ClearFaults()
		throttle.Times = 2
		cloud.Inject(throttle)
		create(t, p, scalerLaunch(1, small))
		assert.Len(t, cloud.VMs(), launch.Count+1)
	})
}

func TestRefusalsAreClassedAndNotRetried(t *testing.T) {
	eachWay(t, func(t *testing.T, method string, launch instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{})
		for i, refusal := range []struct {
			status int
			reason string
			want   sdk.Class
		}{
			{400, "invalid", sdk.Invalid},
			{404, "notFound", sdk.Invalid},
			{401, "authError", sdk.Denied},
			{403, "forbidden", sdk.Denied},
			{403, "rateLimitExceeded", sdk.Throttled},
			{429, "anything", sdk.Throttled},
			{403, "quotaExceeded", sdk.NoCapacity},
			{403, "GCE_QUOTA_EXCEEDED", sdk.NoCapacity},
			{503, "insufficientCapacity", sdk.NoCapacity},
			{500, "ZONE_RESOURCE_POOL_EXHAUSTED", sdk.NoCapacity},
			{400, "resourceNotReady", sdk.Busy},
			{500, "internalError", sdk.Unknown},
			{503, "backendError", sdk.Unknown},
		} {
			cloud.Inject(gcefake.Fault{Method: method, Status: refusal.status, Reason: refusal.reason})
			_, err := p.Create(t.Context(), launch)
			requireClass(t, refusal.want, err)
			require.ErrorContains(t, err, refusal.reason)
			require.Equal(t, i+1, cloud.Calls(method))
		}
		assert.Empty(t, cloud.Events())
	})
}

func TestLateFailureClosesTheToken(t *testing.T) {
	eachKind(t, func(t *testing.T, method string, _ instance.Launch[Template]) {
		cloud, p := setup(t, gcefake.Options{})
		for _, failure := range []struct {
			status int
			code   string
			want   sdk.Class
		}{
			{503, "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", sdk.NoCapacity},
			{403, "QUOTA_EXCEEDED", sdk.NoCapacity},
			{400, "EXTERNAL_RESOURCE_NOT_FOUND", sdk.Invalid},
			{403, "PERMISSIONS_ERROR", sdk.Invalid},
			{403, "RESOURCE_OPERATION_RATE_EXCEEDED", sdk.Busy},
			{503, "INTERNAL_ERROR", sdk.Busy},
		} {
			launch := scalerLaunch(2, small)
			if method == "instances.insert" {
				launch = memberLaunch("db-0", small)
			}
			cloud.Inject(gcefake.Fault{Method: method, Late: true, Status: failure.status, Reason: failure.code})
			for range 2 {
				made, err := p.Create(t.Context(), launch)
				requireClass(t, failure.want, err)
				require.ErrorContains(t, err, failure.code)
				require.Empty(t, made)
			}
		}
		assert.Empty(t, cloud.VMs())
	})
}

func TestConditionsAreToldApartByTheirMessage(t *testing.T) {
	eachWay(t, func(t *testing.T, method string, launch instance.Launch[Template]) {
		for message, want := range map[string]sdk.Class{
			"Specified reservation 'gpus' does not have available resources for the request.":    sdk.NoCapacity,
			"No available resources in specified reservations 'gpus'":                            sdk.NoCapacity,
			"Cannot insert instance, as it requires reservation to be in READY state.":           sdk.Busy,
			"Constraint constraints/compute.vmExternalIpAccess violated for project 1234567890.": sdk.Invalid,
		} {
			for _, late := range []bool{false, true} {
				cloud, p := setup(t, gcefake.Options{})
				cloud.Inject(gcefake.Fault{Method: method, Late: late, Status: http.StatusPreconditionFailed, Reason: "CONDITION_NOT_MET", Message: message})
				_, err := p.Create(t.Context(), launch)
				requireClass(t, want, err)
				require.ErrorContains(t, err, message)
			}
		}
	})
}

func TestPartialLaunchKeepsWhatItGot(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{OperationTime: 100 * time.Millisecond})
	cloud.SetCapacity(zoneA, 2)
	launch := scalerLaunch(5, small)
	for range 2 {
		made, err := p.Create(t.Context(), launch)
		requireClass(t, sdk.NoCapacity, err)
		assert.Len(t, made, 2)
		assert.ElementsMatch(t, existing(cloud), idsOf(made))
		cloud.SetCapacity(zoneA, 10) // the repeat must not fill the gap: the core has moved it elsewhere
	}
}

func TestLaunchIsCountedWithoutItsParts(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{TerseOperations: true, ListLag: time.Hour})
	launch := scalerLaunch(3, small)
	_, err := p.Create(t.Context(), launch)
	requireClass(t, sdk.Unknown, err)
	cloud.SetListLag(0)
	assert.ElementsMatch(t, existing(cloud), create(t, p, launch))
}

func TestMemberWaitsForItsAddressAndDisk(t *testing.T) {
	for name, template := range map[string]Template{
		"address": with(func(t *Template) { t.NetworkIP = "10.0.0.5" }),
		"disk":    with(func(t *Template) { t.Disks = []Disk{{Source: "data-0"}} }),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, p := setup(t, gcefake.Options{StopTime: time.Hour})
			cloud.AddDisk(zoneA, "data-0")
			require.NoError(t, p.Destroy(t.Context(), create(t, p, memberLaunch("10.0.0.5", template))))
			old := cloud.VMs()[0]
			assert.Equal(t, instance.Stopping, list(t, p, ofCluster)[0].State)

			_, err := p.Create(t.Context(), memberLaunch("10.0.0.5", template))
			requireClass(t, sdk.Busy, err)
			require.ErrorContains(t, err, old.Name, "it says what it waits for")

			cloud.Remove(old)
			create(t, p, memberLaunch("10.0.0.5", template))
			assert.Equal(t, old.Disks, cloud.VMs()[0].Disks)
			assert.Equal(t, template.NetworkIP != "", old.Address == cloud.VMs()[0].Address)
		})
	}
}

func TestMissingDiskTouchesNoOtherMember(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	create(t, p, memberLaunch("db-0", small))
	before := cloud.Events()
	_, err := p.Create(t.Context(), memberLaunch("db-1", with(func(t *Template) { t.Disks = []Disk{{Source: "lost"}} })))
	requireClass(t, sdk.Invalid, err)
	require.ErrorContains(t, err, "disks/lost")
	assert.Equal(t, before, cloud.Events())
}

func TestLaunchOutsideZonesIsRefused(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	_, err := p.Create(t.Context(), scalerLaunch(1, with(func(t *Template) { t.Zone = gcefake.FarZone })))
	requireClass(t, sdk.Invalid, err)
	assert.Empty(t, cloud.Events())
}

func TestManyLaunchesStayUnderTheBulkLimits(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{OperationTime: 300 * time.Millisecond})
	var group errgroup.Group
	for range 25 {
		group.Go(func() error {
			_, err := p.Create(t.Context(), scalerLaunch(2, small))
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.Equal(t, 25, cloud.Calls("instances.bulkInsert"))
}

func TestCallsEndWithTheirContext(t *testing.T) {
	for _, method := range []string{"instances.aggregatedList", "zoneOperations.list", "instances.bulkInsert", "zoneOperations.get"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			cloud, p := setup(t, gcefake.Options{})
			cloud.Inject(gcefake.Fault{Method: method, Hang: true})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := make(chan error, 1)
			go func() {
				_, err := p.List(ctx, ofCluster)
				if err == nil {
					_, err = p.Create(ctx, scalerLaunch(1, small))
				}
				result <- err
			}()
			require.Eventually(t, func() bool { return cloud.Calls(method) > 0 }, time.Minute, 10*time.Millisecond)
			cancel()
			err := <-result
			requireClass(t, sdk.Unknown, err)
			require.ErrorIs(t, err, context.Canceled)
		})
	}
}

func BenchmarkLaunchThousand(b *testing.B) {
	for b.Loop() {
		cloud, p := setup(b, gcefake.Options{})
		for batch := range slices.Chunk(make([]struct{}, 1000), maxBatch) {
			create(b, p, scalerLaunch(len(batch), small))
		}
		b.ReportMetric(float64(cloud.Calls("instances.bulkInsert")), "launches/op")
		b.ReportMetric(float64(cloud.Calls("")), "requests/op")
	}
}
