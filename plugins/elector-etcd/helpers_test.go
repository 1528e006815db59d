package etcd

import (
	"context"
	"flag"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

const (
	patience = time.Minute
	// longTTL outlasts any test, so a handover that needs the lease to run out fails.
	longTTL = time.Hour

	leaderKey = "/remuda/test/leader"
	dataKeys  = "/remuda/test/data/"

	// These are format 1's, and etcd's default.
	partBytes  = 512 << 10
	batchCells = 128
)

// Most tests wait for an etcd of their own, so more run at once than there are CPUs.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

// core is a provider and the name under which it campaigns.
type core struct {
	elector.Provider
	t    testing.TB
	name string
}

func settingsFor(endpoints ...string) Settings {
	return Settings{Endpoints: endpoints, TTL: longTTL, Prefix: "/remuda"}
}

func open(t testing.TB, name string, settings Settings) core {
	return openIn(t, "test", name, settings)
}

func openIn(t testing.TB, cluster, name string, settings Settings) core {
	p, err := New(t.Context(), sdk.Env{Cluster: cluster, Core: name, Log: hclog.NewNullLogger()}, settings)
	require.NoError(t, err)
	c := core{p, t, name}
	t.Cleanup(func() { _ = c.close() })
	return c
}

func start(t *testing.T) *etcdtest.Server {
	t.Parallel()
	return etcdtest.Start(t)
}

func (c core) close() error { return c.Provider.(io.Closer).Close() }

// campaign retries as a core does, since a loaded machine can make any request time out.
func (c core) campaign() <-chan elector.Term {
	won := make(chan elector.Term, 1)
	go func() {
		for ctx := c.t.Context(); ctx.Err() == nil; sleep(ctx, 50*time.Millisecond) {
			if term, err := c.Campaign(ctx, elector.Candidate{Name: c.name}); err == nil {
				won <- term
				return
			}
		}
	}()
	return won
}

func (c core) lead() elector.Term { return receive(c.t, c.campaign()) }

func (c core) observe() (<-chan elector.Leader, <-chan error) {
	leaders, failed := make(chan elector.Leader, 100), make(chan error, 1)
	go func() { failed <- c.Observe(c.t.Context(), func(leader elector.Leader) { leaders <- leader }) }()
	return leaders, failed
}

func (c core) commit(term elector.Term, changes elector.Changes) {
	c.t.Helper()
	require.NoError(c.t, c.Commit(c.t.Context(), term, changes))
}

// holds compares without printing, as values run to megabytes.
func (c core) holds(term elector.Term, want ...elector.Entry) {
	c.t.Helper()
	found, err := c.Read(c.t.Context(), term)
	require.NoError(c.t, err)
	require.Equal(c.t, len(want), len(found), "entries")
	for i := range want {
		require.Equal(c.t, want[i].Key, found[i].Key)
		require.True(c.t, string(want[i].Value) == string(found[i].Value), "the value of %q differs", want[i].Key)
	}
}

// refuses checks that the term is fenced, starting with the write.
func (c core) refuses(term elector.Term) {
	c.t.Helper()
	assert.ErrorIs(c.t, c.Commit(c.t.Context(), term, put("stale", "write")), elector.ErrDeposed)
	_, err := c.Read(c.t.Context(), term)
	assert.ErrorIs(c.t, err, elector.ErrDeposed)
	_, err = c.Renew(c.t.Context(), term)
	assert.ErrorIs(c.t, err, elector.ErrDeposed)
}

func put(key, value string) elector.Changes {
	return elector.Changes{Put: []elector.Entry{{Key: key, Value: []byte(value)}}}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

func eventually(t testing.TB, try func(context.Context) error) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.NoError(c, try(t.Context())) }, patience, 20*time.Millisecond)
}

func countKeys(t testing.TB, admin *clientv3.Client, prefix string) int {
	reply, err := admin.Get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(t, err)
	return int(reply.Count)
}

func do(t testing.TB, admin *clientv3.Client, op clientv3.Op) clientv3.OpResponse {
	reply, err := admin.Do(t.Context(), op)
	require.NoError(t, err)
	return reply
}

func revision(t testing.TB, admin *clientv3.Client) int64 {
	return do(t, admin, clientv3.OpGet(leaderKey)).Get().Header.Revision
}
