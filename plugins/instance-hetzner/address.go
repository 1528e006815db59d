package hetzner

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk"
)

// privateAddress is a member's address in a network.
type privateAddress struct {
	network int64
	ip      string
}

// checkAddress refuses an address that a server would be made for in vain, and billed. Finding its holder takes
// a list of the whole project, so that is done only once Hetzner has refused the address.
func (p *provider) checkAddress(ctx context.Context, network *hcloud.Network, text string) (*privateAddress, error) {
	address, ip := privateAddress{network.ID, text}, net.ParseIP(text)
	if !slices.ContainsFunc(network.Subnets, func(subnet hcloud.NetworkSubnet) bool {
		return subnet.Type != hcloud.NetworkSubnetTypeVSwitch && subnet.IPRange.Contains(ip) && !subnet.Gateway.Equal(ip)
	}) {
		return nil, sdk.FieldErrorf("private_ip", "%s is not an address for a server in any subnet of network %q", text, network.Name)
	}
	if _, contested := p.contested.get(address); contested {
		return &address, p.checkHolder(ctx, address)
	}
	return &address, nil
}

// checkHolder returns an error that names whatever has the address.
func (p *provider) checkHolder(ctx context.Context, address privateAddress) error {
	p.contested.put(address, struct{}{})
	ip := net.ParseIP(address.ip)
	rationed, err := p.api.lists.admit(ctx)
	if err != nil {
		return err
	}
	servers, err := p.api.servers(rationed, nil)
	if err != nil {
		return err
	}
	for _, server := range servers {
		joined := server.PrivateNetFor(&hcloud.Network{ID: address.network})
		if joined != nil && (joined.IP.Equal(ip) || slices.ContainsFunc(joined.Aliases, ip.Equal)) {
			return sdk.Errorf(sdk.Busy, "waiting for server %s to let go of %s", server.Name, ip)
		}
	}
	balancers, err := p.balancers.poll.after(ctx, time.Now())
	for _, balancer := range balancers {
		if joined := balancer.PrivateNetFor(&hcloud.Network{ID: address.network}); joined != nil && joined.IP.Equal(ip) {
			return sdk.FieldErrorf("private_ip", "%s is the address of load balancer %q", ip, balancer.Name)
		}
	}
	return err
}

// giveAddress joins a server to a network at a fixed address.
func (p *provider) giveAddress(ctx context.Context, server *hcloud.Server, address privateAddress) error {
	err := p.persist(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		return p.api.Server.AttachToNetwork(ctx, server, hcloud.ServerAttachToNetworkOpts{
			Network: &hcloud.Network{ID: address.network}, IP: net.ParseIP(address.ip),
		})
	}, "giving server %s the address %s", server.Name, address.ip)
	if hasCode(err, hcloud.ErrorCodeIPNotAvailable) {
		if held := p.checkHolder(ctx, address); held != nil {
			return held
		}
		return sdk.FieldErrorf("private_ip", "Hetzner refuses %s, though nothing is seen to have it; choose another", address.ip)
	}
	if err == nil {
		p.contested.forget(address)
	}
	return err
}
