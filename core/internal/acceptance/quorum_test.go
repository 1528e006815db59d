package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestOnlyChangedMembersRoll(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, block(`group "db"`, "provider = instance.mock.lab",
			`members = { a = "v1", b = "v1", c = "v1" }`, "template { image = each.value }"))
		db := s.db()
		db.finish(db.change(`b = "v1"`, `b = "v2"`))
		assert.Equal(t, []string{"-b", "+b"}, db.steps()[3:])
		assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, db.images())
	})
}

func TestAnUnhealthyMemberRollsFirst(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		db.do(fleet.VerbPause)
		s.cloud.impair(db.members()["c"])
		db.await("an ill member", func(status fleet.GroupStatus) bool { return status.Healthy == 2 })
		db.change("v1", "v2")
		db.finish(db.do(fleet.VerbResume))

		assert.Equal(t, []string{"-c", "+c", "-a", "+a", "-b", "+b"}, db.steps()[3:])
		db.check(quorumOfThree)
	})
}

func TestADeathDuringADrainStopsTheDestroy(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(everyHook)
		old := db.members()
		rollout := db.rollUntilDrain()
		require.Equal(t, "a", rollout.draining.Member)

		relaunch := s.commands.hold(fleet.BeforeCreate)
		s.cloud.kill(old["b"])
		time.Sleep(time.Millisecond)
		rollout.release()
		s.eventually("a to be put back in service", func() bool {
			runs := s.hookRuns(fleet.AfterHealthy)
			return len(runs) > 3 && runs[3].ID == old["a"]
		})
		s.idle(10 * time.Second)
		assert.Equal(t, map[string]string{"a": old["a"], "c": old["c"]}, db.members())

		relaunch()
		db.finish(rollout.change)
		assert.Equal(t, map[string]int{"v2": 3}, db.images())
		db.check(quorumOfThree)
	})
}

func TestJoinsComeBeforeRetirementsInNameOrder(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(everyHook)
		kept := db.members()["c"]
		db.finish(db.change(threeMembers, `members = ["e", "c", "d"]`))

		assert.Equal(t, []string{"+d", "+e", "-a", "-b"}, db.steps()[3:])
		assert.Equal(t, []string{
			"before_create d join", "after_healthy d join",
			"before_create e join", "after_healthy e join",
			"before_destroy a retire", "after_destroy a retire",
			"before_destroy b retire", "after_destroy b retire",
		}, s.hookStory()[6:])
		assert.Equal(t, kept, db.members()["c"])
		db.expect(harness.Limits{MaxLive: 5, MinHealthy: 3}, 5, 2)
	})
}

func TestAQuorumWithoutAMajorityGetsItsDeadBackAndLosesNobody(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(hooksAt(fleet.BeforeCreate))
		old := db.members()
		release := s.commands.hold(fleet.BeforeCreate)
		s.cloud.kill(old["a"], old["b"])
		s.cloud.impair(old["c"])
		s.eventually("both launches to begin together", func() bool { return len(s.hookRuns()) == 3+2 })
		db.awaitPhase(fleet.Blocked, "no healthy majority")
		s.idle(10 * time.Second)

		// With a majority again, the member that is still ill can be repaired.
		release()
		db.awaitSteady()
		steps := db.steps()[3:]
		require.Len(t, steps, 4)
		assert.ElementsMatch(t, []string{"+a", "+b"}, steps[:2])
		assert.Equal(t, []string{"-c", "+c"}, steps[2:])
		assert.False(t, s.entries("destroy")[0].Time.Before(s.entries("create")[4].RunningAt), "c went before a and b were healthy")
		db.check(quorumOfThree)
	})
}

func TestOnlyForceReplacesAMemberThatTheMajorityNeeds(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		old := db.members()
		db.do(fleet.VerbPause)
		s.cloud.impair(old["a"], old["b"])
		db.await("two ill members", func(status fleet.GroupStatus) bool { return status.Healthy == 1 })
		db.do(fleet.VerbResume)
		db.doTo(fleet.VerbReplace, old["c"])
		s.idle(time.Minute)
		assert.Equal(t, old, db.members())

		db.command(fleet.Command{Verb: fleet.VerbReplace, Instance: old["a"], Force: true})
		db.awaitSteady()
		assert.Equal(t, []string{"-a", "+a", "-b", "+b", "-c", "+c"}, db.steps()[3:])
		db.check(quorumOfThree)
	})
}
