package libvirt

import (
	"slices"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

// addLiveDisks has uses count what the stored definitions leave out: the disks that were attached to a running
// domain, and the images under its disks.
func (h *host) addLiveDisks(domains []*domain) error {
	for _, d := range domains {
		if !d.active() {
			continue
		}
		text, err := h.DomainGetXMLDesc(d.handle, 0)
		if is(err, virt.ErrNoDomain) {
			continue
		} else if err != nil {
			return err
		}
		var live libvirtxml.Domain
		if err := live.Unmarshal(text); err != nil {
			return err
		}
		if live.Devices != nil {
			d.definition.Devices.Disks = append(d.definition.Devices.Disks, live.Devices.Disks...)
		}
	}
	return nil
}

// uses reports whether this volume is one of the domain's disks, or lies under one.
func (d *domain) uses(volume virt.StorageVol) bool {
	names := func(source *libvirtxml.DomainDiskSource) bool {
		return source != nil && (source.File != nil && source.File.File == volume.Key ||
			source.Volume != nil && source.Volume.Pool == volume.Pool && source.Volume.Volume == volume.Name)
	}
	return slices.ContainsFunc(d.definition.Devices.Disks, func(disk libvirtxml.DomainDisk) bool {
		for under := disk.BackingStore; under != nil; under = under.BackingStore {
			if names(under.Source) {
				return true
			}
		}
		return names(disk.Source)
	})
}

// users returns every domain, ready to be asked what it uses.
func (h *host) users() ([]*domain, error) {
	all, err := h.domains()
	if err != nil {
		return nil, err
	}
	return all, h.addLiveDisks(all)
}

// borrowed reports whether a domain other than its own uses the part.
func (p part) borrowed(users []*domain) bool {
	return slices.ContainsFunc(users, func(d *domain) bool { return d.id != p.id && d.uses(p.StorageVol) })
}
