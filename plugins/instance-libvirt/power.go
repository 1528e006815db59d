package libvirt

import (
	"context"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// up reports a domain that runs, and is not on its way down.
func (d *domain) up() bool { return d.active() && d.view().State != instance.Stopping }

func (p *provider) PowerOff(ctx context.Context, ids []string) error {
	return p.stop(ctx, ids, func(h *host, d *domain) error {
		stopping := stepOf(d.Record.shutdownTimeout())
		if err := h.writeTo(virt.DomainAffectLive, d, stoppingElement, stopping); err != nil {
			return err
		}
		_, err := h.shutDown(d, stopping)
		return err
	})
}

// Suspend waits until the memory is on disk. The daemon finishes that even if the plugin dies.
func (p *provider) Suspend(ctx context.Context, ids []string) error {
	return p.stop(ctx, ids, func(h *host, d *domain) error { return h.DomainManagedSave(d.handle, uint32(virt.DomainSaveRunning)) })
}

func (p *provider) stop(ctx context.Context, ids []string, how func(*host, *domain) error) error {
	return p.change(ctx, ids, func(h *host, d *domain) error {
		if !d.up() {
			return nil
		}
		if err := p.seal(ctx, h, d); err != nil {
			return err
		}
		if err := h.pinAddress(d); err != nil {
			return err
		}
		return how(h, d)
	})
}

func (p *provider) PowerOn(ctx context.Context, ids []string) error {
	return p.change(ctx, ids, func(h *host, d *domain) error {
		switch {
		case d.up() || d.unborn() || d.Removing != nil:
			return nil
		case d.active():
			return sdk.Errorf(sdk.Busy, "%s is still stopping", d.handle.Name)
		}
		return p.admission.hold(ctx, func() error { return p.start(ctx, h, d) })
	})
}

func (p *provider) start(ctx context.Context, h *host, d *domain) error {
	all, err := h.domains()
	if err != nil {
		return err
	}
	if err := p.checkMemory(all, d.memoryMB()); err != nil {
		return err
	}
	if err := h.endWarming(ctx, d); err != nil {
		return err
	}
	if d.Record.AddressFrom == fromAgent && d.Address != nil && !d.Address.Fixed {
		// Nothing has kept that address for it.
		if err := h.write(d, addressElement, nil); err != nil {
			return err
		}
	}
	return classifyStart(h.DomainCreate(d.handle))
}

// endWarming tells the guest before it takes off the tag, which is what says that there is something to do.
func (h *host) endWarming(ctx context.Context, d *domain) error {
	at := slices.IndexFunc(d.Record.Tags, func(t tag) bool { return t.Key == instance.TagWarming })
	if at < 0 {
		return nil
	}
	for _, disk := range d.definition.Devices.Disks {
		if d.Record.Adopted || disk.Serial != serialPrefix+warmingPart || disk.Source == nil || disk.Source.File == nil {
			continue
		}
		volume, err := h.StorageVolLookupByPath(disk.Source.File.File)
		if err == nil {
			err = h.upload(ctx, volume, warmingFlag(false))
		}
		if err != nil {
			return err
		}
	}
	d.Record.Tags = slices.Delete(d.Record.Tags, at, at+1)
	return h.write(d, recordElement, d.Record)
}

// Reboot asks the guest, and resets one that has not gone down within its shutdown timeout.
func (p *provider) Reboot(ctx context.Context, ids []string) error {
	return p.change(ctx, ids, func(h *host, d *domain) error {
		if !d.up() {
			return nil
		}
		if d.fault() == "" && d.Record.shutdownTimeout() > 0 {
			if done, err := h.askToReboot(ctx, d); done || err != nil {
				return err
			}
		}
		err := h.DomainReset(d.handle, 0)
		if err == nil && d.state == virt.DomainPaused {
			err = h.DomainResume(d.handle)
		}
		return except(err, virt.ErrOperationInvalid) // it has stopped meanwhile
	})
}

func (h *host) askToReboot(ctx context.Context, d *domain) (done bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reboots, err := h.subscribe(ctx, virt.DomainEventIDReboot)
	if err != nil {
		return false, err
	}
	if err := h.DomainReboot(d.handle, virt.DomainRebootAcpiPowerBtn); err != nil {
		return true, except(err, virt.ErrOperationInvalid)
	}
	for timeout := time.After(d.Record.shutdownTimeout()); ; {
		select {
		case id := <-reboots:
			if id == d.id {
				return true, nil
			}
		case <-timeout:
			return false, nil
		case <-h.wire.life.Done():
			return false, h.broken()
		}
	}
}
