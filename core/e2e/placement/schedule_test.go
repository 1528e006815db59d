package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
)

// daily returns a cron that starts every day at this time's hour and minute.
func daily(at time.Time) string { return fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour()) }

func TestTheScheduleExampleFollowsItsSchedules(t *testing.T) {
	t.Parallel()
	lab := example(t, "schedule")
	// Its window is held open and then moved away, since the real one may be half a minute off.
	lab.Edit("main.hcl", `duration = "30s"`, `duration = "2m"`)
	core := lab.Start("a")
	desktops := func() harness.GroupVerdict { return lab.Cloud("run").Judge("office").Group("desktops") }
	harness.Eventually(t, "the schedule to begin", func() bool { return len(desktops().Live) == 12 })
	core.AwaitSteady("desktops")
	assert.Contains(t, core.Must("status", "desktops"), "schedule demo sets a minimum of 12")

	lab.Edit("main.hcl", "* * * * *", daily(time.Now().UTC().Add(12*time.Hour)))
	core.Must("apply", "--yes")
	// It may be office hours.
	harness.Eventually(t, "the schedule to end", func() bool { return len(desktops().Live) <= 10 })
	assert.Equal(t, 12, desktops().PeakLive)
}
