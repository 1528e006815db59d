package hetzner

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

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
