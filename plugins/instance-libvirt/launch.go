package libvirt

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	launchTimeout = 3 * time.Minute
	// abandonAfter is how long after its timeout a launch that nobody has repeated is undone.
	abandonAfter = time.Minute
)

// Create starts one VM, whose UUID is the token.
func (p *provider) Create(ctx context.Context, launch instance.Launch[Template]) ([]instance.Instance, error) {
	token, err := uuid.Parse(launch.Token)
	if err != nil || launch.Count != 1 {
		return nil, sdk.Errorf(sdk.Invalid, "a launch must be for one instance, with a token of 32 hexadecimal digits")
	}
	owner := memberOf(launch.Tags)
	if err := errors.Join(launch.Template.Validate(instance.Use{Member: owner.name}), checkTags(launch.Tags), owner.check()); err != nil {
		return nil, err
	}
	var made []instance.Instance
	err = p.exclusively(ctx, token.String(), func() (err error) {
		defer p.chores.add(token.String())
		made, err = p.launchOnce(ctx, token.String(), launch)
		return err
	})
	return made, err
}

func (p *provider) launchOnce(ctx context.Context, id string, launch instance.Launch[Template]) (made []instance.Instance, err error) {
	attempt, cancel := withTimeout(ctx, launchTimeout)
	defer cancel()
	var begun bool
	failure := p.hosts.with(attempt, func(h *host) (err error) {
		if made, err = p.outcome(attempt, h, id, launch.Tags); err != nil || made != nil {
			return err
		}
		begun = true
		if err := p.build(attempt, h, id, launch); err != nil {
			return err
		}
		if made, err = p.outcome(attempt, h, id, launch.Tags); err == nil && made == nil {
			return errors.New("the VM stopped as soon as it had started")
		}
		return err
	})
	if failure == nil || !begun {
		return made, failure
	}
	// A failure may be given a class only once nothing is left of the launch. But a rival core may have finished it.
	if err := p.hosts.briefly(ctx, func(h *host) (err error) {
		if made, err = p.outcome(ctx, h, id, launch.Tags); err != nil || made != nil {
			return err
		}
		d, err := h.find(id)
		if d == nil {
			return err
		}
		if !d.unborn() {
			return errors.New("another core has just started it")
		}
		return p.remove(ctx, h, d)
	}); err != nil {
		return nil, fmt.Errorf("%s; undoing the launch failed too: %s", failure.Error(), err.Error())
	}
	if made != nil {
		return made, nil
	}
	return nil, classifyStart(failure)
}

// outcome returns what a launch has made, even if that is gone, or nil if it has yet to start anything.
func (p *provider) outcome(ctx context.Context, h *host, id string, tags map[string]string) ([]instance.Instance, error) {
	d, err := h.find(id)
	if err != nil {
		return nil, err
	}
	if d != nil && d.Record == nil {
		return nil, sdk.Errorf(sdk.Invalid, "the launch's UUID is that of the domain %s, which is not this provider's", d.handle.Name)
	}
	if d == nil || d.unborn() {
		if _, err := h.StorageVolLookupByName(h.pool, p.storage.name(id, receiptPart)); err != nil {
			return nil, except(err, virt.ErrNoStorageVol)
		}
	}
	if d == nil {
		return []instance.Instance{{ID: id, State: instance.Gone, Tags: tags}}, nil
	}
	if err := p.seal(ctx, h, d); err != nil {
		return nil, err
	}
	return []instance.Instance{d.view()}, nil
}

// seal ends a launch that has started its domain, so that repeating it starts nothing.
func (p *provider) seal(ctx context.Context, h *host, d *domain) error {
	if d.Launching == nil {
		return nil
	}
	if err := p.storage.store(ctx, h, p.storage.name(d.id, receiptPart), nil); err != nil {
		return err
	}
	d.Launching = nil
	return h.write(d, launchingElement, nil)
}

// build defines a domain, makes its volumes and starts it. Each step may have been taken before.
func (p *provider) build(ctx context.Context, h *host, id string, launch instance.Launch[Template]) error {
	volumes, err := p.storage.volumes(ctx, h)
	if err != nil {
		return err
	}
	b, err := p.draw(h, id, launch, volumes)
	if err != nil {
		return err
	}
	var handle virt.Domain
	if err := p.admission.hold(ctx, func() error {
		if err := p.admit(h, &b, memberOf(launch.Tags)); err != nil {
			return err
		}
		text, err := p.definition(b)
		if err == nil {
			handle, err = h.DomainDefineXML(text)
		}
		return err
	}); err != nil {
		return err
	}
	for _, d := range b.drives {
		if err := p.provide(ctx, h, d); err != nil {
			return err
		}
	}
	if b.console != "" {
		if err := p.storage.store(ctx, h, path.Base(b.console), nil); err != nil {
			return err
		}
	}
	return h.DomainCreate(handle)
}

// admit refuses a VM that the host has no room for, and gives a member its address.
func (p *provider) admit(h *host, b *blueprint, owner member) error {
	others, err := h.domains()
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(d *domain) bool { return d.id == b.id })
	if err := p.checkVacant(h, others, *b, owner); err != nil {
		return err
	}
	if err := p.checkMemory(others, b.MemoryMB); err != nil {
		return err
	}
	if err := h.checkDiskSpace(p.settings.MinFreeDiskMB); err != nil {
		return err
	}
	b.metadata.Address, err = h.assignAddress(b.Template, b.mac, owner.name != "")
	return err
}

func (p *provider) provide(ctx context.Context, h *host, d drive) error {
	if d.content != nil {
		return p.storage.store(ctx, h, d.volume.Name, d.content)
	}
	volume, err := p.storage.ensure(ctx, h, d.volume)
	if err != nil || !d.grows {
		return err
	}
	_, size, _, err := h.StorageVolGetInfo(volume)
	if err != nil || size >= d.volume.Capacity.Value {
		return err
	}
	return h.StorageVolResize(volume, d.volume.Capacity.Value, 0)
}
