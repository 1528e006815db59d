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
	"unicode"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	maxUserData = 16 << 10
	maxTagKey   = 127
	maxTagValue = 256
	// maxUserTags leaves room, of EC2's 50, for Name and for Remuda's six: five, and TagWarming or noticeTag.
	maxUserTags   = 43
	maxHopLimit   = 64
	maxFleetTypes = 300
)

var (
	resourceID     = regexp.MustCompile(`^([a-z]+)-[0-9a-z]+$`)
	instanceType   = regexp.MustCompile(`^[a-z0-9-]+\.[a-z0-9-]+$`)
	deviceName     = regexp.MustCompile(`^(/dev/)?(sd|xvd|hd)[a-z]{1,2}[0-9]*$`)
	price          = regexp.MustCompile(`^[0-9]*\.?[0-9]+$`)
	parameterName  = regexp.MustCompile(`^[a-zA-Z0-9_./:-]+$`)
	metadataTagKey = regexp.MustCompile(`^[a-zA-Z0-9+=.,_:@-]+$`)
)

// Validate reports what EC2 would refuse, as far as that can be told offline.
func (t Template) Validate(use instance.Use) error {
	var found problems
	t.checkMachine(&found)
	t.checkTypes(&found)
	t.checkUserData(&found)
	t.checkRootVolume(&found)
	t.checkPower(&found, use)
	t.checkTags(&found, use)
	t.checkNetwork(&found)
	t.checkTargetGroups(&found)
	t.checkIdentity(&found, use)
	t.checkVolumes(&found)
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
		switch {
		case lt.VersionAlias == "" && lt.Version < 1:
			found.add("launch_template.version", "must be a version number, 1 or more, unless version_alias is set")
		case lt.VersionAlias != "" && lt.Version != 0:
			found.add("launch_template.version_alias", "cannot be set together with version")
		default:
			found.checkChoice("launch_template.version_alias", lt.VersionAlias, "$Latest", "$Default")
		}
	}
	switch {
	case t.AMI != "" && t.AMIParameter != "":
		found.add("ami_parameter", "cannot be set together with ami")
	case strings.HasPrefix(t.AMI, ssmPrefix):
		found.add("ami", "takes an ID; set ami_parameter = %q instead", strings.TrimPrefix(t.AMI, ssmPrefix))
	case t.AMI != "":
		found.checkID("ami", t.AMI, "ami")
	case t.AMIParameter == "" && t.LaunchTemplate == nil:
		found.add("ami", "is required without ami_parameter or a launch_template")
	case t.AMIParameter != "" && (!parameterName.MatchString(t.AMIParameter) || strings.HasPrefix(t.AMIParameter, ssmPrefix)):
		found.add("ami_parameter", "%q is not a parameter's name or ARN, like /images/web", t.AMIParameter)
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

func (t Template) checkTypes(found *problems) {
	switch {
	case t.InstanceType != "" && len(t.InstanceTypes) > 0:
		found.add("instance_types", "cannot be set together with instance_type")
	case len(t.InstanceTypes) > maxFleetTypes:
		found.add("instance_types", "has %d types, and the limit is %d", len(t.InstanceTypes), maxFleetTypes)
		return
	case t.InstanceType == "" && len(t.InstanceTypes) == 0 && t.LaunchTemplate == nil:
		found.add("instance_type", "is required without instance_types or a launch_template")
	case t.InstanceType != "" && !instanceType.MatchString(t.InstanceType):
		found.add("instance_type", "%q is not like m7g.large", t.InstanceType)
	}
	for i, name := range t.InstanceTypes {
		if field := fmt.Sprintf("instance_types.%d", i); !instanceType.MatchString(name) {
			found.add(field, "%q is not like m7g.large", name)
		} else if slices.Contains(t.InstanceTypes[:i], name) {
			found.add(field, "%s is listed twice", name)
		}
	}
	if len(t.InstanceTypes) > 0 && t.PrivateIP != "" {
		found.add("private_ip", "cannot be set with instance_types, since EC2 Fleet chooses the address")
	}
	found.checkChoice("on_demand_allocation_strategy", t.OnDemandStrategy, "prioritized", "lowest-price")
	found.checkChoice("spot_allocation_strategy", t.SpotStrategy,
		"price-capacity-optimized", "capacity-optimized", "capacity-optimized-prioritized", "diversified", "lowest-price")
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
	root.check(found, "root_volume.")
	if root.VolumeType == "st1" || root.VolumeType == "sc1" {
		found.add("root_volume.volume_type", "%s volumes cannot boot; use gp3", root.VolumeType)
	}
}

func (d Disk) check(found *problems, prefix string) {
	checkAmount := func(field string, n int) {
		if n < 0 || n > math.MaxInt32 {
			found.add(prefix+field, "%d is out of range", n)
		}
	}
	checkAmount("volume_size", d.VolumeSize)
	checkAmount("iops", d.IOPS)
	checkAmount("throughput", d.Throughput)
	if d.KMSKeyID != "" && !d.Encrypted {
		found.add(prefix+"kms_key_id", "needs encrypted = true")
	}
}

func (t Template) checkPower(found *problems, use instance.Use) {
	spot := lo.FromPtr(t.Spot)
	metal, isMetal := lo.Find(append([]string{t.InstanceType}, t.InstanceTypes...), func(name string) bool { return strings.Contains(name, ".metal") })
	if spot && (use.PowerOff || use.Suspend) {
		found.add("spot", "a one-time spot instance cannot be stopped, so it cannot wait in a warm pool")
	}
	switch {
	case use.Suspend && !t.Hibernation:
		found.add("hibernation", "must be true for instances to be suspended, since EC2 enables it only at launch")
	case t.Hibernation && spot:
		found.add("hibernation", "cannot be set for a one-time spot instance")
	case t.Hibernation && isMetal:
		found.add("hibernation", "cannot be set for %s, which is bare metal", metal)
	}
}

func (t Template) checkTags(found *problems, use instance.Use) {
	count := len(t.Tags)
	if _, named := t.Tags[nameTag]; named {
		count--
	}
	room := maxUserTags
	if t.watchTag() != "" {
		room--
	}
	if count > room {
		found.add("tags", "has %d tags besides Name, and there is room for %d", count, room)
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
}

func (t Template) checkTargetGroups(found *problems) {
	checkARN := func(field, group string) {
		if !isARN(group, "elasticloadbalancing", "targetgroup/") || strings.ContainsFunc(group, unicode.IsSpace) {
			found.add(field, "%q is not a target group's ARN", group)
		}
	}
	for i, group := range t.TargetGroupARNs {
		checkARN(fmt.Sprintf("target_group_arns.%d", i), group)
	}
	for i, group := range t.TargetGroups {
		field := fmt.Sprintf("target_groups.%d.", i)
		checkARN(field+"arn", group.ARN)
		if group.Port < 0 || group.Port > math.MaxUint16 {
			found.add(field+"port", "must be from 1 to %d", math.MaxUint16)
		}
		if slices.ContainsFunc(t.targetGroups()[:len(t.TargetGroupARNs)+i], func(earlier TargetGroup) bool {
			return earlier.ARN == group.ARN && (earlier.Port == group.Port || earlier.Port == 0 || group.Port == 0)
		}) {
			found.add(field+"arn", "%s is listed twice, which needs a different port each time", groupName(group.ARN))
		}
	}
	if size := len(t.watchTag()); size > maxTagValue {
		found.add("target_groups", "those with replace_unhealthy are named in one tag, and need %d of its %d characters; set it on fewer", size, maxTagValue)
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
	if t.ElasticIP != "" {
		if use.Member == "" {
			found.add("elastic_ip", "a scaler's instances cannot share an address; give the group members instead of a size, or set public_ip")
		} else {
			found.checkID("elastic_ip", t.ElasticIP, "eipalloc")
		}
	}
	if len(t.Volumes) > 0 && use.Member == "" {
		found.add("volumes", "a scaler's instances cannot share a disk; give the group members instead of a size")
	}
	if len(t.DataVolumes) > 0 && use.Member == "" {
		found.add("data_volumes", "a scaler's instances have no names to keep disks under; give the group members instead of a size")
	}
	if (t.PrivateIP != "" || len(t.Volumes)+len(t.DataVolumes) > 0) && t.SubnetID == "" && t.LaunchTemplate == nil {
		found.add("subnet_id", "is required with private_ip, volumes or data_volumes, which belong to one availability zone")
	}
}

// Claims lists what only one member can have.
func (t Template) Claims() (claims []instance.Claim) {
	if t.PrivateIP != "" && t.SubnetID != "" { // A launch template's subnet could be in any VPC.
		claims = append(claims, instance.Claim{Field: "private_ip", Resource: t.PrivateIP + " in " + t.SubnetID})
	}
	if t.ElasticIP != "" {
		claims = append(claims, instance.Claim{Field: "elastic_ip", Resource: t.ElasticIP})
	}
	for i, volume := range t.Volumes {
		claims = append(claims, instance.Claim{Field: fmt.Sprintf("volumes.%d.volume_id", i), Resource: volume.VolumeID})
	}
	return claims
}

func (t Template) checkVolumes(found *problems) {
	holders := map[string]string{}
	checkDevice := func(field, device, holder string) {
		if !deviceName.MatchString(device) {
			found.add(field+"device_name", "%q is not like /dev/sdf; EC2 wants such a name even for NVMe disks", device)
		} else if earlier, taken := holders[device]; taken && earlier != holder {
			found.add(field+"device_name", "%s is taken by %s", device, earlier)
		}
		holders[device] = holder
	}
	for i, volume := range t.Volumes {
		field := fmt.Sprintf("volumes.%d.", i)
		found.checkID(field+"volume_id", volume.VolumeID, "vol")
		if slices.ContainsFunc(t.Volumes[:i], func(earlier Volume) bool { return earlier.VolumeID == volume.VolumeID }) {
			found.add(field+"volume_id", "%s is listed twice", volume.VolumeID)
		}
		checkDevice(field, volume.DeviceName, volume.VolumeID)
	}
	for i, volume := range t.DataVolumes {
		field := fmt.Sprintf("data_volumes.%d.", i)
		checkDevice(field, volume.DeviceName, strings.TrimSuffix(field, "."))
		volume.check(found, field)
		if volume.SnapshotID != "" {
			found.checkID(field+"snapshot_id", volume.SnapshotID, "snap")
		} else if volume.VolumeSize == 0 {
			found.add(field+"volume_size", "is required without snapshot_id")
		}
	}
}

// checkChoice lets an unset field pass.
func (p *problems) checkChoice(field, value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		p.add(field, "must be one of %s, not %q", strings.Join(choices, ", "), value)
	}
}

func (p *problems) checkID(field, id, kind string) {
	if !isID(id, kind) {
		p.add(field, "%q is not an ID like %s-0123456789abcdef0", id, kind)
	}
}

func isID(text, kind string) bool {
	match := resourceID.FindStringSubmatch(text)
	return match != nil && match[1] == kind
}

func isARN(text, service, resourcePrefix string) bool {
	parsed, err := arn.Parse(text)
	return err == nil && parsed.Service == service && strings.HasPrefix(parsed.Resource, resourcePrefix)
}
