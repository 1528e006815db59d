package cloud

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk/instance"
)

const awsScaler = `
group "web" {
  provider = instance.aws.main
  size     = 3

  template {
    ami           = "IMAGE_V1"
    instance_type = "m7g.large"
    subnet_id     = "SUBNET_A"
    # more of the template
  }
  # more of the group
}`

func awsScalerWith(template, group string) string {
	return strings.NewReplacer("# more of the template", template, "# more of the group", group).Replace(awsScaler)
}

var awsBalancedScaler = awsScalerWith(`target_group_arns = ["TARGET_GROUP"]`, `
  update {
    max_surge        = 1
    min_healthy_time = "100ms"
  }`)

func TestAWSScalerGrowsHealsAndIsDestroyed(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	foreign := lab.cloud.Add(map[string]string{instance.TagCluster: "other", instance.TagGroup: "web"})
	core := lab.run(awsScaler)
	core.AwaitSteady("web")
	require.Len(t, lab.kept(), 3)

	core.Must("scale", "web", "12")
	core.AwaitSteady("web")
	require.Len(t, lab.kept(), 12)
	assert.Len(t, lab.cloud.Calls("RunInstances"), 2, "each step is one batch")

	victims := lab.kept()[:4]
	lab.cloud.Interrupt(victims[0].ID)
	lab.cloud.Stop(victims[1].ID)
	lab.cloud.Impair(victims[2].ID, "system")
	lab.cloud.Schedule(victims[3].ID, ec2fake.Event{Code: "instance-retirement", NotBefore: time.Now().Add(time.Hour)})
	for _, victim := range victims {
		awsAwaitReplaced(core, "web", victim.ID)
	}
	assert.Len(t, lab.kept(), 12)
	assert.Len(t, lab.cloud.Instances(), 1+12+4)
	assert.LessOrEqual(t, lab.peak(), 12+3, "the default surge is a quarter")

	core.Must("destroy", "web", "--yes", "--wait")
	require.Len(t, lab.cloud.Live(), 1)
	assert.Equal(t, foreign, lab.cloud.Live()[0].ID)
	lab.assertNeverThrottled()
}

func TestAWSRollKeepsTheTargetGroupServing(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	core := lab.run(awsBalancedScaler)
	core.AwaitSteady("web")
	lab.Edit("groups.hcl", ec2fake.ImageV1, ec2fake.ImageV2)
	core.Must("apply", ".", "--yes", "--wait")

	images := lo.CountValuesBy(lab.kept(), func(i ec2fake.Instance) string { return i.Image })
	assert.Equal(t, map[string]int{ec2fake.ImageV2: 3}, images)
	assert.Len(t, lab.cloud.Instances(), 6)
	assert.Equal(t, 4, lab.peak())
	assert.Equal(t, 3, lab.leastServing())

	core.Must("destroy", "web", "--yes", "--wait")
	assert.Empty(t, lab.cloud.Live())
	lab.assertDrainedBeforeTermination()
}

func TestAWSImageThatNeverServesReplacesNothing(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	core := lab.run(awsBalancedScaler)
	core.AwaitSteady("web")
	before := lab.kept()

	lab.Edit("groups.hcl", ec2fake.ImageV1, ec2fake.ImageBroken)
	lab.Edit("groups.hcl", "update {", "update {\n deadline = \"4s\"\n auto_revert = true")
	assert.Equal(t, 1, core.Run("apply", ".", "--yes", "--wait").Code)
	core.AwaitSteady("web")

	assert.Equal(t, before, lab.kept())
	assert.Equal(t, 4, lab.peak())
	for _, target := range lab.cloud.Targets()[:3] {
		assert.Zero(t, target.DeregisteredAt)
	}
}

func TestAWSLostReplyCrashAndLongLagMakeNoSurplus(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{ListLag: 5 * time.Minute})
	lab.cloud.Inject(ec2fake.Fault{Action: "RunInstances", TakesEffect: true})
	core := lab.run(awsScaler)
	harness.Eventually(t, "a launch", func() bool { return len(lab.kept()) > 0 })
	core.Kill()

	lab.cloud.ClearFaults()
	core.Start()
	lab.awaitCalls("DescribeInstances", 10)
	assert.NotEqual(t, fleet.Steady, core.Group("web").Phase)

	lab.cloud.Advance(5 * time.Minute)
	core.AwaitSteady("web")
	assert.Len(t, lab.cloud.Instances(), 3)
}

