package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

func noise(seed byte, size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(value)
	return value
}

func groups(count int, value []byte) []elector.Entry {
	entries := make([]elector.Entry, count)
	for i := range entries {
		entries[i] = elector.Entry{Key: fmt.Sprintf("groups/%04d", i), Value: value}
	}
	return entries
}

func TestACommitOfAnySizeIsStoredWhole(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint))
	term := a.lead()
	apply := elector.Changes{Put: append(groups(1000, noise(1, 20<<10)), elector.Entry{Key: "huge", Value: noise(2, 6<<20)})}
	a.commit(term, apply)
	a.holds(term, apply.Put...)

	a.commit(term, elector.Changes{Delete: apply.Keys()})
	a.holds(term)
	assert.Zero(t, countKeys(t, server.Client(), dataKeys))
}

func TestValuesGrowAndShrinkAcrossPartsAndTerms(t *testing.T) {
	server := start(t)
	admin := server.Client()
	a := open(t, "a", settingsFor(server.Endpoint))
	term := a.lead()
	for i, size := range []int{partBytes, 3 * partBytes, partBytes + 1, 1, 11*partBytes - 1, 2 * partBytes, 5} {
		if i%3 == 2 {
			require.NoError(t, a.Resign(t.Context(), term))
			term = a.lead()
		}
		entry := elector.Entry{Key: "parts/1/é\x00", Value: noise(byte(i), size)}
		a.commit(term, elector.Changes{Put: []elector.Entry{entry}})
		a.holds(term, entry)
		assert.Equal(t, (size+partBytes-1)/partBytes, countKeys(t, admin, dataKeys))
	}
}

func TestASmallCommitIsOneTransaction(t *testing.T) {
	server := start(t)
	admin := server.Client()
	a := open(t, "a", settingsFor(server.Endpoint))
	term := a.lead()
	before := revision(t, admin)
	a.commit(term, elector.Changes{Put: groups(batchCells, noise(1, 4<<10))})
	assert.Equal(t, before+1, revision(t, admin))
}

func TestConcurrentCommitsAreAllStored(t *testing.T) {
	a := open(t, "a", settingsFor(start(t).Endpoint))
	number := a.lead()
	entries := groups(1000, []byte("1"))
	var commits sync.WaitGroup
	commits.Go(func() { assert.NoError(t, a.Commit(t.Context(), number, elector.Changes{Put: entries[:300]})) })
	commits.Go(func() { assert.NoError(t, a.Commit(t.Context(), number, elector.Changes{Put: entries[300:600]})) })
	for i := 600; i < len(entries); i++ {
		commits.Go(func() { assert.NoError(t, a.Commit(t.Context(), number, elector.Changes{Put: entries[i : i+1]})) })
	}
	commits.Wait()
	a.holds(number, entries...)
}

func TestALargeCommitCutAtAnyPointIsAllOrNothing(t *testing.T) {
	server := start(t)
	admin := server.Client()
	const size = 4 << 20 // Staging sends this much, and placing as much again.
	for _, cut := range []struct {
		after     int
		committed bool
	}{{size / 8, false}, {size * 7 / 8, false}, {size * 9 / 8, true}, {size * 15 / 8, true}} {
		do(t, admin, clientv3.OpDelete(dataKeys, clientv3.WithPrefix()))
		proxy := server.Proxy()
		a, b := open(t, "a", settingsFor(proxy.Endpoint)), open(t, "b", settingsFor(server.Endpoint))
		first := a.lead()
		old := append(groups(256, []byte("old")), elector.Entry{Key: "pruned", Value: noise(1, partBytes+1)})
		a.commit(first, elector.Changes{Put: old})

		proxy.CutAfter(cut.after)
		changes := elector.Changes{Put: groups(256, noise(2, size/256)), Delete: []string{"pruned"}}
		result := make(chan error, 1)
		go func() { result <- a.Commit(t.Context(), first, changes) }()
		require.Eventually(t, proxy.IsCut, patience, 5*time.Millisecond)
		do(t, admin, clientv3.OpDelete(leaderKey))

		want := old
		if cut.committed {
			want = changes.Put
		}
		second := b.lead()
		b.holds(second, want...)
		b.commit(second, elector.Changes{Delete: []string{want[255].Key}})
		assert.Zero(t, countKeys(t, admin, dataKeys+"staged/")+countKeys(t, admin, dataKeys+"committed/"))

		proxy.Heal()
		assert.Equal(t, cut.committed, receive(t, result) == nil)
		a.refuses(first)
		b.holds(second, append(want[:255], want[256:]...)...)
		require.NoError(t, b.close())
	}
}

