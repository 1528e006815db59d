package replica

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/sdk/state"
)

func TestTheIndexFindsWhatAScanWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	replicas := []*Replica{New(1), New(2), New(7)}
	for step := range 2000 {
		r, peer := replicas[random.IntN(3)], replicas[random.IntN(3)]
		switch record := (state.Record{Key: fmt.Sprint(random.IntN(20))}); random.IntN(8) {
		case 0:
			r.Collect()
		case 1:
			r.Merge(peer.Missing(r.Digest()))
		case 2, 3:
			r.Write(time.Unix(int64(step), 0), []state.Record{record})
		default:
			record.Value = []byte("v")
			r.Write(time.Unix(int64(step), 0), []state.Record{record})
		}
		var want []stamped
		for key, mine := range r.entries {
			if !peer.seen.Covers(mine.stamp) {
				want = append(want, stamped{mine.stamp, key})
			}
		}
		require.ElementsMatch(t, want, r.byStamp.outside(peer.seen))
		require.Equal(t, len(r.entries), r.byStamp.Len())
	}
}

// BenchmarkPullOneWrite answers a peer that lacks the latest write.
func BenchmarkPullOneWrite(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		r, behind := New(1), Digest{}
		for i := range size {
			behind = r.Digest()
			r.Write(time.Now(), []state.Record{{Key: fmt.Sprint(i), Value: []byte("v")}})
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				require.Len(b, r.Missing(behind).Entries, 1)
			}
		})
	}
}
