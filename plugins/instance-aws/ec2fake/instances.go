package ec2fake

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// listedAfterTermination is how long a terminated instance is remembered.
const listedAfterTermination = time.Hour

var instanceID = regexp.MustCompile(`^i-([0-9a-f]{8}|[0-9a-f]{17})$`)

func (c *Cloud) isKnown(i *Instance) bool {
	return i != nil && reached(i.LaunchedAt, c.seen().Add(-i.hiddenFor)) && !reached(i.TerminatedAt, c.seen().Add(-listedAfterTermination))
}

// find fails for all if one ID is wrong, or too new.
func (c *Cloud) find(ids ...string) ([]*Instance, *refusal) {
	if len(ids) == 0 || len(ids) > 1000 {
		return nil, badRequest("InvalidParameterCombination", "Name 1 to 1000 instances.")
	}
	var found []*Instance
	for _, id := range ids {
		if !instanceID.MatchString(id) {
			return nil, badRequest("InvalidInstanceID.Malformed", "Invalid id: %q", id)
		}
		if !c.isKnown(c.byID[id]) {
			return nil, badRequest("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
		found = append(found, c.byID[id])
	}
	return found, nil
}

func (c *Cloud) terminateInstances(r request) (any, *refusal) {
	ids := r.list("InstanceId.%d")
	if refused := c.spend("instances terminated", bucket{1000, 20}, len(ids)); refused != nil {
		return nil, refused
	}
	found, refused := c.find(ids...)
	if refused != nil {
		return nil, refused
	}
	// A protected instance fails the call and shields its own zone, but not the others.
	shielded := map[string]bool{}
	for _, i := range found {
		if i.protection != "" {
			shielded[i.Subnet] = true
			refused = badRequest("OperationNotPermitted", "The instance '%s' may not be terminated. Modify its '%s' instance attribute and try again.", i.ID, i.protection)
		}
	}
	for _, i := range found {
		if !shielded[i.Subnet] {
			c.terminate(i, "Client.UserInitiatedShutdown")
			if r.Get("Force") == "true" && i.ExistsAt(c.now()) {
				i.TerminatedAt = c.now()
			}
		}
	}
	return struct{}{}, refused
}

func (c *Cloud) terminate(i *Instance, reason string) {
	if i.ShutdownAt.IsZero() {
		i.ShutdownAt, i.reason = c.now(), reason
		i.TerminatedAt = i.ShutdownAt.Add(c.options.StopTime)
		if i.hung {
			i.TerminatedAt = i.ShutdownAt.Add(6 * time.Hour)
		}
	}
}

func (c *Cloud) createTags(r request) (any, *refusal) {
	if strings.HasPrefix(r.Get("ResourceId.1"), "vol-") {
		return c.tagVolumes(r)
	}
	found, refused := c.find(r.list("ResourceId.%d")...)
	if refused != nil {
		return nil, refused
	}
	tags, refused := r.tags("Tag")
	if refused != nil {
		return nil, refused
	}
	for _, i := range found {
		merged := map[string]string{}
		maps.Copy(merged, i.Tags)
		maps.Copy(merged, tags)
		if len(merged) > 50 {
			return nil, badRequest("TagLimitExceeded", "A resource can have 50 tags.")
		}
		c.retag(i, merged)
	}
	return struct{}{}, nil
}

// deleteTags deletes every tag if none is named.
func (c *Cloud) deleteTags(r request) (any, *refusal) {
	found, refused := c.find(r.list("ResourceId.%d")...)
	keys := r.list("Tag.%d.Key")
	for _, i := range found {
		left := maps.Clone(i.Tags)
		maps.DeleteFunc(left, func(key, _ string) bool { return len(keys) == 0 || slices.Contains(keys, key) })
		c.retag(i, left)
	}
	return struct{}{}, refused
}

func (c *Cloud) retag(i *Instance, tags map[string]string) {
	i.oldTags = append(i.oldTags, pastTags{until: c.now(), tags: i.Tags})
	i.Tags = tags
}

func (c *Cloud) describeInstances(r request) (any, *refusal) {
	filters, refused := r.filters("instance-id", "tag:")
	if refused != nil {
		return nil, refused
	}
	if n := slices.Index(r.list("Filter.%d.Name"), "instance-id"); n >= 0 && c.options.StrictIDFilter {
		if _, refused := c.find(r.filterValues(n)...); refused != nil {
			return nil, refused
		}
	}
	seen := c.seen()
	selected := slices.DeleteFunc(slices.Clone(c.instances), func(i *Instance) bool {
		return !c.isKnown(i) || !filters.allow("instance-id", i.ID) || !filters.allowTags(i.tagsAt(seen))
	})
	page, next, refused := c.page(r, selected)

	reply := struct {
		Reservations []reservationXML `xml:"reservationSet>item"`
		NextToken    string           `xml:"nextToken,omitempty"`
	}{NextToken: next}
	for n, i := range page {
		if n == 0 || page[n-1].reservation != i.reservation {
			reply.Reservations = append(reply.Reservations, reservationXML{ID: i.reservation})
		}
		last := &reply.Reservations[len(reply.Reservations)-1]
		last.Instances = append(last.Instances, c.toXML(i, seen))
	}
	return reply, refused
}

func (f filters) allowTags(tags map[string]string) bool {
	if f["tag-key"] != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(tags)), f["tag-key"].MatchString) {
		return false
	}
	for name := range f {
		if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
			if value, ok := tags[key]; !ok || !f.allow(name, value) {
				return false
			}
		}
	}
	return true
}

