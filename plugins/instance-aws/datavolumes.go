package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// A data volume is found by its cluster, group and member tags and by deviceTag, which root disks lack.
// Users' disks carry these, so another format would have to use other keys.
const (
	deviceTag = "remuda-device"
	// retiredTag holds the time at which the volume was set aside.
	retiredTag = "remuda-retired"
)

func (p *provider) attachDataVolumes(ctx context.Context, t Template, id string) error {
	if len(t.DataVolumes) == 0 {
		return nil
	}
	m, err := p.find(ctx, id)
	if err != nil {
		return err
	}
	owner := lo.PickByKeys(m.Tags, []string{instance.TagCluster, instance.TagGroup, instance.TagMember})
	if len(owner) < 3 {
		return sdk.Errorf(sdk.Busy, "%s is not listed as a member yet", id)
	}
	asked := time.Now()
	all, err := p.memberVolumes(ctx, owner)
	if err != nil {
		return err
	}
	return advanceAll(t.DataVolumes, func(want DataVolume) error {
		retired, own := lo.FilterReject(lo.Filter(all, func(v types.Volume, _ int) bool { return tagOf(v.Tags, deviceTag) == want.DeviceName }), isRetired)
		switch {
		case len(own) == 0 && slices.Contains(m.devices, want.DeviceName):
			return sdk.FieldErrorf("data_volumes", "%s has another disk at %s; to make it the member's, give it the instance's cluster, group and member tags and %s = %[2]s",
				id, want.DeviceName, deviceTag)
		case len(own) == 0:
			return p.createVolume(ctx, volumeRequest(t, want, owner, m.zone), volumeToken(owner, want.DeviceName, retired), id, asked)
		case len(own) > 1:
			return sdk.FieldErrorf("data_volumes", "%s are all tagged as %s of %s; put the tag %s on those that are not",
				someOf(volumeIDs(own)), want.DeviceName, owner[instance.TagMember], retiredTag)
		case aws.ToString(own[0].AvailabilityZone) != m.zone:
			return sdk.FieldErrorf("subnet_id", "is in %s, but the member's disk %s is in %s", m.zone, *own[0].VolumeId, aws.ToString(own[0].AvailabilityZone))
		case own[0].State == types.VolumeStateCreating:
			return sdk.Errorf(sdk.Busy, "%s is being created", *own[0].VolumeId)
		default:
			return p.attach(ctx, own[0], id, want.DeviceName)
		}
	})
}

// volumeToken is the same for each of a member's instances, so that none makes a second disk while lists hide the first.
func volumeToken(owner map[string]string, device string, retired []types.Volume) string {
	return digest(append(volumeIDs(retired), owner[instance.TagCluster], owner[instance.TagGroup], owner[instance.TagMember], device)...)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// createVolume orders a disk that a list, made at the time asked, did not show. It is Busy until one does.
func (p *provider) createVolume(ctx context.Context, request *ec2.CreateVolumeInput, token, id string, asked time.Time) error {
	own := digest(token, id)
	if p.ordered.hasClosed(own, asked) {
		// The member's token was answered, and yet there is no disk: it belongs to one that someone has deleted.
		token = own
	}
	request.ClientToken = &token
	if _, err := p.ec2.CreateVolume(ctx, request, once); err != nil && !hasCode(err, codeMismatch) {
		return classify(err, "creating a disk for %s", id)
	}
	p.ordered.open(own, time.Now())
	return sdk.Errorf(sdk.Busy, "creating a disk for %s", id)
}

func volumeRequest(t Template, want DataVolume, owner map[string]string, zone string) *ec2.CreateVolumeInput {
	return &ec2.CreateVolumeInput{
		AvailabilityZone: &zone,
		Size:             lo.EmptyableToPtr(int32(want.VolumeSize)),
		SnapshotId:       lo.EmptyableToPtr(want.SnapshotID),
		VolumeType:       cmp.Or(types.VolumeType(want.VolumeType), types.VolumeTypeGp3),
		Iops:             lo.EmptyableToPtr(int32(want.IOPS)),
		Throughput:       lo.EmptyableToPtr(int32(want.Throughput)),
		Encrypted:        lo.EmptyableToPtr(want.Encrypted),
		KmsKeyId:         lo.EmptyableToPtr(want.KMSKeyID),
		TagSpecifications: tagged(lo.Assign(map[string]string{nameTag: defaultName(owner), deviceTag: want.DeviceName}, t.Tags, owner),
			types.ResourceTypeVolume),
	}
}

// Retire marks a member's data volumes, so that a new member of that name gets new ones. It is Busy until lists
// show the mark.
func (p *provider) Retire(ctx context.Context, cluster, group, member string) error {
	all, err := p.memberVolumes(ctx, map[string]string{instance.TagCluster: cluster, instance.TagGroup: group, instance.TagMember: member})
	if hasCode(err, codeUnauthorized) {
		// A quorum with no disks need not be allowed the call, and none can be created without it.
		p.log.Warn("any data volumes of the member are not marked as retired", "member", member, "error", err)
		return nil
	}
	ids := volumeIDs(lo.Reject(all, isRetired))
	if err != nil || len(ids) == 0 {
		return err
	}
	mark := sortedTags(map[string]string{retiredTag: time.Now().UTC().Format(time.RFC3339)})
	if _, err := p.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids, Tags: mark}, once); err != nil {
		return classify(err, "marking %s as retired", someOf(ids))
	}
	return sdk.Errorf(sdk.Busy, "marking %s as retired", someOf(ids))
}

// memberVolumes returns a member's data volumes, the retired included.
func (p *provider) memberVolumes(ctx context.Context, owner map[string]string) ([]types.Volume, error) {
	filters := []types.Filter{filterOn("tag-key", deviceTag)}
	for _, key := range slices.Sorted(maps.Keys(owner)) {
		filters = append(filters, filterOn("tag:"+key, owner[key]))
	}
	volumes, err := p.describeVolumes(ctx, filters...)
	return slices.DeleteFunc(volumes, func(v types.Volume) bool {
		foreign := lo.SomeBy(lo.Keys(owner), func(key string) bool { return tagOf(v.Tags, key) != owner[key] })
		return foreign || tagOf(v.Tags, deviceTag) == "" || v.State == types.VolumeStateDeleting || v.State == types.VolumeStateDeleted
	}), err
}

func isRetired(v types.Volume, _ int) bool {
	return slices.ContainsFunc(v.Tags, func(tag types.Tag) bool { return aws.ToString(tag.Key) == retiredTag })
}

func volumeIDs(volumes []types.Volume) []string {
	return slices.Sorted(slices.Values(lo.Map(volumes, func(v types.Volume, _ int) string { return aws.ToString(v.VolumeId) })))
}
