package gce

import (
	"net/http"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk/instance"
)

type notices = map[string]instance.Notice

func noticesOf(t *testing.T, p *provider, filter instance.Filter) notices {
	return lo.FilterSliceToMap(list(t, p, filter), func(i instance.Instance) (string, instance.Notice, bool) {
		return i.ID, i.Notice, i.Notice.Kind != ""
	})
}

func TestMaintenanceIsANoticeOnlyIfItInterrupts(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	at, want := time.Date(2130, 1, 2, 3, 0, 0, 0, time.UTC), notices{}
	for scheduling, kind := range map[string]instance.NoticeKind{
		`{}`:                                 "",
		`{"onHostMaintenance": "MIGRATE"}`:   "",
		`{"onHostMaintenance": "TERMINATE"}`: instance.Maintenance,
		`{"onHostMaintenance": "TERMINATE", "automaticRestart": false}`: instance.Termination,
	} {
		vm := createFrom(t, cloud, p, `{"scheduling": `+scheduling+`}`)
		cloud.ScheduleMaintenance(vm, at)
		if kind != "" {
			want[vm.ID()] = instance.Notice{Kind: kind, At: at}
		}
	}
	assert.Equal(t, want, noticesOf(t, p, ofCluster))
}

func TestPreemptedVMCarriesItsTermination(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	create(t, p, scalerLaunch(2, with(func(t *Template) { t.Spot = new(true) })))
	deleted, destroyed := cloud.VMs()[0], cloud.VMs()[1]
	stopped := createFrom(t, cloud, p, `{"scheduling": {"provisioningModel": "SPOT"}}`)
	before := cloud.Calls("zoneOperations.list")
	require.Empty(t, noticesOf(t, p, ofCluster))
	require.Equal(t, before, cloud.Calls("zoneOperations.list"), "running VMs cost no further call")

	want := notices{
		deleted.ID(): {Kind: instance.Termination, At: cloud.Preempt(deleted)},
		stopped.ID(): {Kind: instance.Termination, At: cloud.Preempt(stopped)},
	}
	require.NoError(t, p.Destroy(t.Context(), []string{destroyed.ID()}))
	cloud.Inject(gcefake.Fault{Method: "zoneOperations.list", Status: http.StatusServiceUnavailable, Reason: "backendError"})
	require.Len(t, list(t, p, ofCluster), 3, "the list does without")
	for range 3 {
		assert.Equal(t, want, noticesOf(t, p, ofCluster))
	}
	assert.Equal(t, before+2, cloud.Calls("zoneOperations.list"), "the answer is remembered")

	delete(want, deleted.ID())
	assert.Equal(t, want, noticesOf(t, start(t, settingsFor(cloud, zoneA)), ofCluster), "after a failover")
	assert.Equal(t, want, noticesOf(t, p, instance.Filter{IDs: []string{stopped.ID()}}))

	require.NoError(t, p.PowerOn(t.Context(), []string{stopped.ID()}))
	require.NoError(t, p.PowerOff(t.Context(), []string{stopped.ID()}))
	assert.NotContains(t, noticesOf(t, p, ofCluster), stopped.ID(), "it has run since")
}
