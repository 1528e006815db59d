package libvirt

import (
	"bytes"
	"context"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda/remuda/sdk/instance"
)

// Logs reads the file in which the host keeps the serial console, if that is in a pool.
func (p *provider) Logs(ctx context.Context, id string) (output []byte, err error) {
	err = p.hosts.briefly(ctx, func(h *host) error {
		d, err := h.find(id)
		if d == nil || d.Record == nil {
			return err
		}
		serials := d.definition.Devices.Serials
		if len(serials) == 0 || serials[0].Log == nil {
			return nil
		}
		if output, err = h.tail(serials[0].Log.File, instance.MaxLogBytes); err != nil || len(output) == instance.MaxLogBytes {
			return err
		}
		// The host may just have rotated it.
		if err := p.storage.refresh(ctx, h); err != nil {
			return err
		}
		earlier, err := h.tail(serials[0].Log.File+".0", instance.MaxLogBytes-len(output))
		output = append(earlier, output...)
		return err
	})
	return bytes.ReplaceAll(output, []byte("\r\n"), []byte("\n")), err
}

// tail returns the end of a volume, or nothing if there is none at that path.
func (h *host) tail(path string, limit int) ([]byte, error) {
	volume, err := h.StorageVolLookupByPath(path)
	var size uint64
	if err == nil {
		_, _, size, err = h.StorageVolGetInfoFlags(volume, uint32(virt.StorageVolGetPhysical))
	}
	var end bytes.Buffer
	if length := min(size, uint64(limit)); err == nil && length > 0 {
		err = h.StorageVolDownload(volume, &end, size-length, length, 0)
	}
	return end.Bytes(), except(err, virt.ErrNoStorageVol)
}
