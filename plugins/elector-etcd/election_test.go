package etcd

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/sdk/elector"
)

func TestResignAndCloseHandOverAtOnce(t *testing.T) {
	server := start(t)
	settings := settingsFor(server.Endpoint)
	a, b := open(t, "a", settings), open(t, "b", settings)
	leaders, _ := open(t, "observer", settings).observe()
	assert.Zero(t, receive(t, leaders))

	first := a.lead()
	assert.Equal(t, elector.Leader{Candidate: elector.Candidate{Name: "a"}, Term: first}, receive(t, leaders))
	a.commit(first, put("web", "3"))
	b.refuses(first)
	require.NoError(t, b.Resign(t.Context(), first))
	a.holds(first, put("web", "3").Put...)

	waiting := b.campaign()
	require.NoError(t, a.Resign(t.Context(), first))
	second := receive(t, waiting)
	assert.Greater(t, second, first)
	a.refuses(first)
	require.NoError(t, a.Resign(t.Context(), first))
	b.holds(second, put("web", "3").Put...)

	require.NoError(t, b.close())
	assert.Greater(t, a.lead(), second)
}

func TestOnlyRenewKeepsTheGrantedLease(t *testing.T) {
	settings := settingsFor(start(t).Endpoint)
	b := open(t, "b", settings)
	settings.TTL = time.Second
	a := open(t, "a", settings)
	var term elector.Term
	var renewed time.Time
	var ttl time.Duration
	for ttl == 0 { // A loaded machine can lose so short a lease before its first renewal.
		term = a.lead()
		renewed = time.Now()
		ttl, _ = a.Renew(t.Context(), term)
	}
	assert.Equal(t, 2*time.Second, ttl, "etcd grants no less")

	successor := b.lead()
	assert.GreaterOrEqual(t, time.Since(renewed), ttl)
	a.refuses(term)
	b.holds(successor)
}

func TestWaitingAndCancelledCandidatesHoldNothing(t *testing.T) {
	server := start(t)
	admin := server.Client()
	a, b := open(t, "a", settingsFor(server.Endpoint)), open(t, "b", settingsFor(server.Endpoint))
	term := a.lead()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := b.Campaign(ctx, elector.Candidate{Name: "b"})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.NoError(t, a.Resign(t.Context(), term))

	leases, err := admin.Leases(t.Context())
	require.NoError(t, err)
	assert.Empty(t, leases.Leases)
	assert.Zero(t, countKeys(t, admin, leaderKey))
}

func TestOfTwoClaimsToAVacancyOneWins(t *testing.T) {
	server := start(t)
	late := open(t, "late", settingsFor(server.Endpoint)).Provider.(*provider)
	free, err := late.readElection(t.Context())
	require.NoError(t, err)
	open(t, "quick", settingsFor(server.Endpoint)).lead()

	term, err := late.claim(t.Context(), elector.Candidate{Name: "late"}, free)
	require.NoError(t, err)
	assert.Zero(t, term)
	leases, err := server.Client().Leases(t.Context())
	require.NoError(t, err)
	assert.Len(t, leases.Leases, 1)
}

func TestADeletedKeyIsReportedAndEndsTheTerm(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint))
	term := a.lead()
	leaders, _ := a.observe()
	assert.Equal(t, term, receive(t, leaders).Term)

	do(t, server.Client(), clientv3.OpDelete(leaderKey))
	assert.Zero(t, receive(t, leaders))
	_, err := a.Renew(t.Context(), term)
	assert.ErrorIs(t, err, elector.ErrDeposed, "the lease lives on, and proves nothing")
}

func TestARestartedPluginResignsItsPredecessorsTerm(t *testing.T) {
	settings := settingsFor(start(t).Endpoint)
	term := open(t, "a", settings).lead()
	restarted := open(t, "a", settings)
	restarted.refuses(term)
	require.NoError(t, restarted.Resign(t.Context(), term))
	assert.Greater(t, restarted.lead(), term)
}

