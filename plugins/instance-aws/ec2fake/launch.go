package ec2fake

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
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
	wanted, refused := c.parseLaunch(r)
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
		if refused := c.checkQuota(most); refused != nil {
			return nil, refused
		}
		count := c.fitting(wanted, most)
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
		reply.Instances = append(reply.Instances, c.toXML(i, c.now()))
	}
	return reply, nil
}

// parseLaunch takes the parameters of RunInstances.
func (c *Cloud) parseLaunch(asked request) (Instance, *refusal) {
	base, refused := c.baseOf(asked.under("LaunchTemplate."))
	if refused != nil {
		return Instance{}, refused
	}
	r := overlay(base, asked)
	primary := r.under(fmt.Sprintf("NetworkInterface.%d.", slices.Index(r.list("NetworkInterface.%d.DeviceIndex"), "0")+1))
	root := r.under(fmt.Sprintf("BlockDeviceMapping.%d.", slices.Index(r.list("BlockDeviceMapping.%d.DeviceName"), RootDevice)+1))
	wanted := Instance{
		Image:   c.imageOf(r),
		Type:    r.Get("InstanceType"),
		Subnet:  cmp.Or(r.Get("SubnetId"), primary.Get("SubnetId"), SubnetA),
		Address: cmp.Or(r.Get("PrivateIpAddress"), primary.Get("PrivateIpAddress")),
		Spot:    r.Get("InstanceMarketOptions.MarketType") == "spot",
		Request: r.Values,
		Tags:    map[string]string{},
	}
	wanted.RootKept = cmp.Or(root.Get("Ebs.DeleteOnTermination"), strconv.FormatBool(wanted.Image != ImageKeepingRoot)) == "false"
	for _, layer := range []request{base, asked} {
		if _, refused := layer.tagsFor("volume"); refused != nil {
			return wanted, refused
		}
		tags, refused := layer.tagsFor("instance")
		if refused != nil {
			return wanted, refused
		}
		maps.Copy(wanted.Tags, tags)
	}
	for key := range wanted.Tags {
		if r.Get("MetadataOptions.InstanceMetadataTags") == "enabled" && strings.ContainsAny(key, " /") {
			return wanted, badRequest("InvalidParameterValue", "The tag key '%s' cannot be shown in instance metadata.", key)
		}
	}
	return wanted, cmp.Or(checkLaunch(r, wanted), checkInterfaces(r, wanted))
}

func checkInterfaces(r request, wanted Instance) *refusal {
	count := len(r.list("NetworkInterface.%d.DeviceIndex"))
	for _, name := range []string{"SubnetId", "SecurityGroupId.1", "PrivateIpAddress"} {
		if count > 0 && r.Has(name) {
			return badRequest("InvalidParameterCombination", "Network interfaces and an instance-level %s may not be specified on the same request", name)
		}
	}
	for n := range count {
		nic := r.under(fmt.Sprintf("NetworkInterface.%d.", n+1))
		if count > 1 && nic.Get("AssociatePublicIpAddress") == "true" {
			return badRequest("InvalidParameterCombination", "A public address cannot be given to an instance with several network interfaces.")
		}
		if subnets[cmp.Or(nic.Get("SubnetId"), SubnetA)].zone != subnets[wanted.Subnet].zone {
			return badRequest("InvalidParameterValue", "The network interfaces are not all in one availability zone.")
		}
	}
	return nil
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

func (c *Cloud) running(matches func(*Instance) bool) (count int) {
	for _, i := range c.instances {
		if matches(i) && i.ExistsAt(c.now()) && i.StateAt(c.now()) != "stopped" {
			count++
		}
	}
	return count
}

func (c *Cloud) checkQuota(more int) *refusal {
	if c.quota != nil && c.running(func(*Instance) bool { return true })+more > *c.quota {
		return badRequest("VcpuLimitExceeded", "You have requested more vCPU capacity than your current vCPU limit allows.")
	}
	return nil
}

// fitting is room, within the stock of the instance's type.
func (c *Cloud) fitting(like Instance, wanted int) int {
	if stock, limited := c.stock[like.Type]; limited {
		wanted = min(wanted, stock-c.running(func(i *Instance) bool { return i.Type == like.Type }))
	}
	return max(c.room(pool{like.Subnet, like.Spot}, wanted), 0)
}

// room is how many of the wanted instances fit.
func (c *Cloud) room(in pool, wanted int) int {
	free, limited := c.capacity[in]
	if !limited {
		return wanted
	}
	return min(free-c.running(func(i *Instance) bool { return pool{i.Subnet, i.Spot} == in }), wanted)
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
