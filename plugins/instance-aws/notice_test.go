package aws_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk/instance"
)

// redelivery is how long the plugin has a message hidden.
const redelivery = 10 * time.Second

var spot = with(func(t *aws.Template) { t.Spot = new(true) })

type notices = map[string]instance.Notice

func termination(at time.Time) instance.Notice {
	return instance.Notice{Kind: instance.Termination, At: at}
}

func advice(at time.Time) instance.Notice { return instance.Notice{Kind: instance.Advice, At: at} }

func (r *rig) notices() notices {
	return lo.FilterSliceToMap(r.list(cluster), func(i instance.Instance) (string, instance.Notice, bool) {
		return i.ID, i.Notice, i.Notice.Kind != ""
	})
}

// attachQueue is attachRig for a provider that reads the queue.
func attachQueue(t testing.TB, cloud *ec2fake.Cloud, listLag time.Duration) *rig {
	settings := aws.Settings{Region: ec2fake.Region, Endpoint: cloud.URL, ListLag: listLag, NoticeQueueURL: ec2fake.Queue}
	return &rig{provider: connect(t, settings), t: t, cloud: cloud}
}

func TestScheduledEventsAreNotices(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 6)
	soon := time.Date(2130, 1, 2, 3, 0, 0, 0, time.UTC)
	later := soon.Add(time.Hour)
	for i, events := range [][]ec2fake.Event{
		{{Code: "instance-retirement", NotBefore: soon}},
		{{Code: "system-reboot", NotBefore: soon}, {Code: "instance-stop", NotBefore: later}},
		{{Code: "instance-reboot", NotBefore: later}, {Code: "system-maintenance", NotBefore: soon}},
		{{Code: "instance-stop", Description: "[Completed] Degraded hardware"}},
		{{Code: "instance-retirement", Description: "[Canceled] Degraded hardware"}},
	} {
		for _, event := range events {
			r.cloud.Schedule(ids[i], event)
		}
	}
	require.Equal(t, notices{ids[0]: termination(soon), ids[1]: termination(later), ids[2]: {Kind: instance.Maintenance, At: soon}}, r.notices())
	require.Empty(t, r.impaired())
	require.Empty(t, r.cloud.Calls("DescribeSpotInstanceRequests", "ReceiveMessage"), "on-demand instances cost no further call")
}

func TestSpotNoticeOutlivesItsInstance(t *testing.T) {
	r := newRig(t, ec2fake.Options{PageSize: 5})
	ids := r.create(spot, 3)
	due := r.cloud.Warn(ids[0])
	require.Equal(t, notices{ids[0]: termination(due)}, r.notices())

	r.cloud.Advance(time.Minute)
	r.cloud.Interrupt(ids[0])
	r.cloud.Interrupt(ids[1])
	require.NoError(t, r.Destroy(t.Context(), ids[2:]))
	unannounced := r.cloud.Instances()[1].ShutdownAt.UTC().Truncate(time.Second)
	require.Equal(t, notices{ids[0]: termination(due), ids[1]: termination(unannounced)}, r.notices())
}

func TestListNeedsNoPermissionForNotices(t *testing.T) {
	t.Parallel()
	r := attachQueue(t, ec2fake.Start(t, ec2fake.Options{}), 0)
	r.create(spot, 2)
	r.cloud.Inject(ec2fake.Fault{Action: "DescribeSpotInstanceRequests", Status: http.StatusForbidden, Code: "UnauthorizedOperation"})
	r.cloud.Inject(ec2fake.Fault{Action: "ReceiveMessage", Status: http.StatusForbidden, Code: "AccessDenied"})
	require.Len(t, r.list(cluster), 2)
	require.Len(t, r.list(cluster), 2)
	require.Len(t, r.cloud.Calls("DescribeSpotInstanceRequests"), 1, "a denied call is not repeated at every poll")
}

func TestQueuedNoticesAreInTheNextListAndSurviveFailovers(t *testing.T) {
	t.Parallel()
	cloud := ec2fake.Start(t, ec2fake.Options{ListLag: time.Minute})
	first := attachQueue(t, cloud, lag)
	ids := first.create(with(func(t *aws.Template) { t.Spot, t.Tags = new(true), manyTags(43) }), 12)
	cloud.Advance(time.Minute)
	want := notices{}
	for _, id := range ids {
		want[id] = advice(cloud.Advise(id))
	}
	want[ids[0]] = termination(cloud.Warn(ids[0]))
	require.Equal(t, want, first.notices())
	require.Equal(t, want, first.notices(), "while the messages are hidden and the tags lag")

	cloud.Advance(redelivery)
	second := attachQueue(t, cloud, lag)
	require.Equal(t, want, second.notices(), "from the queue, since the tags still lag")

	cloud.Advance(time.Minute)
	require.Equal(t, want, second.notices())
	require.Zero(t, cloud.Queued())
	third := attachQueue(t, cloud, lag)
	require.Equal(t, want, third.notices(), "from the tags")
	require.NotContains(t, third.get(ids[0]).Tags, "remuda-notice")

	want[ids[1]] = termination(cloud.Warn(ids[1]))
	cloud.Advise(ids[2])
	require.Equal(t, want, third.notices(), "a warning replaces advice, and more advice changes nothing")
}

func TestNoticeThatCannotBeTaggedStaysInTheQueue(t *testing.T) {
	t.Parallel()
	r := attachQueue(t, ec2fake.Start(t, ec2fake.Options{}), 0)
	id := r.create(spot, 1)[0]
	r.cloud.Inject(ec2fake.Fault{Action: "CreateTags", Status: http.StatusBadRequest, Code: "TagLimitExceeded"})
	want := notices{id: advice(r.cloud.Advise(id))}
	for range 3 {
		require.Equal(t, want, attachQueue(t, r.cloud, 0).notices())
		r.cloud.Advance(redelivery)
	}
}

func TestQueueKeepsOnlyWhatMayBeOurs(t *testing.T) {
	t.Parallel()
	cloud := ec2fake.Start(t, ec2fake.Options{ListLag: time.Minute})
	r := attachQueue(t, cloud, lag)
	young := r.create(spot, 1)[0]
	at := cloud.Advise(young)
	cloud.Send("not JSON")
	cloud.Send(`{"detail-type": "EC2 Instance State-change Notification", "detail": {"instance-id": "` + young + `"}}`)
	cloud.Send(`{"detail-type": "EC2 Instance Rebalance Recommendation", "time": "2020-01-01T00:00:00Z", "detail": {"instance-id": "` + absent + `"}}`)

	r.list(instance.Filter{})
	r.list(instance.Filter{IDs: []string{young}, Tags: cluster.Tags})
	require.Empty(t, cloud.Calls("ReceiveMessage"), "only the list of the cluster can tell whose a message is")
	require.Empty(t, r.notices())
	require.Equal(t, 1, cloud.Queued())
	cloud.Advance(time.Minute)
	require.Equal(t, notices{young: advice(at)}, attachQueue(t, cloud, lag).notices())
}

func TestNoticeEndsWithTheRunThatItWasFor(t *testing.T) {
	t.Parallel()
	r := attachQueue(t, ec2fake.Start(t, ec2fake.Options{}), 0)
	ids := r.create(basic, 1)
	r.cloud.Advise(ids[0])
	require.Len(t, r.notices(), 1)
	r.cloud.Stop(ids[0])
	r.cloud.Advance(time.Hour)
	require.NoError(t, r.PowerOn(t.Context(), ids))
	require.Empty(t, r.notices())
	require.Zero(t, r.cloud.Queued())
}
