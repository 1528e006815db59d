package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	idsPerStatusCall = 100
	// maxStatusByID is the fleet size above which paging through the whole region takes fewer calls,
	// in most accounts, than asking by ID. Statuses cannot be filtered by tag.
	maxStatusByID = 500
)

// applyStatuses applies EC2's status checks and scheduled events to the running machines.
func (p *provider) applyStatuses(ctx context.Context, machines []machine) error {
	running := map[string]*machine{}
	for i := range machines {
		if m := &machines[i]; m.State == instance.Running {
			running[m.ID] = m
		}
	}
	var err error
	if len(running) <= maxStatusByID {
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(running)), idsPerStatusCall) {
			if err = p.readStatuses(ctx, running, &ec2.DescribeInstanceStatusInput{InstanceIds: ids}); err != nil {
				break
			}
		}
	}
	// One ID that this call does not know yet fails it for all.
	if len(running) > maxStatusByID || hasCode(err, codeNotFound) {
		err = p.readStatuses(ctx, running, &ec2.DescribeInstanceStatusInput{MaxResults: aws.Int32(pageSize)})
	}
	if err != nil {
		return classify(err, "reading status checks")
	}
	return nil
}

func (p *provider) readStatuses(ctx context.Context, running map[string]*machine, query *ec2.DescribeInstanceStatusInput) error {
	for page, err := range pagesOf(ctx, ec2.NewDescribeInstanceStatusPaginator(p.ec2, query)) {
		if err != nil {
			return err
		}
		for _, status := range page.InstanceStatuses {
			if m, ok := running[aws.ToString(status.InstanceId)]; ok {
				m.Detail = impairment(status)
				m.Impaired = m.Detail != ""
				m.Notice = scheduled(status.Events)
			}
		}
	}
	return nil
}

// impairment says why an instance should be replaced, if it should. A check that is initializing or
// has too little data is no evidence.
func impairment(status types.InstanceStatus) string {
	switch {
	case status.SystemStatus != nil && status.SystemStatus.Status == types.SummaryStatusImpaired:
		return "system status check failed"
	case status.InstanceStatus != nil && status.InstanceStatus.Status == types.SummaryStatusImpaired:
		return "instance status check failed"
	case status.AttachedEbsStatus != nil && status.AttachedEbsStatus.Status == types.SummaryStatusImpaired:
		return "attached EBS status check failed"
	}
	return ""
}

// scheduled returns the gravest of the events that are still to come.
func scheduled(events []types.InstanceStatusEvent) (notice instance.Notice) {
	for _, event := range events {
		// Past events stay listed for a week, marked only in their text.
		text := aws.ToString(event.Description)
		if strings.HasPrefix(text, "[Completed]") || strings.HasPrefix(text, "[Canceled]") {
			continue
		}
		kind := instance.Maintenance
		if event.Code == types.EventCodeInstanceRetirement || event.Code == types.EventCodeInstanceStop {
			kind = instance.Termination
		}
		notice = graver(notice, instance.Notice{Kind: kind, At: aws.ToTime(event.NotBefore)})
	}
	return notice
}
