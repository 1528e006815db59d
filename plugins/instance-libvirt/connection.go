package libvirt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/remuda/remuda/sdk"
)

const (
	connectTimeout = 20 * time.Second
	// readTimeout bounds work that never waits for a guest, so that a silent host is an error.
	readTimeout = time.Minute
	maxIdle     = 4
)

// host is a connection, which one caller uses at a time. libvirt's calls cannot be cancelled, so the end of the
// caller's context closes it.
type host struct {
	*virt.Libvirt
	wire *wire
	pool virt.StoragePool
	// scope tells hosts apart. The host's own UUID would not do: without firmware to give one, it changes at each
	// start of the daemon. Nor would the pool's alone, which cloned hosts share.
	scope string
}

func (h *host) close() { h.wire.Close() }

func (h *host) broken() error {
	return fmt.Errorf("the connection to libvirt broke: %w", context.Cause(h.wire.life))
}

// use runs work, and says what cut it short, if anything did.
func (h *host) use(ctx context.Context, work func(*host) error) error {
	stop := context.AfterFunc(ctx, h.close)
	err := work(h)
	if !stop() {
		h.wire.end(context.Cause(ctx))
	}
	switch _, answered := errors.AsType[virt.Error](err); {
	case err == nil || answered || sdk.ClassOf(err) != sdk.Unknown:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case h.wire.life.Err() != nil:
		return h.broken()
	}
	return err
}

// connector lends connections to one host.
type connector struct {
	endpoint endpoint
	pool     string
	// scope is that of the first connection, and must be that of every other.
	scope string
	// dialing stays under sshd's limit on unfinished logins.
	dialing slots

	mu     sync.Mutex
	idle   []*host
	closed bool
}

func (c *connector) connect(ctx context.Context) (*host, error) {
	ctx, cancel := withTimeout(ctx, connectTimeout)
	defer cancel()
	h, err := c.dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", c.endpoint.URL, classifyConnect(err))
	}
	return h, nil
}

func (c *connector) dial(ctx context.Context) (*host, error) {
	release, err := c.dialing.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := c.endpoint.transport.dial(ctx, c.endpoint)
	if err != nil {
		return nil, err
	}
	h := &host{wire: newWire(conn)}
	h.Libvirt = virt.NewWithDialer(dialers.NewAlreadyConnected(h.wire))
	if err := h.use(ctx, c.greet); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (c *connector) greet(h *host) error {
	if err := h.ConnectToURI(c.endpoint.driver()); err != nil {
		return err
	}
	name, err := h.ConnectGetHostname()
	if err != nil {
		return err
	}
	if h.pool, err = h.StoragePoolLookupByName(c.pool); err != nil {
		return err
	}
	name, _, _ = strings.Cut(name, ".") // the rest depends on whether DNS answers
	if h.scope = name + ":" + idOf(h.pool.UUID); c.scope != "" && h.scope != c.scope {
		return fmt.Errorf("its host and pool were %s, and are now %s", c.scope, h.scope)
	}
	return nil
}

// with lends a connection. One on which anything failed is not used again.
func (c *connector) with(ctx context.Context, work func(*host) error) (err error) {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	h := c.takeIdle()
	if h == nil {
		if h, err = c.connect(ctx); err != nil {
			return err
		}
	}
	if err = h.use(ctx, work); err != nil || !c.keep(h) {
		h.close()
	}
	return err
}

// briefly is with for work that never waits for a guest.
func (c *connector) briefly(ctx context.Context, work func(*host) error) error {
	ctx, cancel := withTimeout(ctx, readTimeout)
	defer cancel()
	return c.with(ctx, work)
}

func (c *connector) takeIdle() *host {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.idle) > 0 {
		h := c.idle[len(c.idle)-1]
		if c.idle = c.idle[:len(c.idle)-1]; h.wire.life.Err() == nil {
			return h
		}
		h.close()
	}
	return nil
}

func (c *connector) keep(h *host) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle) == maxIdle {
		return false
	}
	c.idle = append(c.idle, h)
	return true
}

func (c *connector) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.idle {
		h.close()
	}
	c.idle, c.closed = nil, true
}

func withTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("libvirt did not answer within %s", limit))
}
