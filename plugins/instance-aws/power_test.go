package aws_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const absent = "i-ffffffffffffffff0"

// warm launches instances for a pool, with every tag that the core may set.
func (r *rig) warm(template aws.Template, count int) []string {
	r.t.Helper()
	launch := newLaunch(template, count)
	launch.Tags[instance.TagWarming], launch.Tags[instance.TagPlacement], launch.Tags[instance.TagRevision] = "true", "a", "v1"
	started, err := r.Create(r.t.Context(), launch)
	require.NoError(r.t, err)
	return idsOf(started)
}

func (r *rig) states() []string {
	return lo.Map(r.cloud.Instances(), func(i ec2fake.Instance, _ int) string { return i.StateAt(r.cloud.Now()) })
}

func TestWarmInstanceSeesItsTagUntilItIsStarted(t *testing.T) {
	r := newRig(t, ec2fake.Options{StopTime: time.Minute})
	ids := r.warm(with(func(t *aws.Template) { t.Tags = manyTags(43) }), 2)
	r.create(basic, 1)
	made := r.cloud.Live()
	require.Equal(t, "enabled", made[0].Request.Get("MetadataOptions.InstanceMetadataTags"))
	require.False(t, made[2].Request.Has("MetadataOptions.InstanceMetadataTags"), "other launches are as they were")

	require.NoError(t, r.PowerOn(t.Context(), ids))
	require.Contains(t, r.get(ids[0]).Tags, instance.TagWarming, "a running instance is left alone")
	require.NoError(t, r.PowerOff(t.Context(), ids))
	require.NoError(t, r.PowerOff(t.Context(), ids))
	requireClass(t, sdk.Busy, r.PowerOn(t.Context(), ids), "still stopping")
	require.Contains(t, r.get(ids[0]).Tags, instance.TagWarming)

	r.cloud.Advance(time.Minute)
	require.NoError(t, r.PowerOn(t.Context(), ids))
	require.NoError(t, r.PowerOn(t.Context(), ids))
	require.Equal(t, instance.Running, r.get(ids[0]).State)
	require.Equal(t, lo.OmitByKeys(made[0].Tags, []string{instance.TagWarming}), r.cloud.Live()[0].Pauses[0].TagsAtStart)
	require.Len(t, r.cloud.Calls("StartInstances"), 1)
}

func TestPowerOnDoubtsAListThatLagsItsOwnStop(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag})
	ids := r.warm(basic, 1)
	r.cloud.Advance(lag)
	require.NoError(t, r.PowerOff(t.Context(), ids))
	requireClass(t, sdk.Busy, r.PowerOn(t.Context(), ids))
	r.cloud.Advance(lag)
	require.NoError(t, r.PowerOn(t.Context(), ids))
	require.Equal(t, []string{"running"}, r.states())
}

func TestStartHasAClassOnlyIfItStartedNone(t *testing.T) {
	for room, class := range []sdk.Class{sdk.NoCapacity, sdk.Unknown} {
		t.Run(string(class), func(t *testing.T) {
			r := newRig(t, ec2fake.Options{})
			ids := r.warm(basic, 3)
			require.NoError(t, r.PowerOff(t.Context(), ids))
			r.cloud.SetCapacity(ec2fake.SubnetA, false, room)
			requireClass(t, class, r.PowerOn(t.Context(), ids), "InsufficientInstanceCapacity")
			require.Equal(t, room, lo.Count(r.states(), "running"))
		})
	}
}

func TestNothingStartsWithItsTagOn(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.warm(basic, 1)
	require.NoError(t, r.PowerOff(t.Context(), ids))
	r.cloud.Inject(ec2fake.Fault{Action: "DeleteTags", Status: http.StatusForbidden, Code: "UnauthorizedOperation"})
	requireClass(t, sdk.Denied, r.PowerOn(t.Context(), ids))
	require.Empty(t, r.cloud.Calls("StartInstances"))
}

