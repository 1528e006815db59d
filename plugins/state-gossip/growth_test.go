package gossip

import (
	"fmt"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/plugins/state-gossip/internal/replica"
	"github.com/remuda/remuda/sdk/state"
)

// pastRuns tells a core of runs that ended over a week ago, each of which wrote one key.
func (c *core) pastRuns(count int) {
	for i := range count {
		at := time.Now().Add(time.Duration(i)*time.Minute - 10*24*time.Hour)
		delta, _ := replica.New(replica.Origin(i+1)).Write(at, []state.Record{{Key: "beat", Value: fmt.Append(nil, i)}})
		require.True(c.t, c.merge(delta))
	}
}

func TestTheVectorIsBoundedAndStillProtectsDeletions(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		dir := t.TempDir()
		away := n.start(1, options{dir: dir, skew: -30 * 24 * time.Hour})
		away.put("deleted", "1")
		away.put("kept", "1")
		a := n.start(0, options{})
		converge(t, time.Minute, values{"deleted": "1", "kept": "1"}, a)
		require.NoError(t, away.Close())
		a.delete("deleted")
		a.pastRuns(2000)
		time.Sleep(2*collectInterval + time.Minute)

		assert.LessOrEqual(t, len(a.digest().Seen), 256)
		saved, err := os.Stat(a.disk.path)
		require.NoError(t, err)
		assert.Less(t, saved.Size(), int64(8<<10))

		// The core that was away meets only one that never knew the deleted record.
		want, joiner := values{"kept": "1", "beat": "1999"}, n.start(2, options{})
		converge(t, time.Minute, want, joiner)
		require.NoError(t, a.Close())
		away = n.start(0, options{dir: dir})
		away.put("new", "1")
		want["new"] = "1"
		converge(t, time.Minute, want, away, joiner)
		assert.LessOrEqual(t, len(away.digest().Seen), 256)
	})
}

func TestTheVectorStaysWholeBesideTheFirstRelease(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		a := n.start(0, options{})
		a.pastRuns(300)
		peer := &memberlist.Node{Name: "old", Addr: []byte{127, 0, 0, 1}, Port: 7001}
		delegate{a.cluster}.NotifyJoin(peer)
		a.collect()
		assert.Len(t, a.digest().Seen, 300)
		assert.True(t, a.cluster.isOutdated(netip.MustParseAddrPort("127.0.0.1:7001")))

		peer.Meta = delegate{}.NodeMeta(memberlist.MetaMaxSize)
		delegate{a.cluster}.NotifyUpdate(peer)
		a.collect()
		assert.LessOrEqual(t, len(a.digest().Seen), 256)
	})
}

func TestOnlyWarningsThatRecurAreRemembered(t *testing.T) {
	simulate(t, func(t *testing.T, n *network) {
		c := n.start(1, options{}) // its seed never answers
		c.cluster.warnings.raise("127.0.0.1:7002", "cannot reach a core that is then given up")
		time.Sleep(2*collectInterval + time.Minute)
		var remembered []any
		for problem := range c.cluster.warnings.raised.Range {
			remembered = append(remembered, problem)
		}
		assert.Equal(t, []any{"127.0.0.1:7000"}, remembered)
	})
}
