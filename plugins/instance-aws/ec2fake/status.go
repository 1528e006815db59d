package ec2fake

import "slices"

type statusXML struct {
	ID       string  `xml:"instanceId"`
	System   string  `xml:"systemStatus>status"`
	Instance string  `xml:"instanceStatus>status"`
	EBS      string  `xml:"attachedEbsStatus>status"`
	Events   []Event `xml:"eventsSet>item"`
}

func (c *Cloud) describeInstanceStatus(r request) (any, *refusal) {
	selected := slices.Clone(c.instances)
	if ids := r.list("InstanceId.%d"); len(ids) > 0 {
		if len(ids) > 100 || r.Has("MaxResults") {
			return nil, badRequest("InvalidParameterCombination", "Name at most 100 instances, and no MaxResults with them.")
		}
		var refused *refusal
		if selected, refused = c.find(ids...); refused != nil {
			return nil, refused
		}
	}
	seen := c.seen()
	page, next, refused := c.page(r, slices.DeleteFunc(selected, func(i *Instance) bool { return i.StateAt(seen) != "running" }))

	reply := struct {
		Statuses  []statusXML `xml:"instanceStatusSet>item"`
		NextToken string      `xml:"nextToken,omitempty"`
	}{NextToken: next}
	for _, i := range page {
		check := func(name, otherwise string) string {
			if i.failedCheck == name {
				return "impaired"
			}
			return otherwise
		}
		// Each check shows another of the values that mean no harm.
		status := statusXML{
			ID: i.ID, System: check("system", "ok"), Instance: check("instance", "initializing"), EBS: check("ebs", "insufficient-data"),
			Events: i.events,
		}
		reply.Statuses = append(reply.Statuses, status)
	}
	return reply, refused
}
