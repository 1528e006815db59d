package postgres

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/pgtest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

const (
	patience = time.Minute
	// longTTL outlasts any test, so a handover that needs the lease to run out fails.
	longTTL = time.Hour
	// shortTTL is for a core that waits one out.
	shortTTL = 2 * time.Second
)

// Most tests wait for a server of their own, so more run at once than there are CPUs.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

func start(t *testing.T) *pgtest.Server {
	t.Parallel()
	return pgtest.Start(t, pgtest.Options{})
}

func settingsFor(endpoints ...string) Settings {
	return Settings{URL: pgtest.URL(endpoints...), TTL: longTTL, Schema: "remuda"}
}

func (s Settings) brief() Settings {
	s.TTL = shortTTL
	return s
}

// core is a provider, the name under which it campaigns, and the latest term that it won.
type core struct {
	elector.Provider
	t    testing.TB
	name string
	term elector.Term
}

func open(t testing.TB, name string, settings Settings) *core {
	return openIn(t, "test", name, settings)
}

func openIn(t testing.TB, cluster, name string, settings Settings) *core {
	p, err := New(t.Context(), sdk.Env{Cluster: cluster, Core: name, Log: hclog.NewNullLogger()}, settings)
	require.NoError(t, err)
	c := &core{Provider: p, t: t, name: name}
	t.Cleanup(func() { _ = c.close() })
	return c
}

func (c *core) close() error { return c.Provider.(io.Closer).Close() }

// try campaigns once.
func (c *core) try(within time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), within)
	defer cancel()
	term, err := c.Campaign(ctx, elector.Candidate{Name: c.name})
	if err == nil {
		c.term = term
	}
	return err
}

// lead retries as a core does, since a loaded machine can make any request time out.
func (c *core) lead() *core {
	c.t.Helper()
	eventually(c.t, func() error { return c.try(patience) })
	return c
}

// isRefused waits for campaigns to fail for a reason, and returns the error. None may win meanwhile.
func (c *core) isRefused(why string) (err error) {
	c.t.Helper()
	before := c.term
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		err = c.try(5 * time.Second)
		assert.ErrorContains(t, err, why)
	}, patience, 20*time.Millisecond)
	require.Equal(c.t, before, c.term)
	return err
}

func (c *core) resign() {
	c.t.Helper()
	eventually(c.t, func() error { return c.Resign(c.t.Context(), c.term) })
}

// reconnect waits until the core reaches the server again, without looking at the election.
func (c *core) reconnect() {
	c.t.Helper()
	c.Provider.(*provider).db.pool.Reset()
	eventually(c.t, func() error { return c.Resign(c.t.Context(), 0) })
}

func (c *core) commit(entries ...elector.Entry) {
	c.t.Helper()
	require.NoError(c.t, c.Commit(c.t.Context(), c.term, elector.Changes{Put: entries}))
}

func (c *core) holds(want ...elector.Entry) {
	c.t.Helper()
	found, err := c.Read(c.t.Context(), c.term)
	require.NoError(c.t, err)
	require.True(c.t, assert.ObjectsAreEqual(want, found), "the ledger holds %d entries: %.500s", len(found), fmt.Sprintf("%.20q", found))
}

// isDeposed allows for connections that a server's end has broken.
func (c *core) isDeposed() {
	c.t.Helper()
	eventually(c.t, func() error {
		err := c.Commit(c.t.Context(), c.term, elector.Changes{Put: []elector.Entry{entry("stale", "write")}})
		require.Error(c.t, err, "%s could still commit", c.name)
		if errors.Is(err, elector.ErrDeposed) {
			return nil
		}
		return err
	})
}

func (c *core) look() election {
	var e election
	eventually(c.t, func() (err error) {
		e, err = c.Provider.(*provider).readElection(c.t.Context())
		return err
	})
	return e
}

func entry(key, value string) elector.Entry { return elector.Entry{Key: key, Value: []byte(value)} }

func eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		require.True(t, time.Now().Before(deadline), "%v", err)
		time.Sleep(20 * time.Millisecond)
	}
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}
