package ec2fake

import (
	"slices"
	"time"
)

// Warn marks a spot instance's request for termination and tells the queue. It returns the time announced,
// two minutes ahead. The instance runs on until Interrupt.
func (c *Cloud) Warn(id string) (due time.Time) {
	c.change(id, func(i *Instance) {
		i.markedAt = c.now()
		due = c.announce("EC2 Spot Instance Interruption Warning", id).Add(2 * time.Minute)
	})
	return due
}

// Advise tells the queue, and nothing else, that a spot instance is at risk. It returns the event's time.
func (c *Cloud) Advise(id string) (at time.Time) {
	c.change(id, func(*Instance) { at = c.announce("EC2 Instance Rebalance Recommendation", id) })
	return at
}

func (i *Instance) spotStatusAt(t time.Time) (code string, since time.Time) {
	switch {
	case reached(i.ShutdownAt, t):
		return "instance-terminated-no-capacity", i.ShutdownAt
	case reached(i.markedAt, t):
		return "marked-for-termination", i.markedAt
	default:
		return "fulfilled", i.LaunchedAt
	}
}

func (c *Cloud) describeSpotInstanceRequests(r request) (any, *refusal) {
	filters, refused := r.filters("status-code")
	if refused != nil {
		return nil, refused
	}
	seen := c.seen()
	page, next, refused := c.page(r, slices.DeleteFunc(slices.Clone(c.instances), func(i *Instance) bool {
		code, _ := i.spotStatusAt(seen)
		return !i.Spot || !c.isKnown(i) || !filters.allow("status-code", code)
	}))
	type requestXML struct {
		InstanceID string    `xml:"instanceId"`
		Code       string    `xml:"status>code"`
		UpdateTime time.Time `xml:"status>updateTime"`
	}
	reply := struct {
		Requests  []requestXML `xml:"spotInstanceRequestSet>item"`
		NextToken string       `xml:"nextToken,omitempty"`
	}{NextToken: next}
	for _, i := range page {
		code, since := i.spotStatusAt(seen)
		reply.Requests = append(reply.Requests, requestXML{i.ID, code, since.UTC().Truncate(time.Second)})
	}
	return reply, refused
}
