package gc

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func setting(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

var garbage []byte

func TestARestingCollectorStillCollectsAndIsLeftAsItWas(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(123))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(math.MaxInt64))
	ctx, cancel := context.WithCancel(t.Context())
	var pacing sync.WaitGroup
	pacing.Go(func() { pace(ctx, 10*time.Millisecond) })

	// Each round keeps more than the limit of the one before, which must therefore have been lifted.
	var kept [][]byte
	for range 3 {
		require.Eventually(t, func() bool {
			return setting("/gc/gogc:percent") < 0 && setting("/gc/gomemlimit:bytes") > int64(len(kept))<<25
		}, time.Minute, time.Millisecond)
		cycles := setting("/gc/cycles/total:gc-cycles")
		for range 256 {
			garbage = make([]byte, 1<<20)
		}
		require.Greater(t, setting("/gc/cycles/total:gc-cycles"), cycles)
		kept = append(kept, make([]byte, 1<<25))
		runtime.GC()
	}
	runtime.KeepAlive(kept)

	cancel()
	pacing.Wait()
	require.EqualValues(t, 123, setting("/gc/gogc:percent"))
	require.EqualValues(t, math.MaxInt64, setting("/gc/gomemlimit:bytes"))
}
