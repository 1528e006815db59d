package libvirt

import (
	"context"

	virt "github.com/digitalocean/go-libvirt"
)

// Destroy records the removal before its first step, so that whoever runs next finishes it.
func (p *provider) Destroy(ctx context.Context, ids []string) error {
	return p.change(ctx, ids, func(h *host, d *domain) error {
		if err := p.seal(ctx, h, d); err != nil {
			return err
		}
		if d.Removing == nil {
			d.Removing = stepOf(d.Record.shutdownTimeout())
			if err := h.write(d, removingElement, d.Removing); err != nil {
				return err
			}
		}
		return p.carryOnRemoval(ctx, h, d)
	})
}

func (p *provider) carryOnRemoval(ctx context.Context, h *host, d *domain) error {
	if off, err := h.shutDown(d, d.Removing); !off {
		return err
	}
	return p.remove(ctx, h, d)
}

// shutDown presses the power button or, once that is no use, cuts the power. It reports whether the domain is off.
func (h *host) shutDown(d *domain, by *step) (off bool, err error) {
	switch {
	case !d.active():
		return true, nil
	case by.overdue() || d.fault() != "":
		err := except(h.DomainDestroy(d.handle), virt.ErrOperationInvalid) // it has just stopped by itself
		return err == nil, err
	}
	return false, except(h.DomainShutdownFlags(d.handle, virt.DomainShutdownAcpiPowerBtn), virt.ErrOperationInvalid)
}

// remove deletes what was made for a domain that is off, and the domain last. What another domain uses is left
// to the sweep.
func (p *provider) remove(ctx context.Context, h *host, d *domain) error {
	flags := virt.DomainUndefineManagedSave | virt.DomainUndefineSnapshotsMetadata | virt.DomainUndefineCheckpointsMetadata
	if d.Record.Adopted {
		return except(h.DomainUndefineFlags(d.handle, flags|virt.DomainUndefineKeepNvram), virt.ErrNoDomain)
	}
	// A member's MAC is another, and its reservation stays.
	if mac, _ := d.nic(); mac == macOf(d.id) {
		if err := h.reserveFor(d, ""); err != nil {
			return err
		}
	}
	volumes, err := p.storage.volumes(ctx, h)
	if err != nil {
		return err
	}
	users, err := h.users()
	if err != nil {
		return err
	}
	for _, part := range partsOf(volumes) {
		if part.id == d.id && part.kind != receiptPart && !part.borrowed(users) {
			if err := h.delete(part.StorageVol); err != nil {
				return err
			}
		}
	}
	return except(h.DomainUndefineFlags(d.handle, flags|virt.DomainUndefineNvram), virt.ErrNoDomain)
}
