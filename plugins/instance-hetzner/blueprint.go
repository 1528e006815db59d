package hetzner

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk/instance"
)

// blueprint is what the servers of a launch are made from.
type blueprint struct {
	hcloud.ServerCreateOpts
	// assembly is nil for a server that needs no more than its create.
	assembly *assembly
}

// blueprintFor finds all that the template refers to, so that a mistake in it costs no server.
func (p *provider) blueprintFor(ctx context.Context, launch instance.Launch[Template]) (b blueprint, err error) {
	t := launch.Template
	b.ServerCreateOpts = hcloud.ServerCreateOpts{
		ServerType: &hcloud.ServerType{Name: t.ServerType},
		Image:      &hcloud.Image{Name: t.Image},
		Location:   &hcloud.Location{Name: t.Location},
		UserData:   t.UserData,
		PublicNet:  &hcloud.ServerCreatePublicNet{EnableIPv4: t.PublicIPv4, EnableIPv6: t.PublicIPv6},
	}
	if b.Labels, err = codec.Labels(t.Labels, launch.Tags); err != nil {
		return b, err
	}
	if err := p.addShared(ctx, t, &b); err != nil {
		return b, err
	}
	return b, p.addIdentity(ctx, t, &b)
}

func (p *provider) addShared(ctx context.Context, t Template, b *blueprint) (err error) {
	if b.SSHKeys, err = p.catalog.sshKeys.all(ctx, "ssh_keys", t.SSHKeys); err != nil {
		return err
	}
	if b.Networks, err = p.catalog.networks.all(ctx, "networks", t.Networks); err != nil {
		return err
	}
	if len(b.Networks) > 0 {
		b.Labels[networkLabel] = formatID(b.Networks[0].ID)
	}
	firewalls, err := p.catalog.firewalls.all(ctx, "firewalls", t.Firewalls)
	if err != nil {
		return err
	}
	for _, firewall := range firewalls {
		b.Firewalls = append(b.Firewalls, &hcloud.ServerCreateFirewall{Firewall: *firewall})
	}
	if t.PlacementGroup != "" {
		if b.PlacementGroup, err = p.catalog.placementGroups.one(ctx, "placement_group", t.PlacementGroup); err != nil {
			return err
		}
	}
	_, err = p.catalog.loadBalancers.all(ctx, "load_balancers", t.LoadBalancers)
	return err
}
