package aws

import (
	"cmp"
	"encoding/base64"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// runRequest depends on its arguments alone, since EC2 honours a token only for an identical request.
func runRequest(launch instance.Launch[Template], base base) *ec2.RunInstancesInput {
	t := launch.Template
	request := &ec2.RunInstancesInput{
		ClientToken:         &launch.Token,
		MinCount:            aws.Int32(1), // Take what there is; the core places the rest.
		MaxCount:            aws.Int32(int32(launch.Count)),
		ImageId:             lo.EmptyableToPtr(t.AMI),
		InstanceType:        types.InstanceType(t.InstanceType),
		SubnetId:            lo.EmptyableToPtr(t.SubnetID),
		PrivateIpAddress:    lo.EmptyableToPtr(t.PrivateIP),
		KeyName:             lo.EmptyableToPtr(t.KeyName),
		UserData:            lo.EmptyableToPtr(t.encodedUserData()),
		IamInstanceProfile:  instanceProfile(t.IAMInstanceProfile),
		MetadataOptions:     metadataOptions(lo.FromPtr(t.MetadataOptions)),
		BlockDeviceMappings: mappings(t, base),
		TagSpecifications:   tagged(launchTags(launch), types.ResourceTypeInstance, types.ResourceTypeVolume),
	}
	if _, warming := launch.Tags[instance.TagWarming]; warming {
		request.MetadataOptions.InstanceMetadataTags = types.InstanceMetadataTagsStateEnabled
	}
	if t.Hibernation {
		request.HibernationOptions = &types.HibernationOptionsRequest{Configured: aws.Bool(true)}
	}
	if request.NetworkInterfaces = interfaces(t, base); request.NetworkInterfaces != nil {
		request.SubnetId, request.PrivateIpAddress = nil, nil // EC2 takes these on the instance or on its interfaces, not both.
	} else if len(t.SecurityGroupIDs) > 0 {
		request.SecurityGroupIds = t.SecurityGroupIDs
	}
	if lt := t.LaunchTemplate; lt != nil {
		request.LaunchTemplate = &types.LaunchTemplateSpecification{
			LaunchTemplateId:   lo.EmptyableToPtr(lt.ID),
			LaunchTemplateName: lo.EmptyableToPtr(lt.Name),
			Version:            new(lt.version()),
		}
	}
	if lo.FromPtr(t.Spot) || base.spotOptions().SpotInstanceType == types.SpotInstanceTypePersistent {
		// A persistent request would launch replacements of its own, beside the core's.
		request.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				SpotInstanceType:             types.SpotInstanceTypeOneTime,
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
				MaxPrice:                     base.maxPrice(t),
			},
		}
	}
	return request
}

// mappings returns the block devices to ask for, or none if the image's and the launch template's will do.
func mappings(t Template, base base) []types.BlockDeviceMapping {
	if root := t.RootVolume; root != nil {
		return []types.BlockDeviceMapping{{DeviceName: new(cmp.Or(root.DeviceName, base.root.device)), Ebs: &types.EbsBlockDevice{
			DeleteOnTermination: aws.Bool(true),
			VolumeSize:          lo.EmptyableToPtr(int32(root.VolumeSize)),
			VolumeType:          types.VolumeType(root.VolumeType),
			Iops:                lo.EmptyableToPtr(int32(root.IOPS)),
			Throughput:          lo.EmptyableToPtr(int32(root.Throughput)),
			Encrypted:           lo.EmptyableToPtr(root.Encrypted),
			KmsKeyId:            lo.EmptyableToPtr(root.KMSKeyID),
		}}}
	}
	if !base.root.kept {
		return nil
	}
	// The image would leave a disk behind at each replacement. Only a launch template that says so outright may.
	all := recast[[]types.BlockDeviceMapping](base.BlockDeviceMappings)
	root, found := lo.Find(all, func(m types.BlockDeviceMapping) bool { return aws.ToString(m.DeviceName) == base.root.device })
	if !found {
		root = types.BlockDeviceMapping{DeviceName: &base.root.device, Ebs: &types.EbsBlockDevice{VolumeSize: base.root.size}}
		all = append(all, root)
	}
	if root.Ebs == nil || root.Ebs.DeleteOnTermination != nil {
		return nil
	}
	root.Ebs.DeleteOnTermination = aws.Bool(true)
	return all
}

// interfaces returns the network interfaces to ask for, or none if the launch template's or EC2's default will do.
// A request's list replaces the launch template's, so all that it held is repeated.
func interfaces(t Template, base base) []types.InstanceNetworkInterfaceSpecification {
	all := recast[[]types.InstanceNetworkInterfaceSpecification](base.NetworkInterfaces)
	if t.PublicIP == nil && (len(all) == 0 || t.SubnetID == "" && t.PrivateIP == "" && len(t.SecurityGroupIDs) == 0) {
		return nil
	}
	n := slices.IndexFunc(all, func(nic types.InstanceNetworkInterfaceSpecification) bool {
		return isPrimary(nic.DeviceIndex, nic.NetworkCardIndex)
	})
	if n < 0 {
		n, all = len(all), append(all, types.InstanceNetworkInterfaceSpecification{
			DeviceIndex: aws.Int32(0), DeleteOnTermination: aws.Bool(true), Groups: base.SecurityGroupIds,
		})
	}
	primary := &all[n]
	home := aws.ToString(primary.SubnetId)
	for i := range all {
		// One that the launch template puts in a subnet of its own stays there.
		if nic := &all[i]; t.SubnetID != "" && nic.NetworkInterfaceId == nil && cmp.Or(aws.ToString(nic.SubnetId), home) == home {
			nic.SubnetId = &t.SubnetID
		}
	}
	primary.AssociatePublicIpAddress = cmp.Or(t.PublicIP, primary.AssociatePublicIpAddress)
	if t.PrivateIP != "" {
		primary.PrivateIpAddress = &t.PrivateIP
	}
	if len(t.SecurityGroupIDs) > 0 {
		primary.Groups = t.SecurityGroupIDs
	}
	return all
}

func isPrimary(device, card *int32) bool { return aws.ToInt32(device) == 0 && aws.ToInt32(card) == 0 }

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
