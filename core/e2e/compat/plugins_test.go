//go:build compat

package compat_test

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

const helloGroup = `
provider = instance.process.local
size     = 2

template {
  command = ["remuda-hello", "--listen", "$(REMUDA_ADDRESS):$(REMUDA_PORT)"]
  env     = { VERSION = "v1" }
}

health {
  http     = "/healthz"
  interval = "200ms"
  failures = 25
}`

// requirePluginsFrom asks the system which programs a core's plugins are.
func (c *core) requirePluginsFrom(b build) {
	t := c.site.t
	t.Helper()
	for _, name := range []string{"mock.lab", "process.local", "etcd", "gossip"} {
		program, err := exec.Command("ps", "-ww", "-o", "args=", "-p", strconv.Itoa(c.PluginPID(name))).Output()
		require.NoError(t, err)
		require.Equal(t, string(b), filepath.Dir(strings.TrimSpace(string(program))), "plugin %s of core %s", name, c.Name)
	}
}

func TestReleasedPlugins(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Write("process.hcl", `instance "process" "local" { dir = "run" }`)
	s.group("hello", helloGroup)
	s.group("db", quorum())
	a, b := s.core("a", "--plugin-dir", string(s.released)), s.core("b", "--plugin-dir", string(s.released))
	s.share(a, b)
	a.lead(s.today).requirePluginsFrom(s.released)
	b.start(s.today).requirePluginsFrom(s.released)
	a.AwaitSteady("db")
	a.AwaitSteady("hello")
	first := s.InstancePIDs()

	// The follower forwards the change, and reads its result from gossip.
	b.Await("hello", "to be known", func(status fleet.GroupStatus) bool { return status.Healthy == 2 })
	b.apply("hello", "v1", "v2", "--wait")
	second := s.InstancePIDs()
	require.Len(t, second, 2)
	for id := range first {
		assert.NotContains(t, second, id)
	}

	b.apply("db", "v1", "v2")
	a.Kill()
	b.AwaitSteady("db")
	s.cloud.Hand("kill", s.live("db")[0])
	victim := slices.Sorted(maps.Keys(second))[0]
	s.Signal(second[victim], syscall.SIGKILL)
	harness.Eventually(t, "both repairs", func() bool {
		pids := s.InstancePIDs()
		return len(s.live("db")) == 3 && len(pids) == 2 && pids[victim] == 0
	})
	b.AwaitSteady("hello")
	repaired := s.InstancePIDs()

	// Today's plugins then take over what the released ones stored.
	b.stop()
	b.Args = nil
	b.lead(s.today).requirePluginsFrom(s.today)
	b.AwaitSteady("hello")
	b.AwaitSteady("db")
	assert.Equal(t, repaired, s.InstancePIDs())
	assert.Len(t, b.history("hello"), 2)
	s.expect("db", outcome{7, 3, images{"v2": 3}, harness.Limits{MaxLive: 3, MinHealthy: 2}})
}

func TestWhatReleasedPluginsCannotDoIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.group("web", scaler(2))
	a := s.core("a", "--plugin-dir", string(s.released)).lead(s.today)
	a.AwaitSteady("web")
	refused := func(result harness.Result, says ...string) {
		t.Helper()
		require.Equal(t, 1, result.Code, "%s", result)
		for _, text := range says {
			assert.Contains(t, result.Stderr, text)
		}
	}

	for block, deed := range map[string]string{"warm_pool { size = 1 }": "stop and start", "repair { reboots = 1 }": "reboot"} {
		s.group("web", scaler(2, block))
		says := []string{"web.hcl:5:", "instance.mock.lab cannot " + deed + " instances"}
		refused(s.Run("validate", "--plugin-dir", string(s.released)), says...)
		refused(a.Run("apply", "--yes"), says...)
	}
	id := s.live("web")[0]
	refused(a.Run("reboot", "web", id), "cannot reboot")
	refused(a.Run("logs", "web", id), "cannot read logs")

	a.Must("standby", "enter", "web", id, "--wait")
	s.expect("web", outcome{3, 0, images{"v1": 3}, harness.Limits{MaxLive: 3}})
}
