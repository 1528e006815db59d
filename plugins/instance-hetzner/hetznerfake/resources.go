package hetznerfake

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/samber/lo"
)

// Kind is a sort of resource other than a server, by the API's name for it.
type Kind string

// The kinds of resource.
const (
	SSHKey         Kind = "ssh_key"
	Network        Kind = "network"
	Firewall       Kind = "firewall"
	PlacementGroup Kind = "placement_group"
	Volume         Kind = "volume"
	PrimaryIP      Kind = "primary_ip"
	LoadBalancer   Kind = "load_balancer"
)

var kinds = []Kind{SSHKey, Network, Firewall, PlacementGroup, Volume, PrimaryIP, LoadBalancer}

// resource has the fields of every kind.
type resource struct {
	id       int64
	kind     Kind
	name     string
	labels   map[string]string
	location string
	// holder is the server that has a volume or a primary IP.
	holder int64
	// address is a primary IP's, or a load balancer's in its network.
	address, version string
	autoDelete       bool
	subnet           netip.Prefix

	network  *resource
	targets  map[int64]*target
	selector string
	locks    int
}

type kindAndName struct {
	kind Kind
	name string
}

func (c *Cloud) newResource(r resource) *resource {
	r.id, r.labels = c.newID(), lo.Assign(r.labels)
	c.resources[r.id], c.ids[kindAndName{r.kind, r.name}] = &r, r.id
	return &r
}

func (c *Cloud) newPrimaryIP(name, location, version string, autoDelete bool) *resource {
	ip := c.newResource(resource{
		kind: PrimaryIP, name: cmp.Or(name, fmt.Sprint("primary_ip-", c.lastID)), location: location, version: version, autoDelete: autoDelete,
	})
	ip.address = fmt.Sprintf("2001:db8:%x::/64", ip.id%65536)
	if version == "ipv4" {
		ip.address = fmt.Sprintf("198.18.%d.%d", ip.id/256%256, ip.id%256)
	}
	return ip
}

func (c *Cloud) all(kind Kind) []*resource {
	all := lo.Filter(slices.Collect(maps.Values(c.resources)), func(r *resource, _ int) bool { return r.kind == kind })
	slices.SortFunc(all, func(a, b *resource) int { return cmp.Compare(a.id, b.id) })
	return all
}

func (c *Cloud) named(kind Kind, name string) *resource {
	return c.resources[c.ids[kindAndName{kind, name}]]
}

func (k Kind) list(c *Cloud, r *call) (object, *refusal) {
	found := lo.Filter(c.all(k), func(it *resource, _ int) bool { return cmp.Or(r.URL.Query().Get("name"), it.name) == it.name })
	return page(c, r, string(k)+"s", found, c.render)
}

func (k Kind) get(c *Cloud, r *call) (object, *refusal) {
	if found := c.resources[r.id()]; found != nil && found.kind == k {
		return object{string(k): c.render(found)}, nil
	}
	return nil, notFound(string(k))
}

func (c *Cloud) createPlacementGroup(r *call) (object, *refusal) {
	body, refused := decode[struct {
		Name, Type string
		Labels     map[string]string
	}](r)
	if refused = cmp.Or(refused, checkLabels(body.Labels)); refused != nil {
		return nil, refused
	}
	if c.named(PlacementGroup, body.Name) != nil {
		return nil, refuse(http.StatusConflict, "uniqueness_error", "the name is already used")
	}
	return object{"placement_group": c.render(c.newResource(resource{kind: PlacementGroup, name: body.Name, labels: body.Labels}))}, nil
}

func (c *Cloud) updatePrimaryIP(r *call) (object, *refusal) {
	body, refused := decode[struct {
		AutoDelete bool `json:"auto_delete"`
	}](r)
	if refused != nil {
		return nil, refused
	}
	if ip := c.resources[r.id()]; ip != nil {
		ip.autoDelete = body.AutoDelete
	}
	return PrimaryIP.get(c, r)
}

func (c *Cloud) placedIn(group *resource) []int64 {
	return lo.FilterMap(c.living(), func(s *Server, _ int) (int64, bool) { return s.ID, s.PlacementGroup == group.name })
}

// usedIn includes the addresses of servers that are being deleted.
func (c *Cloud) usedIn(network *resource) map[string]bool {
	used := map[string]bool{network.subnet.Addr().String(): true, network.subnet.Addr().Next().String(): true}
	for _, s := range c.servers {
		used[s.Addresses[network.name]] = true
	}
	for _, r := range c.resources {
		if r.network == network {
			used[r.address] = true
		}
	}
	return used
}

func (c *Cloud) freeAddress(network *resource) string {
	address, used := network.subnet.Addr(), c.usedIn(network)
	for used[address.String()] {
		address = address.Next()
	}
	return address.String()
}
