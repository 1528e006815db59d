package cloud

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
)

const awsQuickUpdate = `update { min_healthy_time = "0s" }`

func awsImage(i ec2fake.Instance) string { return i.Image }

func TestAWSMovedAliasChangesNothingUntilAnApply(t *testing.T) {
	type alias struct {
		written, diff string
		point         func(cloud *ec2fake.Cloud, image string)
	}
	const latest = "launch_template {\nname = \"web\"\nversion_alias = \"$Latest\"\n}"
	amiDiff := `template.ami = "` + ec2fake.ImageV1 + `" -> "` + ec2fake.ImageV2 + `"`
	for name, a := range map[string]alias{
		"a parameter": {`ami_parameter = "/images/web"`, amiDiff, func(cloud *ec2fake.Cloud, image string) { cloud.SetParameter("/images/web", image) }},
		"the latest version": {latest, "template.launch_template.version = 1 -> 2", func(cloud *ec2fake.Cloud, image string) {
			cloud.AddLaunchTemplateVersion("web", "ImageId="+image)
		}},
		"a parameter in the latest version": {latest, amiDiff, func(cloud *ec2fake.Cloud, image string) {
			if cloud.SetParameter("/images/web", image); image == ec2fake.ImageV1 {
				cloud.AddLaunchTemplateVersion("web", "ImageId=resolve:ssm:/images/web")
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			lab := newAWSLab(t, ec2fake.Options{})
			lab.listLag = awsMoment
			a.point(lab.cloud, ec2fake.ImageV1)
			core := lab.run(strings.Replace(awsScalerWith("", awsQuickUpdate), `ami           = "IMAGE_V1"`, a.written, 1))
			core.AwaitSteady("web")

			a.point(lab.cloud, ec2fake.ImageV2)
			assert.Contains(t, core.Must("plan", "."), a.diff)
			core.Must("scale", "web", "0", "--wait")
			core.Restart()
			core.Must("scale", "web", "3", "--wait")
			assert.NotContains(t, core.Log(), "differs from the ledger")
			require.Equal(t, map[string]int{ec2fake.ImageV1: 6}, lo.CountValuesBy(lab.cloud.Instances(), awsImage))

			assert.Contains(t, core.Must("apply", ".", "--yes", "--wait"), a.diff)
			assert.Equal(t, map[string]int{ec2fake.ImageV2: 3}, lab.keptBy(awsImage))
			assert.Len(t, lab.cloud.Instances(), 9)
			core.Must("plan", ".", "--detailed-exitcode")
		})
	}
}

// registrations counts the targets that have not been deregistered, by group and port.
func (l *awsLab) registrations() map[ec2fake.Target]int {
	return lo.CountValues(lo.FilterMap(l.cloud.Targets(), func(t ec2fake.Target, _ int) (ec2fake.Target, bool) {
		return ec2fake.Target{Group: t.Group, Port: t.Port}, t.DeregisteredAt.IsZero()
	}))
}

func TestAWSChangingOnlyTargetGroupsReplacesNothing(t *testing.T) {
	lab := newAWSLab(t, awsPace)
	lab.listLag = time.Second
	core := lab.run(awsBalancedScaler)
	core.AwaitSteady("web")

	lab.Edit("groups.hcl", ec2fake.TargetGroup, ec2fake.OtherTargetGroup)
	assert.Contains(t, core.Must("apply", ".", "--yes"), "target_group_arns can change in place")
	harness.Eventually(t, "a target in the new group", func() bool { return len(lab.cloud.Targets()) > 3 })
	core.Kill()
	core.Start()
	core.AwaitSteady("web")
	assert.Equal(t, map[ec2fake.Target]int{{Group: ec2fake.OtherTargetGroup, Port: 80}: 3}, lab.registrations())

	lab.Edit("groups.hcl", `target_group_arns = ["`+ec2fake.OtherTargetGroup+`"]`, awsNames.Replace(awsWatched))
	core.Must("apply", ".", "--yes", "--wait")
	assert.Equal(t, map[ec2fake.Target]int{{Group: ec2fake.TargetGroup, Port: 8080}: 3}, lab.registrations())
	assert.Equal(t, 3, lab.leastServing())
	assert.Len(t, lab.kept(), 3)
	require.Len(t, lab.cloud.Instances(), 3)

	sick := lab.kept()[0].ID
	lab.cloud.FailHealthChecks(sick)
	awsAwaitReplaced(core, "web", sick)
	assert.Equal(t, map[ec2fake.Target]int{{Group: ec2fake.TargetGroup, Port: 8080}: 3}, lab.registrations())
}
