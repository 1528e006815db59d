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

// fileProbe fails for an instance while a file is named after it, and for all while there is a file "cut-off".
const fileProbe = `health {
  command  = ["sh", "-c", "test ! -e cut-off -a ! -e $REMUDA_INSTANCE_ID"]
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

func TestNothingIsReplacedWhenEveryProbeFails(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) *site{
		"scaler": func(t *testing.T) *site { return scaler(t, 4, fileProbe) },
		"quorum": func(t *testing.T) *site { return quorum(t, fileProbe) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			old := s.verdict().IDs()
			reconnect := s.flag("cut-off")
			s.AwaitPhase(s.group, fleet.Blocked, "max_unhealthy")
			s.idle()
			assert.Contains(t, s.Must("status", s.group), "failing its health check")

			// A core that starts now has never seen these instances healthy.
			s.Restart()
			s.AwaitPhase(s.group, fleet.Blocked, "max_unhealthy")
			s.idle()

			reconnect()
			s.AwaitSteady(s.group)
			assert.Equal(t, old, s.verdict().IDs())
		})
	}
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
	assert.Contains(t, s.AwaitPhase("web", fleet.Converging, "keep dying young").Reason, "exit status 9")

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

func TestAQuorumWithoutAMajorityGetsItsDeadBackAndLosesNobody(t *testing.T) {
	t.Parallel()
	s := quorum(t, hooksAt(fleet.BeforeCreate))
	old := s.members()
	release := s.flag("hold-before_create")
	s.cloud.Hand("kill", old["a"])
	s.cloud.Hand("kill", old["b"])
	s.cloud.Hand("impair", old["c"])
	harness.Eventually(t, "both launches to begin together", func() bool { return len(s.hookRuns()) == 3+2 })
	s.AwaitPhase("db", fleet.Blocked, "no healthy majority")
	s.idle()

	// With a majority again, the member that is still ill can be repaired.
	release()
	s.AwaitSteady("db")
	steps := s.steps()[3:]
	require.Len(t, steps, 4)
	assert.ElementsMatch(t, []string{"+a", "+b"}, steps[:2])
	assert.Equal(t, []string{"-c", "+c"}, steps[2:])
	assert.False(t, s.entries("destroy")[0].Time.Before(s.entries("create")[4].RunningAt), "c went before a and b were healthy")
	s.check(quorumOfThree)
}

func TestOnlyForceReplacesAMemberThatTheMajorityNeeds(t *testing.T) {
	t.Parallel()
	s := quorum(t)
	old := s.members()
	s.Must("pause", "db")
	s.cloud.Hand("impair", old["a"])
	s.cloud.Hand("impair", old["b"])
	s.Await("db", "two ill members", func(status fleet.GroupStatus) bool { return status.Healthy == 1 })
	s.Must("resume", "db")
	s.Must("replace", "db", old["c"], "--yes")
	s.idle()
	assert.Equal(t, old, s.members())

	s.Must("replace", "db", old["a"], "--yes", "--force")
	s.AwaitSteady("db")
	assert.Equal(t, []string{"-a", "+a", "-b", "+b", "-c", "+c"}, s.steps()[3:])
	s.check(quorumOfThree)
}
