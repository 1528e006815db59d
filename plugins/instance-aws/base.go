package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
)

// base is what a template builds on: its launch template, if it has one, and its image.
type base struct {
	types.ResponseLaunchTemplateData
	root imageRoot
}

// imageRoot is an image's boot disk.
type imageRoot struct {
	device string
	size   *int32
	// kept reports that the disk would outlive its instance.
	kept bool
}

func (b base) isSpot() bool {
	return lo.FromPtr(b.InstanceMarketOptions).MarketType == types.MarketTypeSpot
}

func (b base) spotOptions() types.LaunchTemplateSpotMarketOptions {
	return lo.FromPtr(lo.FromPtr(b.InstanceMarketOptions).SpotOptions)
}

func (b base) maxPrice(t Template) *string {
	return cmp.Or(lo.EmptyableToPtr(t.SpotMaxPrice), b.spotOptions().MaxPrice)
}

// readBase does without what it may not read, if it can, since a policy that was written for an earlier
// release does not allow these calls.
func (p *provider) readBase(ctx context.Context, t Template) (b base, err error) {
	if t.LaunchTemplate != nil {
		version, err := p.describeLaunchTemplate(ctx, *t.LaunchTemplate, true)
		if hasCode(err, codeUnauthorized) && t.PublicIP == nil && len(t.InstanceTypes) == 0 {
			p.log.Warn("launching without a check of the launch template's market, network interfaces and image", "error", err)
		} else if err != nil {
			return b, err
		}
		b.ResponseLaunchTemplateData = lo.FromPtr(version.LaunchTemplateData)
	}
	if t.RootVolume != nil && t.RootVolume.DeviceName != "" {
		return b, nil
	}
	image := cmp.Or(t.AMI, aws.ToString(b.ImageId))
	if image != "" {
		b.root, err = p.describeRoot(ctx, image)
	}
	switch {
	case t.RootVolume == nil && hasCode(err, codeUnauthorized):
		p.log.Warn("launching without a check that the root disk dies with the instance", "error", err)
		return b, nil
	case t.RootVolume == nil && sdk.ClassOf(err) == sdk.Invalid:
		return b, nil // Whether the image will do is for the launch to say.
	case t.RootVolume != nil && err == nil && b.root.device == "":
		// Under any other name than the image's, EC2 would add a second disk.
		return b, sdk.FieldErrorf("root_volume", "needs device_name, since the image %q cannot be found in %s", image, p.info.Scope)
	default:
		return b, err
	}
}

func (lt LaunchTemplate) version() string { return cmp.Or(lt.VersionAlias, strconv.Itoa(lt.Version)) }

// describeLaunchTemplate gives an image that is named by a parameter as an ID, if resolveImage is set.
func (p *provider) describeLaunchTemplate(ctx context.Context, lt LaunchTemplate, resolveImage bool) (types.LaunchTemplateVersion, error) {
	name := cmp.Or(lt.ID, lt.Name)
	reply, err := p.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: lo.EmptyableToPtr(lt.ID), LaunchTemplateName: lo.EmptyableToPtr(lt.Name),
		Versions: []string{lt.version()}, ResolveAlias: lo.EmptyableToPtr(resolveImage),
	})
	if err != nil {
		return types.LaunchTemplateVersion{}, classify(err, "reading launch template %s", name)
	}
	if len(reply.LaunchTemplateVersions) == 0 {
		return types.LaunchTemplateVersion{}, sdk.FieldErrorf("launch_template", "%s has no version %s", name, lt.version())
	}
	return reply.LaunchTemplateVersions[0], nil
}

// describeRoot returns nothing for an image that EC2 does not show, and leaves it to the launch to say why.
func (p *provider) describeRoot(ctx context.Context, id string) (imageRoot, error) {
	if root, ok := p.roots.Load(id); ok {
		return root.(imageRoot), nil
	}
	reply, err := p.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
	if err != nil {
		return imageRoot{}, classify(err, "finding the root device of %s", id)
	}
	image := lo.FirstOrEmpty(reply.Images)
	root := imageRoot{device: aws.ToString(image.RootDeviceName)}
	for _, mapping := range image.BlockDeviceMappings {
		if aws.ToString(mapping.DeviceName) == root.device && mapping.Ebs != nil {
			root.size, root.kept = mapping.Ebs.VolumeSize, !aws.ToBool(mapping.Ebs.DeleteOnTermination)
		}
	}
	if image.State == types.ImageStateAvailable { // Until then it may have no mappings.
		p.roots.Store(id, root)
	}
	return root, nil
}

// recast makes a deep copy in another of the SDK's types. It has up to three for each part of a launch, with the
// same fields: one to launch with, one to make a launch template with, and one that describes a launch template.
func recast[To, From any](from From) (to To) {
	lo.Must0(json.Unmarshal(lo.Must(json.Marshal(from)), &to))
	return to
}
