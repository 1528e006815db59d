package hetzner

import (
	"context"
	"fmt"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

// addIdentity gives a member what it keeps, and is Busy while another server has any of that.
func (p *provider) addIdentity(ctx context.Context, t Template, b *blueprint) (err error) {
	var parts assembly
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
		parts.volumes = append(parts.volumes, volume)
	}
	if b.PublicNet.IPv4, err = p.claimPrimaryIP(ctx, t, hcloud.PrimaryIPTypeIPv4, t.PrimaryIPv4); err != nil {
		return err
	}
	if b.PublicNet.IPv6, err = p.claimPrimaryIP(ctx, t, hcloud.PrimaryIPTypeIPv6, t.PrimaryIPv6); err != nil {
		return err
	}
	if t.PrivateIP != "" {
		if parts.address, err = p.checkAddress(ctx, b.Networks[0], t.PrivateIP); err != nil {
			return err
		}
		b.Networks = b.Networks[1:]
	}
	if parts.address != nil || len(parts.volumes) > 0 {
		parts.networks, b.Networks = b.Networks, nil
		b.assembly, b.StartAfterCreate = &parts, new(false)
	}
	return nil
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
	// One that this member cannot have is left as it is: it may be someone else's.
	err = checkFree(t, field, fmt.Sprintf("primary IP %q", name), ip.Location, ip.AssigneeID)
	switch {
	case ip.AutoDelete && err == nil:
		err = p.api.keepPrimaryIP(ctx, ip.ID)
	case ip.AutoDelete && sdk.ClassOf(err) == sdk.Busy:
		err = sdk.Errorf(sdk.Busy, "%w; its auto-delete is on, so deleting that server would delete it too", err)
	}
	return ip, err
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