func TestACommitOfUnknownOutcomeEndsTheTermButNotTheLease(t *testing.T) {
	server := start(t)
	proxy := server.Proxy()
	a := open(t, "a", settingsFor(proxy.Endpoint))
	term := a.lead()
	a.commit(term, elector.Changes{})

	proxy.CutAfter(1000)
	result := make(chan error, 1)
	go func() { result <- a.Commit(t.Context(), term, elector.Changes{Put: groups(1, noise(1, 2000))}) }()
	require.Eventually(t, proxy.IsCut, patience, 5*time.Millisecond)
	proxy.Disconnect()
	proxy.Heal()

	err := receive(t, result)
	require.Error(t, err)
	assert.NotErrorIs(t, err, elector.ErrDeposed)
	assert.Equal(t, sdk.Unknown, sdk.ClassOf(err))
	a.refuses(term)
	assert.Equal(t, 1, countKeys(t, server.Client(), leaderKey))
}

func TestACallerThatGivesUpKeepsItsTermAndItsOrder(t *testing.T) {
	proxy := start(t).Proxy()
	a := open(t, "a", settingsFor(proxy.Endpoint))
	term := a.lead()
	a.commit(term, elector.Changes{})

	proxy.Cut()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, a.Commit(ctx, term, elector.Changes{Put: groups(300, []byte("first"))}), context.DeadlineExceeded)
	proxy.Heal()
	second := groups(300, []byte("second"))
	a.commit(term, elector.Changes{Put: second})
	a.holds(term, second...)
}

func TestAnEtcdWithTightLimitsRefusesACommitWhole(t *testing.T) {
	t.Parallel()
	server := etcdtest.StartCluster(t, 1, etcdtest.Options{Flags: []string{"--max-request-bytes=800000"}})[0]
	a := open(t, "a", settingsFor(server.Endpoint))
	term := a.lead()
	entries := append(groups(batchCells, []byte("1")), elector.Entry{Key: "huge", Value: noise(1, 900_000)})
	err := a.Commit(t.Context(), term, elector.Changes{Put: entries})
	assert.Equal(t, sdk.Invalid, sdk.ClassOf(err), "%v", err)
	a.holds(term)
	assert.Zero(t, countKeys(t, server.Client(), dataKeys))
}

func TestFormat1IsRead(t *testing.T) {
	server := start(t)
	admin := server.Client()
	content, err := os.ReadFile("testdata/format-1.json")
	require.NoError(t, err)
	var sample map[string]string
	require.NoError(t, json.Unmarshal(content, &sample))
	for key, value := range sample {
		do(t, admin, clientv3.OpPut(key, value))
	}
	long := noise(1, 512<<10) // The first part of "long" is too large to keep in the sample.
	do(t, admin, clientv3.OpPut("/remuda/test/data/ledger/long", string(long)))

	a := open(t, "a", settingsFor(server.Endpoint))
	leaders, _ := a.observe()
	previous := receive(t, leaders)
	assert.Equal(t, elector.Candidate{Name: "one", Address: "https://10.0.0.1:7460"}, previous.Candidate)
	do(t, admin, clientv3.OpDelete(leaderKey))
	term := a.lead()
	assert.Equal(t, previous.Term+1, term, "the last leader's clock was far ahead")
	a.holds(term,
		elector.Entry{Key: "groups/db", Value: []byte("new")},
		elector.Entry{Key: "groups/web", Value: []byte("kept")},
		elector.Entry{Key: "long", Value: append(long, "end"...)})

	do(t, admin, clientv3.OpDelete("/remuda/test/data/ledger/long"))
	_, err = a.Read(t.Context(), term)
	assert.ErrorContains(t, err, `"long" lacks part 0`)
}

func TestANewerFormatAndForeignKeysAreRefused(t *testing.T) {
	server := start(t)
	a := open(t, "a", settingsFor(server.Endpoint))
	for value, hint := range map[string]string{`{"format": 2, "term": 5}`: "upgrade", "hello": "not written by Remuda"} {
		do(t, server.Client(), clientv3.OpPut("/remuda/test/last", value))
		_, err := a.Campaign(t.Context(), elector.Candidate{})
		assert.ErrorContains(t, err, hint)
	}
}
