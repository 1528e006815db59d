package aws

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	maxUserData = 16 << 10
	maxTagKey   = 127
	maxTagValue = 256
	// maxUserTags leaves room, of EC2's 50, for Name and for Remuda's six: five, and TagWarming or noticeTag.
	maxUserTags = 43
	maxHopLimit = 64
)

var (
	resourceID     = regexp.MustCompile(`^([a-z]+)-[0-9a-z]+$`)
	instanceType   = regexp.MustCompile(`^[a-z0-9-]+\.[a-z0-9-]+$`)
	deviceName     = regexp.MustCompile(`^(/dev/)?(sd|xvd|hd)[a-z]{1,2}[0-9]*$`)
	price          = regexp.MustCompile(`^[0-9]*\.?[0-9]+$`)
	metadataTagKey = regexp.MustCompile(`^[a-zA-Z0-9+=.,_:@-]+$`)
)

// Validate reports what EC2 would refuse, as far as that can be told offline.
func (t Template) Validate(use instance.Use) error {
	var found problems
	t.checkMachine(&found)
	t.checkUserData(&found)
	t.checkRootVolume(&found)
	t.checkPower(&found, use)
	t.checkTags(&found, use)
	t.checkNetwork(&found)
	t.checkIdentity(&found, use)
	return errors.Join(found...)
}

func (t Template) checkMachine(found *problems) {
	if lt := t.LaunchTemplate; lt != nil {
		if (lt.ID == "") == (lt.Name == "") {
			found.add("launch_template", "set either id or name")
		}
		if lt.ID != "" {
			found.checkID("launch_template.id", lt.ID, "lt")
		}
		if lt.Version < 1 {
			found.add("launch_template.version", "must be a version number, 1 or more")
		}
	}
	if t.AMI != "" {
		found.checkID("ami", t.AMI, "ami")
	} else if t.LaunchTemplate == nil {
		found.add("ami", "is required without a launch_template")
	}
	if t.InstanceType == "" && t.LaunchTemplate == nil {
		found.add("instance_type", "is required without a launch_template")
	} else if t.InstanceType != "" && !instanceType.MatchString(t.InstanceType) {
		found.add("instance_type", "%q is not like m7g.large", t.InstanceType)
	}
	// A price is not tied to spot, so that an on-demand placement can share a template that has one.
	if t.SpotMaxPrice != "" && !price.MatchString(t.SpotMaxPrice) {
		found.add("spot_max_price", "%q is not a price like 0.05", t.SpotMaxPrice)
	}
	if m := t.MetadataOptions; m != nil {
		if !slices.Contains([]string{"", "required", "optional"}, m.HTTPTokens) {
			found.add("metadata_options.http_tokens", "must be required or optional, not %q", m.HTTPTokens)
		}
		if m.HopLimit < 0 || m.HopLimit > maxHopLimit {
			found.add("metadata_options.http_put_response_hop_limit", "must be from 1 to %d", maxHopLimit)
		}
	}
}

func (t Template) checkUserData(found *problems) {
	field, size := "user_data", len(t.UserData)
	if t.UserDataBase64 != "" {
		field = "user_data_base64"
		decoded, err := base64.StdEncoding.DecodeString(t.UserDataBase64)
		if err != nil {
			found.add(field, "is not base64: %v", err)
		}
		if t.UserData != "" {
			found.add(field, "cannot be set together with user_data")
		}
		size = len(decoded)
	}
	if size > maxUserData {
		found.add(field, "is %d bytes and EC2 takes %d; have it fetch the rest at boot", size, maxUserData)
	}
}

func (t Template) checkRootVolume(found *problems) {
	root := t.RootVolume
	if root == nil {
		return
	}
	checkAmount := func(field string, n int) {
		if n < 0 || n > math.MaxInt32 {
			found.add("root_volume."+field, "%d is out of range", n)
		}
	}
	checkAmount("volume_size", root.VolumeSize)
	checkAmount("iops", root.IOPS)
	checkAmount("throughput", root.Throughput)
	if root.VolumeType == "st1" || root.VolumeType == "sc1" {
		found.add("root_volume.volume_type", "%s volumes cannot boot; use gp3", root.VolumeType)
	}
	if root.KMSKeyID != "" && !root.Encrypted {
		found.add("root_volume.kms_key_id", "needs encrypted = true")
	}
	if root.DeviceName == "" && t.AMI == "" {
		found.add("root_volume", "needs device_name when the image comes from the launch template")
	}
}

