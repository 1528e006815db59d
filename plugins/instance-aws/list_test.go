package aws_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func TestListFollowsAnInstanceThroughItsLife(t *testing.T) {
	r := newRig(t, ec2fake.Options{BootTime: time.Minute, StopTime: time.Hour})
	id := r.create(basic, 1)[0]
	require.Equal(t, instance.Pending, r.get(id).State)

	r.cloud.Advance(time.Minute)
	made := r.cloud.Live()[0]
	require.Equal(t, instance.Instance{
		ID: id, Name: "test-web", Address: made.Address, State: instance.Running, Tags: made.Tags,
		LaunchedAt: made.LaunchedAt.UTC().Truncate(time.Second), CPUs: 2, MemoryMB: 8192,
	}, r.get(id))

	r.cloud.Stop(id)
	require.Equal(t, instance.Stopped, r.get(id).State)
	require.Contains(t, r.get(id).Detail, "Client.InstanceInitiatedShutdown")

	require.NoError(t, r.Destroy(t.Context(), []string{id}))
	require.Equal(t, instance.Stopping, r.get(id).State)
	r.cloud.Advance(time.Hour)
	require.Equal(t, instance.Gone, r.get(id).State)
	require.Len(t, r.cloud.Calls("DescribeInstanceTypes"), 1, "sizes are remembered")
}

func TestListReadsPastEmptyPages(t *testing.T) {
	r := newRig(t, ec2fake.Options{PageSize: 5})
	ids := r.create(basic, 23)
	r.cloud.Add(nil)
	require.Equal(t, ids, idsOf(r.list(cluster)))
}

func TestListSurvivesAThrottledPage(t *testing.T) {
	r := newRig(t, ec2fake.Options{PageSize: 5})
	ids := r.create(basic, 12)
	r.cloud.Inject(ec2fake.Fault{Action: "DescribeInstances", After: 3, Times: 5, Status: http.StatusServiceUnavailable, Code: "RequestLimitExceeded"})
	require.Equal(t, ids, idsOf(r.list(cluster)))
}

func TestFailedListReturnsNoPart(t *testing.T) {
	for _, fault := range []ec2fake.Fault{{Action: "DescribeInstances", After: 3}, {Action: "DescribeInstanceStatus"}} {
		t.Run(fault.Action, func(t *testing.T) {
			r := newRig(t, ec2fake.Options{PageSize: 5})
			r.create(basic, 12)
			fault.Status, fault.Code = http.StatusServiceUnavailable, "Unavailable"
			r.cloud.Inject(fault)
			listed, err := r.List(t.Context(), cluster)
			requireClass(t, sdk.Unknown, err, "Unavailable")
			require.Empty(t, listed)
		})
	}
}

func TestListGoesOnWithoutSizes(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	id := r.create(basic, 1)[0]
	r.cloud.Inject(ec2fake.Fault{Action: "DescribeInstanceTypes", Status: http.StatusForbidden, Code: "UnauthorizedOperation"})
	require.Zero(t, r.get(id).MemoryMB)
	r.get(id)
	require.Len(t, r.cloud.Calls("DescribeInstanceTypes"), 1, "a failed look-up is not repeated at every poll")
}

func TestTagValuesAreNotPatterns(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := map[string]string{}
	for _, value := range []string{"a", "ab", "a*", "a?", `a\`, `a\*`, "A", ""} {
		ids[value] = r.cloud.Add(map[string]string{"k": value})
	}
	r.cloud.Add(nil)
	for value, id := range ids {
		require.Equal(t, []string{id}, idsOf(r.list(instance.Filter{Tags: map[string]string{"k": value}})), "%q", value)
	}
}

func TestListByIDsIgnoresUnknownOnes(t *testing.T) {
	for _, strict := range []bool{false, true} {
		t.Run(fmt.Sprint("strict filter ", strict), func(t *testing.T) {
			r := newRig(t, ec2fake.Options{StrictIDFilter: strict})
			ids := append(r.create(basic, 100), r.create(basic, 100)...)
			r.create(basic, 1)
			asked := append([]string{"i-ffffffffffffffff0", "nonsense", "*", ids[0]}, ids...)
			require.Equal(t, ids, idsOf(r.list(instance.Filter{IDs: asked, Tags: cluster.Tags})))
		})
	}
}

func TestForeignInstancesAreListedByNameAndCanBeAdopted(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	named, nameless := r.cloud.Add(map[string]string{"Name": "old-db"}), r.cloud.Add(nil)
	names := lo.Map(r.list(instance.Filter{}), func(i instance.Instance, _ int) string { return i.Name })
	require.Equal(t, []string{"old-db", nameless}, names)

	require.NoError(t, r.Tag(t.Context(), named, cluster.Tags))
	require.Equal(t, map[string]string{"Name": "old-db", instance.TagCluster: "test"}, r.cloud.Live()[0].Tags)
	requireClass(t, sdk.Invalid, r.Tag(t.Context(), "i-ffffffffffffffff0", cluster.Tags), "no such instance")
}

func TestStatusChecksImpair(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 4)
	r.cloud.Impair(ids[0], "system")
	r.cloud.Impair(ids[1], "instance")
	r.cloud.Impair(ids[2], "ebs")

	require.Equal(t, map[string]string{
		ids[0]: "system status check failed",
		ids[1]: "instance status check failed",
		ids[2]: "attached EBS status check failed",
	}, r.impaired())
}

func TestStatusOfAnUnknownIDDoesNotFailTheList(t *testing.T) {
	r := newRig(t, ec2fake.Options{PageSize: 5})
	ids := r.create(basic, 7)
	r.cloud.Impair(ids[6], "system")
	r.cloud.Inject(ec2fake.Fault{Action: "DescribeInstanceStatus", Times: 1, Status: http.StatusBadRequest, Code: "InvalidInstanceID.NotFound"})
	require.Equal(t, ids[6:], lo.Keys(r.impaired()))
}

func TestLargeFleetIsListedInFewCalls(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	var last string
	for range 2500 {
		last = r.cloud.Add(cluster.Tags)
	}
	r.cloud.Impair(last, "system")
	require.Equal(t, []string{last}, lo.Keys(r.impaired()))
	require.Len(t, r.cloud.Calls("DescribeInstances", "DescribeInstanceStatus"), 6)
}

// impaired returns the reasons by ID.
func (r *rig) impaired() map[string]string {
	return lo.FilterSliceToMap(r.list(cluster), func(i instance.Instance) (string, string, bool) { return i.ID, i.Detail, i.Impaired })
}
