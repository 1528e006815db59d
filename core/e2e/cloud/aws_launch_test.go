package cloud

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
)

func TestAWSThousandInstancesTakeTenCalls(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{})
	lab.run(strings.Replace(awsScaler, "= 3", "= 1000", 1)).AwaitSteady("web")
	assert.Len(t, lab.cloud.Instances(), 1000)
	assert.Len(t, lab.cloud.Calls("RunInstances"), 10)
	lab.assertNeverThrottled()
}

func TestAWSInstancesThatDieWhilePendingAreReplaced(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	lab.cloud.Doom(2)
	lab.run(awsBalancedScaler).AwaitSteady("web")
	assert.Len(t, lab.kept(), 3)
	assert.Len(t, lab.cloud.Instances(), 5)
	assert.Equal(t, 3, lab.peak())
}

func TestAWSLaunchThatDiesForCapacityFallsBack(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	lab.cloud.Doom(3)
	lab.run(awsScalerWith("", `
  placement "spot" {
    template { spot = true }
  }
  placement "on-demand" {
    priority = 1
  }
  rebalance_after = "1h"`)).AwaitSteady("web")
	assert.Equal(t, map[bool]int{false: 3}, lo.CountValuesBy(lab.kept(), func(i ec2fake.Instance) bool { return i.Spot }))
	assert.Len(t, lab.cloud.Instances(), 6)
}

func TestAWSGroupsShareTheirLists(t *testing.T) {
	const groups, lists = 40, 20
	lab := newAWSLab(t, ec2fake.Options{})
	var file strings.Builder
	for i := range groups {
		file.WriteString(strings.NewReplacer(`"web"`, fmt.Sprintf(`"web-%d"`, i), "= 3", "= 0").Replace(awsScaler))
	}
	core := lab.run(file.String())
	core.AwaitSteady(fmt.Sprint("web-", groups-1))

	// A slow machine only lists less often. Unshared, one round of polls would make twice as many calls.
	began := time.Now()
	lab.awaitCalls("DescribeInstances", lists)
	assert.Greater(t, time.Since(began), lists/2*awsPoll)
	assert.Len(t, core.Status().Groups, groups)
}

func TestAWSInstancesThatAreNeverListedAreBoundedAndReported(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{ListLag: 24 * time.Hour})
	lab.listLag = awsMoment
	core := lab.run(awsScaler)
	core.AwaitPhase("web", fleet.Converging, "not yet in the provider's lists")
	lab.awaitCalls("DescribeInstances", 15)
	assert.NotEqual(t, fleet.Steady, core.Group("web").Phase)
	assert.Len(t, lab.cloud.Instances(), 3)
}

func TestAWSUnhealthyTargetHoldsUpNoOtherOfItsLaunch(t *testing.T) {
	lab := newAWSLab(t, ec2fake.Options{CheckTime: time.Hour})
	core := lab.run(awsBalancedScaler)
	harness.Eventually(t, "registration", func() bool { return len(lab.cloud.Targets()) == 3 })
	sick := lab.kept()[0].ID
	lab.cloud.FailHealthChecks(sick)
	lab.cloud.Advance(time.Hour)

	core.Await("web", "two in service, and the third named", func(s fleet.GroupStatus) bool {
		return s.Healthy == 2 && strings.Contains(s.Reason, sick)
	})
	assert.Len(t, lab.cloud.Instances(), 3)
}
