package gossip

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/state-gossip/internal/wire"
	"github.com/remuda/remuda/sdk/state"
)

var (
	oldKey = base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{1}, 32))
	newKey = base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{2}, 16))
)

type values = map[string]string

func awaitAll(t testing.TB, within time.Duration, cores []*core, holds func(*core) bool) bool {
	t.Helper()
	for deadline := time.Now().Add(within); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if !slices.ContainsFunc(cores, func(c *core) bool { return !holds(c) }) {
			return true
		}
	}
	return false
}

func awaitPeers(t testing.TB, cores []*core) {
	t.Helper()
	require.True(t, awaitAll(t, 2*time.Minute, cores, func(c *core) bool { return len(c.cluster.peers()) == len(cores)-1 }))
}

func converge(t *testing.T, within time.Duration, want values, cores ...*core) {
	t.Helper()
	awaitAll(t, within, cores, func(c *core) bool { return maps.Equal(want, c.contents()) })
	for _, c := range cores {
		require.Equal(t, want, c.contents(), c.address)
	}
}

func TestAWriteOfAnySizeReachesEveryoneWithoutWaitingForATimer(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores := n.startAll(5, options{})
		for _, size := range []int{1, 1500, 1 << 20} {
			value := strings.Repeat("x", size)
			cores[3].put("key", value)
			synctest.Wait()
			for _, c := range cores {
				assert.Equal(t, size, len(c.contents()["key"]))
			}
		}
	})
}

func TestAPartitionHealsByItself(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores := n.startAll(5, options{keys: []string{oldKey}})
		cores[0].put("deleted", "1")
		require.NoError(t, cores[0].Close()) // the only seed
		left, right := cores[1:3], cores[3:]
		awaitPeers(t, cores[1:])

		n.partition(right...)
		left[0].delete("deleted")
		left[0].put("both", "earlier")
		left[1].put("left", "1")
		time.Sleep(time.Second)
		right[0].put("both", "later")
		time.Sleep(59 * time.Second)
		converge(t, time.Second, values{"deleted": "1", "both": "later"}, right...)
		require.Len(t, left[0].cluster.peers(), 1, "the other side has been given up for dead")

		n.partition()
		converge(t, 20*time.Second, values{"both": "later", "left": "1"}, cores[1:]...)
		awaitPeers(t, cores[1:])
	})
}

func TestCoresConvergeDespiteLoss(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores, want := n.startAll(5, options{}), values{}
		n.change(func() { n.loss = 0.3 })
		for i := range 300 {
			writer, key := cores[i%5], fmt.Sprint(i%35) // each key has one writer
			if i%4 == 0 {
				writer.delete(key)
				delete(want, key)
			} else {
				writer.put(key, fmt.Sprint(i))
				want[key] = fmt.Sprint(i)
			}
			time.Sleep(100 * time.Millisecond)
		}
		converge(t, 3*time.Minute, want, cores...)
	})
}

func TestClocksAnHourApart(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores := []*core{n.start(0, options{skew: time.Hour}), n.start(1, options{}), n.start(2, options{skew: -time.Hour})}
		for _, c := range cores {
			c.put("key", c.address)
			converge(t, 10*time.Second, values{"key": c.address}, cores...)
		}

		n.partition(cores[1])
		cores[1].put("key", "at the same instant")
		cores[2].put("key", "as this")
		n.partition()
		time.Sleep(20 * time.Second)
		converge(t, time.Second, cores[0].contents(), cores...)
	})
}

func TestACollectedDeletionOutlivesAnOldPeer(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		dir := t.TempDir()
		a, old := n.start(0, options{}), n.start(1, options{dir: dir})
		old.put("deleted", "1")
		converge(t, time.Second, values{"deleted": "1"}, a)
		require.NoError(t, old.Close())

		a.delete("deleted")
		time.Sleep(2*collectInterval + time.Second)
		a.mu.RLock()
		require.Zero(t, a.replica.Len(), "the tombstone has been collected")
		a.mu.RUnlock()

		n.partition(a)
		old = n.start(1, options{dir: dir})
		require.Equal(t, values{"deleted": "1"}, old.contents())
		old.put("new", "1")
		n.partition()
		converge(t, 20*time.Second, values{"new": "1"}, a, old)
	})
}

