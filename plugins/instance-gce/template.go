package gce

import "strings"

// Template describes a VM. With InstanceTemplate, the other fields are laid over that.
type Template struct {
	Zone               string            `remuda:"zone" doc:"One of the provider's zones; by default the first. Any other is refused only at launch. Set it in each placement to spread a scaler, and for any member with a disk."`
	MachineType        string            `remuda:"machine_type" doc:"Such as e2-small. Required without machine_types or instance_template."`
	MachineTypes       []string          `remuda:"machine_types" doc:"Up to 10 types for a scaler, of which Compute Engine takes those that have stock and quota. All must suit the image and disks."`
	AllocationStrategy string            `remuda:"allocation_strategy" doc:"prioritized, the default, prefers machine_types in their order. With any, Compute Engine prefers unused reservations and lasting Spot VMs."`
	Image              string            `remuda:"image" doc:"PROJECT/FAMILY, PROJECT/NAME-vYYYYMMDD, family/FAMILY, NAME or a path. A family here is not pinned: each new VM gets its newest image. Required without image_family or instance_template."`
	ImageFamily        string            `remuda:"image_family" doc:"FAMILY, PROJECT/FAMILY or a path. A plan pins its newest image, so a newer one is rolled out by the next apply."`
	InstanceTemplate   string            `remuda:"instance_template" doc:"Name or path of a global or regional instance template to start from."`
	Network            string            `remuda:"network" doc:"Name or path of the VPC network; by default the one named default."`
	Subnetwork         string            `remuda:"subnetwork" doc:"Name or path of the subnetwork. Use a path for a shared VPC."`
	ExternalIP         *bool             `remuda:"external_ip" doc:"Gives each VM an ephemeral public address. Without one it needs Cloud NAT to reach the internet. Remuda always reports the internal one."`
	ExternalAddress    string            `remuda:"external_address" doc:"Name or path of a member's reserved external IPv4 address, which is never released."`
	ServiceAccount     string            `remuda:"service_account" doc:"Email of the service account that the VM acts as, or default. None if unset."`
	Scopes             []string          `remuda:"scopes" doc:"The service account's OAuth scopes, as URLs or their last parts; by default cloud-platform."`
	Metadata           map[string]string `remuda:"metadata,sensitive" doc:"Up to 256 KiB a value, and under 512 KiB in all."`
	StartupScript      string            `remuda:"startup_script,sensitive" doc:"Runs at every boot. It counts as metadata."`
	BootDisk           *BootDisk         `remuda:"boot_disk" doc:"The boot disk, which is deleted with its VM."`
	Spot               *bool             `remuda:"spot" doc:"Uses Spot VMs, which are deleted when preempted."`
	Labels             map[string]string `remuda:"labels" doc:"At most 48. No key may start with remuda-."`
	NetworkTags        []string          `remuda:"network_tags" doc:"At most 64 tags, for firewall rules and routes to select."`
	NetworkIP          string            `remuda:"network_ip" doc:"A member's fixed internal address. Reserve it, or another VM can take it during a replacement."`
	Disks              []Disk            `remuda:"disks" doc:"A member's data disks, which are never deleted."`
	InstanceGroup      string            `remuda:"instance_group,in_place" doc:"Name of an unmanaged instance group to join, in the VM's zone."`
	BackendServices    []string          `remuda:"backend_services,in_place" doc:"Up to 5 backend services of instance_group, whose health checks then count. A name is global; a regional one needs its path."`
}

// BootDisk shapes the disk that is made from the image.
type BootDisk struct {
	Size int    `remuda:"size" doc:"In GB; by default the image's size."`
	Type string `remuda:"type" doc:"Such as pd-balanced."`
}

// Disk is a persistent disk that outlives its VM.
type Disk struct {
	Source     string `remuda:"source,required" doc:"Name of a disk in the VM's zone, or the path of a zonal or regional disk."`
	DeviceName string `remuda:"device_name" doc:"Appears as /dev/disk/by-id/google-NAME; by default the disk's name."`
	Size       int    `remuda:"size" doc:"In GB. If set, a blank disk is created when none has that name. One that exists is never resized."`
	Type       string `remuda:"type" doc:"Of a disk that is created, such as pd-ssd."`
}

// hasIdentity reports whether the template holds something that only one VM can have.
func (t Template) hasIdentity() bool {
	return t.NetworkIP != "" || t.ExternalAddress != "" || len(t.Disks) > 0
}

func (d Disk) device() string {
	if d.DeviceName != "" {
		return d.DeviceName
	}
	return d.Source[strings.LastIndex(d.Source, "/")+1:]
}
