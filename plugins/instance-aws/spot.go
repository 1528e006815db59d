package aws

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// spotWarning is how far ahead EC2 announces an interruption.
	spotWarning = 2 * time.Minute
	// noticePatience bounds each step that a list takes for the sake of notices, which it can do without.
	noticePatience = 3 * time.Second
)

// readSpotRequests posts a notice for each instance whose request is marked for interruption. A failure is
// only logged, since a policy need not allow the call.
func (p *provider) readSpotRequests(ctx context.Context, machines []machine) {
	if !slices.ContainsFunc(machines, func(m machine) bool { return m.spot && m.State == instance.Running }) {
		return
	}
	if deniedAt := p.spotDeniedAt.Load(); deniedAt != nil && time.Since(*deniedAt) < askAgainAfter {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, noticePatience)
	defer cancel()
	query := &ec2.DescribeSpotInstanceRequestsInput{
		Filters:    []types.Filter{{Name: aws.String("status-code"), Values: []string{"marked-for-*"}}},
		MaxResults: aws.Int32(pageSize),
	}
	for page, err := range pagesOf(ctx, ec2.NewDescribeSpotInstanceRequestsPaginator(p.ec2, query), once) {
		if err != nil {
			if err = classify(err, "reading spot requests"); sdk.ClassOf(err) == sdk.Denied {
				p.spotDeniedAt.Store(new(time.Now()))
			}
			p.log.Warn("spot interruptions may come unannounced", "error", err)
			return
		}
		for _, request := range page.SpotInstanceRequests {
			if status := request.Status; status != nil && status.UpdateTime != nil {
				p.notices.post(aws.ToString(request.InstanceId), instance.Notice{Kind: instance.Termination, At: status.UpdateTime.Add(spotWarning)})
			}
		}
	}
}
