package observe_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/builtin"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/internal/testkit/testbin"
	"github.com/remuda/remuda/sdk/state"
)

// liveIDs returns the machines of web, by the provider's record.
func liveIDs(lab *harness.Lab) []string {
	return lab.Cloud("cloud").Judge("demo").Group("web").IDs()
}

// replaceOne kills an instance of web, and makes sure that DNS and the API have its successor in its place.
func replaceOne(t *testing.T, lab *harness.Lab, core *harness.Core) {
	t.Helper()
	dead := core.Group("web").Instances[0]
	lab.Cloud("cloud").Hand("kill", dead.ID)
	core.Await("web", "a successor", func(g fleet.GroupStatus) bool { return g.Phase == fleet.Steady && g.Instances[0].ID != dead.ID })

	answer := dig(t, lab, core, "web.demo.remuda")
	assert.Len(t, answer, 3)
	assert.NotContains(t, answer, dead.Address)
	var ids []string
	nodes, err := core.API.GroupNodes(t.Context(), "web")
	require.NoError(t, err)
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	assert.ElementsMatch(t, liveIDs(lab), ids)
}

// awaitStored waits until a copy of the state file has a record of each live machine, and of no other.
func awaitStored(t *testing.T, lab *harness.Lab, core *harness.Core, live int) {
	t.Helper()
	dir := t.TempDir()
	folder, err := builtin.Lock(dir, "copy")
	require.NoError(t, err)
	defer folder.Close()
	want := liveIDs(lab)
	harness.Eventually(t, "the state file to be whole", func() bool {
		content, err := os.ReadFile(filepath.Join(core.DataDir, "state.db"))
		if err != nil {
			return false
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, "state.db"), content, 0o600))
		copied, err := folder.OpenState(hclog.NewNullLogger())
		require.NoError(t, err)
		defer copied.Close()
		snapshot, err := copied.Snapshot(t.Context(), "node/")
		require.NoError(t, err)
		stored := lo.Map(snapshot.Records, func(r state.Record, _ int) string { return strings.TrimPrefix(r.Key, "node/web/mock.lab/") })
		return len(stored) == live && lo.Every(stored, want)
	})
}

func TestAnswersStayTrueWhileTheStateFileCannotGrow(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig")
	lab, core := startMock(t, "", mockGroup("web", "size = 3"), mockGroup("batch", "size = 0"))
	core.AwaitSteady("web")
	// This leaves room for the ledger, but not for the nodes of a large group.
	var before unix.Rlimit
	require.NoError(t, unix.Prlimit(core.PID(), unix.RLIMIT_FSIZE, nil, &before))
	require.NoError(t, unix.Prlimit(core.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: before.Max}, nil))
	core.Must("scale", "batch", "4000", "--wait")
	harness.Eventually(t, "the status to give the problem", func() bool { return core.Status().Problem != "" })

	replaceOne(t, lab, core)
	assert.Contains(t, core.Must("status"), "file too large")
	assert.Regexp(t, `state +builtin .*file too large`, core.Must("cluster"))
	assert.Contains(t, get(t, core, "/metrics"), "remuda_state_up 0\n")

	require.NoError(t, unix.Prlimit(core.PID(), unix.RLIMIT_FSIZE, &before, nil))
	harness.Eventually(t, "the problem to end", func() bool { return core.Status().Problem == "" })
	assert.Contains(t, get(t, core, "/metrics"), "remuda_state_up 1\n")
	awaitStored(t, lab, core, 4003)
}

func TestATruncatedStateFileIsRebuilt(t *testing.T) {
	t.Parallel()
	testbin.Need(t, "dig")
	lab, core := startMock(t, "", mockGroup("web", "size = 3"))
	core.AwaitSteady("web")
	require.NoError(t, os.Truncate(filepath.Join(core.DataDir, "state.db"), 0))

	replaceOne(t, lab, core)
	awaitStored(t, lab, core, 3)
	harness.Eventually(t, "the problem to end", func() bool { return core.Status().Problem == "" })
	assert.Regexp(t, `remuda_state_failures_total [1-9]`, get(t, core, "/metrics"))
	assert.Contains(t, core.Log(), "setting the state file aside")
	assert.Contains(t, core.Must("events"), "create web")
}
