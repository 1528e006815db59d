package spine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

const pooledServers = `
cluster "demo" {}

instance "process" "local" { dir = "run" }

group "web" {
  provider = instance.process.local
  size     = 1
  template { command = ["./serve"] }

  health {
    http     = "/healthz"
    interval = "100ms"
    failures = 100
  }

  hook "after_healthy" { command = ["sh", "-c", "echo $REMUDA_INSTANCE_ID >> greeted"] }

  warm_pool {
    size  = 2
    state = %q
  }
}
`

const serveOrWarm = `#!/bin/sh
echo "$REMUDA_INSTANCE_ID${REMUDA_WARMING:+:warming}" >> launches
echo "$REMUDA_WARMING_FILE" > "$REMUDA_INSTANCE_ID.file"
exec remuda-hello --listen "$REMUDA_ADDRESS:$REMUDA_PORT"
`

// awaitWarm waits for a group to be steady, with so many instances ready in a pool that is at rest.
func (r *rig) awaitWarm(group string, n int) fleet.GroupStatus {
	r.t.Helper()
	r.core.AwaitSteady(group)
	return r.core.Await(group, "a full pool", func(s fleet.GroupStatus) bool {
		return s.Phase == fleet.Steady && s.Warm == n && len(s.AllIntents()) == 0
	})
}

// discovered returns the IDs of the nodes that are in service.
func (r *rig) discovered() (ids []string) {
	r.t.Helper()
	var nodes []fleet.Node
	r.core.Spawn("nodes", "--json").Decode(&nodes)
	for _, node := range nodes {
		if node.InService {
			ids = append(ids, node.ID)
		}
	}
	return ids
}

func TestServersWaitInAWarmPool(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"stopped", "suspended"} {
		t.Run(state, func(t *testing.T) {
			r := prepare(t, fmt.Sprintf(pooledServers, state))
			r.Write("serve", serveOrWarm)
			r.core.Start()
			first := r.awaitWarm("web", 2).Instances[0].ID
			var warm []string
			for _, launch := range r.launches() {
				if id, warming := strings.CutSuffix(launch, ":warming"); warming {
					warm = append(warm, id)
					assert.FileExists(t, strings.TrimSpace(r.Read(id+".file")))
					assert.NotContains(t, r.core.Must("nodes"), id)
				}
			}
			require.Len(t, warm, 2)
			assert.Equal(t, first+"\n", r.Read("greeted"))
			assert.Regexp(t, `"warm": ?2`, r.core.Must("status", "web", "--json"))
			assert.Contains(t, r.core.Must("status", "web"), "2 ready to start")

			r.core.Must("scale", "web", "3", "--wait")
			r.awaitServing(r.awaitWarm("web", 2).Instances)
			assert.ElementsMatch(t, append(warm, first), r.discovered())
			assert.ElementsMatch(t, append(warm, first), strings.Fields(r.Read("greeted")))
			for _, id := range warm {
				assert.NoFileExists(t, strings.TrimSpace(r.Read(id+".file")))
				assert.Equal(t, state == "stopped", slices.Contains(r.launches(), id), "whether it ran its command again")
			}

			r.core.Must("destroy", "web", "--yes", "--wait")
			assert.Empty(t, r.InstancePIDs())
		})
	}
}

func TestKillingTheCoreAroundAStopAndAStartLeaksNothing(t *testing.T) {
	// Half of the latency follows a call's effect, so the core has had no answer when the journal shows it.
	r := start(t, mock(`latency = "600ms"`, `stop_time = "300ms"`, `start_time = "300ms"`), web(1, "warm_pool { size = 2 }"))
	killAt := func(what string, holds func(harness.GroupVerdict) bool) {
		harness.Eventually(t, what, func() bool { return holds(r.judge().Group("web")) })
		r.core.Kill()
		r.core.Start()
	}
	killAt("a stop", func(g harness.GroupVerdict) bool { return g.Stops > 0 })
	r.awaitWarm("web", 2)
	warm := r.judge().Group("web").PoolIDs()

	r.core.Must("scale", "web", "2")
	killAt("the command", func(harness.GroupVerdict) bool { return true })
	r.awaitWarm("web", 2)
	r.core.Must("scale", "web", "3")
	killAt("a start", func(g harness.GroupVerdict) bool { return g.Starts > 1 })
	r.awaitWarm("web", 2)

	g := r.judge().Check(t, "web", harness.Limits{MaxLive: 3, MaxPool: 2})
	assert.Equal(t, []int{5, 0, 4, 2}, []int{g.Creates, g.Destroys, g.Stops, g.Starts}, "creates, destroys, stops and starts")
	assert.Subset(t, g.IDs(), warm)
	assert.ElementsMatch(t, g.IDs(), r.discovered())
}

const plainGroup = `cluster "demo" {}
instance "plain" "lab" {}
group "web" {
  provider = instance.plain.lab
  size     = 1
  template {}
  %s
}
`

func TestValidateRefusesWhatAPluginCannotDo(t *testing.T) {
	r := prepare(t)
	testbin.Build(t, "core/e2e/spine/testdata/remuda-instance-plain")
	validate := func(block string) harness.Result {
		r.Write(file, fmt.Sprintf(plainGroup, block))
		return r.Run("validate")
	}
	assert.Zero(t, validate("repair { reboots = 0 }").Code)
	refused(t, validate("warm_pool { size = 1 }"), "main.hcl:7:", "instance.plain.lab cannot stop and start instances")
	refused(t, validate("repair {\nreboots = 1\n}"), "main.hcl:8:", "instance.plain.lab cannot reboot instances")

	r.Env = []string{"CAN_STOP=true"}
	assert.Zero(t, validate("warm_pool { size = 1 }").Code)
	refused(t, validate("warm_pool {\nsize = 1\nstate = \"suspended\"\n}"), "main.hcl:9:", "instance.plain.lab cannot suspend instances")
}
