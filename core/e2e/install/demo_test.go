package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
)

func demo(t *testing.T, lab *harness.Lab) *harness.Process {
	return lab.Spawn(harness.Command{Program: filepath.Join(testbin.Root(t), "scripts", "demo.sh"), Env: []string{
		"DEMO_BIN=" + filepath.Dir(testbin.Build(t, "core/cmd/remuda")), "DEMO_LISTEN=127.0.0.1:0",
		"REMUDA_DATA_DIR=" + lab.Path(".remuda"), fmt.Sprintf("REMUDA_VAR_base_port=%d", harness.FreePorts(t, 3)),
	}})
}

func TestTheDemoServesAndCleansUpOnInterrupt(t *testing.T) {
	t.Parallel()
	lab := harness.New(t)
	script := demo(t, lab)
	harness.Eventually(t, "the demo to say what to try", func() bool {
		require.False(t, script.Exited(), script.Stdout()+script.Stderr())
		return strings.Contains(script.Stdout(), "Ctrl-C")
	})
	var nodes []fleet.Node
	lab.Spawn(harness.Command{Args: []string{"nodes", "--json"}}).Decode(&nodes)
	groups := map[string]int{}
	for _, node := range nodes {
		require.Contains(t, greeting(t, node), node.ID)
		groups[node.Group]++
	}
	require.Equal(t, map[string]int{"web": 3, "db": 3}, groups)
	servers := lab.InstancePIDs()
	require.Len(t, servers, 6)

	script.Signal(syscall.SIGINT)
	script.Must()
	for id, pid := range servers {
		require.False(t, lab.Alive(pid), id)
	}
	require.NoDirExists(t, lab.Path(".remuda"))
}

func TestTheDemoLeavesAnotherCoresDataAlone(t *testing.T) {
	t.Parallel()
	lab := harness.New(t)
	lab.Write(".remuda/ledger.db", "precious")
	result := demo(t, lab).Wait()
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "not the demo's")
	entries, err := os.ReadDir(lab.Path(".remuda"))
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
