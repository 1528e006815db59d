package bench_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// BenchmarkWarmPool scales out by a pool's size, timed from the start of `remuda scale --wait` until it exits.
// x-cold compares that with the same for a group that has no pool, on the same core.
func BenchmarkWarmPool(b *testing.B) {
	for _, size := range []int{10, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			results := figures{}
			for b.Loop() {
				r := startWith(b, "boot_time = \"3s\"\nstart_time = \"100ms\"", scaler("cold", 1)+fmt.Sprintf(`
group "warm" {
  provider = instance.mock.lab
  size     = 1
  template { image = "v1" }
  warm_pool { size = %d }
}`, size))
				r.core.Await("warm", "a full pool", func(s fleet.GroupStatus) bool { return s.Warm == size && len(s.AllIntents()) == 0 })
				scaleOut := func(group string) float64 {
					return timed(func() { r.core.Must("scale", group, fmt.Sprint(1+size), "--wait") }).Seconds() * 1000
				}
				cold := scaleOut("cold")
				warm := scaleOut("warm")
				results.add("ms", warm)
				results.add("cold-ms", cold)
				results.add("x-cold", warm/cold)
				r.core.Stop()

				verdict := r.cloud.Judge("demo")
				require.Equal(b, size, verdict.Check(b, "warm", harness.Limits{MaxLive: 1 + size, MaxPool: size}).Starts)
				require.Equal(b, 1+size, verdict.Check(b, "cold", harness.Limits{MaxLive: 1 + size}).Creates)
			}
			results.report(b)
		})
	}
}
