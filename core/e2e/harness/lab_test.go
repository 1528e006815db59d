package harness_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
)

const twoProviders = `
cluster "demo" {}
instance "process" "local" { dir = "run" }
instance "mock" "lab" { dir = "cloud" }

group "sleepers" {
  provider = instance.process.local
  size     = 2
  template { command = ["sleep", "600"] }
}

group "web" {
  provider = instance.mock.lab
  size     = 3
  template { image = "v1" }
}`

func TestCleanUpEndsEveryProcess(t *testing.T) {
	var lab *harness.Lab
	var pids []int
	t.Run("a test that leaves things running", func(t *testing.T) {
		lab = harness.New(t)
		lab.Write("main.hcl", twoProviders)
		core := lab.Start("a")
		core.AwaitSteady("sleepers")
		core.AwaitSteady("web")
		assert.Equal(t, 3, lab.Cloud("cloud").Judge("demo").Check(t, "web", harness.Limits{MaxLive: 3}).Creates)

		// After this the instances are nobody's descendants.
		core.Kill()
		core.Start()
		follower := core.Spawn("events", "--follow")
		pids = append(slices.Collect(maps.Values(lab.InstancePIDs())),
			core.PID(), follower.PID(), core.PluginPID("process.local"), core.PluginPID("mock.lab"))
		core.Freeze()
		require.Len(t, pids, 6)
		for _, pid := range pids {
			harness.Eventually(t, "the process to be seen", func() bool { return lab.Alive(pid) })
		}
	})
	for _, pid := range pids {
		assert.False(t, lab.Alive(pid), "process %d", pid)
	}
}
