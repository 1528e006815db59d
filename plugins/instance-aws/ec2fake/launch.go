package ec2fake

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// tokenKey scopes a token to a zone, so the same token launches again in another.
type tokenKey struct{ token, zone string }

type reservation struct {
	params    string
	instances []*Instance
}

func (c *Cloud) runInstances(r request) (any, *refusal) {
	least, most := r.number("MinCount"), r.number("MaxCount")
	if least < 1 || most < least {
		return nil, badRequest("InvalidParameterValue", "MinCount and MaxCount are out of order.")
	}
	if refused := c.spend("instances launched", bucket{1000, 2}, most); refused != nil {
		return nil, refused
	}
	wanted, refused := parseLaunch(r)
	if refused != nil {
		return nil, refused
	}

	params := maps.Clone(r.Values)
	params.Del("SubnetId")
	key := tokenKey{r.Get("ClientToken"), subnets[wanted.Subnet].zone}
	made := c.tokens[key]
	switch {
	case made == nil:
		// Even a launch that is refused for capacity binds its token.
		made = &reservation{params: params.Encode()}
		c.tokens[key] = made
	case made.params != params.Encode():
		return nil, badRequest("IdempotentParameterMismatch", "The token was used with other parameters.")
	case slices.ContainsFunc(made.instances, func(i *Instance) bool { return reached(i.TerminatedAt, c.now()) }):
		return nil, badRequest("IdempotentInstanceTerminated", "The token belongs to a terminated instance.")
	}

	if len(made.instances) == 0 {
		if wanted.Address != "" && c.isTaken(wanted.Address) {
			return nil, badRequest("InvalidIPAddress.InUse", "Address %s is in use.", wanted.Address)
		}
		count := c.room(pool{wanted.Subnet, wanted.Spot}, most)
		if count < least {
			return nil, &refusal{http.StatusInternalServerError, "InsufficientInstanceCapacity", "There is no capacity in " + key.zone + "."}
		}
		wanted.reservation = fmt.Sprintf("r-%017x", len(c.instances)+1)
		for range count {
			made.instances = append(made.instances, c.launch(wanted))
		}
	}
	reply := reservationXML{ID: made.instances[0].reservation}
	for _, i := range made.instances {
		reply.Instances = append(reply.Instances, i.toXML(c.now()))
	}
	return reply, nil
}

func parseLaunch(r request) (Instance, *refusal) {
	base, refused := launchTemplate(r)
	if refused != nil {
		return Instance{}, refused
	}
	wanted := Instance{
		Image:   cmp.Or(r.Get("ImageId"), base.Image),
		Type:    cmp.Or(r.Get("InstanceType"), base.Type),
		Subnet:  cmp.Or(r.Get("SubnetId"), SubnetA),
		Address: r.Get("PrivateIpAddress"),
		Spot:    r.Get("InstanceMarketOptions.MarketType") == "spot",
		Request: r.Values,
	}
	for n, kind := range r.list("TagSpecification.%d.ResourceType") {
		tags, refused := r.tags(fmt.Sprintf("TagSpecification.%d.Tag", n+1))
		if refused != nil {
			return wanted, refused
		}
		for key := range tags {
			if r.Get("MetadataOptions.InstanceMetadataTags") == "enabled" && strings.ContainsAny(key, " /") {
				return wanted, badRequest("InvalidParameterValue", "The tag key '%s' cannot be shown in instance metadata.", key)
			}
		}
		if kind == "instance" {
			wanted.Tags = tags
		}
	}
	return wanted, checkLaunch(r, wanted)
}

func launchTemplate(r request) (Instance, *refusal) {
	id, name := r.Get("LaunchTemplate.LaunchTemplateId"), r.Get("LaunchTemplate.LaunchTemplateName")
	image := map[string]string{"1": ImageV1, "2": ImageV2}[r.Get("LaunchTemplate.Version")]
	switch {
	case id == "" && name == "":
		return Instance{}, nil
	case id != "" && name != "":
		return Instance{}, badRequest("InvalidParameterCombination", "Give a launch template's ID or its name.")
	case id != LaunchTemplate && name != "base":
		return Instance{}, badRequest("InvalidLaunchTemplateId.NotFound", "The launch template %s does not exist.", id+name)
	case image == "":
		return Instance{}, badRequest("InvalidLaunchTemplateId.VersionNotFound", "The version does not exist.")
	default:
		return Instance{Image: image, Type: "t3.micro"}, nil
	}
}

func checkLaunch(r request, wanted Instance) *refusal {
	subnet, subnetExists := subnets[wanted.Subnet]
	_, typeExists := instanceTypes[wanted.Type]
	userData, notBase64 := base64.StdEncoding.DecodeString(r.Get("UserData"))
	address, _ := netip.ParseAddr(wanted.Address)
	switch {
	case r.Get("ClientToken") == "" || len(r.Get("ClientToken")) > 64:
		return badRequest("InvalidParameterValue", "The client token must have 1 to 64 characters.")
	case !slices.Contains(images, wanted.Image):
		return imageNotFound(wanted.Image)
	case !typeExists:
		return badRequest("InvalidParameterValue", "Invalid value '%s' for InstanceType.", wanted.Type)
	case !subnetExists:
		return badRequest("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist.", wanted.Subnet)
	case notBase64 != nil || len(userData) > 16384:
		return badRequest("InvalidParameterValue", "User data must be base64, and is limited to 16384 bytes.")
	case wanted.Address != "" && r.number("MaxCount") > 1:
		return badRequest("InvalidParameterCombination", "A private address is for one instance.")
	case wanted.Address != "" && !subnet.prefix.Contains(address):
		return badRequest("InvalidParameterValue", "Address %s does not fall within the subnet's address range.", wanted.Address)
	default:
		return nil
	}
}

func imageNotFound(id string) *refusal {
	return badRequest("InvalidAMIID.NotFound", "The image id '[%s]' does not exist.", id)
}

// room is how many of the wanted instances fit.
func (c *Cloud) room(in pool, wanted int) int {
	free, limited := c.capacity[in]
	if !limited {
		return wanted
	}
	for _, i := range c.instances {
		if (pool{i.Subnet, i.Spot}) == in && i.ExistsAt(c.now()) && i.StateAt(c.now()) != "stopped" {
			free--
		}
	}
	return min(free, wanted)
}

func (c *Cloud) isTaken(address string) bool {
	holder := c.byAddress[address]
	return holder != nil && !reached(holder.TerminatedAt, c.now().Add(-c.options.AddressHold))
}

func (c *Cloud) launch(i Instance) *Instance {
	i.ID = fmt.Sprintf("i-%017x", len(c.instances)+1)
	i.LaunchedAt = c.now()
	if booted := i.LaunchedAt.Add(c.options.BootTime); c.failingBoots > 0 {
		c.failingBoots--
		i.ShutdownAt, i.TerminatedAt, i.reason = booted, booted, "Server.InsufficientInstanceCapacity"
	} else {
		i.RunningAt = booted
	}
	for i.Address == "" || c.isTaken(i.Address) {
		next := cmp.Or(c.lastAddress[i.Subnet], subnets[i.Subnet].prefix.Addr()).Next()
		c.lastAddress[i.Subnet], i.Address = next, next.String()
	}
	c.instances = append(c.instances, &i)
	c.byID[i.ID], c.byAddress[i.Address] = &i, &i
	return &i
}
