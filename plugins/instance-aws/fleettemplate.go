package aws

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// abandonedAfter is far longer than a launch takes. A repeat that comes later still makes its launch template again.
const abandonedAfter = time.Hour

func launchTemplateName(token string) string { return "remuda-" + token }

// fleetTemplate lays what RunInstances would be sent over a copy of the user's launch template.
func fleetTemplate(launch instance.Launch[Template], base base) *types.RequestLaunchTemplateData {
	data := recast[types.RequestLaunchTemplateData](base.ResponseLaunchTemplateData)
	ours := recast[types.RequestLaunchTemplateData](runRequest(launch, base))
	data.InstanceType, data.InstanceRequirements, data.InstanceMarketOptions = "", nil, nil // The fleet decides these.
	data.Operator = nil
	data.ImageId = cmp.Or(ours.ImageId, data.ImageId)
	data.KeyName = cmp.Or(ours.KeyName, data.KeyName)
	data.UserData = cmp.Or(ours.UserData, data.UserData)
	data.IamInstanceProfile = cmp.Or(ours.IamInstanceProfile, data.IamInstanceProfile)
	data.HibernationOptions = cmp.Or(ours.HibernationOptions, data.HibernationOptions)

	metadata := lo.FromPtr(data.MetadataOptions)
	metadata.HttpTokens = ours.MetadataOptions.HttpTokens
	metadata.HttpPutResponseHopLimit = cmp.Or(ours.MetadataOptions.HttpPutResponseHopLimit, metadata.HttpPutResponseHopLimit)
	metadata.InstanceMetadataTags = cmp.Or(ours.MetadataOptions.InstanceMetadataTags, metadata.InstanceMetadataTags)
	data.MetadataOptions = &metadata

	if ours.BlockDeviceMappings != nil {
		data.BlockDeviceMappings = lo.UniqBy(append(ours.BlockDeviceMappings, data.BlockDeviceMappings...),
			func(m types.LaunchTemplateBlockDeviceMappingRequest) string { return aws.ToString(m.DeviceName) })
	}
	if ours.NetworkInterfaces != nil || ours.SecurityGroupIds != nil {
		data.NetworkInterfaces, data.SecurityGroupIds = ours.NetworkInterfaces, ours.SecurityGroupIds
	}
	if len(launch.Template.SecurityGroupIDs) > 0 {
		data.SecurityGroups = nil
	}
	for i := range data.NetworkInterfaces {
		if nic := &data.NetworkInterfaces[i]; aws.ToString(nic.SubnetId) == launch.Template.SubnetID {
			nic.SubnetId = nil // The fleet supplies it.
		}
	}

	// Tags that are set in both places get the same value in both, since AWS does not say which wins.
	set := launchTags(launch)
	for _, spec := range data.TagSpecifications {
		if spec.ResourceType == types.ResourceTypeInstance || spec.ResourceType == types.ResourceTypeVolume {
			for i, tag := range spec.Tags {
				spec.Tags[i].Value = new(lo.ValueOr(set, aws.ToString(tag.Key), aws.ToString(tag.Value)))
			}
		}
	}
	return &data
}

func (p *provider) deleteLaunchTemplate(ctx context.Context, name string) {
	_, err := p.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: &name})
	if err != nil && !hasCode(err, codeNoLaunchTemplate) {
		p.log.Warn("a launch template is left for later", "error", classify(err, "deleting %s", name))
	}
}

// sweepLaunchTemplates deletes those of launches whose reply was lost, and which the core then had no need to repeat.
func (p *provider) sweepLaunchTemplates(ctx context.Context) {
	last := p.sweptAt.Load()
	if last != nil && time.Since(*last) < abandonedAfter || !p.sweptAt.CompareAndSwap(last, new(time.Now())) {
		return
	}
	query := &ec2.DescribeLaunchTemplatesInput{Filters: []types.Filter{filterOn("tag:"+instance.TagCluster, p.cluster)}}
	for page, err := range pagesOf(ctx, ec2.NewDescribeLaunchTemplatesPaginator(p.ec2, query)) {
		if err != nil {
			p.log.Warn("old launch templates may be left", "error", classify(err, "listing launch templates"))
			return
		}
		for _, lt := range page.LaunchTemplates {
			name := aws.ToString(lt.LaunchTemplateName)
			ours := tagOf(lt.Tags, instance.TagCluster) == p.cluster && name == launchTemplateName(tagOf(lt.Tags, instance.TagLaunch))
			if ours && time.Since(aws.ToTime(lt.CreateTime)) > abandonedAfter {
				p.deleteLaunchTemplate(ctx, name)
			}
		}
	}
}
