// Package bench_test measures the built binaries against the out-of-process mock. Each timing is reported
// beside its floor: the same work done straight through the plugin, in the same run.
//
//	go test ./core/e2e/bench -run '^$' -bench . -benchtime 1x
package bench_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// settling lets a core finish what follows steady, such as publishing its nodes.
const settling = 3 * time.Second

// rig is a core with default settings on a mock cloud.
type rig struct {
	*harness.Lab
	b     *testing.B
	core  *harness.Core
	cloud harness.Cloud
}

// scaler returns a group that rolls singly.
func scaler(name string, size int) string { return surging(name, size, "1") }

func surging(name string, size int, surge string) string {
	return fmt.Sprintf(`
group %q {
  provider = instance.mock.lab
  size     = %d
  template { image = "v1" }
  update { max_surge = %s }
}
`, name, size, surge)
}

// start returns once the groups are steady.
func start(b *testing.B, bootTime time.Duration, groups string) *rig {
	return startWith(b, fmt.Sprintf("boot_time = %q", bootTime), groups)
}

func startWith(b *testing.B, settings, groups string) *rig {
	lab := harness.New(b)
	lab.Write("main.hcl", fmt.Sprintf(`
cluster "demo" {}

instance "mock" "lab" {
  dir = "cloud"
  %s
}
%s`, settings, groups))
	r := &rig{Lab: lab, b: b, core: lab.Start("a"), cloud: lab.Cloud("cloud")}
	harness.Eventually(b, "steady", func() bool { return r.steady(0) })
	return r
}

// steady reads the listing, whose cost does not grow with the instances.
func (r *rig) steady(generation int64) bool {
	groups := r.core.Status().Groups
	return len(groups) > 0 && !slices.ContainsFunc(groups, func(g fleet.GroupStatus) bool {
		return g.Phase != fleet.Steady || g.ObservedGeneration < generation
	})
}

// timeCommand returns the time from sending a command until its group is steady.
func (r *rig) timeCommand(group string, command fleet.Command) time.Duration {
	began := time.Now()
	receipt, err := r.core.API.Command(r.b.Context(), group, command)
	require.NoError(r.b, err)
	for !r.steady(receipt.Generation) {
		require.Less(r.b, time.Since(began), harness.Patience, "the group is not steady")
		// Often enough to add 2% at most, and no more, since looking takes the core's time.
		time.Sleep(max(time.Since(began)/50, time.Millisecond))
	}
	return time.Since(began)
}

// cpu returns the processor time that the core spends during some work.
func (r *rig) cpu(work func()) time.Duration {
	before, known := usageOf(r.b, r.core.PID())
	if !known {
		r.b.Skip("this system does not tell a process's CPU time")
	}
	work()
	after, _ := usageOf(r.b, r.core.PID())
	return after.cpu - before.cpu
}

// figures collects measurements by unit, over a benchmark's iterations.
type figures map[string][]float64

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

func (f figures) addTime(took, floor time.Duration) {
	f.add("ms", took.Seconds()*1000)
	f.add("floor-ms", floor.Seconds()*1000)
	f.add("x-floor", float64(took)/float64(floor))
}

// addGrowth compares the CPU that some work takes in a large group with what it takes in a small one.
func (f figures) addGrowth(small, large time.Duration) {
	f.add("small-cpu-ms", small.Seconds()*1000)
	f.add("large-cpu-ms", large.Seconds()*1000)
	f.add("x-small", float64(large)/float64(small))
}

func (f figures) addCalls(verdict harness.Verdict) {
	total := 0
	for _, n := range verdict.Calls {
		total += n
	}
	f.add("calls", float64(total))
}

func (f figures) addCPU(r *rig, work func()) {
	before, known := usageOf(r.b, r.core.PID())
	work()
	if after, _ := usageOf(r.b, r.core.PID()); known {
		f.add("cpu-ms", (after.cpu-before.cpu).Seconds()*1000)
	}
}

func (f figures) addMemory(r *rig) {
	if use, known := usageOf(r.b, r.core.PID()); known {
		f.add("peak-MB", float64(use.peakBytes)/1e6)
	}
}

// report gives the medians. It drops ns/op, which would count setting up.
func (f figures) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, values := range f {
		b.ReportMetric(median(values), unit)
	}
}

func median[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// usage is what a running process has consumed so far.
type usage struct {
	cpu       time.Duration
	peakBytes int64
}
