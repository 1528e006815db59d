package acceptance

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestHooksAreToldWhyTheyRun(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, groupBlock("db", `members = ["a"]`, everyHook))
		db := s.db()
		db.finish(db.change("v1", "v2"))
		db.do(fleet.VerbDestroy)
		db.awaitGone()

		assert.Equal(t, []string{
			"before_create a bootstrap", "after_healthy a bootstrap",
			"before_destroy a replace", "after_destroy a replace",
			"before_create a replace", "after_healthy a replace",
			"before_destroy a destroy", "after_destroy a destroy",
		}, s.hookStory())
	})
}

func TestAMemberIsJoiningUntilItIsFirstHealthy(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(hooksAt(fleet.BeforeCreate, fleet.AfterHealthy), probed)
		s.cloud.script(func(f *faults) { f.mute = func(launch) bool { return true } })
		join := db.change(`"c"]`, `"c", "d"]`)
		db.awaitCreates(4)
		s.cloud.kill(db.members()["d"])
		db.awaitCreates(5)
		s.cloud.revive(db.members()["d"])
		db.finish(join)

		assert.Equal(t, []string{"before_create d join", "before_create d join", "after_healthy d join"}, s.hookStory()[6:])
	})
}

func TestDestroyHooksRunForDeadInstances(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(3, hooksAt(fleet.BeforeDestroy, fleet.AfterDestroy))
		old := web.verdict().Live
		s.cloud.kill(old[0].ID)
		s.cloud.stop(old[1].ID)
		web.awaitCreates(5)
		web.awaitSteady()

		// This one dies unseen.
		s.crash()
		s.cloud.kill(old[2].ID)
		s.start()
		web.awaitSteady()

		var want []hookRun
		for _, dead := range old {
			for _, point := range []fleet.HookPoint{fleet.BeforeDestroy, fleet.AfterDestroy} {
				want = append(want, hookRun{Point: point, Reason: "replace", Group: "web", ID: dead.ID, Address: dead.Address, Peers: "[]"})
			}
		}
		assert.ElementsMatch(t, want, s.hookRuns())
	})
}
