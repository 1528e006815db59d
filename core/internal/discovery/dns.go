package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"
)

const (
	maxPort = 1<<16 - 1
	// maxConnections keeps DNS clients, who need no token, from using up the core's file descriptors.
	maxConnections = 512
	// freePortTries bounds the search for a port that is free for both TCP and UDP.
	freePortTries = 10
	writePatience = 5 * time.Second
)

// DNS is a name server for one cluster's nodes, over UDP and TCP.
type DNS struct {
	zone *zone
	udp  net.PacketConn
	tcp  net.Listener
}

// ListenDNS opens the address. Port 0 picks a free one.
func ListenDNS(address, cluster string, registry Registry) (*DNS, error) {
	d := &DNS{zone: newZone(cluster, registry)}
	err := d.listen(address)
	for try := 1; try < freePortTries && strings.HasSuffix(address, ":0") && errors.Is(err, syscall.EADDRINUSE); try++ {
		err = d.listen(address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve DNS on %s: %w; choose another address for `dns` in the discovery block", address, err)
	}
	return d, nil
}

func (d *DNS) listen(address string) (err error) {
	if d.tcp, err = net.Listen("tcp", address); err != nil {
		return err
	}
	if d.udp, err = net.ListenPacket("udp", d.Address()); err != nil {
		d.tcp.Close()
	}
	return err
}

// Address returns the host and port that it listens on.
func (d *DNS) Address() string { return d.tcp.Addr().String() }

// Close frees the port of a server that will not Serve.
func (d *DNS) Close() {
	d.tcp.Close()
	d.udp.Close()
}

// Serve answers queries until ctx ends, and frees the port.
func (d *DNS) Serve(ctx context.Context) error {
	defer d.Close()
	serving, ctx := errgroup.WithContext(ctx)
	for _, server := range []*dns.Server{
		{Handler: d.zone, PacketConn: d.udp, UDPSize: maxDatagram},
		{Handler: d.zone, Listener: netutil.LimitListener(impatientListener{d.tcp}, maxConnections)},
	} {
		// A server can be shut down only once it has started. Its error then says that it had stopped already.
		server.NotifyStartedFunc = func() { context.AfterFunc(ctx, func() { _ = server.Shutdown() }) }
		serving.Go(server.ActivateAndServe)
	}
	if err := serving.Wait(); err != nil {
		return fmt.Errorf("serving DNS: %w", err)
	}
	return nil
}

// impatientListener drops clients that do not take their answers, which would hold up the core's stopping.
type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Write(answer []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(writePatience)); err != nil {
		return 0, err
	}
	written, err := c.Conn.Write(answer)
	if err != nil {
		c.Close()
	}
	return written, err
}
