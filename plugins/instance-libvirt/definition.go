package libvirt

import (
	"libvirt.org/go/libvirtxml"
)

// serialPrefix starts the serial numbers of the disks that are not the user's data disks.
const serialPrefix = "remuda-"

// blueprint is a launch as it applies to this host.
type blueprint struct {
	Template
	id, name, mac string
	metadata      metadata
	// These are paths on the host. The console's may be empty.
	kernel, initrd, console string
	drives                  []drive
}

// drive is a disk of a VM, and how to make its volume.
type drive struct {
	serial string
	volume libvirtxml.StorageVolume
	// content is what a read-only drive holds.
	content []byte
	// grows marks a data disk, which may exist already at a smaller size.
	grows bool
}

var machineTypes = map[string]string{x86: "q35", "aarch64": "virt"}

func (p *provider) definition(b blueprint) (string, error) {
	elements, err := b.metadata.encode()
	if err != nil {
		return "", err
	}
	definition := libvirtxml.Domain{
		Type: p.hardware.domainType, Name: b.name, UUID: b.id,
		Metadata: &libvirtxml.DomainMetadata{XML: elements},
		Memory:   &libvirtxml.DomainMemory{Value: uint(b.MemoryMB), Unit: "MiB"},
		VCPU:     &libvirtxml.DomainVCPU{Value: uint(b.CPUs)},
		CPU:      &libvirtxml.DomainCPU{Mode: "maximum"},
		OS: &libvirtxml.DomainOS{
			Type:   &libvirtxml.DomainOSType{Type: "hvm", Arch: p.hardware.arch, Machine: machineTypes[p.hardware.arch]},
			Kernel: b.kernel, Initrd: b.initrd, Cmdline: b.Cmdline,
		},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}},
		Devices:  p.devices(b),
	}
	if p.hardware.domainType == "kvm" {
		definition.CPU.Mode = "host-passthrough"
	}
	if b.UEFI {
		definition.OS.Firmware = "efi"
	}
	return definition.Marshal()
}

func (p *provider) devices(b blueprint) *libvirtxml.DomainDeviceList {
	source := &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: b.network()}}
	if b.Bridge != "" {
		source = &libvirtxml.DomainInterfaceSource{Bridge: &libvirtxml.DomainInterfaceSourceBridge{Bridge: b.Bridge}}
	}
	devices := &libvirtxml.DomainDeviceList{
		Controllers: []libvirtxml.DomainController{{Type: "usb", Model: "none"}},
		Interfaces: []libvirtxml.DomainInterface{{
			MAC: &libvirtxml.DomainInterfaceMAC{Address: b.mac}, Source: source, Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"},
		}},
		Serials: []libvirtxml.DomainSerial{{Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}}},
		Channels: []libvirtxml.DomainChannel{{
			Source: &libvirtxml.DomainChardevSource{UNIX: &libvirtxml.DomainChardevSourceUNIX{Mode: "bind"}},
			Target: &libvirtxml.DomainChannelTarget{VirtIO: &libvirtxml.DomainChannelTargetVirtIO{Name: "org.qemu.guest_agent.0"}},
		}},
		RNGs: []libvirtxml.DomainRNG{{
			Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}},
		}},
	}
	if b.console != "" {
		devices.Serials[0].Log = &libvirtxml.DomainChardevLog{File: b.console, Append: "on"}
	}
	for i, d := range b.drives {
		// A path, and not the volume's name, since AppArmor's profile for a domain is made from paths.
		disk := libvirtxml.DomainDisk{
			Device: "disk", Serial: d.serial,
			Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: d.volume.Target.Format.Type},
			Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: p.storage.path(d.volume.Name)}},
			Target: &libvirtxml.DomainDiskTarget{Dev: "vd" + string(rune('a'+i)), Bus: "virtio"},
		}
		if d.content != nil {
			disk.ReadOnly = &libvirtxml.DomainDiskReadOnly{}
		} else {
			disk.Driver.Discard = "unmap"
		}
		devices.Disks = append(devices.Disks, disk)
	}
	return devices
}
