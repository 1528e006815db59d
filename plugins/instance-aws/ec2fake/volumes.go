package ec2fake

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

// AddVolume creates a data disk in a subnet's zone and returns its ID.
func (c *Cloud) AddVolume(subnet string, tags ...map[string]string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := fmt.Sprintf("vol-%017x", len(c.volumes)+1)
	c.volumes = append(c.volumes, &Volume{ID: id, Zone: subnets[subnet].zone, Tags: lo.Assign(tags...)})
	return id
}

// DeleteVolume deletes a data disk, as its owner might.
func (c *Cloud) DeleteVolume(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.volume(id).Deleted = true
}

// createVolume remembers a token for ever, even once its volume is deleted. AWS does not say how long it does.
func (c *Cloud) createVolume(r request) (any, *refusal) {
	tags, refused := r.tagsFor("volume")
	token := r.Get("ClientToken")
	switch earlier := c.volumeTokens[token]; {
	case refused != nil:
		return nil, refused
	case len(token) > 64 || !r.Has("AvailabilityZone") || !r.Has("Size") && !r.Has("SnapshotId"):
		return nil, badRequest("InvalidParameterValue", "Give a zone, a size or a snapshot, and a token of up to 64 characters.")
	case earlier != nil && !maps.EqualFunc(earlier.Request, r.Values, slices.Equal):
		return nil, badRequest("IdempotentParameterMismatch", "The token was used with other parameters.")
	case earlier == nil:
		c.volumeTokens[token] = &Volume{
			ID: fmt.Sprintf("vol-%017x", len(c.volumes)+1), Zone: r.Get("AvailabilityZone"), Tags: tags, Request: r.Values, createdAt: c.now(),
		}
		c.volumes = append(c.volumes, c.volumeTokens[token])
	}
	return volumeXML{ID: c.volumeTokens[token].ID, Status: "creating"}, nil
}

func (c *Cloud) tagVolumes(r request) (any, *refusal) {
	tags, refused := r.tags("Tag")
	for _, id := range r.list("ResourceId.%d") {
		v := c.volume(id)
		if v == nil {
			return nil, badRequest("InvalidVolume.NotFound", "The volume '%s' does not exist.", id)
		}
		v.oldTags, v.Tags = append(v.oldTags, pastTags{until: c.now(), tags: v.Tags}), lo.Assign(v.Tags, tags)
	}
	return struct{}{}, refused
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
	return v.Deleted || slices.ContainsFunc(v.Attachments, func(a Attachment) bool {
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
	case now.Before(v.createdAt.Add(c.options.AttachTime)):
		return nil, badRequest("IncorrectState", "%s is not 'available'.", v.ID)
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
	Tags        []tagXML        `xml:"tagSet>item"`
}

type attachmentXML struct {
	VolumeID            string `xml:"volumeId"`
	InstanceID          string `xml:"instanceId"`
	Device              string `xml:"device"`
	Status              string `xml:"status"`
	DeleteOnTermination bool   `xml:"deleteOnTermination"`
}

func (c *Cloud) describeVolumes(r request) (any, *refusal) {
	filters, refused := r.filters("volume-id", "attachment.instance-id", "tag-key", "tag:")
	var reply struct {
		Volumes []volumeXML `xml:"volumeSet>item"`
	}
	seen := c.seen()
	for _, v := range c.volumes {
		tags, holder := tagsAt(v.Tags, v.oldTags, seen), lo.FromPtr(c.attachment(v, seen)).InstanceID
		selected := filters.allow("volume-id", v.ID) && filters.allow("attachment.instance-id", holder) && filters.allowTags(tags)
		if !selected || c.isDeleted(v, seen) || seen.Before(v.createdAt) {
			continue
		}
		described := volumeXML{ID: v.ID, Zone: v.Zone, Status: "available", Tags: tagsXML(tags)}
		if seen.Before(v.createdAt.Add(c.options.AttachTime)) {
			described.Status = "creating"
		}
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
