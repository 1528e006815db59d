package gossip

import (
	"log"
	"net"
	"net/netip"
	"time"

	"github.com/hashicorp/memberlist"
)

type listenFunc func(bind netip.AddrPort, log *log.Logger) (memberlist.NodeAwareTransport, error)

// listen binds TCP and UDP on one port.
func listen(bind netip.AddrPort, log *log.Logger) (memberlist.NodeAwareTransport, error) {
	config := &memberlist.NetTransportConfig{BindAddrs: []string{bind.Addr().String()}, BindPort: int(bind.Port()), Logger: log}
	transport, err := memberlist.NewNetTransport(config)
	// Port 0 picks a port that is free for TCP, which it may not be for UDP.
	for tries := 0; err != nil && bind.Port() == 0 && tries < 10; tries++ {
		transport, err = memberlist.NewNetTransport(config)
	}
	return transport, err
}

// deadlineTransport limits each outgoing connection's life. Memberlist would write to a frozen peer for ever.
type deadlineTransport struct {
	memberlist.NodeAwareTransport
	limit time.Duration
}

func (t deadlineTransport) DialAddressTimeout(a memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := t.NodeAwareTransport.DialAddressTimeout(a, timeout)
	if err == nil {
		_ = conn.SetDeadline(time.Now().Add(t.limit)) // it fails only on a closed connection, as the write then will
	}
	return conn, err
}
