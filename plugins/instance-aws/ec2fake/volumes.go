package ec2fake

import (
	"fmt"
	"slices"
	"time"
)

// AddVolume creates a data disk in a subnet's zone and returns its ID.
func (c *Cloud) AddVolume(subnet string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := fmt.Sprintf("vol-%017x", len(c.volumes)+1)
	c.volumes = append(c.volumes, &Volume{ID: id, Zone: subnets[subnet].zone})
	return id
}

func (c *Cloud) volume(id string) *Volume {
	for _, v := range c.volumes {
		if v.ID == id && !c.isDeleted(v, c.now()) {
			return v
		}
	}
	return nil
}

func (c *Cloud) isDeleted(v *Volume, at time.Time) bool {
	return slices.ContainsFunc(v.Attachments, func(a Attachment) bool {
		return a.DeleteOnTermination && reached(c.byID[a.InstanceID].TerminatedAt, at)
	})
}

// attachment returns the one that holds the volume at the given time, if any.
func (c *Cloud) attachment(v *Volume, at time.Time) *Attachment {
	for n, a := range v.Attachments {
		if reached(a.StartedAt, at) && c.byID[a.InstanceID].ExistsAt(at) {
			return &v.Attachments[n]
		}
	}
	return nil
}

// attachmentAt returns what an instance has on a device now, if anything.
func (c *Cloud) attachmentAt(id, device string) *Attachment {
	for _, v := range c.volumes {
		if a := c.attachment(v, c.now()); a != nil && a.InstanceID == id && a.Device == device {
			return a
		}
	}
	return nil
}

func (c *Cloud) attachVolume(r request) (any, *refusal) {
	found, refused := c.find(r.Get("InstanceId"))
	if refused != nil {
		return nil, refused
	}
	i, v, device, now := found[0], c.volume(r.Get("VolumeId")), r.Get("Device"), c.now()
	switch {
	case v == nil:
		return nil, badRequest("InvalidVolume.NotFound", "The volume '%s' does not exist.", r.Get("VolumeId"))
	case v.Zone != subnets[i.Subnet].zone:
		return nil, badRequest("InvalidVolume.ZoneMismatch", "The volume '%s' is not in the same availability zone as instance '%s'", v.ID, i.ID)
	case i.StateAt(now) != "running" && i.StateAt(now) != "stopped":
		return nil, badRequest("IncorrectState", "Instance '%s' is not 'running'.", i.ID)
	case c.attachment(v, now) != nil:
		return nil, badRequest("VolumeInUse", "%s is already attached to an instance", v.ID)
	case device == RootDevice || c.attachmentAt(i.ID, device) != nil:
		return nil, badRequest("InvalidParameterValue", "Attachment point %s is already in use", device)
	}
	v.Attachments = append(v.Attachments, Attachment{InstanceID: i.ID, Device: device, StartedAt: now, AttachedAt: now.Add(c.options.AttachTime)})
	return struct{}{}, nil
}

func (c *Cloud) modifyInstanceAttribute(r request) (any, *refusal) {
	a := c.attachmentAt(r.Get("InstanceId"), r.Get("BlockDeviceMapping.1.DeviceName"))
	if a == nil {
		return nil, badRequest("InvalidInstanceAttributeValue", "No device is currently mapped there.")
	}
	a.DeleteOnTermination = r.Get("BlockDeviceMapping.1.Ebs.DeleteOnTermination") != "false"
	return struct{}{}, nil
}

type volumeXML struct {
	ID          string          `xml:"volumeId"`
	Zone        string          `xml:"availabilityZone"`
	Status      string          `xml:"status"`
	Attachments []attachmentXML `xml:"attachmentSet>item"`
}

type attachmentXML struct {
	VolumeID            string `xml:"volumeId"`
	InstanceID          string `xml:"instanceId"`
	Device              string `xml:"device"`
	Status              string `xml:"status"`
	DeleteOnTermination bool   `xml:"deleteOnTermination"`
}

func (c *Cloud) describeVolumes(r request) (any, *refusal) {
	filters, refused := r.filters("volume-id")
	var reply struct {
		Volumes []volumeXML `xml:"volumeSet>item"`
	}
	seen := c.seen()
	for _, v := range c.volumes {
		if !filters.allow("volume-id", v.ID) || c.isDeleted(v, seen) {
			continue
		}
		described := volumeXML{ID: v.ID, Zone: v.Zone, Status: "available"}
		if a := c.attachment(v, seen); a != nil {
			status := "attaching"
			if reached(a.AttachedAt, seen) {
				status = "attached"
			}
			described.Status = "in-use"
			described.Attachments = []attachmentXML{{v.ID, a.InstanceID, a.Device, status, a.DeleteOnTermination}}
		}
		reply.Volumes = append(reply.Volumes, described)
	}
	return reply, refused
}
