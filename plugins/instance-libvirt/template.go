package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	maxCPUs      = 255
	minMemoryMB  = 32
	maxMemoryMB  = 64 << 20
	maxDiskGB    = 1 << 20
	maxDisks     = 16
	maxSeedBytes = 1 << 20
	maxTextBytes = 4096
	// maxShutdownTimeout lets a reboot, which waits for the guest, end within the core's limit on a call.
	maxShutdownTimeout = 8 * time.Minute
)

// Where a VM's address is learnt.
const (
	fromLease = "lease"
	fromAgent = "agent"
	fromNone  = "none"
)

// Template describes a virtual machine.
type Template struct {
	Image           string        `remuda:"image" doc:"A base image, over which each VM gets a copy-on-write disk. Required without kernel."`
	DiskGB          int           `remuda:"disk_gb" doc:"The size of that disk, in GiB; by default the image's."`
	Kernel          string        `remuda:"kernel" doc:"A kernel to boot directly."`
	Initrd          string        `remuda:"initrd" doc:"Its initial RAM disk."`
	Cmdline         string        `remuda:"cmdline" doc:"Its command line, such as console=ttyS0."`
	UEFI            bool          `remuda:"uefi" doc:"Boots with UEFI firmware instead of a BIOS."`
	CPUs            int           `remuda:"cpus" default:"1" doc:"From 1 to 255."`
	MemoryMB        int           `remuda:"memory_mb" default:"1024" doc:"In MiB."`
	Network         string        `remuda:"network" doc:"A libvirt network. Without it or bridge, the one named default."`
	Bridge          string        `remuda:"bridge" doc:"A bridge on the host, such as br0."`
	AddressFrom     string        `remuda:"address_from" doc:"lease, agent or none. By default lease on a network, and agent on a bridge."`
	Address         string        `remuda:"address" doc:"A member's fixed IPv4 address."`
	MAC             string        `remuda:"mac" doc:"A member's MAC address on a bridge. By default it comes from the member's name."`
	UserData        string        `remuda:"user_data,sensitive" doc:"For cloud-init; up to 1 MiB."`
	NetworkConfig   string        `remuda:"network_config,sensitive" doc:"For cloud-init, which otherwise uses DHCP; up to 1 MiB."`
	Disks           []Disk        `remuda:"disks" doc:"A member's data disks, up to 16. They are made at its first launch, and never deleted."`
	ShutdownTimeout time.Duration `remuda:"shutdown_timeout" default:"1m" doc:"How long the guest has to shut down or reboot before that is forced; up to 8m."`
}

// Disk is a member's data disk.
type Disk struct {
	Name   string `remuda:"name,required" doc:"Appears as /dev/disk/by-id/virtio-NAME. Up to 20 lowercase letters, digits and hyphens."`
	SizeGB int    `remuda:"size_gb,required" doc:"In GiB. A larger size grows the disk; a smaller one leaves it."`
}

