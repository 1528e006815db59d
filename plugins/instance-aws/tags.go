package aws

import (
	"context"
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

// nameTag is the tag that the AWS console shows as an instance's name.
const nameTag = "Name"

func (p *provider) Tag(ctx context.Context, id string, tags map[string]string) error {
	if len(tags) == 0 {
		return nil
	}
	asked := time.Now()
	_, err := p.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: sortedTags(tags)}, once)
	switch err = p.orAbsent(ctx, err, id); {
	case err == nil:
		return nil
	case hasCode(err, codeNotFound) && !p.launched.mayHide(id, asked):
		return sdk.Errorf(sdk.Invalid, "tagging %s: there is no such instance in %s", id, p.info.Scope)
	default:
		return classify(err, "tagging %s", id)
	}
}

// untag takes a tag off instances, and passes over those that are absent.
func (p *provider) untag(ctx context.Context, ids []string, key string) error {
	return p.actOn(ctx, ids, machine.isEnding, func(ids []string) error {
		if _, err := p.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: ids, Tags: []types.Tag{{Key: &key}}}, once); err != nil {
			return classify(p.orAbsent(ctx, err, ids...), "taking %s off %s", key, someOf(ids))
		}
		return nil
	})
}

// launchTags returns every tag that a launch's instances get.
func launchTags(launch instance.Launch[Template]) map[string]string {
	tags := map[string]string{}
	// A launch template may hold a name, which ours would override.
	if name := defaultName(launch.Tags); name != "" && launch.Template.LaunchTemplate == nil {
		tags[nameTag] = name
	}
	maps.Copy(tags, launch.Template.Tags)
	maps.Copy(tags, launch.Tags)
	return tags
}

// defaultName names an instance after its place in a cluster, if it has one.
func defaultName(tags map[string]string) string {
	cluster, group := tags[instance.TagCluster], tags[instance.TagGroup]
	if cluster == "" || group == "" {
		return ""
	}
	if member := tags[instance.TagMember]; member != "" {
		return cluster + "-" + group + "-" + member
	}
	return cluster + "-" + group
}

// tagged gives each kind of resource that a call makes the same tags.
func tagged(tags map[string]string, kinds ...types.ResourceType) (specs []types.TagSpecification) {
	for _, kind := range kinds {
		specs = append(specs, types.TagSpecification{ResourceType: kind, Tags: sortedTags(tags)})
	}
	return specs
}

// sortedTags fixes the order, since EC2 compares a repeated launch with the first.
func sortedTags(tags map[string]string) []types.Tag {
	sorted := make([]types.Tag, 0, len(tags))
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		sorted = append(sorted, types.Tag{Key: aws.String(key), Value: aws.String(tags[key])})
	}
	return sorted
}

func tagOf(tags []types.Tag, key string) string {
	tag, _ := lo.Find(tags, func(tag types.Tag) bool { return aws.ToString(tag.Key) == key })
	return aws.ToString(tag.Value)
}
