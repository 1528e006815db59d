package cloud

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk/instance"
)

const awsQuorum = `
group "db" {
  provider = instance.aws.main
  members = {
    db-0 = { ip = "127.1.0.10", volume = %q }
    db-1 = { ip = "127.1.0.11", volume = %q }
    db-2 = { ip = "127.1.0.12", volume = %q }
  }

  template {
    ami           = "IMAGE_V1"
    instance_type = "m7g.large"
    subnet_id     = "SUBNET_A"
    private_ip    = each.value.ip
    volumes {
      volume_id   = each.value.volume
      device_name = "/dev/sdf"
    }
  }

  update {
    min_healthy_time = "100ms"
  }
}`

func (l *awsLab) runQuorum() *harness.Core {
	disk := func() string { return l.cloud.AddVolume(ec2fake.SubnetA) }
	core := l.run(fmt.Sprintf(awsQuorum, disk(), disk(), disk()))
	core.AwaitSteady("db")
	return core
}

// incarnations returns the instances of member db-n, oldest first.
func (l *awsLab) incarnations(n int) []ec2fake.Instance {
	return lo.Filter(l.cloud.Instances(), func(i ec2fake.Instance, _ int) bool { return i.Tags[instance.TagMember] == fmt.Sprint("db-", n) })
}

// assertIdentities checks that each member's instances held its address and disk, one at a time (G3).
func (l *awsLab) assertIdentities(counts ...int) {
	for n, disk := range l.cloud.Volumes() {
		instances := l.incarnations(n)
		assert.False(l.t, disk.Deleted)
		require.Len(l.t, instances, counts[n])
		require.Len(l.t, disk.Attachments, counts[n])
		for k, i := range instances {
			assert.Equal(l.t, fmt.Sprint("127.1.0.1", n), i.Address)
			assert.Equal(l.t, i.ID, disk.Attachments[k].InstanceID)
			assert.False(l.t, k > 0 && instances[k-1].ExistsAt(i.LaunchedAt), "db-%d had two instances", n)
		}
	}
}

// leastWithDisks is the fewest members, running with their disk, that a termination left (G4).
func (l *awsLab) leastWithDisks() int {
	instances := lo.KeyBy(l.cloud.Instances(), func(i ec2fake.Instance) string { return i.ID })
	attachments := lo.FlatMap(l.cloud.Volumes(), func(v ec2fake.Volume, _ int) []ec2fake.Attachment { return v.Attachments })
	least := len(attachments)
	for _, ended := range instances {
		if !ended.ShutdownAt.IsZero() {
			least = min(least, lo.CountBy(attachments, func(a ec2fake.Attachment) bool {
				return awsDuring(ended.ShutdownAt, a.AttachedAt, instances[a.InstanceID].ShutdownAt)
			}))
		}
	}
	return least
}

func TestAWSQuorumKeepsAddressesAndDisks(t *testing.T) {
	pace := awsPace
	pace.AddressHold = time.Second
	lab := newAWSLab(t, pace)
	core := lab.runQuorum()

	stopped := lab.incarnations(1)[0].ID
	lab.cloud.Stop(stopped)
	awsAwaitReplaced(core, "db", stopped)
	lab.assertIdentities(1, 2, 1)

	lab.Edit("groups.hcl", ec2fake.ImageV1, ec2fake.ImageV2)
	core.Must("apply", ".", "--yes", "--wait")
	assert.Equal(t, 2, lab.leastWithDisks())

	core.Must("destroy", "db", "--yes", "--wait")
	assert.Empty(t, lab.cloud.Live())
	lab.assertIdentities(2, 3, 2)
}

func TestAWSRollWaitsForAMemberThatTakesAnHourToTerminate(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{StopTime: time.Hour})
	core := lab.runQuorum()
	lab.Edit("groups.hcl", ec2fake.ImageV1, ec2fake.ImageV2)
	core.Must("apply", ".", "--yes")

	for rolled := range 3 {
		var leaving ec2fake.Instance
		harness.Eventually(t, "a termination", func() (found bool) {
			leaving, found = lo.Find(lab.cloud.Live(), func(i ec2fake.Instance) bool { return !i.ShutdownAt.IsZero() })
			return found
		})
		core.Await("db", "to say what it waits for", func(s fleet.GroupStatus) bool {
			return strings.Contains(s.Reason, leaving.ID) || strings.Contains(s.Reason, leaving.Tags[instance.TagMember])
		})
		lab.awaitCalls("DescribeInstances", 5)
		require.Len(t, lab.cloud.Instances(), 3+rolled)
		require.Len(t, lab.kept(), 2)
		lab.cloud.Advance(time.Hour)
	}
	core.AwaitSteady("db")
	lab.assertIdentities(2, 2, 2)
}

func TestAWSDiskThatFailsToAttachLeavesTheOtherMembers(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	core := lab.runQuorum()
	lab.cloud.Inject(ec2fake.Fault{Action: "AttachVolume", Status: http.StatusBadRequest, Code: "AttachmentLimitExceeded"})
	lab.Edit("groups.hcl", ec2fake.ImageV1, ec2fake.ImageV2)
	core.Must("apply", ".", "--yes")
	core.Await("db", "the error as its reason", func(s fleet.GroupStatus) bool { return strings.Contains(s.Reason, "AttachmentLimitExceeded") })
	lab.awaitCalls("DescribeInstances", 20)
	assert.Equal(t, 2, lo.CountBy(lab.kept(), func(i ec2fake.Instance) bool { return i.Image == ec2fake.ImageV1 }))

	// The next core finds the launch open, and attaches the disk.
	core.Kill()
	lab.cloud.ClearFaults()
	core.Start()
	core.AwaitSteady("db")
	lab.assertIdentities(2, 2, 2)
	assert.Equal(t, 2, lab.leastWithDisks())
}

func TestAWSDiskOfAnAdoptedMemberOutlivesIt(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{})
	disk := func() string { return lab.cloud.AddVolume(ec2fake.SubnetA) }
	first := disk()
	tags := map[string]string{instance.TagCluster: "demo", instance.TagGroup: "db", instance.TagMember: "db-0"}
	byHand := lab.cloud.Add(tags, first)
	core := lab.run(fmt.Sprintf(awsQuorum, first, disk(), disk()))
	core.AwaitSteady("db")
	require.Len(t, lab.cloud.Instances(), 3)

	lab.cloud.Stop(byHand)
	awsAwaitReplaced(core, "db", byHand)
	kept := lab.cloud.Volumes()[0]
	assert.False(t, kept.Deleted)
	assert.Len(t, kept.Attachments, 2)
}
