package gce

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Compute Engine's limits.
const (
	maxMetadataValue = 256 << 10
	maxMetadata      = 512 << 10
	maxNetworkTags   = 64
	maxMachineTypes  = 10
	minBootDiskGB    = 10
	maxDiskGB        = 64 << 10
)

// maxBackendServices bounds the requests that each list makes for a group.
const maxBackendServices = 5

const startupScriptKey = "startup-script"

var metadataKeyPattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,127}$`)

// Validate reports what Compute Engine would refuse, and what cannot work for this use.
func (t Template) Validate(use instance.Use) error {
	return errors.Join(t.checkMachine(), t.checkMachineTypes(use), t.checkNetwork(), t.checkBalancers(), t.checkMetadata(use),
		t.checkLabels(use), t.checkAddresses(use), t.checkDisks(use), t.checkPool(use))
}

func (t Template) checkMachine() error {
	errs := []error{
		checkName("machine_type", t.MachineType),
		t.checkImage(),
		checkReference("instance_template", t.InstanceTemplate, "instanceTemplates"),
	}
	if t.Zone != "" {
		errs = append(errs, checkZone("zone", t.Zone))
	}
	if t.InstanceTemplate == "" && t.MachineType == "" && len(t.MachineTypes) == 0 {
		errs = append(errs, sdk.FieldErrorf("machine_type", "set it, such as to \"e2-small\", or set instance_template"))
	}
	if disk := t.BootDisk; disk != nil {
		errs = append(errs, checkName("boot_disk.type", disk.Type))
		if disk.Size != 0 && (disk.Size < minBootDiskGB || disk.Size > maxDiskGB) {
			errs = append(errs, sdk.FieldErrorf("boot_disk.size", "must be from %d to %d GB, not %d", minBootDiskGB, maxDiskGB, disk.Size))
		}
	}
	if t.ServiceAccount != "" && t.ServiceAccount != "default" && !accountPattern.MatchString(t.ServiceAccount) {
		errs = append(errs, sdk.FieldErrorf("service_account", "%q is not an email address or \"default\"", t.ServiceAccount))
	}
	if len(t.Scopes) > 0 && t.ServiceAccount == "" {
		errs = append(errs, sdk.FieldErrorf("scopes", "set service_account too"))
	}
	return errors.Join(errs...)
}

func (t Template) checkImage() error {
	switch {
	case t.ImageFamily != "" && t.Image != "":
		return sdk.FieldErrorf("image_family", "replaces image; keep one of them")
	case t.ImageFamily != "" && !familyPattern.MatchString(t.ImageFamily):
		return sdk.FieldErrorf("image_family", "%q is not FAMILY or PROJECT/FAMILY, such as \"debian-cloud/debian-12\"", t.ImageFamily)
	case t.InstanceTemplate == "" && t.sourceImage() == "":
		return sdk.FieldErrorf("image", "set it, such as to \"debian-cloud/debian-12\", or set image_family or instance_template")
	case t.Image != "" && !imagePattern.MatchString(imagePath(t.Image)):
		return sdk.FieldErrorf("image", "%q is not an image's name or path, or PROJECT/FAMILY", t.Image)
	}
	return nil
}

func (t Template) checkMachineTypes(use instance.Use) error {
	var errs []error
	switch {
	case len(t.MachineTypes) == 0:
	case t.MachineType != "":
		errs = append(errs, sdk.FieldErrorf("machine_types", "replaces machine_type; keep one of them"))
	case use.Member != "":
		errs = append(errs, sdk.FieldErrorf("machine_types", "Compute Engine chooses among types only for a scaler; give a member one machine_type"))
	case len(t.MachineTypes) > maxMachineTypes:
		errs = append(errs, sdk.FieldErrorf("machine_types", "has %d types; the limit is %d", len(t.MachineTypes), maxMachineTypes))
	}
	for i, name := range t.MachineTypes {
		if field := fmt.Sprintf("machine_types.%d", i); !namePattern.MatchString(name) {
			errs = append(errs, badName(field, name))
		} else if slices.Contains(t.MachineTypes[:i], name) {
			errs = append(errs, sdk.FieldErrorf(field, "repeats %s", name))
		}
	}
	if !slices.Contains([]string{"", prioritized, anyType}, t.AllocationStrategy) {
		errs = append(errs, sdk.FieldErrorf("allocation_strategy", "%q is not %q or %q", t.AllocationStrategy, prioritized, anyType))
	} else if t.AllocationStrategy != "" && len(t.MachineTypes) == 0 {
		errs = append(errs, sdk.FieldErrorf("allocation_strategy", "set machine_types too"))
	}
	return errors.Join(errs...)
}

func (t Template) checkBalancers() error {
	errs := []error{checkName("instance_group", t.InstanceGroup)}
	if len(t.BackendServices) > 0 && t.InstanceGroup == "" {
		errs = append(errs, sdk.FieldErrorf("backend_services", "set instance_group too"))
	}
	if len(t.BackendServices) > maxBackendServices {
		errs = append(errs, sdk.FieldErrorf("backend_services", "has %d services; the limit is %d", len(t.BackendServices), maxBackendServices))
	}
	for i, service := range t.BackendServices {
		field := fmt.Sprintf("backend_services.%d", i)
		if service == "" {
			errs = append(errs, badName(field, service))
		}
		errs = append(errs, checkReference(field, service, "backendServices"), t.checkLocation(field, service))
	}
	return errors.Join(errs...)
}

func (t Template) checkNetwork() error {
	errs := []error{
		checkReference("network", t.Network, "networks"),
		checkReference("subnetwork", t.Subnetwork, "subnetworks"),
		t.checkLocation("subnetwork", t.Subnetwork),
		t.checkLocation("instance_template", t.InstanceTemplate),
	}
	if len(t.NetworkTags) > maxNetworkTags {
		errs = append(errs, sdk.FieldErrorf("network_tags", "has %d tags; the limit is %d", len(t.NetworkTags), maxNetworkTags))
	}
	for i, tag := range t.NetworkTags {
		if !namePattern.MatchString(tag) {
			errs = append(errs, badName(fmt.Sprintf("network_tags.%d", i), tag))
		}
	}
	return errors.Join(errs...)
}

// checkLocation refuses a resource that a VM in the template's zone cannot reach.
func (t Template) checkLocation(field, reference string) error {
	ref, _ := parseReference(reference)
	if t.Zone == "" || ref.location == "" || ref.location == t.Zone || ref.location == regionOf(t.Zone) {
		return nil
	}
	return sdk.FieldErrorf(field, "is in %s, which a VM in %s cannot use", ref.location, t.Zone)
}

func (t Template) checkMetadata(use instance.Use) error {
	var errs []error
	total := len(t.StartupScript)
	if total > maxMetadataValue {
		errs = append(errs, sdk.FieldErrorf("startup_script", "is %d bytes; the limit is %d, so use the metadata key startup-script-url", total, maxMetadataValue))
	}
	if t.StartupScript != "" {
		total += len(startupScriptKey)
	}
	if use.PowerOff || use.Suspend {
		total += len(warmingKey + "true")
	}
	for _, key := range slices.Sorted(maps.Keys(t.Metadata)) {
		size := len(t.Metadata[key])
		total += len(key) + size
		switch {
		case !metadataKeyPattern.MatchString(key):
			errs = append(errs, sdk.FieldErrorf("metadata", "key %q must be 1 to 127 letters, digits, dashes and underscores", key))
		case size > maxMetadataValue:
			errs = append(errs, sdk.FieldErrorf("metadata", "the value of %q is %d bytes; the limit is %d", key, size, maxMetadataValue))
		case key == startupScriptKey && t.StartupScript != "":
			errs = append(errs, sdk.FieldErrorf("metadata", "%q repeats startup_script; keep one of them", key))
		}
	}
	if total >= maxMetadata {
		errs = append(errs, sdk.FieldErrorf("metadata", "is %d bytes with startup_script; it must be under %d", total, maxMetadata))
	}
	return errors.Join(errs...)
}

func (t Template) checkLabels(use instance.Use) error {
	var errs []error
	if len(t.Labels) > maxUserLabels {
		errs = append(errs, sdk.FieldErrorf("labels", "has %d labels; the limit is %d, which leaves room for Remuda's", len(t.Labels), maxUserLabels))
	}
	for _, key := range slices.Sorted(maps.Keys(t.Labels)) {
		switch {
		case strings.HasPrefix(key, reservedPrefix):
			errs = append(errs, sdk.FieldErrorf("labels", "key %q: the prefix %q is Remuda's; choose another", key, reservedPrefix))
		case !labelKeyPattern.MatchString(key):
			errs = append(errs, sdk.FieldErrorf("labels", "key %q must be 1 to 63 lowercase letters, digits, dashes and underscores, starting with a letter", key))
		case !labelValuePattern.MatchString(t.Labels[key]):
			errs = append(errs, sdk.FieldErrorf("labels", "the value of %q must be at most 63 lowercase letters, digits, dashes and underscores", key))
		}
	}
	tags := map[string]string{instance.TagCluster: "", instance.TagGroup: "", instance.TagRevision: "", instance.TagLaunch: "", instance.TagMember: use.Member}
	if use.PowerOff || use.Suspend {
		tags[instance.TagWarming] = ""
	}
	labels, err := codec.Labels(t.Labels, tags) // a scaler has its placement where a quorum has its member
	if err == nil && len(t.Labels) <= maxUserLabels {
		err = t.checkLabelCount(labels)
	}
	return errors.Join(append(errs, err)...)
}

// checkLabelCount takes a new VM's labels, and leaves room for the mark that it will get.
func (t Template) checkLabelCount(labels map[string]string) error {
	labels, err := t.mark().on(labels)
	switch {
	case err != nil:
		return sdk.FieldErrorf("backend_services", "are too long together to be kept in a VM's labels; list fewer")
	case len(labels) > maxLabels:
		return sdk.FieldErrorf("labels", "come to %d with Remuda's and any instance template's; the limit is %d", len(labels), maxLabels)
	}
	return nil
}

func (t Template) checkAddresses(use instance.Use) error {
	var errs []error
	if t.NetworkIP != "" {
		if address, err := netip.ParseAddr(t.NetworkIP); err != nil || !address.Is4() {
			errs = append(errs, sdk.FieldErrorf("network_ip", "%q is not an IPv4 address", t.NetworkIP))
		}
		if use.Member == "" {
			errs = append(errs, sdk.FieldErrorf("network_ip", "a scaler's instances cannot share one address; remove it, or use members in place of size"))
		}
	}
	switch {
	case t.ExternalAddress == "":
	case isAddress(t.ExternalAddress):
		return errors.Join(append(errs, sdk.FieldErrorf("external_address", "takes the name under which %s is reserved; `gcloud compute addresses list` shows it", t.ExternalAddress))...)
	case use.Member == "":
		errs = append(errs, sdk.FieldErrorf("external_address", "a scaler's instances cannot share one address; use external_ip, or members in place of size"))
	case t.ExternalIP != nil && !*t.ExternalIP:
		errs = append(errs, sdk.FieldErrorf("external_address", "contradicts external_ip = false; remove one of them"))
	}
	return errors.Join(append(errs,
		checkReference("external_address", t.ExternalAddress, "addresses"), t.checkLocation("external_address", t.ExternalAddress))...)
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func (t Template) checkDisks(use instance.Use) error {
	if len(t.Disks) > 0 && use.Member == "" {
		return sdk.FieldErrorf("disks", "a scaler's instances cannot share a disk; remove it, or use members in place of size")
	}
	var errs []error
	for i, disk := range t.Disks {
		field := fmt.Sprintf("disks.%d", i)
		errs = append(errs,
			checkReference(field+".source", disk.Source, "disks"),
			t.checkLocation(field+".source", disk.Source),
			checkName(field+".device_name", disk.DeviceName),
			t.checkCreation(field, disk))
		repeats := func(other Disk) bool { return other.Source == disk.Source || other.device() == disk.device() }
		switch {
		case disk.Source == "":
			errs = append(errs, sdk.FieldErrorf(field+".source", "name a disk"))
		case slices.ContainsFunc(t.Disks[:i], repeats):
			errs = append(errs, sdk.FieldErrorf(field+".source", "repeats the source or device name of an earlier disk"))
		}
	}
	return errors.Join(errs...)
}

// Claims lists what only one member can have. A name means another thing in another zone or region.
func (t Template) Claims() (claims []instance.Claim) {
	region := "regions/" + regionOf(t.Zone)
	if t.NetworkIP != "" {
		claims = append(claims, instance.Claim{Field: "network_ip", Resource: fmt.Sprintf("%s in %q", t.NetworkIP, []string{region, t.Network, t.Subnetwork, t.InstanceTemplate})})
	}
	if t.ExternalAddress != "" {
		claims = append(claims, instance.Claim{Field: "external_address", Resource: within(region+"/addresses", t.ExternalAddress)})
	}
	for i, disk := range t.Disks {
		claims = append(claims, instance.Claim{Field: fmt.Sprintf("disks.%d.source", i), Resource: within("zones/"+t.Zone+"/disks", disk.Source)})
	}
	return claims
}

func (t Template) checkCreation(field string, disk Disk) error {
	switch {
	case disk.Size == 0 && disk.Type != "":
		return sdk.FieldErrorf(field+".type", "is for a disk that is created; set size too")
	case disk.Size == 0:
		return nil
	case disk.Size < 0 || disk.Size > maxDiskGB:
		return sdk.FieldErrorf(field+".size", "must be from 1 to %d GB, not %d", maxDiskGB, disk.Size)
	case strings.Contains(disk.Source, "/"):
		return sdk.FieldErrorf(field+".source", "a disk with a size is created in the VM's zone; give its name, not a path")
	case t.Zone == "":
		return sdk.FieldErrorf(field+".size", "set zone too, so that the member stays with its disk")
	}
	return checkName(field+".type", disk.Type)
}
