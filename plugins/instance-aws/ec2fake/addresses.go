package ec2fake

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
)

// Address is the record of one Elastic IP address.
type Address struct {
	ID string
	// Associations are in order of time. Each ends with the next, or when its instance is terminated.
	Associations []Association
}

// Association is one instance's use of an address.
type Association struct {
	InstanceID string
	At         time.Time
}

// AddAddress allocates an Elastic IP address and returns its allocation ID.
func (c *Cloud) AddAddress() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := fmt.Sprintf("eipalloc-%017x", len(c.addresses)+1)
	c.addresses = append(c.addresses, &Address{ID: id})
	return id
}

// Addresses returns every Elastic IP address, oldest first.
func (c *Cloud) Addresses() []Address {
	c.mu.Lock()
	defer c.mu.Unlock()
	return copyAll(c.addresses)
}

func (c *Cloud) holder(a *Address, at time.Time) string {
	for _, use := range slices.Backward(a.Associations) {
		if reached(use.At, at) {
			return lo.Ternary(c.byID[use.InstanceID].ExistsAt(at), use.InstanceID, "")
		}
	}
	return ""
}

func (c *Cloud) describeAddresses(r request) (any, *refusal) {
	filters, refused := r.filters("allocation-id")
	type addressXML struct {
		ID     string `xml:"allocationId"`
		Holder string `xml:"instanceId,omitempty"`
	}
	var reply struct {
		Addresses []addressXML `xml:"addressesSet>item"`
	}
	for _, a := range c.addresses {
		if filters.allow("allocation-id", a.ID) {
			reply.Addresses = append(reply.Addresses, addressXML{a.ID, c.holder(a, c.seen())})
		}
	}
	return reply, refused
}

// associateAddress takes an address from its holder unless it is told not to.
func (c *Cloud) associateAddress(r request) (any, *refusal) {
	a, _ := lo.Find(c.addresses, func(a *Address) bool { return a.ID == r.Get("AllocationId") })
	i, _ := lo.Find(c.instances, func(i *Instance) bool { return i.interfaceID(0) == r.Get("NetworkInterfaceId") && i.ExistsAt(c.now()) })
	switch {
	case a == nil:
		return nil, badRequest("InvalidAllocationID.NotFound", "The allocation ID '%s' does not exist", r.Get("AllocationId"))
	case i == nil:
		return nil, badRequest("InvalidNetworkInterfaceID.NotFound", "Only primary interfaces are modelled.")
	case c.holder(a, c.now()) != "" && r.Get("AllowReassociation") == "false":
		return nil, badRequest("Resource.AlreadyAssociated", "resource %s is already associated", a.ID)
	}
	a.Associations = append(slices.Clone(a.Associations), Association{i.ID, c.now()})
	return struct{}{}, nil
}
