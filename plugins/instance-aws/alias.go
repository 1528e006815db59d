package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
)

// ssmPrefix starts an image that a launch template names by a parameter.
const ssmPrefix = "resolve:ssm:"

// HasAlias reports whether the template names its image or its launch template by something that can move.
func (t Template) HasAlias() bool {
	return t.AMIParameter != "" || lo.FromPtr(t.LaunchTemplate).VersionAlias != ""
}

func (p *provider) Resolve(ctx context.Context, t Template) (_ Template, err error) {
	if t.AMIParameter != "" {
		if t.AMI, err = p.imageIn(ctx, t.AMIParameter); err != nil {
			return t, err
		}
		t.AMIParameter = ""
	}
	lt := lo.FromPtr(t.LaunchTemplate)
	if lt.VersionAlias == "" {
		return t, nil
	}
	version, err := p.describeLaunchTemplate(ctx, lt, false)
	if err != nil {
		return t, err
	}
	lt.Version, lt.VersionAlias = int(aws.ToInt64(version.VersionNumber)), ""
	t.LaunchTemplate = &lt
	// The version's image may be an alias in turn.
	if parameter, ok := strings.CutPrefix(aws.ToString(lo.FromPtr(version.LaunchTemplateData).ImageId), ssmPrefix); ok && t.AMI == "" {
		t.AMI, err = p.imageIn(ctx, parameter)
	}
	return t, err
}

func (p *provider) imageIn(ctx context.Context, parameter string) (string, error) {
	reply, err := p.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter})
	if err != nil {
		return "", classify(err, "reading parameter %s", parameter)
	}
	image := strings.TrimSpace(aws.ToString(lo.FromPtr(reply.Parameter).Value))
	if !isID(image, "ami") { // The value is not quoted, since a mistaken name may lead to a secret.
		return "", sdk.FieldErrorf("ami_parameter", "%s does not hold an image's ID", parameter)
	}
	return image, nil
}
