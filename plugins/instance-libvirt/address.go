package libvirt

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	virt "github.com/digitalocean/go-libvirt"
)

// learnAddress looks a running domain's address up, and notes it in the metadata. Lists read it from there, so they
// never wait for a guest, and a new leader knows it at once.
func (h *host) learnAddress(d *domain) error {
	lookUp := h.leasedAddress
	if d.Record.AddressFrom == fromAgent {
		lookUp = h.agentAddress
	}
	ip, err := lookUp(d)
	if ip == "" || d.Address != nil && d.Address.IP == ip {
		return err
	}
	d.Address = &address{IP: ip}
	return h.write(d, addressElement, d.Address)
}

// leasedAddress returns the newest lease, since a guest may take several as it boots. It prefers IPv4.
func (h *host) leasedAddress(d *domain) (string, error) {
	mac, name := d.nic()
	if name == "" {
		return "", nil
	}
	handle, err := h.NetworkLookupByName(name)
	if err != nil {
		return "", except(err, virt.ErrNoNetwork)
	}
	leases, _, err := h.NetworkGetDhcpLeases(handle, virt.OptString{mac}, 1, 0)
	slices.SortFunc(leases, func(a, b virt.NetworkDhcpLease) int { return int(b.Expirytime - a.Expirytime) })
	var addresses []string
	for _, lease := range leases {
		addresses = append(addresses, lease.Ipaddr)
	}
	return preferred(addresses), err
}

func (h *host) agentAddress(d *domain) (string, error) {
	interfaces, err := h.DomainInterfaceAddresses(d.handle, uint32(virt.DomainInterfaceAddressesSrcAgent), 0)
	if _, answered := errors.AsType[virt.Error](err); answered {
		return "", nil // the agent is not running, or not yet
	}
	mac, _ := d.nic()
	var addresses []string
	for _, nic := range interfaces {
		if strings.EqualFold(strings.Join(nic.Hwaddr, ""), mac) {
			for _, a := range nic.Addrs {
				addresses = append(addresses, a.Addr)
			}
		}
	}
	// The first to be listed may be a floating address, which another VM will hold next.
	if d.Address != nil && slices.Contains(addresses, d.Address.IP) && strings.Contains(d.Address.IP, ".") {
		return d.Address.IP, err
	}
	return preferred(addresses), err
}

// preferred returns the first IPv4 address that others can reach, or else the first such IPv6 one.
func preferred(addresses []string) (found string) {
	for _, text := range addresses {
		switch ip, err := netip.ParseAddr(text); {
		case err != nil || !ip.IsGlobalUnicast() || ip.Zone() != "":
		case ip.Is4():
			return ip.String()
		case found == "":
			found = ip.String()
		}
	}
	return found
}

// pinAddress reserves the leased address of a VM that is about to stop. Its lease would run out meanwhile, and a
// resumed guest would carry on with an address that is by then another's.
func (h *host) pinAddress(d *domain) error {
	if !d.seeksAddress() || d.Record.AddressFrom != fromLease || d.Record.Adopted {
		return nil
	}
	ip, err := h.leasedAddress(d)
	if !strings.Contains(ip, ".") {
		return err
	}
	return h.reserveFor(d, ip)
}
