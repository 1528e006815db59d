package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

func noise(size int) string {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value)
	return string(value)
}

func groups(count int, value string) []elector.Entry {
	entries := make([]elector.Entry, count)
	for i := range entries {
		entries[i] = entry(fmt.Sprintf("groups/%04d", i), value)
	}
	return entries
}

const waitsForLock = `SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock'`

func TestAnyKeyAndALargeCommitAreStoredWhole(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint)).lead()
	longest := fmt.Sprintf("z%x", noise(elector.MaxKeyBytes))[:elector.MaxKeyBytes]
	entries := append(groups(1000, noise(10<<10)), entry("h\x00'\"\\é{,}", noise(6<<20)), entry(longest, "NULL"))
	a.commit(entries...)
	a.holds(entries...)

	oversize := elector.Changes{Put: groups(257, "1")}
	for i, value := 0, make([]byte, 1<<20); i < len(oversize.Put); i++ {
		oversize.Put[i].Value = value
	}
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(a.Commit(t.Context(), a.term, oversize)))
	require.NoError(t, a.Commit(t.Context(), a.term, elector.Changes{Delete: elector.Changes{Put: entries}.Keys()}))
	a.holds()
}

func TestCommitsThatWaitShareATransactionAndKeepTheirOrder(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint)).lead()
	held, err := a.Provider.(*provider).term(a.term)
	require.NoError(t, err)
	lock := lockRow(t, server, "psql", "commits = commits")
	var commits sync.WaitGroup
	commits.Go(func() { a.commit(entry("first", "1"), entry("gone", "1")) })
	server.Await(waitsForLock)

	gaveUp, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	for i, changes := range []elector.Changes{
		{Put: []elector.Entry{entry("abandoned", "1"), entry("web", "1")}},
		{Put: []elector.Entry{entry("gone", "2")}, Delete: []string{"web"}},
		{Put: []elector.Entry{entry("web", "3")}, Delete: []string{"gone"}},
	} {
		commits.Go(func() {
			if i == 0 {
				assert.ErrorIs(t, a.Commit(gaveUp, a.term, changes), context.Canceled)
			} else {
				assert.NoError(t, a.Commit(t.Context(), a.term, changes))
			}
		})
		require.Eventually(t, func() bool {
			held.mu.Lock()
			defer held.mu.Unlock()
			return len(held.queue) > i
		}, patience, time.Millisecond)
		giveUp()
	}
	require.NoError(t, lock.Exec(t.Context(), "COMMIT").Close())
	commits.Wait()
	a.holds(entry("abandoned", "1"), entry("first", "1"), entry("web", "3"))
	assert.Equal(t, "2", server.Query(`SELECT commits FROM remuda.clusters`))
}

func TestACommitThatRacesTheNextElectionIsFenced(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint)).lead()
	a.commit(entry("db", "3"))
	election := lockRow(t, server, "psql", "term = term + 1, nonce = 'another'")
	result := inBackground(func() error {
		return a.Commit(t.Context(), a.term, elector.Changes{Put: groups(1, "stale"), Delete: []string{"db"}})
	})
	server.Await(waitsForLock) // It began while its term still showed.
	require.NoError(t, election.Exec(t.Context(), "COMMIT").Close())

	assert.ErrorIs(t, receive(t, result), elector.ErrDeposed)
	assert.Equal(t, "db", server.Query(`SELECT string_agg(encode(key, 'escape'), ' ') FROM remuda.ledger`))
}

func TestACommitOfUnknownOutcomeEndsTheTermButNotTheLease(t *testing.T) {
	server := start(t)
	proxy := server.Proxy()
	a, b := open(t, "a", settingsFor(proxy.Endpoint)).lead(), open(t, "b", settingsFor(server.Endpoint))
	proxy.CutAfter(1 << 20)
	result := inBackground(func() error { return a.Commit(t.Context(), a.term, elector.Changes{Put: groups(1000, noise(2000))}) })
	require.Eventually(t, proxy.IsCut, patience, 5*time.Millisecond)
	proxy.Disconnect()
	proxy.Heal()

	err := receive(t, result)
	require.Error(t, err)
	assert.NotErrorIs(t, err, elector.ErrDeposed)
	assert.Equal(t, sdk.Unknown, sdk.ClassOf(err))
	a.isDeposed()
	assert.Equal(t, a.term, b.look().leader.Term)
	a.resign()
	b.lead().holds()
}

func TestFormat1IsRead(t *testing.T) {
	server := start(t)
	sample, err := os.ReadFile("testdata/format-1.sql")
	require.NoError(t, err)
	server.Query(string(sample))

	a := open(t, "a", settingsFor(server.Endpoint))
	previous := a.look().leader
	assert.Equal(t, elector.Candidate{Name: "one", Address: "https://10.0.0.1:7460"}, previous.Candidate)
	server.Query(`UPDATE remuda.clusters SET expires = now()`)
	assert.Equal(t, previous.Term+1, a.lead().term, "the clock was far ahead")
	a.commit(entry("groups/db", "new"))
	a.holds(entry("groups/db", "new"), entry("groups/web", "kept"))
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	server := start(t)
	a, b := open(t, "a", settingsFor(server.Endpoint)).lead(), open(t, "b", settingsFor(server.Endpoint))
	server.Query(`UPDATE remuda.format SET version = 2`)
	const row = `SELECT clusters::text FROM remuda.clusters`
	before := server.Query(row)
	a.isDeposed()
	a.resign()
	assert.Equal(t, before, server.Query(row))

	server.Query(`DROP TABLE remuda.ledger, remuda.clusters`)
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(b.isRefused("has format 2, and this plugin reads up to 1; upgrade")))
}
