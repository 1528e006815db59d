package libvirt

import (
	"cmp"
	"crypto/sha256"
	"net"
	"regexp"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/samber/lo"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// draw works out what a launch is to make, and changes nothing.
func (p *provider) draw(h *host, id string, launch instance.Launch[Template], volumes []virt.StorageVol) (b blueprint, err error) {
	t, owner := launch.Template, memberOf(launch.Tags)
	b = blueprint{Template: t, id: id, name: nameOf(owner, id), mac: macOf(id), metadata: metadata{
		Launching: stepOf(launchTimeout + abandonAfter),
		Record: &record{
			Version: metadataVersion, ID: id, Pool: idOf(h.pool.UUID), LaunchedAt: time.Now().UTC(),
			ShutdownSeconds: t.ShutdownTimeout.Seconds(), AddressFrom: t.addressFrom(),
		},
	}}
	b.metadata.Record.setTags(launch.Tags)
	if mac, err := net.ParseMAC(t.MAC); err == nil {
		b.mac = mac.String()
	} else if owner.name != "" {
		b.mac = owner.mac()
	}
	if p.settings.ConsoleLog {
		b.console = p.storage.path(p.storage.name(id, consolePart))
	}
	if b.kernel, err = h.resolvePath("kernel", t.Kernel); err != nil {
		return b, err
	}
	if b.initrd, err = h.resolvePath("initrd", t.Initrd); err != nil {
		return b, err
	}
	if t.Image != "" {
		overlay, err := h.overlay(p.storage.name(id, rootPart), t)
		if err != nil {
			return b, err
		}
		b.drives = append(b.drives, drive{serial: serialPrefix + rootPart, volume: overlay})
	}
	generation, _ := owner.generation(volumes)
	for _, disk := range t.Disks {
		volume := newDisk(owner.diskName(generation, disk.Name), uint64(disk.SizeGB)<<30)
		b.drives = append(b.drives, drive{serial: disk.Name, volume: volume, grows: true})
	}
	meta := metaData{InstanceID: id, Hostname: hostnameOf(owner, id), Cluster: owner.cluster, Group: owner.group, Member: owner.name}
	seed, err := buildSeed(p.scratch, meta, t)
	if err != nil {
		return b, err
	}
	b.drives = append(b.drives, p.readOnlyDrive(id, seedPart, seed))
	if launch.Tags[instance.TagWarming] != "" {
		b.drives = append(b.drives, p.readOnlyDrive(id, warmingPart, warmingFlag(true)))
	}
	return b, nil
}

func (p *provider) readOnlyDrive(id, kind string, content []byte) drive {
	return drive{serial: serialPrefix + kind, volume: newVolume(p.storage.name(id, kind), "raw", uint64(len(content))), content: content}
}

func (h *host) resolvePath(field, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	volume, err := h.resolve(field, name)
	if err != nil {
		return "", err
	}
	return volume.Target.Path, nil
}

func (h *host) overlay(name string, t Template) (libvirtxml.StorageVolume, error) {
	base, err := h.resolve("image", t.Image)
	if err != nil {
		return base, err
	}
	size := cmp.Or(uint64(t.DiskGB)<<30, base.Capacity.Value)
	if size < base.Capacity.Value {
		return base, sdk.FieldErrorf("disk_gb", "must be at least %d, to hold the image", (base.Capacity.Value+1<<30-1)>>30)
	}
	format := base.Target.Format
	if format == nil || format.Type == "iso" { // QEMU has no such format
		format = &libvirtxml.StorageVolumeTargetFormat{Type: "raw"}
	}
	overlay := newDisk(name, size)
	overlay.BackingStore = &libvirtxml.StorageVolumeBackingStore{Path: base.Target.Path, Format: format}
	return overlay, nil
}

var notInHostname = regexp.MustCompile(`[^A-Za-z0-9]+`)

// label makes text fit for the name of a domain or a host.
func label(text string, limit int) string {
	return strings.Trim(lo.Substring(notInHostname.ReplaceAllString(text, "-"), 0, uint(limit)), "-")
}

func nameOf(owner member, id string) string {
	return strings.Join(lo.Compact([]string{label(owner.group, 54), label(owner.name, 63), id[:8]}), "-")
}

func hostnameOf(owner member, id string) string {
	return strings.ToLower(cmp.Or(label(owner.name, 63), nameOf(owner, id)))
}

// macOf returns a locally administered address. It has 40 bits of the hash, since under QEMU's usual prefix two
// of a thousand VMs would clash once in thirty times.
func macOf(identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return net.HardwareAddr(append([]byte{0x52}, sum[:5]...)).String()
}
