package aws_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// TestRealAccount launches, stops, starts, reboots and terminates one instance with the user's own credentials.
// docs/plugins/instance-aws.md says how to run it.
func TestRealAccount(t *testing.T) {
	template := smokeTemplate(t)
	template.TargetGroupARNs, template.RootVolume = strings.Fields(smoke("TARGET_GROUP")), &aws.RootVolume{Disk: aws.Disk{VolumeType: "gp3"}}
	if volume := smoke("VOLUME"); volume != "" {
		template.Volumes = []aws.Volume{{VolumeID: volume, DeviceName: "/dev/sdf"}}
	}
	if smoke("HIBERNATE") == "1" {
		template.Hibernation, template.RootVolume.Encrypted, template.RootVolume.VolumeSize = true, true, 30
	}
	require.NoError(t, template.Validate(asMember))

	p := connect(t, aws.Settings{ListLag: lag})
	t.Log("using", p.Info().Scope)
	lifecycle{provider: p, t: t, patience: 15 * time.Minute, warm: true}.run(template)
}

// TestRealAccountFeatures makes the other calls, with up to four instances, and forces each termination.
func TestRealAccountFeatures(t *testing.T) {
	base := smokeTemplate(t)
	var warnings strings.Builder
	log := hclog.New(&hclog.LoggerOptions{Output: &warnings, Level: hclog.Warn, Exclude: hclog.ExcludeByPrefix("forcing off").Exclude})
	connected, err := aws.New(t.Context(), sdk.Env{Cluster: "smoke-test", Log: log}, aws.Settings{ListLag: lag, ForceTerminateAfter: time.Second})
	require.NoError(t, err)
	l := lifecycle{provider: connected.(provider), t: t, patience: 15 * time.Minute}
	t.Cleanup(func() { deleteSmokeDisks(t) })
	l.runFeatures(fixtures{
		base: base, otherType: smoke("OTHER_TYPE"), parameter: smoke("AMI_PARAMETER"), launchTemplate: smoke("LAUNCH_TEMPLATE"),
		elasticIP: smoke("ELASTIC_IP"), targetGroup: smoke("TARGET_GROUP"),
	})

	// Everything rests on a repeated fleet launching nothing more.
	base.InstanceType, base.InstanceTypes = "", []string{base.InstanceType}
	launch := newLaunch(base, 1)
	launch.Tags[instance.TagCluster] = "smoke-test"
	t.Cleanup(func() { l.removeLeftovers(launch.Token) })
	require.Equal(t, l.launch(launch), l.launch(launch))
	l.await(instance.Filter{Tags: launch.Tags}, instance.Running)
	require.Empty(t, warnings.String())
}

func smoke(name string) string { return os.Getenv("REMUDA_SMOKE_AWS_" + name) }

func smokeTemplate(t *testing.T) aws.Template {
	if os.Getenv("REMUDA_SMOKE_AWS") != "1" {
		t.Skip("this test spends money; REMUDA_SMOKE_AWS=1 runs it")
	}
	restoreUserEnv(t)
	return aws.Template{AMI: smoke("AMI"), InstanceType: smoke("INSTANCE_TYPE"), SubnetID: smoke("SUBNET")}
}

// deleteSmokeDisks does what the plugin never will.
func deleteSmokeDisks(t *testing.T) {
	ctx := context.Background()
	client := ec2.NewFromConfig(lo.Must(config.LoadDefaultConfig(ctx)))
	made, err := client.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{Filters: []types.Filter{
		{Name: new("tag:" + instance.TagCluster), Values: []string{"smoke-test"}}, {Name: new("tag:remuda-device"), Values: []string{"/dev/sdg"}},
	}})
	require.NoError(t, err)
	for _, volume := range made.Volumes {
		if _, err := client.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: volume.VolumeId}); err != nil {
			t.Logf("delete %s yourself: %v", *volume.VolumeId, err)
		}
	}
}

func restoreUserEnv(t *testing.T) {
	for name := range ec2fake.Env() {
		t.Setenv(name, "")
	}
	for _, variable := range userEnv {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, value)
		}
	}
}