var (
	diskName   = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,19}$`)
	bridgeName = regexp.MustCompile(`^[^\s/:]{1,15}$`)
	yamlFile   = regexp.MustCompile(`^[\w./-]+\.ya?ml$`)
)

// Abilities implements instance.Declarer.
func (Template) Abilities() instance.Abilities {
	return instance.AbilitiesOf[Template]((*provider)(nil))
}

// Validate implements instance.Validator.
func (t Template) Validate(use instance.Use) error {
	return errors.Join(t.checkBoot(), t.checkNetwork(), t.checkDisks(), t.checkShared(use),
		checkRange("cpus", t.CPUs, 1, maxCPUs),
		checkRange("memory_mb", t.MemoryMB, minMemoryMB, maxMemoryMB),
		checkSeedFile("user_data", t.UserData), checkSeedFile("network_config", t.NetworkConfig),
		refuseIf(t.ShutdownTimeout < 0 || t.ShutdownTimeout > maxShutdownTimeout, "shutdown_timeout", "must be from 0s to 8m"),
	)
}

func (t Template) checkBoot() error {
	return errors.Join(
		checkVolume("image", t.Image), checkVolume("kernel", t.Kernel), checkVolume("initrd", t.Initrd), checkText("cmdline", t.Cmdline),
		checkRange("disk_gb", t.DiskGB, 0, maxDiskGB),
		refuseIf(t.Image == "" && t.Kernel == "", "image", "is required, unless kernel is set"),
		refuseIf(t.Image == "" && t.DiskGB != 0, "disk_gb", "needs an image"),
		refuseIf(t.Kernel == "" && t.Initrd != "", "initrd", "needs a kernel"),
		refuseIf(t.Kernel == "" && t.Cmdline != "", "cmdline", "needs a kernel"),
	)
}

func (t Template) checkNetwork() error {
	address, _ := netip.ParseAddr(t.Address)
	mac, _ := net.ParseMAC(t.MAC)
	return errors.Join(
		checkText("network", t.Network), checkText("bridge", t.Bridge),
		checkChoice("address_from", t.addressFrom(), fromLease, fromAgent, fromNone),
		refuseIf(t.Network != "" && t.Bridge != "", "bridge", "cannot be set together with network"),
		refuseIf(t.Bridge != "" && !bridgeName.MatchString(t.Bridge), "bridge", "must be the name of an interface, such as br0"),
		refuseIf(t.Bridge != "" && t.AddressFrom == fromLease, "address_from", "cannot be lease on a bridge, where libvirt serves no DHCP"),
		refuseIf(t.Address != "" && (!address.Is4() || !address.IsGlobalUnicast()), "address", "must be an IPv4 address, such as 192.168.122.10"),
		refuseIf(t.MAC != "" && (len(mac) != 6 || mac[0]&1 != 0), "mac", "must be a unicast MAC address, such as 52:54:00:12:34:56"),
		refuseIf(t.MAC != "" && t.Bridge == "", "mac", "needs a bridge; on a network, set address"),
	)
}

func (t Template) checkDisks() error {
	if len(t.Disks) > maxDisks {
		return sdk.FieldErrorf("disks", "may be at most %d", maxDisks)
	}
	var problems []error
	for i, disk := range t.Disks {
		field := fmt.Sprintf("disks.%d.", i)
		problems = append(problems,
			refuseIf(!diskName.MatchString(disk.Name), field+"name", "must be up to 20 lowercase letters, digits and hyphens"),
			refuseIf(strings.HasPrefix(disk.Name, serialPrefix), field+"name", "must not start with "+serialPrefix),
			refuseIf(slices.ContainsFunc(t.Disks[:i], func(d Disk) bool { return d.Name == disk.Name }), field+"name", "is that of an earlier disk"),
			checkRange(field+"size_gb", disk.SizeGB, 1, maxDiskGB))
	}
	return errors.Join(problems...)
}

func (t Template) checkShared(use instance.Use) error {
	if use.Member != "" {
		return nil
	}
	const why = "cannot be shared by a scaler's instances; use members"
	return errors.Join(refuseIf(t.Address != "", "address", why), refuseIf(t.MAC != "", "mac", why), refuseIf(len(t.Disks) > 0, "disks", why))
}

// network is empty on a bridge.
func (t Template) network() string {
	if t.Bridge != "" {
		return ""
	}
	return cmp.Or(t.Network, "default")
}

func (t Template) addressFrom() string {
	if t.Bridge != "" {
		return cmp.Or(t.AddressFrom, fromAgent)
	}
	return cmp.Or(t.AddressFrom, fromLease)
}

func checkVolume(field, name string) error {
	return errors.Join(checkText(field, name),
		refuseIf(strings.Contains(name, "/") && !path.IsAbs(name), field,
			"must be a volume's name or absolute path on the host; nothing is downloaded or copied there"),
		refuseIf(partName.MatchString(path.Base(name)) || dataDiskName.MatchString(path.Base(name)), field,
			"is a volume that a VM of Remuda's writes to; copy it under another name"))
}

func checkSeedFile(field, text string) error {
	return errors.Join(refuseIf(len(text) > maxSeedBytes, field, "is over 1 MiB"),
		refuseIf(yamlFile.MatchString(text), field, "must be the text, and not a file's name; use file()"))
}

func refuseIf(wrong bool, field, why string) error {
	if wrong {
		return sdk.FieldErrorf(field, "%s", why)
	}
	return nil
}

func checkRange(field string, value, least, most int) error {
	return refuseIf(value < least || value > most, field, fmt.Sprintf("must be from %d to %d", least, most))
}

func checkChoice(field, value string, choices ...string) error {
	return refuseIf(!slices.Contains(choices, value), field, "must be one of "+strings.Join(choices, ", "))
}

// checkText refuses what XML cannot hold, which an encoder would silently change.
func checkText(field, text string) error {
	unfit := func(r rune) bool { return unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF }
	return refuseIf(len(text) > maxTextBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unfit),
		field, "must be one line of up to 4,096 bytes, with no control characters")
}

// Claims lists what only one member can have.
func (t Template) Claims() (claims []instance.Claim) {
	link := " on " + t.Network + "/" + t.Bridge
	if t.Address != "" {
		claims = append(claims, instance.Claim{Field: "address", Resource: t.Address + link})
	}
	if t.MAC != "" {
		claims = append(claims, instance.Claim{Field: "mac", Resource: t.MAC + link})
	}
	return claims
}
