package bench_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// BenchmarkScaleUp takes a scaler from nothing to steady, timed from the start of `remuda scale --wait` until
// it exits. Calls and memory count from the core's start until it has settled.
func BenchmarkScaleUp(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			results := figures{}
			for b.Loop() {
				plugin := startDirect(b, 0)
				floor := timed(func() { plugin.create(size) })
				require.NoError(b, plugin.Close())

				r := start(b, 0, scaler("web", 0))
				results.addCPU(r, func() {
					results.addTime(timed(func() { r.core.Must("scale", "web", fmt.Sprint(size), "--wait") }), floor)
				})
				time.Sleep(settling)
				results.addMemory(r)
				r.core.Stop()

				verdict := r.cloud.Judge("demo")
				require.Equal(b, size, verdict.Check(b, "web", harness.Limits{MaxLive: size}).Creates)
				results.addCalls(verdict)
			}
			results.report(b)
		})
	}
}

// BenchmarkRepair gives the median time, by the journal, from a kill to the launch of a replacement.
func BenchmarkRepair(b *testing.B) {
	const size, kills = 10_000, 21
	results := figures{}
	for b.Loop() {
		plugin := startDirect(b, 0)
		plugin.create(size)
		awaitDeath := plugin.watch(instance.Gone)
		floor := timeRepairs(b, plugin.lab, kills, func() {
			awaitDeath()
			plugin.create(1)
		})
		require.NoError(b, plugin.Close())

		r := start(b, 0, scaler("web", size))
		time.Sleep(settling)
		began := time.Now()
		results.addTime(timeRepairs(b, r.Lab, kills, func() {}), floor)
		results.addMemory(r)
		r.core.Stop()

		verdict := r.cloud.Journal().Judge("demo", began)
		require.Equal(b, kills, verdict.Check(b, "web", harness.Limits{MaxLive: size}).Creates)
		results.addCalls(verdict)
	}
	results.report(b)
}

func timeRepairs(b *testing.B, lab *harness.Lab, kills int, repair func()) time.Duration {
	const path = "cloud/journal.jsonl"
	cloud := lab.Cloud("cloud")
	var times []time.Duration
	for _, id := range cloud.Judge("demo").Group("web").IDs()[:kills] {
		offset := len(lab.Read(path))
		hand := cloud.SpawnHand("kill", id)
		repair()
		hand.Must()
		// A pause first, so that looking does not compete with the repair.
		time.Sleep(250 * time.Millisecond)
		when := map[string]time.Time{}
		harness.Eventually(b, "a replacement", func() bool {
			news, err := harness.ParseJournal(lab.Read(path)[offset:])
			require.NoError(b, err)
			for _, entry := range news {
				when[entry.Op] = entry.Time
			}
			return !when["create"].IsZero()
		})
		times = append(times, when["create"].Sub(when["kill"]))
	}
	return median(times)
}

// BenchmarkIdle gives the share of one CPU that a core takes to keep steady groups. The window holds a whole
// number of lists, and for many groups is long enough to hold collections of garbage too.
func BenchmarkIdle(b *testing.B) {
	for _, c := range []struct {
		groups, size int
		window       time.Duration
	}{{1, 10_000, 30 * time.Second}, {5000, 10, 5 * time.Minute}} {
		b.Run(fmt.Sprintf("%dx%d", c.groups, c.size), func(b *testing.B) {
			var blocks strings.Builder
			for i := range c.groups {
				blocks.WriteString(scaler(fmt.Sprintf("web-%d", i), c.size))
			}
			results := figures{}
			for b.Loop() {
				r := start(b, 0, blocks.String())
				r.core.Must("wait")
				time.Sleep(settling)
				began := time.Now()
				results.addIdle(r, c.window)
				results.addMemory(r)
				results.addCalls(r.cloud.Journal().Judge("demo", began))
				r.core.Stop()
			}
			results.report(b)
		})
	}
}

func (f figures) addIdle(r *rig, window time.Duration) {
	f.add("idle-%cpu", 100*float64(r.cpu(func() { time.Sleep(window) }))/float64(window))
	require.True(r.b, r.steady(0))
}

// BenchmarkRoll replaces a scaler's instances one at a time. x-boot compares that with their boot times alone.
func BenchmarkRoll(b *testing.B) {
	const size, bootTime = 100, 50 * time.Millisecond
	results := figures{}
	for b.Loop() {
		plugin := startDirect(b, bootTime)
		awaitBoot := plugin.watch(instance.Running)
		plugin.create(size)
		for range size {
			awaitBoot()
		}
		old := plugin.list()
		floor := timed(func() {
			for _, i := range old {
				plugin.create(1)
				awaitBoot()
				require.NoError(b, plugin.Destroy(b.Context(), []string{i.ID}))
			}
		})
		require.NoError(b, plugin.Close())

		r := start(b, bootTime, scaler("web", size))
		began := time.Now()
		var took time.Duration
		results.addCPU(r, func() { took = r.timeCommand("web", fleet.Command{Verb: fleet.VerbRestart}) })
		results.addTime(took, floor)
		results.add("x-boot", float64(took)/float64(size*bootTime))
		results.addMemory(r)
		r.core.Stop()

		verdict := r.cloud.Journal().Judge("demo", began)
		require.Equal(b, size, verdict.Check(b, "web", harness.Limits{MaxLive: size + 1, MinHealthy: size}).Destroys)
		results.addCalls(verdict)
	}
	results.report(b)
}
