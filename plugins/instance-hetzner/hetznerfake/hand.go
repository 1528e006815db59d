package hetznerfake

import (
	"cmp"
	"net/netip"

	"github.com/samber/lo"
)

// The methods in this file do what a person does in the console. They use up no requests.

// Add makes an SSH key, a firewall or a placement group, and returns its ID.
func (c *Cloud) Add(kind Kind, name string, labels map[string]string) int64 {
	defer c.enter()()
	return c.newResource(resource{kind: kind, name: name, labels: labels}).id
}

// AddNetwork makes a network with one subnet, and returns its ID.
func (c *Cloud) AddNetwork(name, subnet string) int64 {
	defer c.enter()()
	return c.newResource(resource{kind: Network, name: name, subnet: netip.MustParsePrefix(subnet)}).id
}

// AddVolume makes a volume.
func (c *Cloud) AddVolume(name, location string) {
	defer c.enter()()
	c.newResource(resource{kind: Volume, name: name, location: location})
}

// AddPrimaryIP makes one of the version "ipv4" or "ipv6", with auto-delete on, and returns its address.
func (c *Cloud) AddPrimaryIP(name, location, version string) string {
	defer c.enter()()
	return c.newPrimaryIP(name, location, version, true).address
}

// AddLoadBalancer makes one with two services, and returns its ID. Its network and label selector may be empty.
func (c *Cloud) AddLoadBalancer(name, network, selector string) int64 {
	defer c.enter()()
	balancer := resource{kind: LoadBalancer, name: name, network: c.named(Network, network), selector: selector, targets: map[int64]*target{}}
	if balancer.network != nil {
		balancer.address = c.freeAddress(balancer.network)
	}
	return c.newResource(balancer).id
}

// Delete removes a resource.
func (c *Cloud) Delete(kind Kind, name string) {
	defer c.enter()()
	delete(c.resources, c.named(kind, name).id)
}

// Names returns those of a kind's resources, oldest first.
func (c *Cloud) Names(kind Kind) []string {
	defer c.enter()()
	return lo.Map(c.all(kind), func(r *resource, _ int) string { return r.name })
}

// Targets returns a load balancer's servers by ID, with whether it reaches each privately.
func (c *Cloud) Targets(name string) map[int64]bool {
	defer c.enter()()
	return lo.MapValues(c.named(LoadBalancer, name).targets, func(t *target, _ int64) bool { return t.private })
}

// AddServer makes a server that has long been running. It gets the named primary IPs.
func (c *Cloud) AddServer(s Server, primaryIPs ...string) Server {
	defer c.enter()()
	s.Status, s.Type, s.Location = cmp.Or(s.Status, "running"), cmp.Or(s.Type, "cx23"), cmp.Or(s.Location, locations[0])
	addresses, volumes := s.Addresses, s.Volumes
	c.add(&s)
	s.Addresses, s.Volumes, s.Created = lo.Assign(addresses), nil, c.now.AddDate(0, 0, -1)
	for _, name := range volumes {
		c.give(&s, c.named(Volume, name))
	}
	for _, name := range primaryIPs {
		c.give(&s, c.named(PrimaryIP, name))
	}
	return s.snapshot()
}

// Change alters a server, with no action to show for it.
func (c *Cloud) Change(id int64, change func(*Server)) {
	defer c.enter()()
	change(c.servers[id])
}

// Remove deletes a server at once.
func (c *Cloud) Remove(id int64) {
	defer c.enter()()
	c.vanish(c.servers[id])
}

// SetCapacity limits how many servers a location holds.
func (c *Cloud) SetCapacity(location string, servers int) {
	defer c.enter()()
	c.capacity[location] = servers
}
