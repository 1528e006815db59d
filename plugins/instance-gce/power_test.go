package gce

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-gce/gcefake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const absent = zoneA + "-1"

func warmLaunch(count int, template Template) instance.Launch[Template] {
	launch := scalerLaunch(count, template)
	launch.Tags[instance.TagWarming] = "true"
	return launch
}

func statuses(cloud *gcefake.Cloud) []string {
	return lo.Map(cloud.VMs(), func(vm gcefake.VM, _ int) string { return vm.Status })
}

// createFrom makes a VM over an instance template with the given properties.
func createFrom(t *testing.T, cloud *gcefake.Cloud, p *provider, properties string) gcefake.VM {
	t.Helper()
	cloud.AddTemplate("special", properties)
	create(t, p, scalerLaunch(1, with(func(t *Template) { t.InstanceTemplate = "special" })))
	return lo.LastOrEmpty(cloud.VMs())
}

func TestWarmVMSeesItsMarkUntilItIsStarted(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{OperationTime: 20 * time.Millisecond})
	ids := create(t, p, warmLaunch(2, with(func(t *Template) { t.StartupScript = "serve" })))
	require.NoError(t, p.PowerOn(t.Context(), ids))
	warm := cloud.VMs()[0]
	require.Equal(t, map[string]string{"startup-script": "serve", "remuda-warming": "true"}, warm.Metadata, "a running VM is left alone")

	require.NoError(t, p.PowerOff(t.Context(), existing(cloud)[:1]))
	require.NoError(t, p.Suspend(t.Context(), append(ids, absent, "nonsense")))
	require.Equal(t, []string{"TERMINATED", "SUSPENDED"}, statuses(cloud))
	require.NoError(t, p.PowerOn(t.Context(), append(ids, absent)))
	require.Equal(t, []string{"RUNNING", "RUNNING"}, statuses(cloud))
	woken := cloud.Events(gcefake.Waking)
	require.Len(t, woken, 2)
	for _, event := range woken {
		assert.Equal(t, map[string]string{"startup-script": "serve"}, event.VM.Metadata)
		assert.Equal(t, lo.OmitByKeys(warm.Labels, []string{instance.TagWarming}), event.VM.Labels)
	}
}

func TestPowerOnStartsNoneWhileOneIsStopping(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, warmLaunch(2, small))
	require.NoError(t, p.PowerOff(t.Context(), ids[:1]))
	cloud.SetStopTime(time.Hour)
	require.NoError(t, p.PowerOff(t.Context(), ids))
	requireClass(t, sdk.Busy, p.PowerOn(t.Context(), ids))
	assert.ElementsMatch(t, []string{"TERMINATED", "STOPPING"}, statuses(cloud))
}

func TestStartHasAClassOnlyIfItStartedNone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		room, started int
		fault         gcefake.Fault
		class         sdk.Class
	}{
		"no stock":         {room: 0, class: sdk.NoCapacity},
		"stock for one":    {room: 1, started: 1, class: sdk.Unknown},
		"a lost reply":     {room: 0, fault: gcefake.Fault{Method: "instances.start", LoseReply: true}, class: sdk.Unknown},
		"one is throttled": {room: 3, started: 2, fault: gcefake.Fault{Method: "instances.start", Status: 403, Reason: "rateLimitExceeded"}, class: sdk.Unknown},
		"the mark stays":   {room: 3, fault: gcefake.Fault{Method: "instances.setMetadata", Times: 3, Status: 412, Reason: "conditionNotMet"}, class: sdk.Busy},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cloud, p := setup(t, gcefake.Options{})
			ids := create(t, p, warmLaunch(3, small))
			require.NoError(t, p.PowerOff(t.Context(), ids))
			cloud.SetCapacity(zoneA, c.room)
			cloud.Inject(c.fault)
			requireClass(t, c.class, p.PowerOn(t.Context(), ids))
			assert.Equal(t, c.started, lo.Count(statuses(cloud), "RUNNING"))
		})
	}
}

func TestInheritedHardware(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	const localSSD = `{"disks": [{"type": "SCRATCH"}]}`
	require.NoError(t, p.PowerOff(t.Context(), []string{createFrom(t, cloud, p, localSSD).ID()}))
	require.NoError(t, p.Suspend(t.Context(), []string{createFrom(t, cloud, p, localSSD).ID()}))
	err := p.Suspend(t.Context(), []string{createFrom(t, cloud, p, `{"guestAccelerators": [{}]}`).ID()})
	requireClass(t, sdk.Invalid, err)
	assert.ErrorContains(t, err, "GPU")
	assert.Equal(t, []string{"TERMINATED", "SUSPENDED", "RUNNING"}, statuses(cloud))
}

func TestRebootResetsOnlyRunningVMs(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(2, small))
	require.NoError(t, p.PowerOff(t.Context(), ids[:1]))
	require.NoError(t, p.Reboot(t.Context(), append(ids, absent)))
	resets := cloud.Events(gcefake.Reset)
	require.Len(t, resets, 1)
	assert.Equal(t, ids[1], resets[0].VM.ID())
	assert.Len(t, cloud.Events(gcefake.Stopped), 1)
}

func TestValidateRefusesOnlyTheUseThatIsRuledOut(t *testing.T) {
	stop, suspend := instance.Use{PowerOff: true}, instance.Use{PowerOff: true, Suspend: true}
	for _, machineType := range strings.Fields("a2-highgpu-1g g2-standard-4 c3-highcpu-192-metal m3-ultramem-32 n2-highmem-32 n2-standard-64 n2-custom-32-262144") {
		template := with(func(t *Template) { t.MachineType = machineType })
		requireField(t, "machine_type", template.Validate(suspend))
		assert.NoError(t, template.Validate(stop), machineType)
	}
	for _, machineType := range strings.Fields("e2-micro g1-small n1-highmem-32 n2-standard-48 n2-highcpu-96 custom-4-8192 c3-standard-8-lssd") {
		assert.NoError(t, with(func(t *Template) { t.MachineType = machineType }).Validate(suspend), machineType)
	}
	full := map[string]string{"a": strings.Repeat("x", maxMetadataValue), "b": strings.Repeat("x", maxMetadataValue-3)}
	for _, metadata := range []map[string]string{{"remuda-warming": "no"}, full} {
		template := with(func(t *Template) { t.Metadata = metadata })
		requireField(t, "metadata", template.Validate(stop))
		assert.NoError(t, template.Validate(instance.Use{Reboot: true}))
	}
}

func TestLogsAreTheEndOfTheSerialPort(t *testing.T) {
	t.Parallel()
	cloud, p := setup(t, gcefake.Options{})
	ids := create(t, p, scalerLaunch(1, small))
	logs := func(id string) string { return string(lo.Must(p.Logs(t.Context(), id))) }
	cloud.Print(cloud.VMs()[0], strings.Repeat(".", 2*instance.MaxLogBytes)+"panic\n")
	assert.Len(t, logs(ids[0]), instance.MaxLogBytes)
	assert.True(t, strings.HasSuffix(logs(ids[0]), ".panic\n"))

	require.NoError(t, p.PowerOff(t.Context(), ids))
	assert.Empty(t, logs(ids[0])+logs(absent)+logs("nonsense"))
	cloud.Inject(gcefake.Fault{Method: "instances.getSerialPortOutput", Status: http.StatusForbidden, Reason: "forbidden"})
	_, err := p.Logs(t.Context(), ids[0])
	requireClass(t, sdk.Denied, err)
}
