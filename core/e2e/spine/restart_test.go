package spine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestSecondCoreOnADataFolderIsRefused(t *testing.T) {
	r := startSteady(t, mock(), web(2))
	refused(t, r.Run("run", "--listen", "127.0.0.1:0", "--data-dir", r.core.DataDir), "already in use", `"a"`, "--data-dir")
	r.core.Must("scale", "web", "3", "--wait")
	r.expectOnly("web", 3)
}

func TestRestartWithAnOldFileUndoesNothing(t *testing.T) {
	r := startSteady(t, mock(), web(2, `update { max_surge = 1 }`))
	old := r.Read(file)
	r.Edit(file, `"v1"`, `"v2"`)
	r.Edit(file, "size = 2", "size = 4")
	// The core dies as soon as it has acknowledged the change.
	r.core.Must("apply", "--yes")
	r.core.Kill()

	r.Write(file, old+db)
	r.core.Start()
	r.core.AwaitSteady("web")
	r.core.AwaitSteady("db")
	r.core.AwaitLog("remuda apply")
	assert.Equal(t, map[string]int{"v2": 4}, images(r.judge().Group("web")))
	// One of the two new places is filled from v1, while v2 is on trial.
	r.expect("web", harness.Limits{MaxLive: 5, MinHealthy: 2}, 7, 3)
	r.expectOnly("db", 3)
}

func TestLostDataFolderHarmsNoInstance(t *testing.T) {
	r := startSteady(t, mock(), web(2), db)
	r.core.Must("scale", "web", "5", "--wait")
	r.core.Kill()
	require.NoError(t, os.RemoveAll(r.core.DataDir))
	r.core.Start()

	r.core.AwaitSteady("db")
	r.core.AwaitPhase("web", fleet.Blocked, "remuda apply")
	refused(t, r.core.Run("wait", "web"), "blocked")
	r.core.Restart()
	r.core.AwaitPhase("web", fleet.Blocked, "remuda apply")
	r.idle()
	r.expectOnly("web", 5)

	r.apply()
	r.expect("web", harness.Limits{MaxLive: 5, MinHealthy: 2}, 5, 3)
	r.expectOnly("db", 3)
}

func TestLostLedgerBlocksUntilAnApply(t *testing.T) {
	r := startSteady(t, mock(), web(3))
	harness.Eventually(t, "the state to hold the group", func() bool { return strings.Contains(r.core.Must("nodes"), r.live("web")[0]) })
	r.core.Stop()
	require.NoError(t, os.Remove(filepath.Join(r.core.DataDir, "ledger.db")))
	r.cloud.Hand("kill", r.live("web")[0])
	r.core.Start()

	r.core.AwaitPhase("web", fleet.Blocked, "ledger was lost")
	r.idle()
	r.expectOnly("web", 3)
	r.apply()
	r.expect("web", harness.Limits{MaxLive: 3}, 4, 0)
}

func TestWatchFollowsTheFile(t *testing.T) {
	r := prepare(t, mock(), web(1), db)
	r.core.Args = []string{"--watch"}
	r.core.Start()
	r.awaitSteady()
	r.Edit(file, "size = 1", "size = 2")
	r.awaitCreates("web", 2)

	r.Edit(file, "size = 2", "size = -2")
	r.awaitEvent("the saved file changes nothing")
	assert.Equal(t, 2, r.core.AwaitSteady("web").Desired)

	// A block that a save has lost destroys nothing.
	r.Write(file, mock()+web(3))
	r.awaitCreates("web", 3)
	r.core.AwaitSteady("db")

	r.core.Stop()
	r.Edit(file, "size = 3", "size = 4")
	r.core.Start()
	r.awaitSteady()
	r.expectOnly("web", 4)
	r.expectOnly("db", 3)
}
