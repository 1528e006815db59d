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

// Template describes a VM. With InstanceTemplate, the other fields are laid over that.
type Template struct {
	Zone             string            `remuda:"zone" doc:"One of the provider's zones; by default the first. Set it in each placement to spread a scaler, and for any member with a disk."`
	MachineType      string            `remuda:"machine_type" doc:"Such as e2-small. Required without instance_template."`
	Image            string            `remuda:"image" doc:"PROJECT/FAMILY, PROJECT/NAME-vYYYYMMDD, family/FAMILY, NAME or a path. A new image in a family replaces no VM. Required without instance_template."`
	InstanceTemplate string            `remuda:"instance_template" doc:"Name or path of a global or regional instance template to start from."`
	Network          string            `remuda:"network" doc:"Name or path of the VPC network; by default the one named default."`
	Subnetwork       string            `remuda:"subnetwork" doc:"Name or path of the subnetwork. Use a path for a shared VPC."`
	ExternalIP       *bool             `remuda:"external_ip" doc:"Gives each VM an ephemeral public address. Remuda always reports the internal one."`
	ServiceAccount   string            `remuda:"service_account" doc:"Email of the service account that the VM acts as, or default. None if unset."`
	Scopes           []string          `remuda:"scopes" doc:"The service account's OAuth scopes, as URLs or their last parts; by default cloud-platform."`
	Metadata         map[string]string `remuda:"metadata,sensitive" doc:"Up to 256 KiB a value, and under 512 KiB in all."`
	StartupScript    string            `remuda:"startup_script,sensitive" doc:"Runs at every boot. It counts as metadata."`
	BootDisk         *BootDisk         `remuda:"boot_disk" doc:"The boot disk, which is deleted with its VM."`
	Spot             *bool             `remuda:"spot" doc:"Uses Spot VMs, which are deleted when preempted."`
	Labels           map[string]string `remuda:"labels" doc:"At most 48. No key may start with remuda-."`
	NetworkTags      []string          `remuda:"network_tags" doc:"At most 64 tags, for firewall rules and routes to select."`
	NetworkIP        string            `remuda:"network_ip" doc:"A member's fixed internal address. Reserve it, or another VM can take it during a replacement."`
	Disks            []Disk            `remuda:"disks" doc:"A member's existing data disks, which are never deleted."`
	InstanceGroup    string            `remuda:"instance_group" doc:"Name of an unmanaged instance group to join, in the VM's zone."`
}

// BootDisk shapes the disk that is made from the image.
type BootDisk struct {
	Size int    `remuda:"size" doc:"In GB; by default the image's size."`
	Type string `remuda:"type" doc:"Such as pd-balanced."`
}

// Disk is an existing persistent disk.
type Disk struct {
	Source     string `remuda:"source,required" doc:"Name of a disk in the VM's zone, or the path of a zonal or regional disk."`
	DeviceName string `remuda:"device_name" doc:"Appears as /dev/disk/by-id/google-NAME; by default the disk's name."`
}

// Compute Engine's limits.
const (
	maxMetadataValue = 256 << 10
	maxMetadata      = 512 << 10
	maxNetworkTags   = 64
	minBootDiskGB    = 10
	maxBootDiskGB    = 64 << 10
)

const startupScriptKey = "startup-script"

var metadataKeyPattern = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,127}$`)

// Validate reports what Compute Engine would refuse, and what cannot work for this use.
func (t Template) Validate(use instance.Use) error {
	return errors.Join(t.checkMachine(), t.checkNetwork(), t.checkMetadata(use), t.checkLabels(use), t.checkIdentity(use), t.checkPool(use))
}

// hasIdentity reports whether the template holds something that only one VM can have.
func (t Template) hasIdentity() bool { return t.NetworkIP != "" || len(t.Disks) > 0 }

func (t Template) checkMachine() error {
	errs := []error{
		checkName("machine_type", t.MachineType),
		checkReference("instance_template", t.InstanceTemplate, "instanceTemplates"),
	}
	if t.Zone != "" {
		errs = append(errs, checkZone("zone", t.Zone))
	}
	if t.InstanceTemplate == "" && t.MachineType == "" {
		errs = append(errs, sdk.FieldErrorf("machine_type", "set it, such as to \"e2-small\", or set instance_template"))
	}
	if t.InstanceTemplate == "" && t.Image == "" {
		errs = append(errs, sdk.FieldErrorf("image", "set it, such as to \"debian-cloud/debian-12\", or set instance_template"))
	}
	if t.Image != "" && !imagePattern.MatchString(imagePath(t.Image)) {
		errs = append(errs, sdk.FieldErrorf("image", "%q is not an image's name or path, or PROJECT/FAMILY", t.Image))
	}
	if disk := t.BootDisk; disk != nil {
		errs = append(errs, checkName("boot_disk.type", disk.Type))
		if disk.Size != 0 && (disk.Size < minBootDiskGB || disk.Size > maxBootDiskGB) {
			errs = append(errs, sdk.FieldErrorf("boot_disk.size", "must be from %d to %d GB, not %d", minBootDiskGB, maxBootDiskGB, disk.Size))
		}
	}
	if t.ServiceAccount != "" && t.ServiceAccount != "default" && !strings.Contains(t.ServiceAccount, "@") {
		errs = append(errs, sdk.FieldErrorf("service_account", "%q is not an email address or \"default\"", t.ServiceAccount))
	}
	if len(t.Scopes) > 0 && t.ServiceAccount == "" {
		errs = append(errs, sdk.FieldErrorf("scopes", "set service_account too"))
	}
	return errors.Join(errs...)
}

func (t Template) checkNetwork() error {
	errs := []error{
		checkReference("network", t.Network, "networks"),
		checkReference("subnetwork", t.Subnetwork, "subnetworks"),
		checkName("instance_group", t.InstanceGroup),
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
	_, err := codec.Labels(nil, map[string]string{instance.TagMember: use.Member})
	return errors.Join(append(errs, err)...)
}

func (t Template) checkIdentity(use instance.Use) error {
	var errs []error
	if t.NetworkIP != "" {
		if address, err := netip.ParseAddr(t.NetworkIP); err != nil || !address.Is4() {
			errs = append(errs, sdk.FieldErrorf("network_ip", "%q is not an IPv4 address", t.NetworkIP))
		}
		if use.Member == "" {
			errs = append(errs, sdk.FieldErrorf("network_ip", "a scaler's instances cannot share one address; remove it, or use members in place of size"))
		}
	}
	if len(t.Disks) > 0 && use.Member == "" {
		errs = append(errs, sdk.FieldErrorf("disks", "a scaler's instances cannot share a disk; remove it, or use members in place of size"))
	}
	for i, disk := range t.Disks {
		field := fmt.Sprintf("disks.%d", i)
		errs = append(errs,
			checkReference(field+".source", disk.Source, "disks"),
			t.checkLocation(field+".source", disk.Source),
			checkName(field+".device_name", disk.DeviceName))
		repeats := func(other Disk) bool { return other.Source == disk.Source || other.device() == disk.device() }
		switch {
		case disk.Source == "":
			errs = append(errs, sdk.FieldErrorf(field+".source", "name an existing disk"))
		case slices.ContainsFunc(t.Disks[:i], repeats):
			errs = append(errs, sdk.FieldErrorf(field+".source", "repeats the source or device name of an earlier disk"))
		}
	}
	return errors.Join(errs...)
}

func (d Disk) device() string {
	if d.DeviceName != "" {
		return d.DeviceName
	}
	return d.Source[strings.LastIndex(d.Source, "/")+1:]
}
