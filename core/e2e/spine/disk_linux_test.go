package spine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// fillDisk makes every write of the core to a file fail, until free is called. Its plugin is not affected.
func (r *rig) fillDisk() (free func()) {
	var before unix.Rlimit
	require.NoError(r.t, unix.Prlimit(r.core.PID(), unix.RLIMIT_FSIZE, nil, &before))
	require.NoError(r.t, unix.Prlimit(r.core.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Max: before.Max}, nil))
	return func() { require.NoError(r.t, unix.Prlimit(r.core.PID(), unix.RLIMIT_FSIZE, &before, nil)) }
}

func TestNoProviderCallFollowsAFailedLedgerWrite(t *testing.T) {
	r := startSteady(t, mock(), web(3))
	free := r.fillDisk()
	r.cloud.Hand("kill", r.live("web")[0])
	r.core.AwaitLog("file too large")

	harness.Eventually(t, "the status to give the cause", func() bool {
		problem := r.core.Status().Problem
		return problem != "" && !strings.HasPrefix(problem, "the state provider") // the state may be the first to fail
	})
	assert.Contains(t, r.core.Status().Problem, "file too large")
	assert.NotEqual(t, fleet.Steady, r.core.Group("web").Phase)
	refused(t, r.core.Run("scale", "web", "9"))
	assert.Equal(t, 1, r.judge().Calls["Create"])

	free()
	r.awaitSteady()
	r.expect("web", harness.Limits{MaxLive: 3}, 4, 0)
}
