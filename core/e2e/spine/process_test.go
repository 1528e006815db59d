package spine_test

import (
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Each server notes its ID in its folder, and in a file that is the record of every launch.
const servers = `
cluster "demo" {}

instance "process" "local" {
  dir = "run"
  ` + neverPoll + `
}

group "web" {
  provider = instance.process.local
  size     = 3
  template { command = ["./serve"] }
}

group "db" {
  provider = instance.process.local
  members  = ["db-0", "db-1", "db-2"]
  template { command = ["./serve"] }
}
`

const serve = `#!/bin/sh
echo "$REMUDA_INSTANCE_ID" >> launches
echo "$REMUDA_INSTANCE_ID" >> "$REMUDA_INSTANCE_DIR/tenants"
exec remuda-hello --listen "$REMUDA_ADDRESS:$REMUDA_PORT"
`

func startServers(t *testing.T) *rig {
	t.Helper()
	r := prepare(t, servers)
	r.Write("serve", serve)
	r.core.Start()
	r.awaitServing(r.instances())
	return r
}

func (r *rig) instances() []fleet.InstanceStatus {
	r.t.Helper()
	return slices.Concat(r.core.AwaitSteady("db").Instances, r.core.AwaitSteady("web").Instances)
}

func (r *rig) awaitServing(instances []fleet.InstanceStatus) {
	r.t.Helper()
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	for _, i := range instances {
		harness.Eventually(r.t, i.ID+" to serve", func() bool {
			response, err := client.Get("http://" + net.JoinHostPort(i.Address, strconv.Itoa(i.Port)))
			if err != nil {
				return false
			}
			defer response.Body.Close()
			greeting, _ := io.ReadAll(response.Body)
			return strings.Contains(string(greeting), i.ID)
		})
	}
}

func (r *rig) launches() []string { return strings.Fields(r.Read("launches")) }

// killServer returns once another has started. It does not ask the core to look, so the core must notice.
func (r *rig) killServer(id string) (replacement string) {
	r.t.Helper()
	before := len(r.launches())
	r.Signal(r.InstancePIDs()[id], syscall.SIGKILL)
	harness.Eventually(r.t, "a replacement for "+id, func() bool { return len(r.launches()) > before })
	return r.launches()[before]
}

func TestKilledServerIsReplacedWithoutAPoll(t *testing.T) {
	r := startServers(t)
	member, worker := r.core.Group("db").Instances[1], r.core.Group("web").Instances[0]

	r.killServer(worker.ID)
	heir := r.killServer(member.ID)

	instances := r.instances()
	r.awaitServing(instances)
	assert.Len(t, r.launches(), 8)
	assert.Len(t, r.InstancePIDs(), 6)
	i := slices.IndexFunc(instances, func(i fleet.InstanceStatus) bool { return i.Member == member.Member })
	assert.Equal(t, heir, instances[i].ID)
	assert.Equal(t, member.Port, instances[i].Port)
	assert.Equal(t, []string{member.ID, heir}, strings.Fields(r.Read("run/members/demo/db/"+member.Member+"/tenants")))
}

func TestServersOutliveTheCoreAndItsPlugin(t *testing.T) {
	for name, upset := range map[string]func(r *rig, plugin int){
		"core killed":  func(r *rig, _ int) { r.core.Kill() },
		"core stopped": func(r *rig, _ int) { assert.Zero(r.t, r.core.Stop().Code) },
		"core killed while its plugin is frozen": func(r *rig, plugin int) {
			r.Signal(plugin, syscall.SIGSTOP)
			r.core.Kill()
		},
		"plugin killed": func(r *rig, plugin int) { r.Signal(plugin, syscall.SIGKILL) },
		"plugin frozen": func(r *rig, plugin int) { r.Signal(plugin, syscall.SIGSTOP) },
	} {
		t.Run(name, func(t *testing.T) {
			r := startServers(t)
			instances, pids, plugin := r.instances(), r.InstancePIDs(), r.core.PluginPID("process.local")
			require.Len(t, pids, 6)

			upset(r, plugin)
			harness.Eventually(t, "the plugin to be gone", func() bool { return !r.Alive(plugin) })
			r.awaitServing(instances)

			if r.core.Exited() {
				r.core.Start()
			}
			assert.Equal(t, instances, r.instances())
			assert.Equal(t, pids, r.InstancePIDs())
			assert.Len(t, r.launches(), 6)

			// The new plugin is not the servers' parent, and must notice a death all the same.
			r.killServer(instances[0].ID)
			r.awaitServing(r.instances())
			assert.Len(t, r.launches(), 7)
		})
	}
}

func TestDestroyEndsTheProcesses(t *testing.T) {
	r := startServers(t)
	r.core.Must("destroy", "web", "--yes", "--wait")
	assert.Len(t, r.InstancePIDs(), 3)
	r.core.Must("destroy", "db", "--yes", "--wait")
	assert.Empty(t, r.InstancePIDs())
}
