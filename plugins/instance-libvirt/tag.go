package libvirt

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/remuda/remuda/sdk"
)

// adoptedShutdownTimeout stands in for the template that an adopted domain never had.
const adoptedShutdownTimeout = time.Minute

// Tag is the only call that takes a domain which is not Remuda's, and makes it so.
func (p *provider) Tag(ctx context.Context, id string, tags map[string]string) error {
	if err := checkTags(tags); err != nil {
		return err
	}
	return p.exclusively(ctx, id, func() error {
		return p.hosts.briefly(ctx, func(h *host) error {
			d, err := h.find(id)
			if err != nil {
				return err
			}
			if d == nil || !d.listed() {
				return sdk.Errorf(sdk.Invalid, "%s has no domain with the UUID %q", p.hosts.endpoint.URL, id)
			}
			if d.Record == nil {
				if err := h.adopt(d); err != nil {
					return fmt.Errorf("adopting %s: %w", d.handle.Name, err)
				}
			}
			merged := d.Record.tags()
			maps.Copy(merged, tags)
			d.Record.setTags(merged)
			return h.write(d, recordElement, d.Record)
		})
	})
}

// adopt prepares a record, which it leaves to the caller to write.
func (h *host) adopt(d *domain) error {
	d.Record = &record{
		Version: metadataVersion, ID: d.id, Pool: idOf(h.pool.UUID), Adopted: true,
		LaunchedAt: time.Now().UTC(), ShutdownSeconds: adoptedShutdownTimeout.Seconds(), AddressFrom: fromAgent,
	}
	// The clone of an instance has that one's metadata, which the record would bring to life.
	for _, element := range []string{addressElement, launchingElement, removingElement} {
		if err := h.write(d, element, nil); err != nil {
			return err
		}
	}
	ip, err := h.leasedAddress(d)
	if ip == "" {
		return err
	}
	d.Record.AddressFrom = fromLease
	return h.write(d, addressElement, address{IP: ip})
}
