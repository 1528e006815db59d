package placement_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// awaitProcesses waits until the group "web" is steady with so many real processes, and returns them.
func awaitProcesses(lab *harness.Lab, core *harness.Core, count int) (pids map[string]int) {
	core.Await("web", fmt.Sprint(count, " processes"), func(status fleet.GroupStatus) bool {
		pids = lab.InstancePIDs()
		return status.Phase == fleet.Steady && status.Desired == count && len(pids) == count
	})
	return pids
}

func awaitWarning(core *harness.Core, text string) {
	core.Await("web", "a warning of "+text, func(status fleet.GroupStatus) bool {
		return strings.Contains(strings.Join(status.Warnings, "\n"), text)
	})
}

func TestTheAutoscaleExampleFollowsItsBacklog(t *testing.T) {
	t.Parallel()
	lab := example(t, "autoscale")
	core := lab.Start("a")
	awaitProcesses(lab, core, 1)

	lab.Write("run/backlog", "40\n")
	awaitProcesses(lab, core, 4)
	assert.Contains(t, core.Must("status", "web"), "metric backlog is 40")
	assert.Contains(t, core.Must("events", "web"), "from 1 to 4")

	refusal := core.Run("scale", "web", "2")
	assert.Equal(t, 1, refusal.Code)
	assert.Contains(t, refusal.Stderr, "autoscaled between 1 and 5")
	core.Must("plan", "--detailed-exitcode")

	lab.Write("run/backlog", "900\n")
	awaitProcesses(lab, core, 5)
	awaitWarning(core, "above the autoscale maximum")

	// Demand falls, and a restart must not cut short the wait.
	lab.Write("run/backlog", "0\n")
	core.Kill()
	restarted := time.Now()
	core.Start()
	harness.Eventually(t, "the group to shrink", func() bool { return len(lab.InstancePIDs()) < 5 })
	assert.GreaterOrEqual(t, time.Since(restarted), 10*time.Second)
	awaitProcesses(lab, core, 1)
}
