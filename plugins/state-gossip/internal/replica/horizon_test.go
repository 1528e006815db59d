package replica

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// churn has one short-lived replica after another write a record, which r deletes. It returns when the last wrote.
func churn(r *Replica, runs int, gap time.Duration) (now time.Time) {
	for i := range runs {
		now = noon.Add(time.Duration(i+1) * gap)
		r.Merge(write(New(Origin(1000+i)), now, fmt.Sprint(i), "1"))
		write(r, now, fmt.Sprint(i), "")
	}
	r.Collect()
	r.Collect()
	return now
}

func TestTheHorizonPassesOnlyOriginsThatAreManyAndLongSilent(t *testing.T) {
	few, recent := New(1), New(1)
	few.Compact(churn(few, 200, 24*time.Hour))
	assert.Len(t, few.Digest().Seen, 201)

	now := churn(recent, 1000, time.Second)
	recent.Compact(now.Add(23 * time.Hour))
	assert.Len(t, recent.Digest().Seen, 1001)
	recent.Compact(now.Add(25 * time.Hour))
	assert.Len(t, recent.Digest().Seen, 129)
}

// The first release reads a vector origin by origin, as this test does.
func TestAReleaseThatKnowsNoHorizonIsToldOfEachOrigin(t *testing.T) {
	r, keeper, away := New(1), New(2), New(3)
	kept, deleted := write(keeper, noon, "kept", "1"), write(away, noon, "deleted", "1")
	r.Merge(kept)
	r.Merge(deleted)
	write(r, noon, "deleted", "")
	r.Compact(churn(r, 300, time.Hour))
	require.NotContains(t, r.Digest().Seen, keeper.origin)
	require.NotContains(t, r.Digest().Seen, away.origin)

	assert.Equal(t, kept.Entries[0].Stamp.Time, r.All().Seen[keeper.origin], "or it would call the snapshot malformed")
	reply := r.Missing(away.Digest())
	assert.True(t, reply.Complete)
	assert.Equal(t, kept.Entries, reply.Entries)
	assert.Equal(t, kept.Entries[0].Stamp.Time, reply.Seen[keeper.origin], "or it would call the reply malformed")
	assert.Equal(t, deleted.Entries[0].Stamp.Time, reply.Seen[away.origin], "or it would keep the deleted record")
	assert.True(t, r.Missing(r.Digest().WithoutHorizon()).Complete, "it is asked for a complete copy")
}
