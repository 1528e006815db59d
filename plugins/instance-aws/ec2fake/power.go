package ec2fake

import (
	"net/http"
	"slices"
)

func wrongState(i *Instance, code string) *refusal {
	return badRequest(code, "The instance '%s' is not in a state that allows this.", i.ID)
}

// stopInstances stops all or none.
func (c *Cloud) stopInstances(r request) (any, *refusal) {
	found, refused := c.find(r.list("InstanceId.%d")...)
	if refused != nil {
		return nil, refused
	}
	now, hibernate := c.now(), r.Get("Hibernate") == "true"
	for _, i := range found {
		switch state := i.StateAt(now); {
		case state == "stopping" || state == "stopped":
		case state != "running":
			return nil, wrongState(i, "IncorrectInstanceState")
		case i.protection == "disableApiStop":
			return nil, badRequest("OperationNotPermitted", "The instance '%s' may not be stopped. Modify its 'disableApiStop' instance attribute and try again.", i.ID)
		case i.Spot:
			return nil, badRequest("UnsupportedOperation", "You can't stop '%s', which has a one-time Spot request.", i.ID)
		case hibernate && i.Request.Get("HibernationOptions.Configured") != "true":
			return nil, badRequest("UnsupportedHibernationConfiguration", "'%s' was not launched with hibernation.", i.ID)
		case hibernate && now.Sub(i.RunningAt) < c.options.HibernationSetup:
			return nil, badRequest("UnsupportedOperation", "Instance %s is not ready to hibernate yet, retry in a few minutes", i.ID)
		}
	}
	for _, i := range found {
		if i.StateAt(now) == "running" {
			i.pause(Pause{StoppingAt: now, StoppedAt: now.Add(c.options.StopTime), Hibernated: hibernate}, "Client.UserInitiatedShutdown")
		}
	}
	return struct{}{}, nil
}

func (i *Instance) pause(p Pause, reason string) {
	i.Pauses, i.reason = append(slices.Clone(i.Pauses), p), reason
}

// startInstances starts those that fit even when it reports a lack of capacity. AWS does not say that it will not.
func (c *Cloud) startInstances(r request) (any, *refusal) {
	ids := r.list("InstanceId.%d")
	if refused := c.spend("instances started", bucket{1000, 2}, len(ids)); refused != nil {
		return nil, refused
	}
	found, refused := c.find(ids...)
	if refused != nil {
		return nil, refused
	}
	now := c.now()
	for _, i := range found {
		if !slices.Contains([]string{"pending", "running", "stopped"}, i.StateAt(now)) {
			return nil, wrongState(i, "IncorrectInstanceState")
		}
	}
	for _, i := range found {
		switch {
		case i.StateAt(now) != "stopped":
		case c.room(pool{i.Subnet, i.Spot}, 1) < 1:
			refused = &refusal{http.StatusInternalServerError, "InsufficientInstanceCapacity", "Insufficient capacity."}
		default:
			i.Pauses = slices.Clone(i.Pauses)
			last := &i.Pauses[len(i.Pauses)-1]
			last.StartedAt, last.RunningAt, last.TagsAtStart = now, now.Add(c.options.BootTime), i.Tags
		}
	}
	return struct{}{}, refused
}

// rebootInstances ignores terminated instances, and leaves the state of the others at running.
func (c *Cloud) rebootInstances(r request) (any, *refusal) {
	found, refused := c.find(r.list("InstanceId.%d")...)
	if refused != nil {
		return nil, refused
	}
	now := c.now()
	found = slices.DeleteFunc(found, func(i *Instance) bool { return !i.ExistsAt(now) })
	for _, i := range found {
		if i.StateAt(now) != "running" {
			return nil, wrongState(i, "IncorrectState")
		}
	}
	for _, i := range found {
		i.Reboots++
	}
	return struct{}{}, nil
}
