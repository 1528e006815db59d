package aws_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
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
