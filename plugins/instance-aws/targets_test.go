package aws_test

import (
	"fmt"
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
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), behind(ec2fake.UnusedTargetGroup, ec2fake.TargetGroup+"0"), ids), ec2fake.TargetGroup+"0: ", "TargetGroupNotFound")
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

func watching(groups ...string) aws.Template {
	return with(func(t *aws.Template) {
		for _, group := range groups {
			t.TargetGroups = append(t.TargetGroups, aws.TargetGroup{ARN: group, ReplaceUnhealthy: true})
		}
	})
}

func onPorts(ports ...int) aws.Template {
	return with(func(t *aws.Template) {
		for _, port := range ports {
			t.TargetGroups = append(t.TargetGroups, aws.TargetGroup{ARN: ec2fake.TargetGroup, Port: port})
		}
	})
}

// registered counts the registrations that are not leaving, by "NAME:PORT".
func (r *rig) registered() map[string]int {
	counts := map[string]int{}
	for _, target := range r.cloud.Targets() {
		if target.DeregisteredAt.IsZero() {
			counts[fmt.Sprint(strings.Split(target.Group, "/")[1], ":", target.Port)]++
		}
	}
	return counts
}

func (r *rig) reconfigure(from, to aws.Template, ids []string) {
	r.t.Helper()
	untilDone(r.t, time.Minute, func() error { return r.Reconfigure(r.t.Context(), from, to, ids) })
}

func TestTargetsJoinAndLeaveOnEachPort(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	web := onPorts(8080, 8081)
	ids := r.create(web, 2)
	r.finish(web, ids)
	require.Equal(t, map[string]int{"web:8080": 2, "web:8081": 2}, r.registered())
	untilDone(t, time.Minute, func() error { return r.Drain(t.Context(), web, ids) })
	require.Empty(t, r.registered())
}

func TestTargetHealthCountsFromServingUntilDrainedAndOnlyIfAsked(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	web := watching(ec2fake.TargetGroup)
	ids := r.create(web, 4)
	watched, well, unasked, starting := ids[0], ids[1], ids[2], ids[3]
	r.finish(web, []string{watched, well})
	r.finish(behind(ec2fake.TargetGroup), []string{unasked})
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, []string{starting}))
	for _, id := range []string{watched, unasked, starting} {
		r.cloud.FailHealthChecks(id)
	}

	successor := attachRig(t, r.cloud, 0)
	impaired := func() []string {
		return idsOf(lo.Filter(successor.list(cluster), func(i instance.Instance, _ int) bool { return i.Impaired }))
	}
	require.Equal(t, []string{watched}, impaired())
	require.Len(t, r.cloud.Calls("DescribeTargetHealth"), 5+1, "one call a list")
	require.Equal(t, "unhealthy in target group web", successor.get(watched).Detail)
	require.Equal(t, successor.get(unasked).Tags, successor.get(watched).Tags)

	// The verdict outlasts a drain. One that was well is not judged by its first checks when it returns.
	untilDone(t, time.Minute, func() error { return r.Drain(t.Context(), web, []string{watched, well}) })
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, []string{well}))
	r.cloud.FailHealthChecks(well)
	require.Equal(t, []string{watched}, impaired())
	r.finish(web, []string{watched})
	require.Empty(t, impaired())

	r.cloud.Inject(ec2fake.Fault{Action: "DescribeTargetHealth", Times: 1, Status: http.StatusBadRequest, Code: "TargetGroupNotFound"})
	require.Empty(t, impaired())
	r.deny("DescribeTargetHealth")
	_, err := successor.List(t.Context(), cluster)
	requireClass(t, sdk.Denied, err, ec2fake.TargetGroup)
}

func TestDrainedInstanceIsNotJudgedByATagThatListsStillShow(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag})
	web := watching(ec2fake.TargetGroup)
	ids := r.create(web, 1)
	r.cloud.Advance(lag)
	r.finish(web, ids)
	r.cloud.Advance(lag)
	untilDone(t, time.Minute, func() error { return r.Drain(t.Context(), web, ids) })
	requireClass(t, sdk.Busy, r.Finish(t.Context(), web, ids))
	r.cloud.FailHealthChecks(ids[0])
	require.False(t, r.get(ids[0]).Impaired)
}

func TestInstancesLeaveTheOldTargetGroupOnlyOnceTheyServeInTheNew(t *testing.T) {
	r := newRig(t, ec2fake.Options{CheckTime: time.Minute, DrainTime: time.Minute})
	from, to := behind(ec2fake.TargetGroup), watching(ec2fake.OtherTargetGroup)
	ids := r.create(from, 3)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), from, ids))
	r.cloud.Advance(time.Minute)
	r.cloud.Stop(ids[2])
	ids = append(ids, "i-ffffffffffffffff0")

	step := func() error { return attachRig(t, r.cloud, 0).Reconfigure(t.Context(), from, to, ids) }
	requireClass(t, sdk.Busy, step(), "registering")
	requireClass(t, sdk.Busy, step(), "initial")
	require.Equal(t, map[string]int{"web:80": 3, "admin:80": 2}, r.registered())
	r.cloud.Advance(time.Minute)
	requireClass(t, sdk.Busy, step(), "draining")
	r.cloud.Advance(time.Minute)
	require.NoError(t, step())
	require.Equal(t, map[string]int{"admin:80": 2}, r.registered())

	r.cloud.FailHealthChecks(ids[0])
	require.True(t, r.get(ids[0]).Impaired)
	r.reconfigure(to, behind(ec2fake.OtherTargetGroup), ids)
	require.False(t, r.get(ids[0]).Impaired)
}

func TestPortChangesInPlace(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	from := behind(ec2fake.TargetGroup)
	ids := r.create(from, 1)
	r.finish(from, ids)
	for _, step := range []struct{ port, registered, everMade int }{{80, 80, 1}, {8080, 8080, 2}, {0, 80, 3}} {
		r.reconfigure(from, onPorts(step.port), ids)
		require.Equal(t, map[string]int{fmt.Sprint("web:", step.registered): 1}, r.registered())
		require.Len(t, r.cloud.Targets(), step.everMade)
		from = onPorts(step.port)
	}
	r.reconfigure(from, basic, ids)
	require.Empty(t, r.registered())
}
