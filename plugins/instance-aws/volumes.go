package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
)

func (p *provider) attachVolumes(ctx context.Context, t Template, id string) error {
	volumes, err := p.listedVolumes(ctx, t)
	if err != nil {
		return err
	}
	return advanceAll(t.Volumes, func(want Volume) error {
		volume, ok := lo.Find(volumes, func(v types.Volume) bool { return aws.ToString(v.VolumeId) == want.VolumeID })
		if !ok {
			return sdk.FieldErrorf("volumes", "%s does not exist in %s", want.VolumeID, p.info.Scope)
		}
		return p.attach(ctx, volume, id, want.DeviceName)
	})
}

// attach never takes a volume from another instance, nor shares one that allows it: two writers corrupt a disk.
func (p *provider) attach(ctx context.Context, volume types.Volume, id, device string) error {
	volumeID := aws.ToString(volume.VolumeId)
	var holder string
	for _, attachment := range volume.Attachments {
		switch {
		case attachment.State == types.VolumeAttachmentStateDetached:
		case aws.ToString(attachment.InstanceId) != id:
			holder = aws.ToString(attachment.InstanceId)
		case attachment.State == types.VolumeAttachmentStateAttached:
			return p.preserve(ctx, attachment)
		default:
			return sdk.Errorf(sdk.Busy, "%s is %s on %s", volumeID, attachment.State, id)
		}
	}
	if holder != "" {
		return sdk.Errorf(sdk.Busy, "%s is still attached to %s", volumeID, holder)
	}
	_, err := p.ec2.AttachVolume(ctx, &ec2.AttachVolumeInput{VolumeId: &volumeID, InstanceId: &id, Device: &device}, once)
	if err != nil {
		return classify(p.orAbsent(ctx, err, id), "attaching %s to %s", volumeID, id)
	}
	return sdk.Errorf(sdk.Busy, "%s is attaching on %s", volumeID, id)
}

func (p *provider) preserveVolumes(ctx context.Context, t Template, ids []string) error {
	volumes, err := p.listedVolumes(ctx, t)
	if err != nil {
		return err
	}
	if len(t.DataVolumes) > 0 {
		created, err := p.describeVolumes(ctx, filterOn("attachment.instance-id", ids...), filterOn("tag-key", deviceTag))
		if err != nil {
			return err
		}
		volumes = append(volumes, created...)
	}
	return advanceAll(volumes, func(volume types.Volume) error {
		return advanceAll(volume.Attachments, func(attachment types.VolumeAttachment) error {
			if !slices.Contains(ids, aws.ToString(attachment.InstanceId)) {
				return nil
			}
			return p.preserve(ctx, attachment)
		})
	})
}

// preserve stops a disk from dying with its instance. Those attached here never would, but an
// adopted instance may have been launched with its disk, and then EC2's default is to delete it.
func (p *provider) preserve(ctx context.Context, attachment types.VolumeAttachment) error {
	if !aws.ToBool(attachment.DeleteOnTermination) {
		return nil
	}
	_, err := p.ec2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{
		InstanceId: attachment.InstanceId,
		BlockDeviceMappings: []types.InstanceBlockDeviceMappingSpecification{{
			DeviceName: attachment.Device,
			Ebs:        &types.EbsInstanceBlockDeviceSpecification{VolumeId: attachment.VolumeId, DeleteOnTermination: aws.Bool(false)},
		}},
	}, once)
	if err != nil {
		return classify(err, "keeping %s from being deleted with %s", aws.ToString(attachment.VolumeId), aws.ToString(attachment.InstanceId))
	}
	return nil
}

// listedVolumes returns those of the template's volumes that exist.
func (p *provider) listedVolumes(ctx context.Context, t Template) ([]types.Volume, error) {
	if len(t.Volumes) == 0 {
		return nil, nil
	}
	return p.describeVolumes(ctx, filterOn("volume-id", lo.Map(t.Volumes, func(v Volume, _ int) string { return v.VolumeID })...))
}

func (p *provider) describeVolumes(ctx context.Context, filters ...types.Filter) (volumes []types.Volume, err error) {
	for page, err := range pagesOf(ctx, ec2.NewDescribeVolumesPaginator(p.ec2, &ec2.DescribeVolumesInput{Filters: filters})) {
		if err != nil {
			return nil, classify(err, "describing volumes")
		}
		volumes = append(volumes, page.Volumes...)
	}
	return volumes, nil
}