func TestAJoinerReceives100000RecordsOnce(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		keyed := options{keys: []string{oldKey}}
		cores := n.startAll(2, keyed)
		records := make([]state.Record, 100_000) // above memberlist's limit of 20 MiB
		for i := range records {
			records[i] = state.Record{Key: fmt.Sprintf("node/%06d", i), Value: fmt.Appendf(nil, "%220d", i)}
		}
		require.NoError(t, cores[0].Put(t.Context(), records))
		synctest.Wait()
		oneCopy := n.carried.Swap(0)
		require.Greater(t, oneCopy, int64(20<<20))

		snapshot, err := n.start(2, keyed).Snapshot(t.Context(), "node/")
		require.NoError(t, err)
		assert.True(t, slices.EqualFunc(records, snapshot.Records, func(a, b state.Record) bool {
			return a.Key == b.Key && bytes.Equal(a.Value, b.Value)
		}), "it holds %d records", len(snapshot.Records))
		time.Sleep(10 * time.Second)
		assert.InEpsilon(t, oneCopy, n.carried.Load(), 0.01)
	})
}

func TestStrangersAreRefused(t *testing.T) {
	for name, o := range map[string]options{
		"wrong key":     {keys: []string{newKey}},
		"no key":        {},
		"other cluster": {keys: []string{oldKey}, cluster: "other"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, n *network) {
				member, stranger := n.start(0, options{keys: []string{oldKey}}), n.start(1, o)
				member.put("ours", "1")
				stranger.put("theirs", "1")
				time.Sleep(time.Minute)
				assert.Equal(t, values{"ours": "1"}, member.contents())
				assert.Equal(t, values{"theirs": "1"}, stranger.contents())
				assert.Equal(t, 1, strings.Count(stranger.log.String(), "same cluster name and keys"), stranger.log.String())
			})
		})
	}
}

func TestARefusalIsReportedAgainAfterItWasMended(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		right, wrong := options{keys: []string{oldKey}}, options{keys: []string{newKey}}
		seed, joiner := n.start(0, wrong), n.start(1, right)
		for _, o := range []options{right, wrong} {
			time.Sleep(time.Minute)
			require.NoError(t, seed.Close())
			seed = n.start(0, o)
		}
		time.Sleep(time.Minute)
		assert.Equal(t, 2, strings.Count(joiner.log.String(), "same cluster name and keys"), joiner.log.String())
	})
}

func TestKeysRotateByRollingRestarts(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores := n.startAll(3, options{keys: []string{oldKey}})
		for step, keys := range [][]string{{oldKey, newKey}, {newKey, oldKey}, {newKey}} {
			for i := range cores {
				require.NoError(t, cores[i].Close())
				cores[i] = n.start(i, options{keys: keys})
				value := fmt.Sprint(step, i)
				cores[i].put("key", value)
				converge(t, 20*time.Second, values{"key": value}, cores...)
			}
		}
	})
}

func TestASeedThatCrashesAndRestartsAtOnceFindsItsPeers(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores := n.startAll(2, options{})
		cores[0].put("before", "1")
		synctest.Wait()
		n.partition(cores[0]) // so that it says no goodbye
		require.NoError(t, cores[0].Close())
		n.partition()
		cores[0] = n.start(0, options{})
		converge(t, 3*rejoinInterval, values{"before": "1"}, cores...)
	})
}

func TestAFrozenPeerDelaysNobodyAndCatchesUp(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores := n.startAll(3, options{})
		n.change(func() { n.frozen[cores[2].address] = true })
		var value string
		for i := range 20 { // more than a link's backlog
			value = strings.Repeat(fmt.Sprint(i%10), 1<<20)
			cores[0].put("key", value)
			synctest.Wait()
			require.True(t, cores[1].contents()["key"] == value)
		}
		n.change(func() { clear(n.frozen) })
		assert.True(t, awaitAll(t, 10*time.Second, cores, func(c *core) bool { return c.contents()["key"] == value }))
	})
}

func TestANewerPeerIsIgnoredWithOneWarning(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		cores := n.startAll(2, options{})
		first := &memberlist.Node{Addr: cores[0].cluster.self.Addr().AsSlice(), Port: cores[0].cluster.self.Port()}
		for range 3 {
			require.NoError(t, cores[1].cluster.members.SendReliable(first, []byte{wire.Version + 1}))
		}
		synctest.Wait()
		assert.Equal(t, 1, strings.Count(cores[0].log.String(), "upgrade this core's plugin"))
	})
}
