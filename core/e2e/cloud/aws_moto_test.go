package cloud

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/internal/testkit/mototest"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
)

// motoLab is a lab whose cores reach moto, an emulator that others wrote.
type motoLab struct {
	*harness.Lab
	t      testing.TB
	config aws.Config
	ec2    *ec2.Client
	images []string
}

func newMotoLab(t testing.TB) *motoLab {
	testbin.Build(t, awsPlugin)
	config := aws.Config{Region: ec2fake.Region, BaseEndpoint: new(mototest.Start(t)), Credentials: credentials.NewStaticCredentialsProvider("AKIDEXAMPLE", "secret", "")}
	l := &motoLab{Lab: harness.New(t), t: t, config: config, ec2: ec2.NewFromConfig(config)}
	for name, value := range ec2fake.Env() {
		l.Env = append(l.Env, name+"="+value)
	}
	for _, image := range lo.Must(l.ec2.DescribeImages(t.Context(), &ec2.DescribeImagesInput{Owners: []string{"amazon"}})).Images {
		l.images = append(l.images, *image.ImageId)
	}
	return l
}

func (l *motoLab) write(settings, group string) {
	l.Write("main.hcl", fmt.Sprintf(`
cluster "demo" {}
instance "aws" "main" {
  region   = %q
  endpoint = %q
  %s
}
group "web" {
  provider = instance.aws.main
  %s
}`, l.config.Region, *l.config.BaseEndpoint, settings, group))
}

// launched returns every instance that there has been.
func (l *motoLab) launched() []types.Instance {
	reply := lo.Must(l.ec2.DescribeInstances(l.t.Context(), &ec2.DescribeInstancesInput{}))
	return lo.FlatMap(reply.Reservations, func(r types.Reservation, _ int) []types.Instance { return r.Instances })
}

func TestAliasesAndTargetGroupsOnMoto(t *testing.T) {
	t.Parallel()
	lab, ctx := newMotoLab(t), t.Context()
	point := func(image string) {
		lo.Must(ssm.NewFromConfig(lab.config).PutParameter(ctx, &ssm.PutParameterInput{Name: new("/images/web"), Value: &image, Type: "String", Overwrite: new(true)}))
	}
	story := func() map[string]int {
		return lo.CountValuesBy(lab.launched(), func(i types.Instance) string { return *i.ImageId + " " + string(i.State.Name) })
	}
	balancers := elb.NewFromConfig(lab.config)
	vpc := lo.Must(lab.ec2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{})).Vpcs[0].VpcId
	groups := lo.Map([]string{"blue", "green"}, func(name string, _ int) string {
		return *lo.Must(balancers.CreateTargetGroup(ctx, &elb.CreateTargetGroupInput{Name: &name, VpcId: vpc, Protocol: "HTTP", Port: new(int32(80))})).TargetGroups[0].TargetGroupArn
	})
	healthy := func() []int {
		return lo.Map(groups, func(arn string, _ int) (count int) {
			for _, target := range lo.Must(balancers.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &arn})).TargetHealthDescriptions {
				count += lo.Ternary(target.TargetHealth.State == "healthy", 1, 0)
			}
			return count
		})
	}

	old, next := lab.images[0], lab.images[1]
	point(old)
	lab.write("list_lag = \"1s\"\npoll_interval = \"500ms\"", fmt.Sprintf(`
  size = 2
  template {
    ami_parameter     = "/images/web"
    instance_type     = "m5.large"
    target_group_arns = [%q]
  }
  %s`, groups[0], awsQuickUpdate))
	core := lab.Start("a")
	core.AwaitSteady("web")
	require.Equal(t, []int{2, 0}, healthy())

	lab.Edit("main.hcl", groups[0], groups[1])
	core.Must("apply", ".", "--yes", "--wait")
	assert.Equal(t, []int{0, 2}, healthy())
	require.Equal(t, map[string]int{old + " running": 2}, story())

	point(next)
	core.Must("scale", "web", "0", "--wait")
	core.Restart()
	core.Must("scale", "web", "2", "--wait")
	require.Equal(t, map[string]int{old + " terminated": 2, old + " running": 2}, story())

	assert.Contains(t, core.Must("apply", ".", "--yes", "--wait"), strconv.Quote(old)+" -> "+strconv.Quote(next))
	assert.Equal(t, map[string]int{old + " terminated": 4, next + " running": 2}, story())
	assert.Equal(t, []int{0, 2}, healthy())
}

// BenchmarkTwentyOnMoto times a core from its start until a group of 20 is steady, with default settings.
// moto grants one instance of each RunInstances call, so one type takes 20 calls at EC2's rate limit.
func BenchmarkTwentyOnMoto(b *testing.B) {
	for name, sizes := range map[string]string{"one-type": `instance_type = "m5.large"`, "several": `instance_types = ["m5.large", "c5.large"]`} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				lab := newMotoLab(b)
				lab.write("", fmt.Sprintf("size = 20\ntemplate {\nami = %q\n%s\n}", lab.images[0], sizes))
				b.StartTimer()
				core := lab.Start("a")
				core.AwaitSteady("web")
				b.StopTimer()
				require.Len(b, lab.launched(), 20)
				core.Stop()
				b.StartTimer()
			}
		})
	}
}
