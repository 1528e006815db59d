package bench_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/sdk/instance"
)

var idleWindow = flag.Duration("idle", 10*time.Minute, "how long to leave a million instances idle; the default is the time between their lists")

// BenchmarkOneRepair compares the core's CPU for one repair among 100,000 instances with that among 1,000.
func BenchmarkOneRepair(b *testing.B) {
	const losses = 100
	compareSizes(b, func(size int) time.Duration {
		r := start(b, 0, scaler("web", size))
		plugin := joinCloud(b, r.Lab, 0)
		victims := plugin.list()[:losses]
		awaitLaunch := plugin.watch(instance.Running)
		r.core.Must("wait")
		time.Sleep(settling)
		began := time.Now()
		spent := r.cpu(func() {
			for _, victim := range victims {
				require.NoError(b, plugin.Destroy(b.Context(), []string{victim.ID}))
				awaitLaunch()
				time.Sleep(200 * time.Millisecond) // so that no two are published together
			}
		})
		r.core.Stop()
		require.NoError(b, plugin.Close())
		require.Equal(b, losses, r.cloud.Journal().Judge("demo", began).Check(b, "web", harness.Limits{MaxLive: size}).Creates)
		return spent / losses
	})
}

// BenchmarkOneReplacement is BenchmarkOneRepair for a rollout that goes singly. It takes three polls from the
// middle of one, and so includes the lists on which the removals rest.
func BenchmarkOneReplacement(b *testing.B) {
	compareSizes(b, func(size int) time.Duration {
		r := start(b, 50*time.Millisecond, scaler("web", size))
		r.core.Must("rollout", "restart", "web", "--yes")
		time.Sleep(settling)
		began := time.Now()
		spent := r.cpu(func() { time.Sleep(30 * time.Second) })
		r.core.Stop()
		replaced := r.cloud.Journal().Judge("demo", began).Check(b, "web", harness.Limits{MaxLive: size + 1, MinHealthy: size}).Destroys
		require.Positive(b, replaced)
		return spent / time.Duration(replaced)
	})
}

func compareSizes(b *testing.B, cost func(size int) time.Duration) {
	results := figures{}
	for b.Loop() {
		results.addGrowth(cost(1000), cost(100_000))
	}
	results.report(b)
}

// BenchmarkSurge rolls 100,000 instances a quarter at a time. Memory counts from the core's start.
func BenchmarkSurge(b *testing.B) {
	const size = 100_000
	results := figures{}
	for b.Loop() {
		r := start(b, 0, surging("web", size, `"25%"`))
		began := time.Now()
		results.addCPU(r, func() {
			r.core.Must("rollout", "restart", "web", "--yes", "--wait")
			time.Sleep(settling)
		})
		results.addMemory(r)
		r.core.Stop()
		verdict := r.cloud.Journal().Judge("demo", began)
		require.Equal(b, size, verdict.Check(b, "web", harness.Limits{MaxLive: size * 5 / 4, MinHealthy: size}).Destroys)
		results.addCalls(verdict)
	}
	results.report(b)
}

// BenchmarkMillion compares the core's CPU for 0 to 1,000,000 with that for 0 to 100,000, until it has
// published them all, and then leaves the million idle. Memory counts to the end.
func BenchmarkMillion(b *testing.B) {
	launch := func(size int) (*rig, time.Duration) {
		r := start(b, 0, scaler("web", 0))
		return r, r.cpu(func() {
			scale := r.core.Spawn("scale", "web", fmt.Sprint(size), "--wait")
			r.awaitQuiet(scale.Exited)
			scale.Must()
		})
	}
	finish := func(r *rig, size int) {
		r.core.Stop()
		require.Equal(b, size, r.cloud.Judge("demo").Check(b, "web", harness.Limits{MaxLive: size}).Creates)
	}
	results := figures{}
	for b.Loop() {
		r, small := launch(100_000)
		finish(r, 100_000)
		r, large := launch(1_000_000)
		results.addGrowth(small, large)
		results.addIdle(r, *idleWindow)
		results.addMemory(r)
		finish(r, 1_000_000)
	}
	results.report(b)
}

// awaitQuiet waits until some work is done, and the core has finished what follows from it.
func (r *rig) awaitQuiet(done func() bool) {
	deadline := time.Now().Add(10 * time.Minute)
	for !done() || r.cpu(func() { time.Sleep(settling) }) > settling/100 {
		require.True(r.b, time.Now().Before(deadline), "the core does not come to rest")
		time.Sleep(100 * time.Millisecond)
	}
}
