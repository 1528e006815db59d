package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

// releaseTicks is about how long a deleted server may take to let go of its address.
const releaseTicks = 60

// assembly is what a member's server is given between being made and being started. A create cannot ask for an
// address, and the volumes that it names arrive after the guest has started, or never if it is not started.
type assembly struct {
	address *privateAddress
	// networks are those in which Hetzner chooses the address.
	networks []*hcloud.Network
	volumes  []*hcloud.Volume
}

// assemble starts a new server only once it has all its parts, so that a member never boots without its data.
func (p *provider) assemble(ctx context.Context, server *hcloud.Server, parts assembly) error {
	if parts.address != nil {
		if err := p.giveAddress(ctx, server, *parts.address); err != nil {
			return err
		}
	}
	for _, network := range parts.networks {
		if err := p.persist(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
			return p.api.Server.AttachToNetwork(ctx, server, hcloud.ServerAttachToNetworkOpts{Network: network})
		}, "joining server %s to network %q", server.Name, network.Name); err != nil {
			return err
		}
	}
	for _, volume := range parts.volumes {
		if err := p.persist(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
			return p.api.Volume.AttachWithOpts(ctx, volume, hcloud.VolumeAttachOpts{Server: server, Automount: new(false)})
		}, "attaching volume %q to server %s", volume.Name, server.Name); err != nil {
			return err
		}
	}
	return p.persist(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		return p.api.Server.Poweron(ctx, server)
	}, "starting server %s", server.Name)
}

// persist repeats an action for a while if it is turned away, since giving up on a server that has been made costs another.
func (p *provider) persist(ctx context.Context, start func() (*hcloud.Action, *hcloud.Response, error), format string, args ...any) error {
	for ticks := time.Duration(1); ; ticks *= 2 {
		err := classify(p.actions.run(ctx, start), format, args...)
		if class := sdk.ClassOf(err); class != sdk.Busy && class != sdk.Throttled || ticks > releaseTicks || sleep(ctx, ticks*p.api.tick()) != nil {
			return err
		}
	}
}