func TestPowerPassesOverWhatItCannotReach(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := append(r.create(basic, 3), absent, "nonsense")
	require.NoError(t, r.Destroy(t.Context(), ids[:1]))
	r.cloud.Stop(ids[1])

	require.NoError(t, r.Reboot(t.Context(), ids))
	require.Equal(t, []int{0, 0, 1}, lo.Map(r.cloud.Instances(), func(i ec2fake.Instance, _ int) int { return i.Reboots }))
	require.Equal(t, instance.Running, r.get(ids[2]).State)
	require.NoError(t, r.PowerOff(t.Context(), ids))
	require.Equal(t, []string{"terminated", "stopped", "stopped"}, r.states())
	require.NoError(t, r.PowerOn(t.Context(), nil))
	require.Equal(t, []string{"terminated", "stopped", "stopped"}, r.states(), "no IDs are not all IDs")
	require.NoError(t, r.PowerOn(t.Context(), ids))
	require.Equal(t, []string{"terminated", "running", "running"}, r.states())
}

func TestSuspendWaitsUntilTheGuestCanHibernate(t *testing.T) {
	r := newRig(t, ec2fake.Options{BootTime: time.Minute, HibernationSetup: time.Minute})
	ids, unable := r.warm(with(func(t *aws.Template) { t.Hibernation = true }), 2), r.warm(basic, 1)
	requireClass(t, sdk.Busy, r.Suspend(t.Context(), ids), "IncorrectInstanceState")
	r.cloud.Advance(time.Minute)
	requireClass(t, sdk.Busy, r.Suspend(t.Context(), ids), "not ready to hibernate")
	r.cloud.Advance(time.Minute)
	require.NoError(t, r.Suspend(t.Context(), ids))
	require.True(t, r.cloud.Live()[0].Pauses[0].Hibernated)
	require.Equal(t, instance.Stopped, r.get(ids[0]).State)
	requireClass(t, sdk.Invalid, r.Suspend(t.Context(), unable), "hibernation: ")
}

func TestValidateRefusesOnlyTheUseThatIsRuledOut(t *testing.T) {
	stop, suspend := instance.Use{PowerOff: true}, instance.Use{PowerOff: true, Suspend: true}
	for field, c := range map[string]struct {
		template aws.Template
		use      instance.Use
	}{
		"spot":        {spot, stop},
		"hibernation": {basic, suspend},
		"tags":        {with(func(t *aws.Template) { t.Tags = map[string]string{"cost centre": "7"} }), stop},
	} {
		require.Equal(t, []string{field}, faultyFields(c.template.Validate(c.use)))
		require.NoError(t, c.template.Validate(instance.Use{Reboot: true}), field)
	}
	able := with(func(t *aws.Template) { t.Hibernation, t.Tags = true, manyTags(43) })
	require.NoError(t, able.Validate(suspend))
	for _, edit := range []func(*aws.Template){func(t *aws.Template) { t.Spot = new(true) }, func(t *aws.Template) { t.InstanceType = "m7i.metal-24xl" }} {
		unable := able
		edit(&unable)
		require.Equal(t, []string{"hibernation"}, faultyFields(unable.Validate(instance.Use{})))
	}
}

func TestLogsOfAnyTypeInAnyState(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	logs := func(id string) string { return string(lo.Must(r.Logs(t.Context(), id))) }
	for _, kind := range []string{"t3.micro", ec2fake.XenType} {
		ids := r.create(with(func(t *aws.Template) { t.InstanceType = kind }), 1)
		require.Empty(t, logs(ids[0]))
		r.cloud.Print(ids[0], strings.Repeat(".", 100<<10)+"panic \xff\n")
		require.True(t, strings.HasSuffix(logs(ids[0]), ".panic \xff\n"), kind)
		require.NoError(t, r.Destroy(t.Context(), ids))
		require.Len(t, logs(ids[0]), 64<<10, kind)
	}
	require.Empty(t, logs(absent))
	r.cloud.Inject(ec2fake.Fault{Action: "GetConsoleOutput", Status: http.StatusForbidden, Code: "UnauthorizedOperation"})
	_, err := r.Logs(t.Context(), r.create(basic, 1)[0])
	requireClass(t, sdk.Denied, err)
}
