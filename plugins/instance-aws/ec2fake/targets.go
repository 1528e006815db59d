package ec2fake

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const targetPort = 80

type targetKey struct {
	id   string
	port int
}

func (r request) targets() (keys []targetKey) {
	for n, id := range r.list("Targets.member.%d.Id") {
		keys = append(keys, targetKey{id, cmp.Or(r.number(fmt.Sprintf("Targets.member.%d.Port", n+1)), targetPort)})
	}
	return keys
}

func (*Cloud) describeTargetGroups(r request) (any, *refusal) {
	if group := r.Get("TargetGroupArns.member.1"); !slices.Contains(targetGroups, group) {
		return nil, badRequest("TargetGroupNotFound", "Target groups '%s' not found", group)
	}
	return struct {
		Port int `xml:"TargetGroups>member>Port"`
	}{targetPort}, nil
}

// FailHealthChecks keeps an instance's present registrations from ever being healthy.
func (c *Cloud) FailHealthChecks(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.targets {
		if t.InstanceID == id {
			t.HealthyAt = time.Time{}
		}
	}
}

// currentTargets returns a group's registrations that have not finished draining.
func (c *Cloud) currentTargets(r request) (map[targetKey]*Target, *refusal) {
	group := r.Get("TargetGroupArn")
	if !slices.Contains(targetGroups, group) {
		return nil, badRequest("TargetGroupNotFound", "Target groups '%s' not found", group)
	}
	current := map[targetKey]*Target{}
	for _, t := range c.targets {
		if t.Group == group && !reached(t.DrainedAt, c.now()) {
			current[targetKey{t.InstanceID, t.Port}] = t
		}
	}
	return current, nil
}

func (c *Cloud) registerTargets(r request) (any, *refusal) {
	current, refused := c.currentTargets(r)
	if refused != nil {
		return nil, refused
	}
	ids, now := r.list("Targets.member.%d.Id"), c.now()
	for _, id := range ids {
		if i := c.byID[id]; i == nil || i.StateAt(c.seen()) != "running" {
			return nil, badRequest("InvalidTarget", "The following targets are not in a running state and cannot be registered: '%s'", id)
		}
	}
	for _, key := range r.targets() {
		if t := current[key]; t != nil && t.DeregisteredAt.IsZero() {
			continue
		} else if t != nil {
			t.DrainedAt = now
		}
		t := &Target{Group: r.Get("TargetGroupArn"), InstanceID: key.id, Port: key.port, RegisteredAt: now}
		if c.byID[key.id].Image != ImageBroken {
			t.HealthyAt = now.Add(c.options.CheckTime)
		}
		c.targets = append(c.targets, t)
	}
	return struct{}{}, nil
}

// deregisterTargets takes the harsher side where AWS is unclear: a repeat starts the delay again.
func (c *Cloud) deregisterTargets(r request) (any, *refusal) {
	current, refused := c.currentTargets(r)
	for _, key := range r.targets() {
		if t := current[key]; t != nil {
			if t.DeregisteredAt.IsZero() {
				t.DeregisteredAt = c.now()
			}
			t.DrainedAt = c.now().Add(c.options.DrainTime)
		}
	}
	return struct{}{}, refused
}

func (c *Cloud) describeTargetHealth(r request) (any, *refusal) {
	current, refused := c.currentTargets(r)
	type targetXML struct {
		ID     string `xml:"Target>Id"`
		Port   int    `xml:"Target>Port"`
		State  string `xml:"TargetHealth>State"`
		Reason string `xml:"TargetHealth>Reason,omitempty"`
		Text   string `xml:"TargetHealth>Description,omitempty"`
	}
	var reply struct {
		Targets []targetXML `xml:"TargetHealthDescriptions>member"`
	}
	for key, t := range current {
		state, reason := c.health(t)
		reply.Targets = append(reply.Targets, targetXML{key.id, key.port, state, reason, reason})
	}
	return reply, refused
}

func (c *Cloud) health(t *Target) (state, reason string) {
	now := c.now()
	switch {
	case reached(t.DeregisteredAt, now):
		return "draining", "Target.DeregistrationInProgress"
	case c.byID[t.InstanceID].StateAt(now) != "running":
		return "unused", "Target.InvalidState"
	case t.Group == UnusedTargetGroup:
		return "unused", "Target.NotInUse"
	case now.Before(t.RegisteredAt.Add(c.options.CheckTime)):
		return "initial", "Elb.InitialHealthChecking"
	case t.Group == UncheckedTargetGroup:
		return "unavailable", "Target.HealthCheckDisabled"
	case reached(t.HealthyAt, now):
		return "healthy", ""
	default:
		return "unhealthy", "Target.FailedHealthChecks"
	}
}