type reservationXML struct {
	ID        string        `xml:"reservationId"`
	Instances []instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID         string                 `xml:"instanceId"`
	Image      string                 `xml:"imageId"`
	Type       string                 `xml:"instanceType"`
	StateCode  int                    `xml:"instanceState>code"`
	State      string                 `xml:"instanceState>name"`
	Reason     *reasonXML             `xml:"stateReason"`
	Transition string                 `xml:"reason"`
	Lifecycle  string                 `xml:"instanceLifecycle,omitempty"`
	Address    string                 `xml:"privateIpAddress,omitempty"`
	LaunchTime time.Time              `xml:"launchTime"`
	Tags       []tagXML               `xml:"tagSet>item"`
	Zone       string                 `xml:"placement>availabilityZone"`
	Interfaces []attachedInterfaceXML `xml:"networkInterfaceSet>item"`
	Devices    []mappingXML           `xml:"blockDeviceMapping>item"`
}

type attachedInterfaceXML struct {
	ID    string `xml:"networkInterfaceId"`
	Index int    `xml:"attachment>deviceIndex"`
}

func (i *Instance) interfaceID(index int) string { return fmt.Sprintf("eni-%d%s", index, i.ID[3:]) }

type reasonXML struct {
	Code    string `xml:"code"`
	Message string `xml:"message"`
}

type tagXML struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

var stateCodes = map[string]int{"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48, "stopping": 64, "stopped": 80}

func (c *Cloud) toXML(i *Instance, at time.Time) instanceXML {
	const internalBits = 0x100 // EC2 uses a state code's high byte for itself.
	state := i.StateAt(at)
	described := instanceXML{
		ID: i.ID, Image: i.Image, Type: i.Type, LaunchTime: i.launchTimeAt(at).UTC().Truncate(time.Second),
		State: state, StateCode: stateCodes[state] | internalBits, Zone: subnets[i.Subnet].zone, Tags: tagsXML(i.tagsAt(at)),
	}
	if state != "terminated" {
		described.Address = i.Address
		for index := max(len(request{Values: i.Request}.list("NetworkInterface.%d.DeviceIndex")), 1) - 1; index >= 0; index-- {
			described.Interfaces = append(described.Interfaces, attachedInterfaceXML{i.interfaceID(index), index})
		}
		for _, v := range c.volumes {
			if a := c.attachment(v, at); a != nil && a.InstanceID == i.ID {
				described.Devices = append(described.Devices, mappingXML{Device: a.Device})
			}
		}
	}
	if state != "pending" && state != "running" {
		described.Reason = &reasonXML{i.reason, i.reason + ": see the state reason codes"}
	}
	if i.Spot {
		described.Lifecycle = "spot"
	}
	if reached(i.ShutdownAt, at) && strings.HasPrefix(i.reason, "Server.") {
		described.Transition = "Service initiated (" + i.ShutdownAt.UTC().Format(time.DateTime) + " GMT)"
	}
	return described
}

func tagsXML(tags map[string]string) (list []tagXML) {
	for key, value := range tags {
		list = append(list, tagXML{key, value})
	}
	return list
}
