// Package libvirt is an instance provider whose instances are QEMU virtual machines on one libvirt host.
//
// All that is known about them is on the host, in the domains' metadata and the names of volumes. A domain is
// defined before its volumes are made and undefined after they are deleted, and its metadata says which of the two
// is under way. So wherever one plugin process is killed, the next can tell what is left to do.
package libvirt

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// maxChanges bounds the connections, and so the ssh processes, that a large rollout takes.
	maxChanges = 12
	maxDialing = 4
)

type provider struct {
	settings Settings
	log      hclog.Logger
	hosts    *connector
	hardware hardware
	storage  *storage
	// scratch is where seeds are put together.
	scratch string

	// These are taken in the order in which they stand, and before the storage's own lock.
	domains locks
	changes slots
	// admission is held from a look at the host's memory and addresses until what it allowed shows there.
	admission slots

	chores *chores
}

// New connects to the host. Closing the provider leaves its VMs running.
func New(ctx context.Context, env sdk.Env, settings Settings) (instance.Provider[Template], error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	endpoint, err := parseURI(settings.URI)
	if err != nil {
		return nil, err
	}
	p := &provider{
		settings: settings, log: env.Log, scratch: filepath.Join(env.DataDir, "seeds"),
		hosts:   &connector{endpoint: endpoint, pool: settings.Pool, dialing: make(slots, maxDialing)},
		changes: make(slots, maxChanges), admission: make(slots, 1),
	}
	// A plugin that was killed may have left user data there.
	if err := errors.Join(os.RemoveAll(p.scratch), os.Mkdir(p.scratch, 0o700)); err != nil {
		return nil, err
	}
	if err := p.hosts.briefly(ctx, func(h *host) (err error) {
		p.hosts.scope = h.scope
		if p.storage, err = h.openStorage(); err == nil {
			p.hardware, err = h.readHardware(settings.Accelerator)
		}
		return err
	}); err != nil {
		return nil, err
	}
	if p.hardware.domainType != "kvm" && settings.Accelerator == "auto" {
		p.log.Warn("the host has no working KVM, so its VMs are emulated, and slow")
	}
	p.chores = p.startChores(ctx)
	return p, nil
}

func (p *provider) Close() error {
	p.chores.stop()
	p.hosts.close()
	return nil
}

// Info allows one instance a call, since libvirt has no batches. The core makes many calls at once.
func (p *provider) Info() instance.Info {
	return instance.Info{Scope: p.hosts.scope, MaxBatch: 1, Tokens: true}
}

func (p *provider) List(ctx context.Context, filter instance.Filter) ([]instance.Instance, error) {
	var found []instance.Instance
	err := p.hosts.briefly(ctx, func(h *host) error {
		all, err := h.domains()
		if err != nil {
			return err
		}
		p.chores.review(all)
		for _, d := range all {
			view := d.view()
			if !d.listed() || !filter.Matches(view) {
				continue
			}
			if d.Record == nil && d.active() {
				if view.Address, err = h.leasedAddress(d); err != nil {
					return err
				}
			}
			found = append(found, view)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// exclusively runs work while no other call of this process works on the domain.
func (p *provider) exclusively(ctx context.Context, id string, work func() error) error {
	return p.domains.hold(ctx, id, func() error { return p.changes.hold(ctx, work) })
}

// change works on each named domain that exists, and refuses one that is not Remuda's.
func (p *provider) change(ctx context.Context, ids []string, work func(*host, *domain) error) error {
	for i, id := range ids {
		err := p.exclusively(ctx, id, func() error {
			return p.hosts.with(ctx, func(h *host) error {
				d, err := h.find(id)
				if d == nil || d.elsewhere {
					return err
				}
				if d.Record == nil {
					return sdk.Errorf(sdk.Invalid, "the domain %s is not Remuda's, so it is left alone", d.handle.Name)
				}
				defer p.chores.add(id)
				return except(work(h, d), virt.ErrNoDomain)
			})
		})
		if err != nil && i > 0 {
			return errors.New(err.Error()) // no class holds, since the earlier domains have changed
		} else if err != nil {
			return err
		}
	}
	return nil
}
