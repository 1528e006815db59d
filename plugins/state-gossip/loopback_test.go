package gossip

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/conformance"
	"github.com/remuda/remuda/sdk/state"
)

// onLoopback runs cores on real sockets. Each is told of those before it, by name.
func onLoopback(t testing.TB, count int) []*core {
	cores := make([]*core, count)
	settings := Settings{Bind: "127.0.0.1:0", Keys: []string{oldKey}}
	for i := range cores {
		started, err := New(t.Context(), testEnv(t, options{}), settings)
		require.NoError(t, err)
		p := started.(*provider)
		t.Cleanup(func() { require.NoError(t, p.Close()) })
		cores[i] = &core{provider: p, t: t, address: p.cluster.self.String()}
		settings.Join = append(settings.Join, fmt.Sprintf("localhost:%d", p.cluster.self.Port()))
	}
	awaitPeers(t, cores)
	return cores
}

func TestCoresOnRealSockets(t *testing.T) {
	cores := onLoopback(t, 3)
	want := values{}
	for i := range 300 {
		cores[i%3].put(fmt.Sprint(i), "1")
		want[fmt.Sprint(i)] = "1"
	}
	converge(t, time.Minute, want, cores...)

	_, err := New(t.Context(), testEnv(t, options{}), Settings{Bind: cores[0].address})
	assert.ErrorContains(t, err, "bind: cannot listen on "+cores[0].address)

	require.NoError(t, cores[0].Close())
	assert.ErrorIs(t, cores[0].Delete(t.Context(), []string{"0"}), errClosed)
	assert.ErrorIs(t, cores[0].Watch(t.Context(), "", func(state.Update) {}), errClosed)
}

func TestAPortThatIsAboutToBeFreedIsWaitedFor(t *testing.T) {
	predecessor, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	time.AfterFunc(bindPatience/10, func() { _ = predecessor.Close() })
	started, err := New(t.Context(), testEnv(t, options{}), Settings{Bind: predecessor.Addr().String()})
	require.NoError(t, err)
	require.NoError(t, started.(*provider).Close())
}

func TestConformance(t *testing.T) {
	var earlier []string // ports are known only once they are bound
	construct := func(ctx context.Context, env sdk.Env, settings Settings) (state.Provider, error) {
		settings.Join = earlier
		started, err := New(ctx, env, settings)
		if err == nil {
			earlier = append(earlier, started.(*provider).cluster.self.String())
		}
		return started, err
	}
	settings := conformance.Values{"bind": "127.0.0.1:0", "keys": []string{oldKey}}
	conformance.State(t, construct, settings, settings, settings)
}
