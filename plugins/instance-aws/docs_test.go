package aws_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
)

func manual(t *testing.T) string {
	page, err := os.ReadFile("../../docs/plugins/instance-aws.md")
	require.NoError(t, err)
	return string(page)
}

func TestPolicyAllowsExactlyTheCallsMade(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	everything := withVolumes(r.cloud.AddVolume(ec2fake.SubnetA))
	everything.IAMInstanceProfile, everything.RootVolume = "db", &aws.RootVolume{Disk: aws.Disk{VolumeSize: 20}}
	everything.TargetGroupARNs = []string{ec2fake.TargetGroup}
	lifecycle{provider: r, t: t, patience: time.Minute, warm: true}.run(everything)
	r.cloud.SetParameter("/images/web", ec2fake.ImageV1)
	lifecycle{provider: r, t: t, patience: time.Minute}.runFeatures(fixtures{
		base: basic, parameter: "/images/web", launchTemplate: "base", elasticIP: r.cloud.AddAddress(), targetGroup: ec2fake.TargetGroup,
	})
	queued := attachQueue(t, r.cloud, 0)
	queued.create(spot, 1)
	r.cloud.Send("{}")
	queued.list(cluster)
	adoptedDisk := r.cloud.AddVolume(ec2fake.SubnetA)
	r.finish(withVolumes(adoptedDisk), []string{r.cloud.Add(nil, adoptedDisk)})

	var needed, allowed []string
	for _, call := range r.cloud.Calls() {
		needed = append(needed, call.Permissions...)
	}
	var policy struct{ Statement []struct{ Action []string } }
	_, fromPolicy, _ := strings.Cut(manual(t), "```json")
	require.NoError(t, json.NewDecoder(strings.NewReader(fromPolicy)).Decode(&policy))
	for _, statement := range policy.Statement {
		allowed = append(allowed, statement.Action...)
	}
	require.ElementsMatch(t, lo.Uniq(needed), lo.Uniq(allowed))
}
