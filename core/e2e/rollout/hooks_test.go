package rollout_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestARetiringMembersHookKnowsItsInstancePeersAndValue(t *testing.T) {
	t.Parallel()
	s := newSite(t, "db", `
provider = instance.process.local
members  = { a = "rack-1", b = "rack-2", c = "rack-3" }
template { command = ["sleep", "600"] }
hook "before_destroy" { command = ["./hook.sh", "before_destroy", each.value] }
`).settled()
	instances := s.Group("db").Instances
	s.change(`, c = "rack-3"`, "").Must()

	a, b, c := instances[0], instances[1], instances[2]
	assert.Equal(t, []hookRun{{
		Point: fleet.BeforeDestroy, Note: "rack-3", Reason: "retire", Group: "db",
		Member: "c", ID: c.ID, Address: "127.0.0.1", Port: strconv.Itoa(c.Port),
		Peers: []peer{
			{Member: "a", ID: a.ID, Address: "127.0.0.1", Port: a.Port, Health: "healthy"},
			{Member: "b", ID: b.ID, Address: "127.0.0.1", Port: b.Port, Health: "healthy"},
		},
	}}, s.hookRuns())
}

func TestAFailingHookBlocksTheGroupAndIsRetried(t *testing.T) {
	t.Parallel()
	s := scaler(t, 2, drainHook)
	mend := s.flag("fail-before_destroy")
	exits(t, s.Spawn("scale", "web", "1", "--wait"), 1, "blocked", "before_destroy hook failed", "the balancer is away")
	harness.Eventually(t, "a retry", func() bool { return len(s.hookRuns()) > 1 })
	assert.Zero(t, s.verdict().Destroys)
	assert.Contains(t, s.Must("events", "web"), "output: the balancer is away")

	mend()
	s.AwaitSteady("web")
	assert.Equal(t, 1, s.verdict().Destroys)
}

func TestAHookThatTimesOutIsEndedWithItsChildren(t *testing.T) {
	t.Parallel()
	s := scaler(t, 1, `
hook "before_destroy" {
  command    = ["sh", "-c", "sleep 600 & echo $! >child; echo draining; wait"]
  timeout    = "3s"
  on_failure = "continue"
}`)
	s.Must("scale", "web", "0", "--wait")
	assert.Empty(t, s.verdict().Live)

	child, err := strconv.Atoi(strings.TrimSpace(s.lab.Read("child")))
	require.NoError(t, err)
	harness.Eventually(t, "the hook's child to end", func() bool { return !s.lab.Alive(child) })
	failures := slices.DeleteFunc(s.Events("web"), func(event fleet.Event) bool { return event.Type != "hook-failed" })
	require.Len(t, failures, 1)
	assert.Contains(t, failures[0].Message, "3s")
	assert.Contains(t, failures[0].Output, "draining")
}