func (t Template) checkPower(found *problems, use instance.Use) {
	if t.Spot && (use.PowerOff || use.Suspend) {
		found.add("spot", "a one-time spot instance cannot be stopped, so it cannot wait in a warm pool")
	}
	switch {
	case use.Suspend && !t.Hibernation:
		found.add("hibernation", "must be true for instances to be suspended, since EC2 enables it only at launch")
	case t.Hibernation && t.Spot:
		found.add("hibernation", "cannot be set for a one-time spot instance")
	case t.Hibernation && strings.Contains(t.InstanceType, ".metal"):
		found.add("hibernation", "cannot be set for %s, which is bare metal", t.InstanceType)
	}
}

func (t Template) checkTags(found *problems, use instance.Use) {
	count := len(t.Tags)
	if _, named := t.Tags[nameTag]; named {
		count--
	}
	if count > maxUserTags {
		found.add("tags", "has %d tags besides Name, and there is room for %d", count, maxUserTags)
	}
	exposed := use.PowerOff || use.Suspend || t.MetadataOptions != nil && t.MetadataOptions.ExposeTags
	for _, key := range slices.Sorted(maps.Keys(t.Tags)) {
		switch {
		case key == "" || utf8.RuneCountInString(key) > maxTagKey:
			found.add("tags", "the key %q must have 1 to %d characters", key, maxTagKey)
		case strings.HasPrefix(strings.ToLower(key), "aws:"), strings.HasPrefix(key, "remuda-"):
			found.add("tags", "the key %q is reserved: none may start with aws: or remuda-", key)
		case exposed && !metadataTagKey.MatchString(key):
			found.add("tags", "with instance_metadata_tags or a warm pool, the key %q may hold only letters, digits and +-=.,_:@", key)
		case utf8.RuneCountInString(t.Tags[key]) > maxTagValue:
			found.add("tags", "the value of %q is over %d characters", key, maxTagValue)
		}
	}
}

func (t Template) checkNetwork(found *problems) {
	if t.SubnetID != "" {
		found.checkID("subnet_id", t.SubnetID, "subnet")
	}
	for i, id := range t.SecurityGroupIDs {
		found.checkID(fmt.Sprintf("security_group_ids.%d", i), id, "sg")
	}
	for i, group := range t.TargetGroupARNs {
		if !isARN(group, "elasticloadbalancing", "targetgroup/") {
			found.add(fmt.Sprintf("target_group_arns.%d", i), "%q is not a target group's ARN", group)
		}
	}
}

// checkIdentity covers the address and disks, which only one instance can hold at a time.
func (t Template) checkIdentity(found *problems, use instance.Use) {
	if t.PrivateIP != "" {
		if use.Member == "" {
			found.add("private_ip", "a scaler's instances cannot share an address; give the group members instead of a size")
		} else if ip, err := netip.ParseAddr(t.PrivateIP); err != nil || !ip.Is4() {
			found.add("private_ip", "%q is not an IPv4 address", t.PrivateIP)
		}
	}
	if len(t.Volumes) > 0 && use.Member == "" {
		found.add("volumes", "a scaler's instances cannot share a disk; give the group members instead of a size")
	}
	if (t.PrivateIP != "" || len(t.Volumes) > 0) && t.SubnetID == "" && t.LaunchTemplate == nil {
		found.add("subnet_id", "is required with private_ip or volumes, which belong to one availability zone")
	}
	for i, volume := range t.Volumes {
		field := fmt.Sprintf("volumes.%d.", i)
		found.checkID(field+"volume_id", volume.VolumeID, "vol")
		if !deviceName.MatchString(volume.DeviceName) {
			found.add(field+"device_name", "%q is not like /dev/sdf; EC2 wants such a name even for NVMe disks", volume.DeviceName)
		}
		for _, earlier := range t.Volumes[:i] {
			if earlier.VolumeID == volume.VolumeID {
				found.add(field+"volume_id", "%s is listed twice", volume.VolumeID)
			} else if earlier.DeviceName == volume.DeviceName {
				found.add(field+"device_name", "%s is taken by %s", volume.DeviceName, earlier.VolumeID)
			}
		}
	}
}

func (p *problems) checkID(field, id, kind string) {
	if match := resourceID.FindStringSubmatch(id); match == nil || match[1] != kind {
		p.add(field, "%q is not an ID like %s-0123456789abcdef0", id, kind)
	}
}

func isARN(text, service, resourcePrefix string) bool {
	parsed, err := arn.Parse(text)
	return err == nil && parsed.Service == service && strings.HasPrefix(parsed.Resource, resourcePrefix)
}
