package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// daily returns a cron that starts every day at this time's hour and minute.
func daily(at time.Time) string { return fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour()) }

const shifts = `
cluster "demo" {}

instance "mock" "lab" {
  dir = "cloud"
}

group "desktops" {
  provider = instance.mock.lab
  template { image = "v1" }

  autoscale {
    min            = 1
    max            = 9
    interval       = "100ms"
    scale_in_after = "500ms"

    dynamic "schedule" {
      for_each = {
        over  = { cron = %q, min = 8 }
        now   = { cron = %q, min = 3 }
        later = { cron = %q, min = 9 }
      }
      labels = [schedule.key]

      content {
        cron     = schedule.value.cron
        duration = "1h"
        timezone = "Asia/Kathmandu"
        min      = schedule.value.min
      }
    }
  }
}
`

func TestAScheduleHoldsAcrossARestart(t *testing.T) {
	t.Parallel()
	now := time.Now().In(time.FixedZone("Kathmandu", (5*60+45)*60))
	lab := harness.New(t)
	lab.Write("main.hcl", fmt.Sprintf(shifts, daily(now.Add(-2*time.Hour)), daily(now.Add(-20*time.Minute)), daily(now.Add(time.Hour))))
	core, cloud := lab.Start("a"), lab.Cloud("cloud")
	scheduled := func(status fleet.GroupStatus) bool { return status.Phase == fleet.Steady && status.Desired == 3 }
	core.Await("desktops", "its schedule", scheduled)
	old := cloud.Judge("demo").Group("desktops").IDs()
	require.Len(t, old, 3)

	core.Kill()
	cloud.Hand("kill", old[0])
	core.Start()
	core.AwaitSteady("desktops")
	throughout(t, 3*time.Second, func() { require.Zero(t, cloud.Judge("demo").Group("desktops").Destroys) })
	verdict := cloud.Judge("demo").Check(t, "desktops", harness.Limits{MaxLive: 3})
	assert.Len(t, verdict.Live, 3)
	assert.Equal(t, 4, verdict.Creates)
	assert.Contains(t, core.Must("status", "desktops"), "schedule now sets a minimum of 3")
}

func TestTheScheduleExampleGrowsAndShrinksWithinAMinute(t *testing.T) {
	t.Parallel()
	lab := example(t, "schedule")
	lab.Start("a")
	desktops := func() harness.GroupVerdict { return lab.Cloud("run").Judge("office").Group("desktops") }
	harness.Eventually(t, "the schedule to begin", func() bool { return len(desktops().Live) == 12 })
	// It may be office hours.
	harness.Eventually(t, "the schedule to end", func() bool { return len(desktops().Live) <= 10 })
	assert.Equal(t, 12, desktops().PeakLive)
}
