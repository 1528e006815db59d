package gcefake

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// AddBackendService makes a service whose backends are the instance groups of one name. Its own name is
// "NAME" if it is global, and else "REGION/NAME".
func (c *Cloud) AddBackendService(name, group string) {
	defer c.enter()()
	c.services[name] = group
}

// SetSick makes the VMs that match fail every health check from now on. With nil, none does.
func (c *Cloud) SetSick(sick func(VM) bool) {
	defer c.enter()()
	var failing []*machine
	for _, members := range c.groups {
		for m := range members {
			if !c.healthy(m) {
				failing = append(failing, m)
			}
		}
	}
	c.sick = sick
	for _, m := range failing {
		if c.healthy(m) {
			c.record(Serving, m)
		}
	}
}

func (c *Cloud) isBackend(group string) bool {
	for _, backend := range c.services {
		if backend == group {
			return true
		}
	}
	return false
}

// checkOneBalancer refuses VMs a second instance group that is a backend.
func (c *Cloud) checkOneBalancer(joined place, vms []*machine) *refusal {
	for at, members := range c.groups {
		if at != joined && c.isBackend(at.name) && c.isBackend(joined.name) && slices.ContainsFunc(vms, func(m *machine) bool { return members[m] }) {
			return refuse(http.StatusBadRequest, "INSTANCE_IN_MULTIPLE_LOAD_BALANCED_IGS", "a VM may belong to at most one load-balanced instance group")
		}
	}
	return nil
}

// beginChecks has a VM that joins a group fail its checks at first.
func (c *Cloud) beginChecks(m *machine) {
	m.joins++
	m.checked = false
	joins := m.joins
	c.after(c.options.CheckTime, func() {
		if m.joins == joins && !m.gone {
			if m.checked = true; c.healthy(m) {
				c.record(Serving, m)
			}
		}
	})
}

func (c *Cloud) healthy(m *machine) bool {
	return m.checked && m.Status == "RUNNING" && (c.sick == nil || !c.sick(m.report()))
}

func (c *Cloud) getHealth(r *request) (any, *refusal) {
	backend, ok := c.services[path.Join(r.PathValue("region"), r.PathValue("backendService"))]
	if !ok {
		return nil, notFound(path.Dir(r.URL.Path))
	}
	named := decode[struct{ Group string }](r).Group
	zone := path.Base(strings.TrimSuffix(named, "/instanceGroups/"+backend))
	members, ok := c.groups[place{zone, backend}]
	if !ok || named != link(zone, "instanceGroups", backend) {
		return nil, invalid("%s is not a backend of the service", named)
	}
	type status struct {
		Instance    string `json:"instance"`
		HealthState string `json:"healthState"`
	}
	var reply struct {
		HealthStatus []status `json:"healthStatus,omitempty"`
	}
	for m := range members {
		state := "UNHEALTHY"
		if c.healthy(m) {
			state = "HEALTHY"
		}
		reply.HealthStatus = append(reply.HealthStatus, status{m.SelfLink, state})
	}
	return reply, nil
}
