package hetznerfake

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/samber/lo"
)

var hostnamePattern = regexp.MustCompile(`^[a-zA-Z0-9]([-a-zA-Z0-9]{0,61}[a-zA-Z0-9])?$`)

type createRequest struct {
	Name, Image, Location string
	ServerType            string `json:"server_type"`
	UserData              string `json:"user_data"`
	Labels                map[string]string
	SSHKeys               []int64 `json:"ssh_keys"`
	Networks, Volumes     []int64
	Firewalls             []struct{ Firewall int64 }
	PlacementGroup        int64 `json:"placement_group"`
	Automount             *bool
	Start                 *bool `json:"start_after_create"`
	PublicNet             struct {
		EnableIPv4 *bool `json:"enable_ipv4"`
		EnableIPv6 *bool `json:"enable_ipv6"`
		IPv4, IPv6 int64
	} `json:"public_net"`
}

func (c *Cloud) createServer(r *call) (object, *refusal) {
	body, refused := decode[createRequest](r)
	if refused = cmp.Or(refused, c.checkName(body.Name, 0), checkLabels(body.Labels), c.checkShape(body)); refused != nil {
		return nil, refused
	}
	s := &Server{
		Name: body.Name, Status: "initializing", Type: body.ServerType, Image: body.Image, Location: body.Location,
		UserData: body.UserData, Labels: body.Labels,
	}
	parts, refused := c.partsOf(body)
	if refused != nil {
		return nil, refused
	}
	for _, part := range parts {
		if refused := c.checkPart(s, part); refused != nil {
			return nil, refused
		}
	}
	c.add(s)
	start := lo.FromPtrOr(body.Start, true)
	for _, part := range parts {
		if part.kind != Volume {
			c.give(s, part)
		} else if start {
			c.after(c.options.CreateTime+2*c.options.ActionTime, func() { c.giveIfFree(s, part) })
		}
	}
	if lo.FromPtrOr(body.PublicNet.EnableIPv4, true) && s.IPv4 == "" {
		c.give(s, c.newPrimaryIP("", s.Location, "ipv4", true))
	}
	if lo.FromPtrOr(body.PublicNet.EnableIPv6, true) && s.IPv6 == "" {
		c.give(s, c.newPrimaryIP("", s.Location, "ipv6", true))
	}
	c.record(Created, s)
	return c.build(r, s, start), nil
}

// build begins a new server's actions. If the first fails, Hetzner removes the server by itself.
func (c *Cloud) build(r *call, s *Server, start bool) object {
	failure, takes := r.lateFailure(), c.options.CreateTime
	creating := c.begin(work{"create_server", "server", s.ID, &s.locks, takes, failure, func() { s.Status = "off" }})
	next := []object{}
	if start {
		next = append(next, c.begin(work{"start_server", "server", s.ID, &s.locks, takes + c.options.ActionTime, failure, func() { c.run(s) }}))
	}
	if failure != "" {
		c.after(takes, func() { c.vanish(s) })
	}
	return object{"server": c.renderServer(s), "action": creating, "next_actions": next, "root_password": lo.Ternary[any](len(s.SSHKeys) == 0, "a-root-password", nil)}
}

func (c *Cloud) add(s *Server) {
	s.ID, s.Created, s.Addresses = c.newID(), c.now, map[string]string{}
	s.Labels = lo.Assign(s.Labels)
	c.servers[s.ID] = s
}

func (c *Cloud) checkName(name string, owner int64) *refusal {
	if !hostnamePattern.MatchString(name) {
		return invalid("name", name+" is not a hostname").objecting()
	}
	if slices.ContainsFunc(c.living(), func(s *Server) bool { return s.Name == name && s.ID != owner }) {
		return refuse(http.StatusConflict, "uniqueness_error", "server name %s is already used", name).objecting()
	}
	return nil
}

func (c *Cloud) checkShape(body createRequest) *refusal {
	room, limited := c.capacity[body.Location]
	public := lo.FromPtrOr(body.PublicNet.EnableIPv4, true) || lo.FromPtrOr(body.PublicNet.EnableIPv6, true)
	switch {
	case !lo.HasKey(serverTypes, body.ServerType):
		return invalid("server_type", "unknown server type")
	case !slices.Contains(images, body.Image):
		return invalid("image", "unknown image")
	case !slices.Contains(locations, body.Location):
		return invalid("location", "unknown location")
	case len(body.UserData) > 32*1024:
		return invalid("user_data", "is too long").objecting()
	case !public && len(body.Networks) == 0 && lo.FromPtrOr(body.Start, true):
		return invalid("public_net", "a server without an interface cannot be started").objecting()
	case limited && lo.CountBy(c.living(), func(s *Server) bool { return s.Location == body.Location }) >= room:
		return refuse(http.StatusPreconditionFailed, "resource_unavailable", "error during placement")
	}
	return nil
}

// partsOf returns the resources that a request refers to.
func (c *Cloud) partsOf(body createRequest) (parts []*resource, _ *refusal) {
	ids := map[Kind][]int64{
		SSHKey: body.SSHKeys, Network: body.Networks, Volume: body.Volumes,
		PlacementGroup: lo.Compact([]int64{body.PlacementGroup}), PrimaryIP: lo.Compact([]int64{body.PublicNet.IPv4, body.PublicNet.IPv6}),
	}
	for _, firewall := range body.Firewalls {
		ids[Firewall] = append(ids[Firewall], firewall.Firewall)
	}
	for _, kind := range slices.Sorted(maps.Keys(ids)) {
		for _, id := range ids[kind] {
			part := c.resources[id]
			if part == nil || part.kind != kind {
				return nil, notFound(string(kind) + " " + strconv.FormatInt(id, 10))
			}
			if kind == PrimaryIP && (part.version == "ipv4") != (id == body.PublicNet.IPv4) {
				return nil, refuse(http.StatusUnprocessableEntity, "primary_ip_version_mismatch", "the primary IP has the wrong version")
			}
			parts = append(parts, part)
		}
	}
	return parts, nil
}

func (c *Cloud) checkPart(s *Server, part *resource) *refusal {
	switch {
	case part.location != "" && part.location != s.Location:
		return invalid(string(part.kind), "is in another location")
	case part.holder != 0:
		code := lo.Ternary(part.kind == Volume, "volume_already_attached", "primary_ip_assigned")
		return refuse(http.StatusUnprocessableEntity, code, "%s is in use", part.name)
	case part.kind == PlacementGroup && len(c.placedIn(part)) >= 10:
		return refuse(http.StatusUnprocessableEntity, "placement_error", "the placement group is full")
	}
	return nil
}

func (c *Cloud) give(s *Server, part *resource) {
	switch part.kind {
	case SSHKey:
		s.SSHKeys = append(s.SSHKeys, part.name)
	case Firewall:
		s.Firewalls = append(s.Firewalls, part.name)
	case PlacementGroup:
		s.PlacementGroup = part.name
	case Network:
		s.Addresses[part.name] = c.freeAddress(part)
	case Volume:
		s.Volumes, s.held, part.holder = append(s.Volumes, part.name), append(s.held, part), s.ID
	case PrimaryIP:
		s.held, part.holder = append(s.held, part), s.ID
		*lo.Ternary(part.version == "ipv4", &s.IPv4, &s.IPv6) = part.address
	}
}
