package gcefake

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
)

func zonesOf(region string) []string {
	return slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return !strings.HasPrefix(zone, region+"-") })
}

func (c *Cloud) getRegion(r *request) (any, *refusal) {
	var links []string
	for _, zone := range zonesOf(r.PathValue("region")) {
		links = append(links, link(zone, "", ""))
	}
	return map[string][]string{"zones": links}, nil
}

// regionBulkInsert takes the last zone that is not denied, which is seldom the one that a test wants.
func (c *Cloud) regionBulkInsert(r *request) (any, *refusal) {
	bulk := decode[bulkRequest](r)
	for _, zone := range slices.Backward(zonesOf(r.PathValue("region"))) {
		if bulk.LocationPolicy.Locations["zones/"+zone].Preference != "DENY" {
			r.zone = zone
			return c.startBulk(r, bulk)
		}
	}
	return nil, invalid("every zone is denied")
}

type selection struct {
	MachineTypes []string
	Rank         int `json:",string"`
}

// choices returns the machine types that a bulk insert may use, best first. Equals go by name.
func (b bulkRequest) choices() []string {
	selections := slices.SortedFunc(maps.Values(b.InstanceFlexibilityPolicy.InstanceSelections), func(a, b selection) int {
		return cmp.Or(a.Rank-b.Rank, slices.Compare(a.MachineTypes, b.MachineTypes))
	})
	if len(selections) == 0 {
		return []string{b.InstanceProperties.MachineType}
	}
	var types []string
	for _, s := range selections {
		types = append(types, s.MachineTypes...)
	}
	return types
}

type address struct {
	Address     string   `json:"address"`
	AddressType string   `json:"addressType"`
	NetworkTier string   `json:"networkTier"`
	Users       []string `json:"users,omitempty"`
}

// AddAddress reserves an address of the Standard tier in us-central1. One in 10.0.0.0/8 is internal.
func (c *Cloud) AddAddress(name, ip string) {
	defer c.enter()()
	kind := "EXTERNAL"
	if strings.HasPrefix(ip, "10.") {
		kind = "INTERNAL"
	}
	c.reserved[name] = address{Address: ip, AddressType: kind, NetworkTier: "STANDARD"}
}

func (c *Cloud) getAddress(r *request) (any, *refusal) {
	found, ok := c.reserved[r.PathValue("address")]
	if !ok || r.PathValue("region") != "us-central1" {
		return nil, notFound(r.URL.Path)
	}
	if user := c.addresses[found.Address]; user != nil {
		found.Users = []string{user.SelfLink}
	}
	return found, nil
}

func (c *Cloud) checkExternalAddress(nic wireNIC) *refusal {
	ip := nic.natIP()
	if ip == "" {
		return nil
	}
	c.need("compute.addresses.use")
	for _, reserved := range c.reserved {
		switch {
		case reserved.Address != ip || reserved.AddressType != "EXTERNAL":
		case reserved.NetworkTier != cmp.Or(nic.AccessConfigs[0].NetworkTier, "PREMIUM"):
			return invalid("%s is of the %s tier", ip, reserved.NetworkTier)
		case c.addresses[ip] != nil:
			return invalid("%s is in use", ip)
		default:
			return nil
		}
	}
	return invalid("external address %s was not found", ip)
}

// SetQuota limits the project's VMs. A request for more than is left gets none, whatever its minimum.
func (c *Cloud) SetQuota(vms int) {
	defer c.enter()()
	c.quota = &vms
}

func (c *Cloud) checkQuota(count int) *refusal {
	if c.quota != nil && len(c.byName)+count > *c.quota {
		return refuse(http.StatusForbidden, "quotaExceeded", "Quota 'INSTANCES' exceeded. Limit: %d", *c.quota)
	}
	return nil
}

// PublishImage makes an image the newest of a family.
func (c *Cloud) PublishImage(project, family, name string) {
	defer c.enter()()
	c.families[project+"/"+family] = name
}

func (c *Cloud) getFromFamily(r *request) (any, *refusal) {
	name, ok := c.families[r.PathValue("project")+"/"+r.PathValue("family")]
	if !ok {
		return nil, notFound(r.URL.Path)
	}
	return map[string]string{"name": name}, nil
}
