package replica

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/remuda/remuda/sdk/state"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func write(r *Replica, now time.Time, key, value string) Changes {
	record := state.Record{Key: key}
	if value != "" {
		record.Value = []byte(value)
	}
	delta, _ := r.Write(now, []state.Record{record})
	return delta
}

func pull(to, from *Replica) { to.Merge(from.Missing(to.Digest())) }

func contents(r *Replica) map[string]string {
	_, records := r.Records("")
	values := map[string]string{}
	for _, record := range records {
		values[record.Key] = string(record.Value)
	}
	return values
}

// history is random writes and lossy, reordered, repeated exchanges among three replicas whose clocks disagree.
type history struct {
	replicas []*Replica
	writes   []Entry
	// horizon is the furthest that any replica has compacted.
	horizon uint64
	// watched is what each replica's updates add up to, and dead the values that it has seen go.
	watched []map[string]string
	dead    []map[string]bool
}

// drawHistory mixes in the given further actions: "collect", "restart" and "compact".
func drawHistory(t *rapid.T, further ...string) *history {
	h, actions := &history{}, append([]string{"put", "delete", "deliver", "pull", "reply"}, further...)
	for i := range 3 {
		h.replicas = append(h.replicas, New(Origin(i+1)))
		h.watched, h.dead = append(h.watched, map[string]string{}), append(h.dead, map[string]bool{})
	}
	var inFlight []Changes
	anyReplica := rapid.IntRange(0, len(h.replicas)-1)
	for step := range rapid.IntRange(20, 120).Draw(t, "steps") {
		i := anyReplica.Draw(t, "replica")
		r := h.replicas[i]
		switch action := rapid.SampledFrom(actions).Draw(t, "action"); {
		case action == "put" || action == "delete":
			record := state.Record{Key: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key")}
			if action == "put" {
				record.Value = fmt.Append(nil, step)
			}
			skew := time.Duration(rapid.IntRange(-1, 1).Draw(t, "hours")) * time.Hour
			delta, update := r.Write(noon.Add(skew), []state.Record{record})
			h.watch(t, i, update)
			h.writes, inFlight = append(h.writes, delta.Entries...), append(inFlight, delta)
		case action == "deliver" && len(inFlight) > 0:
			update, _ := r.Merge(inFlight[rapid.IntRange(0, len(inFlight)-1).Draw(t, "message")])
			h.watch(t, i, update)
		case action == "pull":
			h.pull(t, i, anyReplica.Draw(t, "peer"))
		case action == "reply":
			inFlight = append(inFlight, r.Missing(h.replicas[anyReplica.Draw(t, "peer")].Digest()))
		case action == "collect":
			r.Collect()
			r.Collect()
		case action == "restart":
			h.replicas[i] = New(Origin(100 + step))
			h.replicas[i].Merge(r.All())
		case action == "compact" && len(r.seen) > 0:
			to := rapid.SampledFrom(slices.Sorted(maps.Values(r.seen))).Draw(t, "horizon")
			r.advanceHorizon(to)
			h.horizon = max(h.horizon, to)
		}
	}
	return h
}

func (h *history) pull(t *rapid.T, to, from int) {
	update, ok := h.replicas[to].Merge(h.replicas[from].Missing(h.replicas[to].Digest()))
	require.True(t, ok)
	h.watch(t, to, update)
}

// watch checks that updates tell the whole story, and that no value comes back once it has gone.
func (h *history) watch(t *rapid.T, i int, update state.Update) {
	for _, record := range update.Put {
		require.False(t, h.dead[i][string(record.Value)], "value %s was resurrected", record.Value)
		h.dead[i][h.watched[i][record.Key]] = true
		h.watched[i][record.Key] = string(record.Value)
	}
	for _, key := range update.Deleted {
		h.dead[i][h.watched[i][key]] = true
		delete(h.watched[i], key)
	}
	require.Equal(t, contents(h.replicas[i]), h.watched[i])
}

func (h *history) settle(t *rapid.T) {
	for range 3 {
		for to := range h.replicas {
			for from := range h.replicas {
				h.pull(t, to, from)
			}
		}
	}
}

func merged(copies ...Changes) Changes {
	r := New(99)
	for _, c := range copies {
		r.Merge(c)
	}
	return sorted(r.All())
}

func sorted(c Changes) Changes {
	slices.SortFunc(c.Entries, func(a, b Entry) int { return cmp.Compare(a.Key, b.Key) })
	return c
}

func TestMergeIsCommutativeAssociativeAndIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		a, b, c := sorted(h.replicas[0].All()), h.replicas[1].All(), h.replicas[2].All()
		require.Equal(t, merged(a, b), merged(b, a))
		require.Equal(t, merged(merged(a, b), c), merged(a, merged(b, c)))
		require.Equal(t, a, merged(a, a))
	})
}

func TestReplicasConvergeOnTheLatestWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t)
		h.settle(t)
		slices.SortFunc(h.writes, func(a, b Entry) int {
			return cmp.Or(cmp.Compare(a.Stamp.Time, b.Stamp.Time), cmp.Compare(a.Stamp.Origin, b.Stamp.Origin))
		})
		want := map[string]string{}
		for _, w := range h.writes {
			if want[w.Key] = string(w.Value); w.Value == nil {
				delete(want, w.Key)
			}
		}
		for _, r := range h.replicas {
			require.Equal(t, want, contents(r))
		}
	})
}

func TestCollectingNeitherResurrectsNorLosesNorDiverges(t *testing.T) {
	checkDiscarding(t, "collect")
}

func TestCompactingNeitherResurrectsNorDivergesNorLosesALaterWrite(t *testing.T) {
	checkDiscarding(t, "collect", "restart", "compact")
}

func checkDiscarding(t *testing.T, actions ...string) {
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t, actions...)
		h.settle(t)
		final := contents(h.replicas[0])
		for _, r := range h.replicas {
			require.Equal(t, final, contents(r))
			require.Zero(t, r.Missing(h.replicas[0].Digest()))
		}
		for _, w := range h.writes {
			beaten := slices.ContainsFunc(h.writes, func(o Entry) bool { return o.Key == w.Key && o.Stamp.after(w.Stamp) })
			if !beaten && w.Value != nil && w.Stamp.Time > h.horizon {
				require.Equal(t, string(w.Value), final[w.Key])
			}
		}
	})
}

func TestALaterWriteBeatsAFastClock(t *testing.T) {
	fast, slow := New(2), New(1)
	slow.Merge(write(fast, noon.Add(time.Hour), "key", "first"))
	fast.Merge(write(slow, noon, "key", "second"))
	assert.Equal(t, "second", contents(fast)["key"])
	assert.Equal(t, "second", contents(slow)["key"])
}

func TestADeltaAfterAGapIsRefused(t *testing.T) {
	a, b := New(1), New(2)
	write(a, noon, "lost", "1")
	_, ok := b.Merge(write(a, noon, "next", "2"))
	require.False(t, ok)
	pull(b, a)
	assert.Equal(t, contents(a), contents(b))

	write(a, noon, "third", "3")
	assert.Len(t, a.Missing(b.Digest()).Entries, 1, "a repair carries only the difference")
}

func TestAnOldPeerCannotUndoACollectedDeletion(t *testing.T) {
	a, old := New(1), New(2)
	stale := write(old, noon, "deleted", "1")
	a.Merge(stale)
	write(a, noon, "deleted", "")
	a.Collect()
	require.Equal(t, 1, a.Len(), "a tombstone outlives one collection")
	a.Collect()
	require.Zero(t, a.Len())
	write(old, noon, "written while away", "2")

	a.Merge(stale)
	a.Merge(old.All())
	joiner := New(3)
	pull(joiner, a)
	pull(old, joiner)
	for _, r := range []*Replica{a, old, joiner} {
		assert.Equal(t, map[string]string{"written while away": "2"}, contents(r))
	}
}

func TestALateWriteThatOnlySomeTombstonesMeetStillConverges(t *testing.T) {
	keeper, collector, late := New(1), New(2), New(3)
	unseen := write(late, noon, "key", "late")
	collector.Merge(write(keeper, noon.Add(time.Hour), "key", "value"))
	collector.Merge(write(keeper, noon.Add(time.Hour), "key", ""))
	collector.Collect()
	collector.Collect()
	keeper.Merge(unseen)
	collector.Merge(unseen)
	require.Equal(t, keeper.Digest().Seen, collector.Digest().Seen)

	pull(collector, keeper)
	assert.Empty(t, contents(collector))
}
