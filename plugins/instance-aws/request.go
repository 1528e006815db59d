package aws

import (
	"cmp"
	"encoding/base64"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// runRequest depends on its arguments alone, since EC2 honours a token only for an identical request.
func runRequest(launch instance.Launch[Template], rootDevice string) *ec2.RunInstancesInput {
	t := launch.Template
	tags := sortedTags(launchTags(launch))
	request := &ec2.RunInstancesInput{
		ClientToken:        &launch.Token,
		MinCount:           aws.Int32(1), // Take what there is; the core places the rest.
		MaxCount:           aws.Int32(int32(launch.Count)),
		ImageId:            lo.EmptyableToPtr(t.AMI),
		InstanceType:       types.InstanceType(t.InstanceType),
		SubnetId:           lo.EmptyableToPtr(t.SubnetID),
		PrivateIpAddress:   lo.EmptyableToPtr(t.PrivateIP),
		KeyName:            lo.EmptyableToPtr(t.KeyName),
		UserData:           lo.EmptyableToPtr(t.encodedUserData()),
		IamInstanceProfile: instanceProfile(t.IAMInstanceProfile),
		MetadataOptions:    metadataOptions(lo.FromPtr(t.MetadataOptions)),
		TagSpecifications: []types.TagSpecification{
			{ResourceType: types.ResourceTypeInstance, Tags: tags},
			{ResourceType: types.ResourceTypeVolume, Tags: tags},
		},
	}
	if _, warming := launch.Tags[instance.TagWarming]; warming {
		request.MetadataOptions.InstanceMetadataTags = types.InstanceMetadataTagsStateEnabled
	}
	if t.Hibernation {
		request.HibernationOptions = &types.HibernationOptionsRequest{Configured: aws.Bool(true)}
	}
	if len(t.SecurityGroupIDs) > 0 {
		request.SecurityGroupIds = t.SecurityGroupIDs
	}
	if lt := t.LaunchTemplate; lt != nil {
		request.LaunchTemplate = &types.LaunchTemplateSpecification{
			LaunchTemplateId:   lo.EmptyableToPtr(lt.ID),
			LaunchTemplateName: lo.EmptyableToPtr(lt.Name),
			Version:            aws.String(strconv.Itoa(lt.Version)),
		}
	}
	if root := t.RootVolume; root != nil {
		request.BlockDeviceMappings = []types.BlockDeviceMapping{{DeviceName: &rootDevice, Ebs: &types.EbsBlockDevice{
			DeleteOnTermination: aws.Bool(true),
			VolumeSize:          lo.EmptyableToPtr(int32(root.VolumeSize)),
			VolumeType:          types.VolumeType(root.VolumeType),
			Iops:                lo.EmptyableToPtr(int32(root.IOPS)),
			Throughput:          lo.EmptyableToPtr(int32(root.Throughput)),
			Encrypted:           lo.EmptyableToPtr(root.Encrypted),
			KmsKeyId:            lo.EmptyableToPtr(root.KMSKeyID),
		}}}
	}
	if t.Spot {
		// A persistent request would launch replacements of its own, beside the core's.
		request.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				SpotInstanceType:             types.SpotInstanceTypeOneTime,
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
				MaxPrice:                     lo.EmptyableToPtr(t.SpotMaxPrice),
			},
		}
	}
	return request
}

func (t Template) encodedUserData() string {
	data := []byte(t.UserData)
	if t.UserDataBase64 != "" {
		// Validate has checked it. Decoding drops the line breaks that the base64 command adds.
		data, _ = base64.StdEncoding.DecodeString(t.UserDataBase64)
	}
	return base64.StdEncoding.EncodeToString(data)
}

func instanceProfile(nameOrARN string) *types.IamInstanceProfileSpecification {
	switch {
	case nameOrARN == "":
		return nil
	case arn.IsARN(nameOrARN):
		return &types.IamInstanceProfileSpecification{Arn: &nameOrARN}
	default:
		return &types.IamInstanceProfileSpecification{Name: &nameOrARN}
	}
}

func metadataOptions(m MetadataOptions) *types.InstanceMetadataOptionsRequest {
	options := &types.InstanceMetadataOptionsRequest{
		HttpTokens:              cmp.Or(types.HttpTokensState(m.HTTPTokens), types.HttpTokensStateRequired),
		HttpPutResponseHopLimit: lo.EmptyableToPtr(int32(m.HopLimit)),
	}
	if m.ExposeTags {
		options.InstanceMetadataTags = types.InstanceMetadataTagsStateEnabled
	}
	return options
}
