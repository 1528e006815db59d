package cloud

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	awsPlugin = "plugins/instance-aws/cmd/remuda-instance-aws"
	awsMoment = 300 * time.Millisecond
	awsPoll   = 200 * time.Millisecond
)

// awsPace makes everything take longer than a poll, so that the core sees each stage.
var awsPace = ec2fake.Options{
	ListLag: awsMoment, BootTime: awsMoment, StopTime: awsMoment, AttachTime: awsMoment,
	CheckTime: awsMoment, DrainTime: awsMoment, PageSize: 5,
}

// awsNames lets a configuration name what the fake starts with.
var awsNames = strings.NewReplacer(
	"IMAGE_V1", ec2fake.ImageV1, "SUBNET_A", ec2fake.SubnetA, "SUBNET_B", ec2fake.SubnetB, "TARGET_GROUP", ec2fake.TargetGroup,
)

// awsLab is a lab whose cores reach a fake EC2. It judges by the fake's record.
type awsLab struct {
	*harness.Lab
	t     *testing.T
	cloud *ec2fake.Cloud
	// listLag is what the plugin is told, which is never less than the truth.
	listLag time.Duration
	// settings are added to the instance block.
	settings string
}

func newAWSLab(t *testing.T, pace ec2fake.Options) *awsLab {
	t.Parallel()
	testbin.Build(t, awsPlugin)
	cloud := ec2fake.Start(t, pace) // First, so that it outlives the cores.
	lab := &awsLab{Lab: harness.New(t), t: t, cloud: cloud, listLag: pace.ListLag + 5*time.Second}
	for name, value := range ec2fake.Env() {
		lab.Env = append(lab.Env, name+"="+value)
	}
	return lab
}

// run starts a core on the given groups, which are kept in groups.hcl.
func (l *awsLab) run(groups string) *harness.Core {
	l.Write("groups.hcl", awsNames.Replace(groups))
	l.Write("wiring.hcl", fmt.Sprintf(`
cluster "demo" {}

instance "aws" "main" {
  region        = %q
  endpoint      = %q
  list_lag      = %q
  poll_interval = %q
  %s
}`, ec2fake.Region, l.cloud.URL, l.listLag, awsPoll, l.settings))
	return l.Start("a")
}

// awsAwaitReplaced waits for a steady group without the instance, since a lagging list can still show it well.
func awsAwaitReplaced(core *harness.Core, group, id string) {
	core.Await(group, "steady without "+id, func(s fleet.GroupStatus) bool {
		return s.Phase == fleet.Steady && !lo.SomeBy(s.Instances, func(i fleet.InstanceStatus) bool { return i.ID == id })
	})
}

// kept returns the cluster's instances whose termination has not begun.
func (l *awsLab) kept() []ec2fake.Instance {
	return lo.Filter(l.cloud.Instances(), func(i ec2fake.Instance, _ int) bool {
		return i.Tags[instance.TagCluster] == "demo" && i.ShutdownAt.IsZero()
	})
}

func (l *awsLab) awaitCalls(action string, more int) {
	target := len(l.cloud.Calls(action)) + more
	harness.Eventually(l.t, "more calls of "+action, func() bool { return len(l.cloud.Calls(action)) >= target })
}

// awsDuring reports whether a moment is in a span whose start or end may not have come.
func awsDuring(at, start, end time.Time) bool {
	return !start.IsZero() && !at.Before(start) && (end.IsZero() || at.Before(end))
}

// peak is the most instances that a launch left the cluster with, not counting those being terminated (G2).
func (l *awsLab) peak() (peak int) {
	all := lo.Filter(l.cloud.Instances(), func(i ec2fake.Instance, _ int) bool { return i.Tags[instance.TagCluster] == "demo" })
	for _, launched := range all {
		peak = max(peak, lo.CountBy(all, func(i ec2fake.Instance) bool { return awsDuring(launched.LaunchedAt, i.LaunchedAt, i.ShutdownAt) }))
	}
	return peak
}

// leastServing is the fewest instances that a deregistration left healthy in some target group (G4).
func (l *awsLab) leastServing() int {
	least, targets := math.MaxInt, l.cloud.Targets()
	for _, left := range targets {
		if !left.DeregisteredAt.IsZero() {
			least = min(least, len(lo.Uniq(lo.FilterMap(targets, func(t ec2fake.Target, _ int) (string, bool) {
				return t.InstanceID, awsDuring(left.DeregisteredAt, t.HealthyAt, t.DeregisteredAt)
			}))))
		}
	}
	return least
}

func (l *awsLab) assertDrainedBeforeTermination() {
	instances := lo.KeyBy(l.cloud.Instances(), func(i ec2fake.Instance) string { return i.ID })
	for _, target := range l.cloud.Targets() {
		if shutdown := instances[target.InstanceID].ShutdownAt; !shutdown.IsZero() {
			assert.False(l.t, awsDuring(shutdown, target.RegisteredAt, target.DrainedAt), "%s was terminated with traffic", target.InstanceID)
		}
	}
}

func (l *awsLab) assertNeverThrottled() {
	for _, call := range l.cloud.Calls() {
		assert.NotEqual(l.t, "RequestLimitExceeded", call.Code, call.Action)
	}
}
