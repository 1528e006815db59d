package hetzner

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// blueprint is what the servers of a launch are made from.
type blueprint struct {
	hcloud.ServerCreateOpts
	// address is a member's, which a create cannot ask for. The server is then made without being started.
	address *privateAddress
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

// addIdentity gives a member what it keeps, and is Busy while another server has any of that.
func (p *provider) addIdentity(ctx context.Context, t Template, b *blueprint) (err error) {
	for i, name := range t.Volumes {
		volume, err := find(ctx, p.api.Volume.Get, "volume", element("volumes", i), name)
		if err != nil {
			return err
		}
		var holder int64
		if volume.Server != nil {
			holder = volume.Server.ID
		}
		if err := checkFree(t, element("volumes", i), fmt.Sprintf("volume %q", name), volume.Location, holder); err != nil {
			return err
		}
		b.Volumes, b.Automount = append(b.Volumes, volume), new(false)
	}
	if b.PublicNet.IPv4, err = p.claimPrimaryIP(ctx, t, hcloud.PrimaryIPTypeIPv4, t.PrimaryIPv4); err != nil {
		return err
	}
	if b.PublicNet.IPv6, err = p.claimPrimaryIP(ctx, t, hcloud.PrimaryIPTypeIPv6, t.PrimaryIPv6); err != nil {
		return err
	}
	if t.PrivateIP != "" {
		b.address, err = p.checkAddress(ctx, b.Networks[0], t.PrivateIP)
		b.Networks, b.StartAfterCreate = b.Networks[1:], new(false)
	}
	return err
}

func (p *provider) claimPrimaryIP(ctx context.Context, t Template, version hcloud.PrimaryIPType, name string) (*hcloud.PrimaryIP, error) {
	if name == "" {
		return nil, nil
	}
	field := "primary_" + string(version)
	ip, err := find(ctx, p.api.PrimaryIP.Get, "primary IP", field, name)
	if err != nil {
		return nil, err
	}
	if ip.Type != version {
		return nil, sdk.FieldErrorf(field, "primary IP %q is of type %s", name, ip.Type)
	}
	if ip.AutoDelete {
		if err := p.api.keepPrimaryIP(ctx, ip.ID); err != nil {
			return nil, err
		}
	}
	return ip, checkFree(t, field, fmt.Sprintf("primary IP %q", name), ip.Location, ip.AssigneeID)
}

func checkFree(t Template, field, what string, at *hcloud.Location, holder int64) error {
	switch {
	case at != nil && at.Name != t.Location && formatID(at.ID) != t.Location:
		return sdk.FieldErrorf(field, "%s is in %s, but the server is to be in %s", what, at.Name, t.Location)
	case holder != 0:
		return sdk.Errorf(sdk.Busy, "waiting for server %d to let go of %s", holder, what)
	}
	return nil
}

// keepPrimaryIP has an address outlive its server.
func (a *api) keepPrimaryIP(ctx context.Context, id int64) error {
	_, _, err := a.PrimaryIP.Update(ctx, &hcloud.PrimaryIP{ID: id}, hcloud.PrimaryIPUpdateOpts{AutoDelete: new(false)})
	return classify(err, "turning off auto-delete on primary IP %d", id)
}
