package libvirt

import (
	"context"
	"slices"
	"strconv"
	"time"

	virt "github.com/digitalocean/go-libvirt"
)

// receiptLife is well over the hour for which the core may repeat a launch, to allow for the host's clock.
const receiptLife = 3 * time.Hour

// sweep deletes old receipts, and the volumes of domains that are gone, once no other uses them.
func (p *provider) sweep(ctx context.Context, h *host) error {
	// The volumes come first. A domain is defined before its volumes are made, so a launch cannot look like a leak.
	volumes, err := p.storage.volumes(ctx, h)
	if err != nil {
		return err
	}
	all, err := h.users()
	if err != nil {
		return err
	}
	for _, part := range partsOf(volumes) {
		itsOwn := func(d *domain) bool { return d.id == part.id }
		if part.owner != p.storage.owner || slices.ContainsFunc(all, itsOwn) || part.borrowed(all) {
			continue
		}
		if part.kind == receiptPart {
			err = h.expire(part.StorageVol)
		} else {
			err = p.deleteOrphan(h, part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *host) expire(receipt virt.StorageVol) error {
	described, err := h.describe(receipt)
	if err != nil || described.Target.Timestamps == nil {
		return except(err, virt.ErrNoStorageVol)
	}
	made, err := strconv.ParseFloat(described.Target.Timestamps.Mtime, 64)
	if err != nil || time.Since(time.Unix(int64(made), 0)) < receiptLife {
		return err
	}
	return h.delete(receipt)
}

// deleteOrphan looks again, since a launch that was undone may be repeated at any moment.
func (p *provider) deleteOrphan(h *host, orphan part) error {
	release, busy := p.domains.try(orphan.id)
	if busy != nil {
		return nil
	}
	defer release()
	if d, err := h.find(orphan.id); d != nil || err != nil {
		return err
	}
	if err := h.releaseEverywhere(macOf(orphan.id)); err != nil {
		return err
	}
	p.log.Info("deleting a volume whose domain is gone", "volume", orphan.Name)
	return h.delete(orphan.StorageVol)
}
