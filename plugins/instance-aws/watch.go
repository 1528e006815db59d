package aws

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// watchTag names the target groups whose verdict counts for an instance, as "NAME/ID:PORT ...", since a list is not
// given templates. It is there only from when the instance serves until it is drained, so one that is still
// starting is not judged. Lists leave it out of the tags. Another format would have to use another key.
const watchTag = "remuda-target-health"

// failedPrefix and a group's name take the place of that if an instance is drained while unhealthy. ELB has no
// verdict on a target that has left, and the core would call off the removal of one that seemed to have recovered.
const failedPrefix = "failed in "

// watchTag returns the tag's value for the template's instances, if they get one.
func (t Template) watchTag() string {
	var words []string
	for _, g := range t.TargetGroups {
		if _, name, _ := strings.Cut(g.ARN, "/"); g.ReplaceUnhealthy {
			words = append(words, fmt.Sprintf("%s:%d", name, g.Port))
		}
	}
	return strings.Join(words, " ")
}

// parseWatched passes over what watchTag did not write, which ELB would refuse at every list.
func (p *provider) parseWatched(tag string) (groups []TargetGroup) {
	for word := range strings.FieldsSeq(tag) {
		if match := watchedGroup.FindStringSubmatch(word); match != nil {
			port, _ := strconv.Atoi(match[2])
			groups = append(groups, TargetGroup{ARN: p.targetGroupPrefix + match[1], Port: port})
		}
	}
	return groups
}

var watchedGroup = regexp.MustCompile(`^([a-zA-Z0-9-]{1,32}/[0-9a-zA-Z]+):([0-9]{1,5})$`)

// setWatch sets watchTag, or takes it off for an empty value.
func (p *provider) setWatch(ctx context.Context, ids []string, value string) (err error) {
	if value == "" {
		err = p.untag(ctx, ids, watchTag)
	} else {
		err = p.actOn(ctx, ids, machine.isEnding, func(ids []string) error {
			request := &ec2.CreateTagsInput{Resources: ids, Tags: sortedTags(map[string]string{watchTag: value})}
			if _, err := p.ec2.CreateTags(ctx, request, once); err != nil {
				return classify(p.orAbsent(ctx, err, ids...), "putting %s on %s", watchTag, someOf(ids))
			}
			return nil
		})
	}
	if err == nil {
		p.watches.write(ids, value)
	}
	return err
}

// endWatch comes before instances leave their target groups, and keeps the verdict on those that are failing.
func (p *provider) endWatch(ctx context.Context, ids []string) error {
	machines, err := p.describe(ctx, instance.Filter{IDs: ids})
	if err == nil {
		err = p.applyTargetHealth(ctx, machines)
	}
	if err != nil {
		return err
	}
	for group, alike := range lo.GroupByMap(machines, func(m machine) (string, string) { return m.failedIn, m.ID }) {
		if err := p.setWatch(ctx, alike, lo.Ternary(group == "", "", failedPrefix+group)); err != nil {
			return err
		}
	}
	return nil
}

// applyTargetHealth marks the running machines that a watched target group reports unhealthy. No other state is
// evidence against an instance, nor is a group that has been deleted.
func (p *provider) applyTargetHealth(ctx context.Context, machines []machine) error {
	watchers := map[TargetGroup]map[string]*machine{}
	for i := range machines {
		m := &machines[i]
		if m.State != instance.Running {
			continue
		}
		tag := p.watches.read(m.ID, m.watch)
		if group, failed := strings.CutPrefix(tag, failedPrefix); failed {
			m.failIn(group)
		}
		for _, g := range p.parseWatched(tag) {
			if watchers[g] == nil {
				watchers[g] = map[string]*machine{}
			}
			watchers[g][m.ID] = m
		}
	}
	for g, byID := range watchers {
		targets, err := p.describeTargets(ctx, g, slices.Collect(maps.Keys(byID)))
		if err != nil && !hasCode(err, codeNoTargetGroup) {
			return err
		}
		for id, registrations := range targets {
			if lo.EveryBy(registrations, func(t target) bool { return t.State == elb.TargetHealthStateEnumUnhealthy }) {
				byID[id].failIn(groupName(g.ARN))
			}
		}
	}
	return nil
}

// failIn reports the same of several groups in whatever order they come.
func (m *machine) failIn(group string) {
	m.failedIn = max(m.failedIn, group)
	m.Impaired, m.Detail = true, "unhealthy in target group "+m.failedIn
}
