package process

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Free ports come from below the range that systems use for outgoing connections, one of which could
// otherwise take a port before its process binds it.
const (
	firstPort = 20000
	portCount = 10000
)

// choosePort returns the fixed port, or else the one that the member had before, or else a free one.
func (p *provider) choosePort(r *record, fixed int) (int, error) {
	if port := cmp.Or(fixed, p.store.Ports[r.MemberPath]); port != 0 {
		for _, other := range p.store.Records {
			if other.State != instance.Gone && other.Port == port && overlap(other.Address, r.Address) {
				return 0, sdk.Errorf(sdk.Busy, "port %d is in use by %s", port, other.ID)
			}
		}
		return port, tryPort(r.Address, port)
	}

	taken := map[int]bool{}
	for _, other := range p.store.Records {
		if other.State != instance.Gone {
			taken[other.Port] = true
		}
	}
	for _, port := range p.store.Ports {
		taken[port] = true
	}
	// Where ports cannot be claimed, a random start makes it unlikely that providers with different folders choose alike.
	start := rand.N(portCount)
	for i := range portCount {
		port := firstPort + (start+i)%portCount
		if taken[port] || !claimPort(port) {
			continue
		}
		if err := tryPort(r.Address, port); sdk.ClassOf(err) != sdk.Busy {
			return port, err
		}
	}
	return 0, sdk.Errorf(sdk.NoCapacity, "no port from %d to %d is free", firstPort, firstPort+portCount-1)
}

func overlap(a, b string) bool {
	first, _ := netip.ParseAddr(a)
	second, _ := netip.ParseAddr(b)
	return first == second || first.IsUnspecified() || second.IsUnspecified()
}

func tryPort(address string, port int) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
	switch {
	case err == nil:
		return listener.Close()
	case errors.Is(err, syscall.EADDRINUSE):
		return sdk.Errorf(sdk.Busy, "port %d of %s is in use by another program", port, address)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return sdk.FieldErrorf("address", "%s is not an address of this host", address)
	case errors.Is(err, syscall.EACCES):
		return nil // The program may hold a right to low ports that the plugin lacks.
	}
	return err
}
