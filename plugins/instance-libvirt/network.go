package libvirt

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/remuda/remuda/sdk"
)

// network is one of libvirt's virtual networks.
type network struct {
	handle virt.Network
	// dhcp is nil unless libvirt serves it over IPv4.
	dhcp *libvirtxml.NetworkDHCP
	// gateway is the host's own address, with the length of the subnet.
	gateway netip.Prefix
}

func (h *host) network(name string) (network, error) {
	handle, err := h.NetworkLookupByName(name)
	if err != nil {
		return network{}, err
	}
	return h.readNetwork(handle, 0)
}

func (h *host) readNetwork(handle virt.Network, flags virt.NetworkXMLFlags) (network, error) {
	n := network{handle: handle}
	text, err := h.NetworkGetXMLDesc(handle, uint32(flags))
	if err != nil {
		return n, err
	}
	var definition libvirtxml.Network
	err = definition.Unmarshal(text)
	for _, ip := range definition.IPs {
		if own, _ := netip.ParseAddr(ip.Address); own.Is4() && ip.DHCP != nil {
			bits := int(ip.Prefix)
			if mask := net.ParseIP(ip.Netmask); mask != nil {
				bits, _ = net.IPMask(mask.To4()).Size()
			}
			n.dhcp, n.gateway = ip.DHCP, netip.PrefixFrom(own, bits)
		}
	}
	return n, err
}

// reservation returns the DHCP entry of a MAC address.
func (n network) reservation(mac string) (libvirtxml.NetworkDHCPHost, bool) {
	if n.dhcp != nil {
		for _, entry := range n.dhcp.Hosts {
			if strings.EqualFold(entry.MAC, mac) {
				return entry, true
			}
		}
	}
	return libvirtxml.NetworkDHCPHost{}, false
}

// assignAddress checks a template's network, and returns a member's address if that can be known before it boots.
func (h *host) assignAddress(t Template, mac string, isMember bool) (*address, error) {
	var n network
	if name := t.network(); name != "" {
		var err error
		if n, err = h.network(name); is(err, virt.ErrNoNetwork) {
			return nil, sdk.FieldErrorf("network", "the host has no network named %q", name)
		} else if err != nil {
			return nil, err
		}
	}
	switch {
	case n.dhcp == nil && t.Address != "":
		return &address{IP: t.Address, Fixed: true}, nil
	case n.dhcp == nil && t.addressFrom() == fromLease:
		return nil, sdk.FieldErrorf("network", "%q serves no DHCP over IPv4; set address_from to agent", t.network())
	case n.dhcp == nil || !isMember || t.Address == "" && t.addressFrom() != fromLease:
		return nil, nil
	}
	leases, _, err := h.NetworkGetDhcpLeases(n.handle, nil, 1, 0)
	if err != nil {
		return nil, err
	}
	ip, err := n.choose(mac, t.Address, leases)
	if err != nil {
		return nil, err
	}
	return &address{IP: ip, Fixed: true}, h.reserve(n.handle, mac, ip)
}

// choose returns the wanted address if it is free. With none wanted, it returns the one that the MAC has, or else
// the highest that is free.
func (n network) choose(mac, wanted string, leases []virt.NetworkDhcpLease) (string, error) {
	taken := map[string]error{n.gateway.Addr().String(): sdk.FieldErrorf("address", "is the host's own")}
	for _, lease := range leases {
		if !slices.Contains(lease.Mac, mac) {
			taken[lease.Ipaddr] = sdk.Errorf(sdk.Busy, "%s is leased to %s until %s",
				lease.Ipaddr, strings.Join(lease.Mac, ""), time.Unix(lease.Expirytime, 0).UTC().Format(time.RFC3339))
		}
	}
	for _, entry := range n.dhcp.Hosts {
		if !strings.EqualFold(entry.MAC, mac) {
			taken[entry.IP] = sdk.Errorf(sdk.Busy, "the network %s reserves %s for %s", n.handle.Name, entry.IP, entry.MAC+entry.Name)
		}
	}
	if ip, err := netip.ParseAddr(wanted); err == nil {
		if n.gateway.Bits() > 0 && !n.gateway.Contains(ip) {
			return "", sdk.FieldErrorf("address", "is outside %s, the subnet of the network %s", n.gateway.Masked(), n.handle.Name)
		}
		return wanted, taken[wanted]
	}
	if entry, ok := n.reservation(mac); ok {
		return entry.IP, nil
	}
	for _, span := range n.dhcp.Ranges {
		first, _ := netip.ParseAddr(span.Start)
		for ip, _ := netip.ParseAddr(span.End); ip.IsValid() && !ip.Less(first); ip = ip.Prev() {
			if taken[ip.String()] == nil {
				return ip.String(), nil
			}
		}
	}
	return "", sdk.Errorf(sdk.NoCapacity, "the network %s has no free address in its DHCP range", n.handle.Name)
}

// reserve has DHCP give a MAC this address, or with no address ends its reservation. A network's running and
// stored definitions may differ, so each is put right by itself.
func (h *host) reserve(handle virt.Network, mac, ip string) error {
	for _, side := range []struct {
		exists func(virt.Network) (int32, error)
		read   virt.NetworkXMLFlags
		write  virt.NetworkUpdateFlags
	}{
		{h.NetworkIsPersistent, virt.NetworkXMLInactive, virt.NetworkUpdateAffectConfig},
		{h.NetworkIsActive, 0, virt.NetworkUpdateAffectLive},
	} {
		exists, err := side.exists(handle)
		if err == nil && exists != 0 {
			err = h.reserveIn(handle, side.read, side.write, mac, ip)
		}
		if err != nil {
			return fmt.Errorf("changing the DHCP entry of %s in the network %s: %w", mac, handle.Name, err)
		}
	}
	return nil
}

func (h *host) reserveIn(handle virt.Network, read virt.NetworkXMLFlags, write virt.NetworkUpdateFlags, mac, ip string) error {
	n, err := h.readNetwork(handle, read)
	if err != nil {
		return err
	}
	present, found := n.reservation(mac)
	command := virt.NetworkUpdateCommandAddLast
	switch {
	case present.IP == ip:
		return nil
	case ip == "":
		command = virt.NetworkUpdateCommandDelete
	case found:
		command = virt.NetworkUpdateCommandModify
	}
	present.MAC, present.IP = mac, cmp.Or(ip, present.IP)
	text, err := present.Marshal()
	if err != nil {
		return err
	}
	return h.NetworkUpdateCompat(handle, command, virt.NetworkSectionIPDhcpHost, -1, text, write)
}

// reserveFor is reserve for a domain's own interface, if that is on a network.
func (h *host) reserveFor(d *domain, ip string) error {
	mac, name := d.nic()
	if name == "" {
		return nil
	}
	handle, err := h.NetworkLookupByName(name)
	if err != nil {
		return except(err, virt.ErrNoNetwork)
	}
	return h.reserve(handle, mac, ip)
}

func (h *host) releaseEverywhere(mac string) error {
	handles, _, err := h.ConnectListAllNetworks(1, 0)
	for _, handle := range handles {
		if err := except(h.reserve(handle, mac, ""), virt.ErrNoNetwork); err != nil {
			return err
		}
	}
	return err
}
