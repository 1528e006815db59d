package apitest

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
)

// Token is the token of a Core whose options name none.
const Token = "test-token"

// Core is a Backend that is served on loopback until the test ends.
type Core struct {
	*Backend
	Endpoint api.Endpoint
	// Stop ends the server early.
	Stop func()
}

// Guard returns the guard of a core with the given token.
func Guard(t testing.TB, root string) *access.Guard {
	t.Helper()
	guard, err := access.NewGuard(root, "demo")
	require.NoError(t, err)
	return guard
}

// Start serves a backend with the given state.
func Start(t testing.TB, state State) *Core {
	t.Helper()
	listener, err := api.Listen("127.0.0.1:0", "", "", hclog.NewNullLogger())
	require.NoError(t, err)
	return Serve(t, listener, state, api.Options{})
}

// Serve is Start with a choice of listener and options.
func Serve(t testing.TB, listener net.Listener, state State, options api.Options) *Core {
	t.Helper()
	if options.Guard == nil {
		options.Guard = Guard(t, Token)
	}
	backend := &Backend{state: state, changed: make(chan struct{})}
	server, err := api.NewServer(backend, options)
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { assert.NoError(t, server.Serve(ctx, listener)) })
	stop := func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(stop)
	return &Core{Backend: backend, Endpoint: api.Endpoint{Address: "http://" + listener.Addr().String(), Token: options.Guard.Root()}, Stop: stop}
}

// Client returns a client of the core.
func (c *Core) Client(t testing.TB) *api.Client {
	t.Helper()
	client, err := api.NewClient(c.Endpoint)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// AwaitCalls returns once the backend has had at least n calls of the given name.
func (b *Backend) AwaitCalls(t testing.TB, call string, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return b.Count(call) >= n }, time.Minute, 5*time.Millisecond, "awaiting call %d of %s", n, call)
}
