package postgres

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/internal/testkit/netproxy"
	"github.com/remuda/remuda/internal/testkit/pgtest"
	"github.com/remuda/remuda/sdk/elector"
)

// pair is a primary and a replica, whose link a test can cut.
type pair struct {
	primary, replica *pgtest.Server
	link             *netproxy.Proxy
	// settings name the replica first, which must be passed over until it is promoted.
	settings Settings
}

func startPair(t *testing.T) pair {
	p := pair{primary: start(t)}
	p.link = p.primary.Proxy()
	p.replica = p.primary.Replica(p.link.Endpoint, pgtest.Options{})
	p.settings = settingsFor(p.replica.Endpoint, p.primary.Endpoint)
	return p
}

func (p pair) failOver() {
	p.primary.Kill()
	p.link.Disconnect()
	p.replica.Promote()
}

// shortenLease spares a test the wait for a lease that had to be long, so as not to be lost by chance.
func shortenLease(server *pgtest.Server) {
	server.Query(`UPDATE remuda.clusters SET ttl = '1s', expires = now()`)
}

// advice returns the statement in a refusal that starts with a verb.
func advice(t *testing.T, refusal error, verb string) string {
	found := regexp.MustCompile("`(" + verb + " [^`]*)`").FindStringSubmatch(refusal.Error())
	require.NotNil(t, found, refusal)
	return found[1]
}

func TestASynchronousFailoverCostsOneLeaseAndLosesNothing(t *testing.T) {
	p := startPair(t)
	p.primary.Synchronize()
	a, b := open(t, "a", p.settings).lead(), open(t, "b", p.settings)
	a.commit(entry("web", "4"))
	p.failOver()

	a.reconnect()
	a.isDeposed()
	found := b.look()
	assert.Zero(t, found.leader)
	assert.Greater(t, found.wait, longTTL-patience)
	a.resign()
	assert.Greater(t, b.look().wait, longTTL-2*patience, "the old leader cannot speak for a term that may have followed its own")

	shortenLease(p.replica)
	b.lead().holds(entry("web", "4"))
}

func TestAPrimaryThatLosesItsStandbyGrantsNothing(t *testing.T) {
	p := startPair(t)
	p.primary.Synchronize()
	a := open(t, "a", p.settings).lead()
	p.link.Cut()
	_, err := a.Renew(t.Context(), a.term)
	assert.ErrorContains(t, err, "synchronous standby")

	const waiting = `FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = '` + application + `'`
	p.primary.Await(`SELECT count(*) = 0 ` + waiting)
	result := inBackground(func() error { return a.Commit(t.Context(), a.term, elector.Changes{Put: groups(1, "1")}) })
	p.primary.Await(`SELECT count(pg_cancel_backend(pid)) > 0 ` + waiting)
	assert.ErrorContains(t, receive(t, result), "may not have been replicated")

	// That commit shows on the primary, but nobody has acted on it, so its loss raises no doubt.
	b := open(t, "b", p.settings)
	b.look()
	require.Equal(t, "1", p.primary.Query(`SELECT count(*) FROM remuda.ledger`))
	p.failOver()
	assert.Empty(t, a.look().doubt)
	assert.Empty(t, b.look().doubt)
	shortenLease(p.replica)
	b.lead().holds()
}

func TestAnAsynchronousFailoverWaitsForAPerson(t *testing.T) {
	p := startPair(t)
	a := open(t, "a", p.settings).lead()
	a.commit(entry("web", "2"))
	a.resign()
	p.replica.CatchUp(p.primary)
	p.link.Cut()
	lost := open(t, "lost", p.settings).lead() // The replica shows a vacancy.
	lost.commit(entry("web", "4"))
	p.failOver()

	// This core has seen nothing, and so cannot tell that anything is missing.
	b := open(t, "b", p.settings)
	trust := advice(t, b.isRefused("may have lost commits"), "UPDATE")
	p.replica.Query(trust)
	assert.ErrorContains(t, b.try(time.Second), "deadline", "the lost term's lease must run out first")

	lost.isDeposed()
	_ = lost.isRefused("has lost commits that a core had seen")
	p.replica.Query(trust)
	shortenLease(p.replica)
	term := lost.term
	assert.Greater(t, lost.lead().term, term)
	lost.holds(entry("web", "2"))
}

func TestPromotingTheWrongReplicaIsCaughtByAFollower(t *testing.T) {
	p := startPair(t)
	p.primary.Replica(p.primary.Endpoint, pgtest.Options{})
	p.primary.Synchronize()
	a, b := open(t, "a", p.settings).lead(), open(t, "b", p.settings)
	a.commit(entry("web", "2"))
	p.replica.CatchUp(p.primary)
	p.link.Cut()
	a.commit(entry("web", "4"))
	_, err := a.Renew(t.Context(), a.term)
	require.NoError(t, err)
	b.look()
	p.failOver()

	p.replica.Query(advice(t, b.isRefused("has lost commits"), "DELETE"))
	assert.Greater(t, b.look().wait, longTTL-patience, "the deleted row's leader may still be acting")
	a.isDeposed()
	shortenLease(p.replica)
	b.lead().holds()
	a.look()
	b.commit(entry("web", "4"))
}

func TestALeaderDoesNotWriteOnTopOfARestoredLedger(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint)).lead()
	restore := server.Snapshot()
	a.reconnect()
	a.commit(entry("web", "4"))
	restore()

	a.reconnect()
	a.isDeposed()
	_ = a.isRefused("has lost commits")
}

func TestALostElectionIsWaitedOut(t *testing.T) {
	server := start(t)
	settings := settingsFor(server.Endpoint)
	a := open(t, "a", settings)
	a.look()
	restore := server.Snapshot()
	const noRestart = `UPDATE remuda.clusters SET started = pg_postmaster_start_time()`
	server.Query(noRestart)
	a.lead()
	restore()
	assert.Greater(t, open(t, "b", settings).look().wait, longTTL-patience, "a restart may hide a lease")

	server.Query(noRestart) // as if restored from a dump
	found := a.look()
	assert.Greater(t, found.wait, longTTL-patience)
	assert.Empty(t, found.doubt)
}

func TestACopyFromAnotherServerWaitsForAPerson(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint)).lead()
	server.Query(`UPDATE remuda.clusters SET system = 1, synchronous = true`)
	a.isDeposed()
	_ = a.isRefused("copied from another server")
}
