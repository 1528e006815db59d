package aws_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
)

func withVolumes(ids ...string) aws.Template {
	return with(func(t *aws.Template) {
		for n, id := range ids {
			t.Volumes = append(t.Volumes, aws.Volume{VolumeID: id, DeviceName: "/dev/sd" + string(rune('f'+n))})
		}
	})
}

func (r *rig) finish(template aws.Template, ids []string) {
	r.t.Helper()
	untilDone(r.t, time.Minute, func() error { return r.Finish(r.t.Context(), template, ids) })
}

func TestMemberKeepsAddressAndDiskThroughASlowTermination(t *testing.T) {
	r := newRig(t, ec2fake.Options{StopTime: time.Hour, AddressHold: time.Minute})
	member := withVolumes(r.cloud.AddVolume(ec2fake.SubnetA))
	member.PrivateIP = "127.1.0.10"
	old := r.create(member, 1)
	r.finish(member, old)
	require.NoError(t, r.Drain(t.Context(), member, old))
	require.NoError(t, r.Destroy(t.Context(), old))

	for _, wait := range []time.Duration{time.Hour, time.Minute} {
		_, err := r.Create(t.Context(), newLaunch(member, 1))
		requireClass(t, sdk.Busy, err, "127.1.0.10")
		r.cloud.Advance(wait)
	}
	successor := r.create(member, 1)
	r.finish(member, successor)

	require.Equal(t, "127.1.0.10", r.get(successor[0]).Address)
	disk := r.cloud.Volumes()[0]
	require.False(t, disk.Deleted)
	require.Len(t, disk.Attachments, 2)
	require.Equal(t, successor[0], disk.Attachments[1].InstanceID)
}

func TestHeldDiskIsAwaitedAndItsHolderNamed(t *testing.T) {
	r := newRig(t, ec2fake.Options{StopTime: time.Hour})
	member := withVolumes(r.cloud.AddVolume(ec2fake.SubnetA))
	member.TargetGroupARNs = []string{ec2fake.TargetGroup}
	old := r.create(member, 1)
	r.finish(member, old)
	require.NoError(t, r.Destroy(t.Context(), old))

	successor := r.create(member, 1)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), member, successor), "still attached to "+old[0])
	require.Len(t, r.cloud.Targets(), 1, "no traffic before the disk")

	r.cloud.Advance(time.Hour)
	r.finish(member, successor)
}

func TestAttachResumesAfterACrash(t *testing.T) {
	r := newRig(t, ec2fake.Options{ListLag: lag, AttachTime: time.Minute})
	member := withVolumes(r.cloud.AddVolume(ec2fake.SubnetA), r.cloud.AddVolume(ec2fake.SubnetA))
	ids := r.create(member, 1)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), member, ids), "InvalidInstanceID.NotFound")

	r.cloud.Advance(lag)
	r.cloud.Inject(ec2fake.Fault{Action: "AttachVolume", Times: 1, TakesEffect: true})
	r.cloud.Inject(ec2fake.Fault{Action: "AttachVolume", Times: 1})
	requireClass(t, sdk.Unknown, r.Finish(t.Context(), member, ids))
	require.Empty(t, r.cloud.Volumes()[1].Attachments)

	r = attachRig(t, r.cloud, lag)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), member, ids), "VolumeInUse")
	r.cloud.Advance(lag)
	requireClass(t, sdk.Busy, r.Finish(t.Context(), member, ids), "attaching")
	r.cloud.Advance(time.Minute)
	require.NoError(t, r.Finish(t.Context(), member, ids))
	for _, disk := range r.cloud.Volumes() {
		require.Len(t, disk.Attachments, 1)
	}
}

func TestDiskThatCannotAttachIsInvalid(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	ids := r.create(basic, 2)
	good, elsewhere := r.cloud.AddVolume(ec2fake.SubnetA), r.cloud.AddVolume(ec2fake.SubnetB)
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), withVolumes(good), ids), "2 instances")
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), withVolumes(good, elsewhere), ids[:1]), "ZoneMismatch")
	requireClass(t, sdk.Invalid, r.Finish(t.Context(), withVolumes("vol-404"), ids[:1]), "vol-404 does not exist")
	require.NoError(t, r.Drain(t.Context(), withVolumes("vol-404"), ids[:1]), "a wrong disk must not keep its instance alive")
}

func TestDiskOfAnAdoptedInstanceIsNotDeletedWithIt(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	var disks, ids []string
	for n := range 3 {
		disks = append(disks, r.cloud.AddVolume(ec2fake.SubnetA))
		ids = append(ids, r.cloud.Add(nil, disks[n]))
	}
	require.NoError(t, r.Finish(t.Context(), withVolumes(disks[0]), ids[:1]))
	require.NoError(t, r.Drain(t.Context(), withVolumes(disks[1], disks[2]), ids[1:2]))
	require.NoError(t, r.Destroy(t.Context(), ids))

	record := r.cloud.Volumes()
	require.False(t, record[0].Deleted)
	require.False(t, record[1].Deleted)
	require.True(t, record[2].Deleted, "an instance that was not named is left as it is")
}
