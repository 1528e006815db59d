package aws

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

// watchTag names the target groups whose verdict counts for an instance, as "NAME/ID:PORT ...", since a list is not
// given templates. It is there only from when the instance serves until it is drained, so one that is still
// starting is not judged. Lists leave it out of the tags. Another format would have to use another key.
const watchTag = "remuda-target-health"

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

func (p *provider) watch(ctx context.Context, t Template, ids []string) error {
	if t.watchTag() == "" {
		return nil
	}
	return p.actOn(ctx, ids, machine.isEnding, func(ids []string) error {
		request := &ec2.CreateTagsInput{Resources: ids, Tags: sortedTags(map[string]string{watchTag: t.watchTag()})}
		if _, err := p.ec2.CreateTags(ctx, request, once); err != nil {
			return classify(p.orAbsent(ctx, err, ids...), "putting %s on %s", watchTag, someOf(ids))
		}
		for _, id := range ids {
			p.unwatched.close(id)
		}
		return nil
	})
}

func (p *provider) unwatch(ctx context.Context, t Template, ids []string) error {
	if t.watchTag() == "" {
		return nil
	}
	if err := p.untag(ctx, ids, watchTag); err != nil {
		return err
	}
	for _, id := range ids {
		p.unwatched.close(id)
		p.unwatched.open(id, time.Now())
	}
	return nil
}

// applyTargetHealth marks the running machines that a watched target group reports unhealthy. No other state is
// evidence against an instance, nor is a group that has been deleted.
func (p *provider) applyTargetHealth(ctx context.Context, machines []machine) error {
	watchers := map[TargetGroup]map[string]*machine{}
	for i := range machines {
		m := &machines[i]
		if m.State != instance.Running || m.Impaired || p.unwatched.isOpen(m.ID, time.Now()) {
			continue
		}
		for _, g := range m.watched {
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
				// Of several, the same is reported each time.
				m := byID[id]
				m.Impaired, m.Detail = true, max(m.Detail, fmt.Sprintf("target group %s reports it %s", groupName(g.ARN), registrations[0]))
			}
		}
	}
	return nil
}
