package cloud

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk/instance"
)

const awsWatched = `
    target_groups {
      arn               = "TARGET_GROUP"
      port              = 8080
      replace_unhealthy = true
    }`

// awsFleet is awsScalerWith on two instance types.
func awsFleet(size int, template, group string) string {
	return strings.NewReplacer(`instance_type = "m7g.large"`, `instance_types = ["m7g.large", "c7i.xlarge"]`, "= 3", fmt.Sprint("= ", size)).
		Replace(awsScalerWith(template, group))
}

func (l *awsLab) keptBy(key func(ec2fake.Instance) string) map[string]int {
	return lo.CountValuesBy(l.kept(), key)
}

func awsType(i ec2fake.Instance) string { return i.Type }

func TestAWSFleetOverSubnetsRollsAndScalesToZeroAndBack(t *testing.T) {
	pace := awsPace
	pace.TagPolicy, pace.TemplateLag = true, 50*time.Millisecond
	lab := newAWSLab(t, pace)
	lab.cloud.SetStock("m7g.large", 1)
	lab.cloud.AddLaunchTemplateVersion("networked", "NetworkInterface.1.DeviceIndex=0&NetworkInterface.1.SecurityGroupId.1=sg-1")
	core := lab.run(awsFleet(2, awsWatched+`
    public_ip = true
    launch_template {
      name    = "networked"
      version = 1
    }`, `
  placement "a" {}
  placement "b" {
    template { subnet_id = "SUBNET_B" }
  }
  update {
    max_surge        = 1
    min_healthy_time = "100ms"
  }`))
	core.AwaitSteady("web")
	assert.Equal(t, map[string]int{"m7g.large": 1, "c7i.xlarge": 1}, lab.keptBy(awsType))

	lab.Edit("groups.hcl", ec2fake.ImageV1, ec2fake.ImageKeepingRoot)
	core.Must("apply", ".", "--yes", "--wait")
	assert.Equal(t, 2, lab.leastServing())
	for _, size := range []string{"0", "2"} {
		core.Must("scale", "web", size)
		core.AwaitSteady("web")
	}

	assert.Equal(t, map[string]int{ec2fake.SubnetA: 1, ec2fake.SubnetB: 1}, lab.keptBy(func(i ec2fake.Instance) string { return i.Subnet }))
	assert.Len(t, lab.cloud.Instances(), 6)
	assert.Equal(t, 3, lab.peak())
	for _, i := range lab.cloud.Instances() {
		assert.False(t, i.RootKept)
		assert.Equal(t, "true", i.Request.Get("NetworkInterface.1.AssociatePublicIpAddress"))
	}
	lab.assertDrainedBeforeTermination()
}

func TestAWSThousandOfSeveralTypesTakeTenFleets(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{})
	lab.cloud.SetStock("m7g.large", 250)
	lab.run(awsFleet(1000, awsWatched, "")).AwaitSteady("web")
	assert.Equal(t, map[string]int{"m7g.large": 250, "c7i.xlarge": 750}, lab.keptBy(awsType))
	assert.Len(t, lab.cloud.Targets(), 1000)
	assert.Len(t, lab.cloud.Calls("CreateFleet"), 10)
	assert.Equal(t, []string{"base"}, lab.cloud.LaunchTemplates())
	lab.assertNeverThrottled()
}

func TestAWSGroupGetsWhatTheQuotaAllows(t *testing.T) {
	for name, groups := range map[string]string{"one type": strings.Replace(awsScaler, "= 3", "= 12", 1), "several": awsFleet(12, "", "")} {
		t.Run(name, func(t *testing.T) {
			lab := newAWSLab(t, ec2fake.Options{})
			lab.cloud.SetQuota(7)
			core := lab.run(groups)
			core.Await("web", "seven, and the quota as its reason", func(s fleet.GroupStatus) bool {
				return len(lab.kept()) == 7 && strings.Contains(s.Reason, "VcpuLimitExceeded")
			})
			lab.cloud.SetQuota(100)
			core.AwaitSteady("web")
			assert.Len(t, lab.cloud.Instances(), 12)
		})
	}
}

func TestAWSFailoverAfterALostPartialFleetMakesNoSurplus(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{ListLag: 5 * time.Minute})
	testbin.Build(t, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	lab.Write("elector.hcl", fmt.Sprintf("elector \"etcd\" {\nendpoints = [%q]\nttl = \"3s\"\n}\n", etcdtest.Start(t).Endpoint))
	lab.Env = append(lab.Env, "REMUDA_TOKEN=shared-by-the-cores")
	lab.cloud.SetCapacity(ec2fake.SubnetA, false, 3)
	lab.cloud.Inject(ec2fake.Fault{Action: "CreateFleet", TakesEffect: true})
	first := lab.run(awsFleet(5, awsWatched, ""))
	harness.Eventually(t, "a launch", func() bool { return len(lab.kept()) == 3 })
	second := lab.Start("b")
	first.Kill()

	lab.cloud.ClearFaults()
	lab.cloud.SetCapacity(ec2fake.SubnetA, false, 100)
	harness.Eventually(t, "the rest", func() bool { return len(lab.kept()) >= 5 })
	lab.cloud.Advance(5 * time.Minute)
	second.AwaitSteady("web")
	assert.Len(t, lab.cloud.Instances(), 5)
}

