package rollout_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestOnlyChangedMembersRoll(t *testing.T) {
	t.Parallel()
	s := newSite(t, "db", `
provider = instance.mock.lab
members  = { a = "v1", b = "v1", c = "v1" }
template { image = each.value }
`).settled()
	s.change(`b = "v1"`, `b = "v2"`).Must()
	assert.Equal(t, []string{"-b", "+b"}, s.steps()[3:])
	assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, s.images())
}

func TestAnUnhealthyMemberRollsFirst(t *testing.T) {
	t.Parallel()
	s := quorum(t)
	s.Must("pause", "db")
	s.cloud.Hand("impair", s.members()["c"])
	s.Await("db", "an ill member", func(status fleet.GroupStatus) bool { return status.Healthy == 2 })
	s.lab.Edit("group.hcl", "v1", "v2")
	s.Must("apply", "--yes")
	s.Must("resume", "db", "--wait")

	assert.Equal(t, []string{"-c", "+c", "-a", "+a", "-b", "+b"}, s.steps()[3:])
	s.check(quorumOfThree)
}

func TestADeathDuringADrainStopsTheDestroy(t *testing.T) {
	t.Parallel()
	s := quorum(t, everyHook)
	old := s.members()
	rollout := s.rollUntilDrain()
	require.Equal(t, "a", rollout.draining.Member)

	relaunch := s.flag("hold-before_create")
	s.cloud.Hand("kill", old["b"])
	rollout.release()
	harness.Eventually(t, "a to be put back in service", func() bool {
		runs := s.hookRuns(fleet.AfterHealthy)
		return len(runs) > 3 && runs[3].ID == old["a"]
	})
	s.idle()
	assert.Equal(t, map[string]string{"a": old["a"], "c": old["c"]}, s.members())

	relaunch()
	rollout.apply.Must()
	assert.Equal(t, map[string]int{"v2": 3}, s.images())
	s.check(quorumOfThree)
}

func TestJoinsComeBeforeRetirementsInNameOrder(t *testing.T) {
	t.Parallel()
	s := quorum(t, everyHook)
	s.change(threeMembers, `members = ["e", "c", "d"]`).Must()

	assert.Equal(t, []string{"+d", "+e", "-a", "-b"}, s.steps()[3:])
	assert.Equal(t, []string{
		"before_create d join", "after_healthy d join",
		"before_create e join", "after_healthy e join",
		"before_destroy a retire", "after_destroy a retire",
		"before_destroy b retire", "after_destroy b retire",
	}, s.hookStory()[6:])
	s.check(harness.Limits{MaxLive: 5, MinHealthy: 3})
}

func TestAMemberKeepsItsDataUntilItRetires(t *testing.T) {
	t.Parallel()
	s := newSite(t, "db", threeMembers+`
provider = instance.process.local
template { command = ["sh", "-c", "echo v1 >>$REMUDA_INSTANCE_DIR/lives; exec sleep 600"] }
`).settled()
	lives := func(path string, want ...string) {
		t.Helper()
		harness.Eventually(t, path+" to have a new life", func() bool { return len(strings.Fields(s.lab.Read(path))) >= len(want) })
		assert.Equal(t, want, strings.Fields(s.lab.Read(path)))
	}
	s.change("v1", "v2").Must()
	lives("run/members/demo/db/c/lives", "v1", "v2")

	s.change(`"b", "c"]`, `"b"]`).Must()
	s.change(`"b"]`, `"b", "c"]`).Must()
	lives("run/members/demo/db/c/lives", "v2")

	setAside, err := filepath.Glob(s.lab.Path("run/retired/demo/db/c-*"))
	require.NoError(t, err)
	require.Len(t, setAside, 1)
	lives("run/retired/demo/db/"+filepath.Base(setAside[0])+"/lives", "v1", "v2")
}
