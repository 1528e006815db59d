// Package netproxy partitions a TCP client from its server, on loopback.
package netproxy

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy stands between one client and a server, so that a test can cut that client off.
// Its methods may be called from any goroutine.
type Proxy struct {
	// Endpoint is the host:port to give the client.
	Endpoint string

	mu     sync.Mutex
	healed chan struct{} // nil while traffic flows
	budget int           // bytes from the client until a cut; zero for no cut
	open   []context.CancelFunc
}

// New returns a proxy to a host:port, which is closed when the test ends.
func New(t testing.TB, target string) *Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &Proxy{Endpoint: listener.Addr().String()}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(ctx, client, target) })
		}
	})
	t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	return p
}

// Cut holds all traffic in silence, as a network partition does.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed == nil {
		p.healed = make(chan struct{})
	}
}

// CutAfter cuts once the client has sent about this many more bytes.
func (p *Proxy) CutAfter(bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.budget = bytes
}

// IsCut reports whether traffic is being held.
func (p *Proxy) IsCut() bool { return p.gate(0) != nil }

// Heal lets traffic flow again. What was held arrives late, as TCP would deliver it.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.healed != nil {
		close(p.healed)
	}
	p.healed, p.budget = nil, 0
}

// Disconnect closes the present connections, and loses what they held.
func (p *Proxy) Disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, hangUp := range p.open {
		hangUp()
	}
	p.open = nil
}

// gate charges bytes to the budget, and returns what they must wait for, if anything.
func (p *Proxy) gate(bytes int) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.budget > 0 && p.healed == nil {
		if p.budget -= bytes; p.budget <= 0 {
			p.healed = make(chan struct{})
		}
	}
	return p.healed
}

func (p *Proxy) serve(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	p.mu.Lock()
	p.open = append(p.open, hangUp)
	p.mu.Unlock()
	context.AfterFunc(ctx, func() {
		_ = client.Close()
		_ = server.Close()
	})
	var replies sync.WaitGroup
	replies.Go(func() {
		p.relay(ctx, client, server, false)
		hangUp()
	})
	p.relay(ctx, server, client, true)
	hangUp()
	replies.Wait()
}

func (p *Proxy) relay(ctx context.Context, to, from net.Conn, charged bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		cost := 0
		if charged {
			cost = n
		}
		if healed := p.gate(cost); healed != nil {
			select {
			case <-healed:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}
