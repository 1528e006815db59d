package aws_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

var (
	stateful = with(func(t *aws.Template) {
		t.DataVolumes = []aws.DataVolume{{DeviceName: "/dev/sdf", Disk: aws.Disk{VolumeSize: 100, Encrypted: true}}}
	})
	memberDisk = map[string]string{instance.TagCluster: "test", instance.TagGroup: "web", instance.TagMember: "db-0", "remuda-device": "/dev/sdf"}
)

func (r *rig) createMember(template aws.Template, name string) []string {
	r.t.Helper()
	launch := newLaunch(template, 1)
	launch.Tags[instance.TagMember] = name
	started, err := r.Create(r.t.Context(), launch)
	require.NoError(r.t, err)
	return idsOf(started)
}

// serveAndGo takes an instance of a member through its life.
func (r *rig) serveAndGo(template aws.Template, name string) string {
	r.t.Helper()
	ids := r.createMember(template, name)
	r.finish(template, ids)
	require.NoError(r.t, r.Drain(r.t.Context(), template, ids))
	require.NoError(r.t, r.Destroy(r.t.Context(), ids))
	return ids[0]
}

// diskUsers returns, for each disk, the instances that have had it.
func (r *rig) diskUsers() [][]string {
	return lo.Map(r.cloud.Volumes(), func(v ec2fake.Volume, _ int) []string {
		return lo.Map(v.Attachments, func(a ec2fake.Attachment, _ int) string { return a.InstanceID })
	})
}

func TestDataVolumeIsCreatedOnceAndOutlivesEvenItsMember(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	first, other := r.serveAndGo(stateful, "db-0"), r.serveAndGo(stateful, "db-1")
	second := attachRig(t, r.cloud, 0).serveAndGo(stateful, "db-0")
	untilDone(t, time.Minute, func() error { return r.Retire(t.Context(), "test", "web", "db-0") })
	rejoined, otherAgain := r.serveAndGo(stateful, "db-0"), r.serveAndGo(stateful, "db-1")

	require.Equal(t, [][]string{{first, second}, {other, otherAgain}, {rejoined}}, r.diskUsers())
	require.False(t, lo.SomeBy(r.cloud.Volumes(), func(v ec2fake.Volume) bool { return v.Deleted }))
	require.Subset(t, r.cloud.Volumes()[0].Tags, memberDisk)
	requireParams(t, r.cloud.Volumes()[0].Request, map[string]string{"Size": "100", "VolumeType": "gp3", "Encrypted": "true", "AvailabilityZone": "us-east-1a"})
}

func TestDataVolumeThatListsHideIsNotCreatedAgain(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag})
	ids := append(r.createMember(stateful, "db-0"), r.createMember(stateful, "db-0")...)
	r.cloud.Advance(lag)
	r.cloud.Inject(ec2fake.Fault{Action: "CreateVolume", Times: 1, TakesEffect: true})
	requireClass(t, sdk.Unknown, r.Finish(t.Context(), stateful, ids[:1]))

	// Another process, another instance of the member, and even another size.
	larger := with(func(t *aws.Template) {
		t.DataVolumes = []aws.DataVolume{{DeviceName: "/dev/sdf", Disk: aws.Disk{VolumeSize: 200}}}
	})
	successor := attachRig(t, r.cloud, lag)
	for _, template := range []aws.Template{stateful, larger} {
		requireClass(t, sdk.Busy, successor.Finish(t.Context(), template, ids[1:]), "creating a disk")
	}
	r.cloud.Advance(lag)
	requireClass(t, sdk.Busy, successor.Finish(t.Context(), larger, ids[1:]), "attaching")
	require.Equal(t, [][]string{ids[1:]}, r.diskUsers())
}

func TestDataVolumeThatItsOwnerDeletedIsMadeAnew(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	first := r.serveAndGo(stateful, "db-0")
	r.cloud.DeleteVolume(r.cloud.Volumes()[0].ID)
	second := r.serveAndGo(stateful, "db-0")
	require.Equal(t, [][]string{{first}, {second}}, r.diskUsers())
}

func TestMemberIsNeverGivenAnEmptyDiskInDoubt(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	owner := lo.OmitByKeys(memberDisk, []string{"remuda-device"})
	adopted := r.cloud.Add(owner, r.cloud.AddVolume(ec2fake.SubnetA, owner))
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), stateful, []string{adopted}), "has another disk at /dev/sdf")

	ids := r.createMember(stateful, "db-0")
	r.cloud.AddVolume(ec2fake.SubnetB, memberDisk)
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), stateful, ids), "is in us-east-1b")
	r.cloud.AddVolume(ec2fake.SubnetA, memberDisk)
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), stateful, ids), "are all tagged")
	require.Empty(t, r.cloud.Calls("CreateVolume", "AttachVolume"))
}

func TestDataVolumeOfAnAdoptedMemberOutlivesIt(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := []string{r.cloud.Add(nil, r.cloud.AddVolume(ec2fake.SubnetA, memberDisk))}
	require.NoError(t, r.Drain(t.Context(), stateful, ids))
	require.NoError(t, r.Destroy(t.Context(), ids))
	require.False(t, r.cloud.Volumes()[0].Deleted)
}

func TestElasticIPPassesToASuccessorAndIsNeverTaken(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag, StopTime: time.Hour})
	member := r.over("NetworkInterface.1.DeviceIndex=0&NetworkInterface.2.DeviceIndex=1", func(t *aws.Template) { t.ElasticIP = r.cloud.AddAddress() })
	ids := r.create(member, 2)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), member, ids[:1]), "not listed")
	r.cloud.Advance(lag)
	require.NoError(t, r.Finish(t.Context(), member, ids[:1]))
	requireClass(t, sdk.Busy, r.Finish(t.Context(), member, ids[1:]), "Resource.AlreadyAssociated")

	r.cloud.Advance(lag)
	require.NoError(t, r.Finish(t.Context(), member, ids[:1]))
	require.NoError(t, r.Destroy(t.Context(), ids[:1]))
	requireClass(t, sdk.Busy, r.Finish(t.Context(), member, ids[1:]), "still associated with "+ids[0])
	r.cloud.Advance(time.Hour + lag)
	require.NoError(t, r.Finish(t.Context(), member, ids[1:]))
	require.Equal(t, ids, lo.Map(r.cloud.Addresses()[0].Associations, func(a ec2fake.Association, _ int) string { return a.InstanceID }))

	member.ElasticIP = "eipalloc-404"
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), member, ids[1:]), "elastic_ip: ")
}