func TestAWSTargetHealthIsRepairedUnderTheBreaker(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	core := lab.run(awsScalerWith(awsWatched, ""))
	core.AwaitSteady("web")
	core.Restart()
	sick := lab.kept()[0].ID
	lab.cloud.FailHealthChecks(sick)
	awsAwaitReplaced(core, "web", sick)
	require.Len(t, lab.cloud.Instances(), 4)

	// No list is to see some failing and not yet the others.
	core.Stop()
	lab.cloud.Advance(time.Second)
	for _, i := range lab.kept() {
		lab.cloud.FailHealthChecks(i.ID)
	}
	core.Start()
	core.AwaitPhase("web", fleet.Blocked, "")
	lab.awaitCalls("DescribeTargetHealth", 5)
	assert.Len(t, lab.cloud.Instances(), 4)
	assert.Len(t, lab.kept(), 3)
}

func TestAWSRebootCuresAnUnhealthyTarget(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	lab.listLag = time.Second
	core := lab.run(awsScalerWith(awsWatched, "repair { reboots = 1 }"))
	core.AwaitSteady("web")
	lab.cloud.FailHealthChecks(lab.kept()[0].ID)
	harness.Eventually(t, "its return to the target group", func() bool { return len(lab.cloud.Targets()) == 4 })
	core.AwaitSteady("web")
	assert.Len(t, lab.cloud.Instances(), 3)
	assert.Equal(t, 1, lab.kept()[0].Reboots)
}

func TestAWSWarmPoolOfSeveralTypesJoinsTheTargetGroupOnlyWhenStarted(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	lab.cloud.SetStock("m7g.large", 1)
	core := lab.run(awsFleet(1, awsWatched, "warm_pool { size = 1 }"))
	var warm ec2fake.Instance
	core.Await("web", "a full pool", func(s fleet.GroupStatus) (found bool) {
		warm, found = lo.Find(lab.kept(), func(i ec2fake.Instance) bool { return i.StateAt(lab.cloud.Now()) == "stopped" })
		return found && s.Phase == fleet.Steady && s.Warm == 1
	})
	assert.Equal(t, "enabled", warm.Request.Get("MetadataOptions.InstanceMetadataTags"))
	require.Len(t, lab.cloud.Targets(), 1)

	core.Must("scale", "web", "2")
	core.AwaitSteady("web")
	require.Len(t, lab.cloud.Targets(), 2)
	assert.Equal(t, warm.ID, lab.cloud.Targets()[1].InstanceID)
	lab.cloud.FailHealthChecks(warm.ID)
	awsAwaitReplaced(core, "web", warm.ID)
}

func TestAWSMembersKeepCreatedDisksAndElasticIPsThroughAStuckTermination(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	lab.settings = `force_terminate_after = "1s"`
	core := lab.run(fmt.Sprintf(`
group "db" {
  provider = instance.aws.main
  members = {
    db-0 = { eip = %q }
    db-1 = { eip = %q }
    db-2 = { eip = %q }
  }
  template {
    ami            = "IMAGE_V1"
    instance_types = ["m7g.large", "c7i.xlarge"]
    subnet_id      = "SUBNET_A"
    elastic_ip     = each.value.eip
    data_volumes {
      device_name = "/dev/sdf"
      volume_size = 10
    }
  }
  update {
    min_healthy_time = "100ms"
  }
}`, lab.cloud.AddAddress(), lab.cloud.AddAddress(), lab.cloud.AddAddress()))
	harness.Eventually(t, "a disk", func() bool { return len(lab.cloud.Volumes()) > 0 })
	core.Kill()
	core.Start()
	core.AwaitSteady("db")

	lab.cloud.Hang(lab.incarnations(1)[0].ID)
	lab.Edit("groups.hcl", ec2fake.ImageV1, ec2fake.ImageV2)
	core.Must("apply", ".", "--yes", "--wait")
	assert.Equal(t, 2, lab.leastWithDisks())
	core.Must("destroy", "db", "--yes", "--wait")

	disks := lo.KeyBy(lab.cloud.Volumes(), func(v ec2fake.Volume) string { return v.Tags[instance.TagMember] })
	require.Len(t, lab.cloud.Volumes(), 3)
	for n, address := range lab.cloud.Addresses() {
		ids := lo.Map(lab.incarnations(n), func(i ec2fake.Instance, _ int) string { return i.ID })
		disk := disks[fmt.Sprint("db-", n)]
		assert.Len(t, ids, 2)
		assert.False(t, disk.Deleted)
		assert.Equal(t, ids, lo.Map(disk.Attachments, func(a ec2fake.Attachment, _ int) string { return a.InstanceID }))
		assert.Equal(t, ids, lo.Map(address.Associations, func(a ec2fake.Association, _ int) string { return a.InstanceID }))
		assert.Contains(t, disk.Tags, "remuda-retired")
	}
}

func TestAWSTargetThatIsCuredOnStandbyReturns(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	core := lab.run(awsScalerWith(awsWatched, ""))
	core.AwaitSteady("web")
	sick := lab.kept()[0].ID
	core.Must("protect", "web", sick)
	lab.cloud.FailHealthChecks(sick) // until it registers again
	core.AwaitPhase("web", fleet.Blocked, "unhealthy in target group")
	core.Must("standby", "enter", "web", sick)
	core.Await("web", "its standby", func(s fleet.GroupStatus) bool { return s.Standby == 1 && s.Phase == fleet.Steady })

	core.Must("unprotect", "web", sick)
	core.Must("standby", "exit", "web", sick, "--wait")
	assert.Equal(t, sick, lab.kept()[0].ID)
	assert.Equal(t, map[ec2fake.Target]int{{Group: ec2fake.TargetGroup, Port: 8080}: 3}, lab.registrations())
}
