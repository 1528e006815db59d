package postgres

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/pgtest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

func TestCoresThatStartTogetherMakeTheTablesAndLeadInTurn(t *testing.T) {
	settings := settingsFor(start(t).Endpoint)
	var leaders atomic.Int32
	var cores sync.WaitGroup
	for i := range 5 {
		c := open(t, fmt.Sprint("core-", i), settings)
		cores.Go(func() {
			c.lead()
			assert.EqualValues(t, 1, leaders.Add(1))
			c.commit(entry(c.name, "led"))
			leaders.Add(-1)
			assert.NoError(t, c.close(), "it resigns")
		})
	}
	cores.Wait()
}

func TestOnlyItsOwnCoreResignsATermThatAKilledPluginWon(t *testing.T) {
	settings := settingsFor(start(t).Endpoint)
	killed, restarted, other := open(t, "a", settings).lead(), open(t, "a", settings), open(t, "b", settings)
	require.NoError(t, other.Resign(t.Context(), killed.term))
	killed.holds()

	restarted.term = killed.term
	restarted.isDeposed()
	restarted.resign()
	assert.Greater(t, other.lead().term, killed.term)
	killed.isDeposed()
}

func TestAListenerIsToldOfEachChange(t *testing.T) {
	settings := settingsFor(start(t).Endpoint)
	a, prompt := open(t, "a", settings), make(chan struct{}, 1)
	go open(t, "b", settings).Provider.(*provider).listen(t.Context(), prompt, longTTL) //nolint:errcheck // It ends with the test.
	receive(t, prompt)
	a.lead()
	receive(t, prompt)
	a.resign()
	receive(t, prompt)
}

func TestATermOutlivesARestartOfTheServer(t *testing.T) {
	server := start(t)
	server.Query(`ALTER ROLE remuda SET synchronous_commit = off`)
	server.Query(`ALTER SYSTEM SET wal_writer_delay = '10s'`)
	server.Restart()
	a := open(t, "a", settingsFor(server.Endpoint)).lead()
	failed := inBackground(func() error { return a.Observe(t.Context(), func(elector.Leader) {}) })
	a.commit(entry("web", "3"))

	server.Kill()
	assert.ErrorContains(t, receive(t, failed), "PostgreSQL at "+server.Endpoint)
	server.Restart()
	eventually(t, func() error {
		_, err := a.Renew(t.Context(), a.term)
		return err
	})
	a.holds(entry("web", "3"))
}

func TestObserveFailsWhenCutOff(t *testing.T) {
	proxy := start(t).Proxy()
	a := open(t, "a", settingsFor(proxy.Endpoint)).lead()
	err := a.Observe(t.Context(), func(elector.Leader) { proxy.Cut() })
	require.Error(t, err)
	assert.Regexp(t, "no answer|failed to connect.*timeout", err.Error(), "the pool may or may not have a connection left")
	proxy.Heal()
}

// lockRow leaves a transaction open on the cluster's row, as the user remuda.
func lockRow(t *testing.T, server *pgtest.Server, application, change string) *pgconn.PgConn {
	conn, err := pgconn.Connect(t.Context(), pgtest.URL(server.Endpoint)+"&application_name="+application)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	require.NoError(t, conn.Exec(t.Context(), "BEGIN; UPDATE remuda.clusters SET "+change).Close())
	return conn
}

func TestASessionThatWasCutOffBeforeItsCommitIsEnded(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint).brief())
	a.look()
	persons := lockRow(t, server, "psql", "commits = commits")
	assert.ErrorContains(t, a.try(patience), "no answer")
	require.NoError(t, persons.Exec(t.Context(), "COMMIT").Close(), "only the plugin's sessions are ended")

	stuck := lockRow(t, server, application, "commits = commits")
	a.lead()
	assert.Error(t, stuck.Exec(t.Context(), "COMMIT").Close())
}

func TestClustersShareNothing(t *testing.T) {
	settings := settingsFor(start(t).Endpoint)
	elsewhere := settings
	elsewhere.Schema = "user"
	for _, c := range []*core{
		openIn(t, "test", "a", settings), openIn(t, "Test", "b", settings),
		openIn(t, "it's @cluster {schema}", "c", settings), openIn(t, "test", "d", elsewhere),
	} {
		c.lead().commit(entry("key", c.name))
		require.NoError(t, c.Commit(t.Context(), c.term, elector.Changes{Delete: []string{"kept"}}))
		c.commit(entry("kept", c.name))
		defer c.holds(entry("kept", c.name), entry("key", c.name))
	}
}

func TestOwningTheSchemaIsEnough(t *testing.T) {
	server := start(t)
	server.Query(`ALTER DATABASE remuda OWNER TO postgres`)
	a := open(t, "a", settingsFor(server.Endpoint))
	assert.Equal(t, sdk.Denied, sdk.ClassOf(a.isRefused("must own the schema remuda")))
	server.Query(`CREATE SCHEMA remuda AUTHORIZATION remuda`)
	a.lead().commit(entry("web", "3"))
}

func TestAnotherProgramsTableIsLeftAlone(t *testing.T) {
	server := start(t)
	server.Query(`CREATE SCHEMA remuda AUTHORIZATION remuda; CREATE TABLE remuda.ledger AS SELECT 'paid' AS invoice`)
	err := open(t, "a", settingsFor(server.Endpoint)).isRefused("choose another")
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(err))
	assert.Equal(t, "paid", server.Query(`SELECT invoice FROM remuda.ledger`))
}
