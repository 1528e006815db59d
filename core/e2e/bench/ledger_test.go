package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/etcdtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

// BenchmarkLedgerGrowth gives how much a real etcd, which is never compacted, grows while 20,000 instances
// roll with a hook.
func BenchmarkLedgerGrowth(b *testing.B) {
	const size = 20_000
	testbin.Build(b, "plugins/elector-etcd/cmd/remuda-elector-etcd")
	testbin.Build(b, "plugins/state-gossip/cmd/remuda-state-gossip")
	for _, point := range []fleet.HookPoint{fleet.AfterHealthy, fleet.BeforeDestroy} {
		b.Run(string(point), func(b *testing.B) {
			results := figures{}
			for b.Loop() {
				server, lab := etcdtest.Start(b), harness.New(b)
				lab.Env = []string{"REMUDA_TOKEN=for-the-benchmark"}
				lab.Write("main.hcl", fmt.Sprintf(`
cluster "demo" {}
instance "mock" "lab" { dir = "cloud" }
elector "etcd" {
  endpoints = [%q]
  ttl       = "1m"
}
state "gossip" { bind = %q }
group "web" {
  provider = instance.mock.lab
  size     = %d
  template { image = "v1" }
  update { max_surge = "25%%" }
  hook %q { command = ["true"] }
}
`, server.Endpoint, harness.FreeAddress(b), size, point))
				r := &rig{Lab: lab, b: b, core: lab.Start("a"), cloud: lab.Cloud("cloud")}
				settle := func(generation int64) (bytes, revision int64) {
					require.Eventually(b, func() bool { return r.steady(generation) }, 15*time.Minute, time.Second)
					status, err := server.Client().Status(b.Context(), server.Endpoint)
					require.NoError(b, err)
					return status.DbSizeInUse, status.Header.Revision
				}
				bytesBefore, revisionBefore := settle(0)
				before, _ := usageOf(b, r.core.PID())
				began := time.Now()
				receipt, err := r.core.API.Command(b.Context(), "web", fleet.Command{Verb: fleet.VerbRestart})
				require.NoError(b, err)
				bytes, revision := settle(receipt.Generation)
				after, _ := usageOf(b, r.core.PID())
				results.add("etcd-MB", float64(bytes-bytesBefore)/1e6)
				results.add("commits", float64(revision-revisionBefore))
				results.add("cpu-s", (after.cpu - before.cpu).Seconds())
				results.add("s", time.Since(began).Seconds())
				r.core.Stop()
				ops := lo.CountValuesBy(r.cloud.Journal(), func(entry harness.Entry) string { return entry.Op })
				require.Equal(b, []int{2 * size, size}, []int{ops["create"], ops["destroy"]})
			}
			results.report(b)
		})
	}
}
