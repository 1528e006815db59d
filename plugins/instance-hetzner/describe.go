package hetzner

import (
	"net/netip"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/remuda/remuda/sdk/instance"
)

func (p *provider) describe(server *hcloud.Server) instance.Instance {
	described := instance.Instance{
		ID:         formatID(server.ID),
		Name:       server.Name,
		Address:    p.addressOf(server),
		State:      stateOf(server.Status),
		Tags:       codec.Tags(server.Labels),
		LaunchedAt: server.Created,
	}
	delete(described.Tags, networkLabel)
	if shape := server.ServerType; shape != nil {
		described.CPUs, described.MemoryMB = shape.Cores, int(shape.Memory*1024)
	}
	return described
}

// stateOf takes a status that says nothing, such as "unknown", for running: that is no ground to destroy a server.
func stateOf(status hcloud.ServerStatus) instance.State {
	switch status {
	case hcloud.ServerStatusInitializing, hcloud.ServerStatusStarting, hcloud.ServerStatusRebuilding:
		return instance.Pending
	case hcloud.ServerStatusStopping, hcloud.ServerStatusDeleting:
		return instance.Stopping
	case hcloud.ServerStatusOff:
		return instance.Stopped
	}
	return instance.Running
}

func (p *provider) addressOf(server *hcloud.Server) string {
	public := publicAddress(server.PublicNet)
	network, chosen := server.Labels[networkLabel]
	i := slices.IndexFunc(server.PrivateNet, func(joined hcloud.ServerPrivateNet) bool {
		return joined.IP != nil && (!chosen || formatID(joined.Network.ID) == network)
	})
	switch {
	case p.settings.PublicAddress && public != "":
		return public
	case i >= 0:
		return server.PrivateNet[i].IP.String()
	case chosen:
		return "" // it has yet to join
	}
	return public
}

func publicAddress(public hcloud.ServerPublicNet) string {
	if !public.IPv4.IsUnspecified() {
		return public.IPv4.IP.String()
	}
	if network, ok := netip.AddrFromSlice(public.IPv6.IP); ok && !public.IPv6.IsUnspecified() {
		return network.Next().String() // Hetzner's images take the first address of their network
	}
	return ""
}
