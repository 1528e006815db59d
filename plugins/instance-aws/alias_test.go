package aws_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	aws "github.com/remuda/remuda/plugins/instance-aws"
	"github.com/remuda/remuda/plugins/instance-aws/ec2fake"
	"github.com/remuda/remuda/sdk"
)

func TestAliasesResolveToWhatTheyNameNow(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	r.cloud.SetParameter("/images/web", ec2fake.ImageV2+"\n")
	r.cloud.AddLaunchTemplateVersion("indirect", "InstanceType=t3.micro&ImageId=resolve:ssm:/images/web")
	following := func(name, alias string) aws.Template {
		return aws.Template{LaunchTemplate: &aws.LaunchTemplate{Name: name, VersionAlias: alias}}
	}
	for _, c := range []struct {
		alias, want aws.Template
		image       string
	}{
		{with(func(t *aws.Template) { t.AMI, t.AMIParameter = "", "/images/web" }), with(func(t *aws.Template) { t.AMI = ec2fake.ImageV2 }), ec2fake.ImageV2},
		{following("base", "$Latest"), aws.Template{LaunchTemplate: &aws.LaunchTemplate{Name: "base", Version: 2}}, ec2fake.ImageV2},
		{following("base", "$Default"), aws.Template{LaunchTemplate: &aws.LaunchTemplate{Name: "base", Version: 1}}, ec2fake.ImageV1},
		{following("indirect", "$Latest"), aws.Template{AMI: ec2fake.ImageV2, LaunchTemplate: &aws.LaunchTemplate{Name: "indirect", Version: 1}}, ec2fake.ImageV2},
	} {
		require.NoError(t, c.alias.Validate(asMember))
		resolved, err := r.Resolve(t.Context(), c.alias)
		require.NoError(t, err)
		require.Equal(t, c.want, resolved)
		require.True(t, c.alias.HasAlias())
		require.False(t, resolved.HasAlias())
		require.NoError(t, resolved.Validate(asMember))
		require.Equal(t, c.image, r.launched(c.alias).Image)

		calls := len(r.cloud.Calls())
		again, err := r.Resolve(t.Context(), resolved)
		require.NoError(t, err)
		require.Equal(t, resolved, again)
		require.Len(t, r.cloud.Calls(), calls)
	}
}

func TestAliasThatNamesNoImageIsInvalidAndNotQuoted(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	r.cloud.SetParameter("/db/password", "hunter2")
	for _, name := range []string{"/absent", "/db/password"} {
		_, err := r.Resolve(t.Context(), aws.Template{AMIParameter: name})
		requireClass(t, sdk.Invalid, err, "ami_parameter: ", name)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err := r.Resolve(t.Context(), aws.Template{LaunchTemplate: &aws.LaunchTemplate{Name: "absent", VersionAlias: "$Latest"}})
	requireClass(t, sdk.Invalid, err, "launch_template: ")
}

func TestAliasThatMovesBetweenRepeatsLaunchesNothingMore(t *testing.T) {
	r := newRig(t, ec2fake.Options{})
	launch := newLaunch(with(func(t *aws.Template) { t.AMI, t.AMIParameter = "", "/images/web" }), 2)
	for _, image := range []string{ec2fake.ImageV1, ec2fake.ImageV2} {
		r.cloud.SetParameter("/images/web", image)
		started, err := r.Create(t.Context(), launch)
		require.NoError(t, err)
		require.Equal(t, r.liveIDs(), idsOf(started))
	}
	require.Len(t, r.cloud.Instances(), 2)
}