func TestAWSFailingListChangesNothing(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{})
	lab.listLag = awsMoment
	core := lab.run(awsScaler)
	core.AwaitSteady("web")

	lab.cloud.Inject(ec2fake.Fault{Action: "DescribeInstances", Status: http.StatusServiceUnavailable, Code: "RequestLimitExceeded"})
	core.Await("web", "the error as its reason", func(s fleet.GroupStatus) bool { return strings.Contains(s.Reason, "RequestLimitExceeded") })
	lab.cloud.ClearFaults()
	core.AwaitSteady("web")
	assert.Len(t, lab.cloud.Calls("RunInstances", "TerminateInstances"), 1)
}

func TestAWSProtectedInstanceHoldsUpNoOther(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	core := lab.run(awsScaler)
	core.AwaitSteady("web")
	protected := lab.kept()[1].ID
	lab.cloud.Protect(protected, true)

	core.Must("scale", "web", "0")
	core.Await("web", "the protection as its reason", func(s fleet.GroupStatus) bool {
		return strings.Contains(s.Reason, protected+" has termination protection")
	})
	assert.Len(t, lab.kept(), 1)

	lab.cloud.Protect(protected, false)
	core.AwaitSteady("web")
	assert.Empty(t, lab.kept())
}

func TestAWSSpotFallsBackToOnDemandAndReturns(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	lab.cloud.SetCapacity(ec2fake.SubnetA, true, 2)
	core := lab.run(awsScalerWith("", `
  placement "spot" {
    template { spot = true }
  }
  placement "on-demand" {
    priority = 1
  }
  rebalance_after = "1h"
  update {
    max_surge        = 1
    min_healthy_time = "100ms"
  }`))
	spotCount := func() int { return lo.CountBy(lab.kept(), func(i ec2fake.Instance) bool { return i.Spot }) }
	core.AwaitSteady("web")
	require.Len(t, lab.kept(), 3)
	require.Equal(t, 2, spotCount())

	lab.cloud.SetCapacity(ec2fake.SubnetA, true, 0)
	interrupted := lab.kept()[:2]
	for _, spot := range interrupted {
		lab.cloud.Interrupt(spot.ID)
	}
	for _, spot := range interrupted {
		awsAwaitReplaced(core, "web", spot.ID)
	}
	require.Len(t, lab.kept(), 3)
	require.Zero(t, spotCount())
	assert.Equal(t, 3, lab.peak())
	assert.LessOrEqual(t, len(lab.cloud.Calls("RunInstances")), 8, "capacity errors must not cause a storm")

	lab.cloud.SetCapacity(ec2fake.SubnetA, true, 10)
	lab.Edit("groups.hcl", `"1h"`, `"1s"`)
	core.Must("apply", ".", "--yes")
	harness.Eventually(t, "the move back to spot", func() bool { return spotCount() == 3 && len(lab.kept()) == 3 })
	assert.Equal(t, 4, lab.peak())
	lab.assertNeverThrottled()
}

func TestAWSRegistryFindsInstancesThatOthersMade(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{})
	old := lab.cloud.Add(map[string]string{"Name": "old-db"})
	lab.cloud.Add(map[string]string{"Name": "new-db"})
	core := lab.run(`
registry "legacy" {
  provider = instance.aws.main
  match    = "^old-"
}`)
	var nodes string
	harness.Eventually(t, "the node", func() bool {
		nodes = core.Must("nodes", "--json")
		return strings.Contains(nodes, old)
	})
	assert.Regexp(t, `"memory_mb": ?1024`, nodes)
	assert.NotContains(t, nodes, "new-db")
}

func TestAWSValidateWorksOffline(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{})
	lab.Env = append(lab.Env, "AWS_ACCESS_KEY_ID=", "AWS_ENDPOINT_URL="+lab.cloud.URL)
	for _, example := range []string{"aws-scaler", "aws-quorum"} {
		lab.Spawn(harness.Command{Args: []string{"validate", filepath.Join(testbin.Root(t), "examples", "hcl", example)}}).Must()
	}

	lab.Write("bad.hcl", "cluster \"demo\" {}\ninstance \"aws\" \"main\" {}"+awsNames.Replace(awsScalerWith(`private_ip = "127.1.0.5"`, "")))
	refused := lab.Spawn(harness.Command{Args: []string{"validate", "bad.hcl"}}).Wait()
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "bad.hcl:11:")
	assert.Contains(t, refused.Stderr, "share an address")
	assert.Empty(t, lab.cloud.Calls())
}
