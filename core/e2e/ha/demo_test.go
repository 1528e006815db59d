package ha_test

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/pgtest"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func TestDemo(t *testing.T) { onEachElector(t, testDemo) }

func testDemo(t *testing.T, elector string) {
	buildPlugins(t)
	if elector == onPostgres {
		testbin.Need(t, pgtest.Bin+"postgres")
	}
	lab, root := harness.New(t), testbin.Root(t)
	demo := lab.Spawn(harness.Command{Program: filepath.Join(root, "scripts", "demo-ha.sh"), Env: []string{
		"DEMO_BIN=" + filepath.Dir(testbin.Etcd(t)), "DEMO_PORT=" + strconv.Itoa(harness.FreePorts(t, 8)), "REMUDA_DATA_DIR=" + lab.Path("demo"),
		"DEMO_ELECTOR=" + elector,
	}})
	harness.Eventually(t, "the demo to start", func() bool {
		require.False(t, demo.Exited(), demo.Stderr())
		return strings.Contains(demo.Stdout(), "Ctrl-C")
	})
	ask := func(core string, args ...string) *harness.Process {
		return lab.Spawn(harness.Command{Args: args, Env: []string{"REMUDA_DATA_DIR=demo/" + core}})
	}
	pid := func(name string) int {
		pid, _ := strconv.Atoi(strings.TrimSpace(lab.Read("demo/" + name + ".pid"))) // it is empty while being written
		return pid
	}
	var status fleet.ClusterStatus
	ask("a", "status", "--json").Decode(&status)
	other := map[bool]string{true: "b", false: "a"}[status.Leader == "a"]
	before, killed := lab.InstancePIDs(), pid(status.Leader)
	require.Len(t, before, 3)

	suggested := regexp.MustCompile(`remuda (apply .*--yes);`).FindStringSubmatch(demo.Stdout())
	require.NotNil(t, suggested)
	applied := ask(other, strings.Fields(strings.ReplaceAll(suggested[1], "examples/", root+"/examples/"))...).Wait()
	require.Zero(t, applied.Code, applied)
	assert.NotContains(t, applied.Stderr, "differs", "a user's terminal lacks the script's variables")
	lab.Signal(killed, syscall.SIGKILL)
	ask(other, "wait").Must()
	after := lab.InstancePIDs()
	require.Len(t, after, 3)
	for id := range after {
		assert.NotContains(t, before, id)
	}
	harness.Eventually(t, "the killed core to come back", func() bool { return lab.Alive(pid(status.Leader)) })

	started := append(slices.Collect(maps.Values(after)), pid("a"), pid("b"), pid("c"), pid(elector))
	lab.Signal(pid(elector), syscall.SIGSTOP)
	lab.Signal(pid(other), syscall.SIGKILL)
	demo.Signal(syscall.SIGINT)
	demo.Must()
	for _, pid := range started {
		assert.False(t, lab.Alive(pid), "process %d is left", pid)
	}
	assert.NoDirExists(t, lab.Path("demo"))
}
