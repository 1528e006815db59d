package aws_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestAbsentIDsShieldNoOtherAndHarmNoOther(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 5)
	require.NoError(t, r.Destroy(t.Context(), nil))
	require.NoError(t, r.Destroy(t.Context(), []string{"i-ffffffffffffffff0", "nonsense"}))
	require.Equal(t, ids, r.liveIDs())

	batch := []string{ids[0], "i-ffffffffffffffff0", ids[1], ids[2], "nonsense"}
	require.NoError(t, r.Destroy(t.Context(), batch))
	require.Equal(t, ids[3:], r.liveIDs())
	require.NoError(t, r.Destroy(t.Context(), batch))
}

func TestProtectedInstanceHoldsUpNoOther(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := append(r.create(basic, 4), r.create(with(func(t *aws.Template) { t.SubnetID = ec2fake.SubnetB }), 2)...)
	protected := ids[1:2]
	r.cloud.Protect(protected[0], true)

	requireClass(t, sdk.Unknown, r.Destroy(t.Context(), ids), protected[0]+" has termination protection")
	require.Equal(t, protected, r.liveIDs())
	requireClass(t, sdk.Denied, r.Destroy(t.Context(), protected))

	r.cloud.Protect(protected[0], false)
	require.NoError(t, r.Destroy(t.Context(), protected))
	require.Empty(t, r.liveIDs())
}

func TestInstanceTooNewToBeKnownIsNotReportedDestroyed(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag})
	ids := r.create(basic, 2)
	requireClass(t, sdk.Busy, r.Destroy(t.Context(), ids), "too new")
	requireClass(t, sdk.Busy, r.Tag(t.Context(), ids[0], cluster.Tags))

	successor := attachRig(t, r.cloud, lag)
	requireClass(t, sdk.Busy, successor.Destroy(t.Context(), ids), "too new")
	requireClass(t, sdk.Busy, attachRig(t, r.cloud, lag).Tag(t.Context(), ids[0], cluster.Tags))

	r.cloud.Advance(lag)
	require.NoError(t, successor.Destroy(t.Context(), ids))
	require.Empty(t, r.liveIDs())
}

func TestUnknownInstanceIsGoneOnceTheLagHasPassed(t *testing.T) {
	t.Parallel()
	r := attachRig(t, ec2fake.Start(t, ec2fake.Options{}), 50*time.Millisecond)
	destroy := func() error { return r.Destroy(t.Context(), []string{"i-ffffffffffffffff0"}) }
	require.NoError(t, r.Destroy(t.Context(), []string{"nonsense"}), "no instance could have this ID")
	requireClass(t, sdk.Busy, destroy())
	untilDone(t, time.Minute, destroy)
}

func TestThrottledDestroyIsNotSplit(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	r.cloud.Inject(ec2fake.Fault{Action: "TerminateInstances", Status: http.StatusServiceUnavailable, Code: "RequestLimitExceeded"})
	requireClass(t, sdk.Throttled, r.Destroy(t.Context(), r.create(basic, 8)))
	require.Len(t, r.cloud.Calls("TerminateInstances"), 1)
}

func TestUnknownInstanceIsAbsentUnderAPolicyThatGoesByTags(t *testing.T) {
	r := newRig(t, ec2fake.Options{TagPolicy: true})
	const unknown = "i-ffffffffffffffff0"
	ctx, ids := t.Context(), r.create(basic, 2)
	batch := append([]string{unknown}, ids...)

	requireClass(t, sdk.Invalid, r.Tag(ctx, unknown, cluster.Tags), "no such instance")
	_, err := r.Logs(ctx, unknown)
	require.NoError(t, err)
	require.NoError(t, r.Drain(ctx, watching(ec2fake.TargetGroup), batch))
	require.NoError(t, r.Reboot(ctx, batch))
	require.NoError(t, r.PowerOff(ctx, batch))
	for _, i := range r.cloud.Live() {
		require.Equal(t, 1, i.Reboots)
		require.Len(t, i.Pauses, 1)
	}
	require.NoError(t, r.Destroy(ctx, batch))
	require.Empty(t, r.liveIDs())
}

func TestDenialIsNotTakenForAbsence(t *testing.T) {
	r := newRig(t, ec2fake.Options{TagPolicy: true, ListLag: lag})
	ids := r.create(basic, 1)
	requireClass(t, sdk.Busy, r.Destroy(t.Context(), ids), "too new")

	r.cloud.Advance(lag)
	r.deny("TerminateInstances")
	requireClass(t, sdk.Denied, r.Destroy(t.Context(), ids))
	r.deny("DescribeInstances")
	requireClass(t, sdk.Denied, r.Destroy(t.Context(), []string{"i-ffffffffffffffff0"}), "terminating")
}

func TestStopProtectionIsNamedAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 3)
	r.cloud.ProtectFromStop(ids[1])
	requireClass(t, sdk.Unknown, r.PowerOff(t.Context(), ids), ids[1]+" has stop protection")
	require.Equal(t, instance.Stopped, r.get(ids[2]).State)
	requireClass(t, sdk.Denied, r.Destroy(t.Context(), ids[1:2]), "has stop protection", "Modify its 'disableApiStop'")
}

func TestStuckTerminationIsForcedAfterItsTime(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 2)
	foreign := r.cloud.Add(map[string]string{instance.TagCluster: "other"})
	for _, id := range []string{ids[0], foreign} {
		r.cloud.Hang(id)
		require.NoError(t, r.Destroy(t.Context(), []string{id}))
	}
	listWith := func(after time.Duration) func() {
		successor := rig{provider: connect(t, aws.Settings{Region: ec2fake.Region, Endpoint: r.cloud.URL, ForceTerminateAfter: after}), t: t}
		return func() { successor.list(instance.Filter{}) }
	}
	for _, list := range []func(){listWith(0), listWith(time.Hour)} {
		list()
		list()
	}
	require.Len(t, r.liveIDs(), 3)

	list := listWith(time.Nanosecond)
	list()
	list()
	require.Equal(t, []string{ids[1], foreign}, r.liveIDs())
}
