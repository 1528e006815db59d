package rollout_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// fileProbe fails for an instance while a file is named after it.
const fileProbe = `health {
  command  = ["sh", "-c", "test ! -e $REMUDA_INSTANCE_ID"]
  interval = "300ms"
  timeout  = "30s"
  failures = 3
  grace    = "1s"
}`

func TestAnUnhealthyInstanceIsReplaced(t *testing.T) {
	t.Parallel()
	s := scaler(t, 4, fileProbe)
	old := s.verdict().IDs()
	s.flag(old[0])
	s.cloud.Hand("impair", old[1])
	harness.Eventually(t, "two repairs", func() bool { return s.verdict().Creates == 6 })

	s.AwaitSteady("web")
	verdict := s.check(harness.Limits{MaxLive: 4})
	assert.Equal(t, old[2:], verdict.IDs()[:2])
	assert.Equal(t, 2, verdict.Destroys)
}

func TestACrashLoopSlowsDownUntilItIsMended(t *testing.T) {
	t.Parallel()
	s := newSite(t, "web", `
provider = instance.process.local
size     = 1
template { command = ["sh", "-c", "mkdir -p starts/$REMUDA_INSTANCE_ID; exit 9"] }
`)
	s.Start()
	var starts []time.Time
	harness.Eventually(t, "eight starts", func() bool { starts = startTimes(t, s.lab.Path("starts")); return len(starts) >= 8 })
	assert.Greater(t, starts[7].Sub(starts[6]), 2*time.Second)
	assert.Contains(t, s.AwaitPhase("web", fleet.Blocked, "no instance has become healthy").Reason, "exit status 9")

	s.change("exit 9", "exec sleep 600").Must()
	assert.Len(t, s.lab.InstancePIDs(), 1)
}

// startTimes returns when each entry of a folder was made, in order.
func startTimes(t *testing.T, dir string) []time.Time {
	entries, _ := os.ReadDir(dir) // the first start makes it
	times := make([]time.Time, len(entries))
	for i, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		times[i] = info.ModTime()
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}
