package aws_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
)

// TestRealAccount launches, stops, starts, reboots and terminates one instance with the user's own credentials.
// docs/instance-aws.md says how to run it.
func TestRealAccount(t *testing.T) {
	if os.Getenv("REMUDA_SMOKE_AWS") != "1" {
		t.Skip("this test spends money; REMUDA_SMOKE_AWS=1 runs it")
	}
	restoreUserEnv(t)
	template := aws.Template{
		AMI:             os.Getenv("REMUDA_SMOKE_AWS_AMI"),
		InstanceType:    os.Getenv("REMUDA_SMOKE_AWS_INSTANCE_TYPE"),
		SubnetID:        os.Getenv("REMUDA_SMOKE_AWS_SUBNET"),
		TargetGroupARNs: strings.Fields(os.Getenv("REMUDA_SMOKE_AWS_TARGET_GROUP")),
		RootVolume:      &aws.RootVolume{Disk: aws.Disk{VolumeType: "gp3"}},
	}
	if volume := os.Getenv("REMUDA_SMOKE_AWS_VOLUME"); volume != "" {
		template.Volumes = []aws.Volume{{VolumeID: volume, DeviceName: "/dev/sdf"}}
	}
	if os.Getenv("REMUDA_SMOKE_AWS_HIBERNATE") == "1" {
		template.Hibernation, template.RootVolume.Encrypted, template.RootVolume.VolumeSize = true, true, 30
	}
	require.NoError(t, template.Validate(asMember))

	p := connect(t, aws.Settings{ListLag: lag})
	t.Log("using", p.Info().Scope)
	lifecycle{provider: p, t: t, patience: 15 * time.Minute, warm: true}.run(template)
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
