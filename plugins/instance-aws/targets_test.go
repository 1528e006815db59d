package aws_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
)

func behind(groups ...string) aws.Template {
	return with(func(t *aws.Template) { t.TargetGroupARNs = groups })
}

func TestFinishAndDrainAreFreeWhenNotNeeded(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 2)
	before := len(r.cloud.Calls())
	require.NoError(t, r.Finish(t.Context(), basic, ids))
	require.NoError(t, r.Drain(t.Context(), basic, ids))
	require.Len(t, r.cloud.Calls(), before)
}

func TestTargetsAreAwaitedInAndOutOfService(t *testing.T) {
	r := newRig(t, ec2fake.Options{BootTime: time.Minute, CheckTime: time.Minute, DrainTime: 10 * time.Minute})
	web := behind(ec2fake.TargetGroup, ec2fake.OtherTargetGroup)
	ids := r.create(web, 3)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, ids), "not in a running state")

	r.cloud.Advance(time.Minute)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, ids), "registering")
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, ids), "target group web: initial")
	r.cloud.Advance(time.Minute)
	require.NoError(t, r.Finish(t.Context(), web, ids))
	require.Len(t, r.cloud.Targets(), 6)

	for range 2 {
		requireClass(t, sdk.Busy, r.Drain(t.Context(), web, ids[:2]), "draining")
		r.cloud.Advance(5 * time.Minute)
	}
	require.NoError(t, r.Drain(t.Context(), web, ids[:2]))
	for _, target := range r.cloud.Targets() {
		require.Equal(t, target.InstanceID == ids[2], target.DeregisteredAt.IsZero())
	}
}

func TestFinishUndoesDrain(t *testing.T) {
	r := newRig(t, ec2fake.Options{DrainTime: time.Hour})
	web := behind(ec2fake.TargetGroup)
	ids := r.create(web, 1)
	r.finish(web, ids)
	requireClass(t, sdk.Busy, r.Drain(t.Context(), web, ids))
	r.finish(web, ids)
	require.Len(t, r.cloud.Targets(), 2)
	require.Zero(t, r.cloud.Targets()[1].DeregisteredAt)
}

func TestOnlyATargetThatGetsTrafficIsInService(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 1)
	r.finish(behind(ec2fake.UncheckedTargetGroup), ids)

	unused := behind(ec2fake.UnusedTargetGroup)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), unused, ids))
	requireClass(t, sdk.Busy, r.Finish(t.Context(), unused, ids), "Target.NotInUse")
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), behind(ec2fake.UnusedTargetGroup, ec2fake.TargetGroup+"0"), ids), "TargetGroupNotFound")
}

func TestUnhealthyTargetMakesTheCoreSplitItsBatch(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	web := behind(ec2fake.TargetGroup)
	ids := r.create(web, 3)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, ids))
	r.cloud.FailHealthChecks(ids[0])

	requireClass(t, sdk.Unknown, r.Finish(t.Context(), web, ids), ids[0])
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, ids[:1]), "unhealthy")
	require.NoError(t, r.Finish(t.Context(), web, ids[1:]))
}

func TestDeadAndAbsentAreDrainedAtOnce(t *testing.T) {
	r := newRig(t, ec2fake.Options{DrainTime: time.Hour})
	web := behind(ec2fake.TargetGroup)
	ids := r.create(web, 3)
	r.finish(web, ids[:2])
	r.cloud.Stop(ids[0])
	r.cloud.Interrupt(ids[1])

	require.NoError(t, r.Drain(t.Context(), web, append(ids, "i-ffffffffffffffff0")))
	require.NotZero(t, r.cloud.Targets()[0].DeregisteredAt)
	require.NoError(t, r.Drain(t.Context(), behind(ec2fake.TargetGroup+"0"), ids), "the target group is deleted")
}