func TestTheFenceHoldsWhenAWipeRepeatsRevisions(t *testing.T) {
	server := start(t)
	admin := server.Client()
	a := open(t, "a", settingsFor(server.Endpoint))
	before := a.lead()
	elected := revision(t, admin)
	a.commit(before, elector.Changes{})

	server.Wipe()
	twin := open(t, "a", settingsFor(server.Endpoint))
	after := twin.lead()
	require.Equal(t, elected, revision(t, admin))
	assert.Greater(t, after, before)

	eventually(t, func(ctx context.Context) error { return a.Resign(ctx, 0) }) // Wait until it has reconnected.
	a.refuses(before)
	require.NoError(t, a.Resign(t.Context(), before))
	twin.holds(after)
}

func TestATermOutlivesARestartOfEtcd(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint))
	term := a.lead()
	a.commit(term, put("web", "3"))
	_, failed := a.observe()

	server.Kill()
	assert.ErrorContains(t, receive(t, failed), server.Endpoint+" is unreachable")
	_, err := open(t, "b", settingsFor(server.Endpoint)).Campaign(t.Context(), elector.Candidate{})
	assert.ErrorContains(t, err, "connection refused")

	server.Restart()
	eventually(t, func(ctx context.Context) error {
		_, err := a.Renew(ctx, term)
		return err
	})
	a.holds(term, put("web", "3").Put...)
}

func TestObserveFailsWhenCutOff(t *testing.T) {
	proxy := start(t).Proxy()
	leaders, failed := open(t, "a", settingsFor(proxy.Endpoint)).observe()
	receive(t, leaders)
	proxy.Cut()
	assert.ErrorContains(t, receive(t, failed), "no answer")
}

func TestTheWatchSurvivesCompaction(t *testing.T) {
	server := start(t)
	admin, proxy := server.Client(), server.Proxy()
	prompt := make(chan struct{}, 100)
	defer open(t, "a", settingsFor(proxy.Endpoint)).Provider.(*provider).watch(t.Context(), prompt)()
	receive(t, prompt)

	// The watch will ask to resume at a revision that is gone.
	proxy.Cut()
	proxy.Disconnect()
	for range 3 {
		do(t, admin, clientv3.OpPut("unrelated", "1"))
	}
	_, err := admin.Compact(t.Context(), revision(t, admin))
	require.NoError(t, err)
	proxy.Heal()
	receive(t, prompt) // It was cancelled.
	receive(t, prompt) // It began again.

	do(t, admin, clientv3.OpPut(leaderKey, "changed"))
	receive(t, prompt)
}

func TestSeveralEndpoints(t *testing.T) {
	t.Parallel()
	members := etcdtest.StartCluster(t, 3, etcdtest.Options{})
	a := open(t, "a", settingsFor(members[0].Endpoint, "http://"+members[1].Endpoint+"/", members[2].Endpoint))
	term := a.lead()
	a.commit(term, put("web", "3"))

	for i, member := range members {
		if member.Leads() {
			members[0], members[i] = member, members[0]
		}
	}
	members[0].Freeze()
	eventually(t, func(ctx context.Context) error {
		_, err := a.Renew(ctx, term)
		return err
	})
	members[0].Kill()
	a.holds(term, put("web", "3").Put...)

	leaders, failed := a.observe()
	assert.Equal(t, term, receive(t, leaders).Term)
	members[1].Kill()
	assert.Error(t, receive(t, failed))
	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := a.Renew(t.Context(), term)
		assert.ErrorContains(c, err, "a majority of its members must be up")
	}, patience, 20*time.Millisecond)
}

func TestClustersShareNothing(t *testing.T) {
	settings := settingsFor(start(t).Endpoint)
	elsewhere := settings
	elsewhere.Prefix = "/other/"
	for _, c := range []core{
		openIn(t, "test", "a", settings), openIn(t, "test2", "b", settings),
		openIn(t, "test/data/ledger", "c", settings), openIn(t, "test", "d", elsewhere),
	} {
		term := c.lead()
		c.commit(term, put(c.name, "1"))
		defer c.holds(term, put(c.name, "1").Put...)
	}
}
