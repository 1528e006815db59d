package acceptance

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// shortDeadline is missed by a broken image. A sound one is healthy at the first look after it boots.
const shortDeadline = `deadline = "5s"`

func TestAScalerThatNeverGetsHealthyIsReverted(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, update("max_surge = 1", shortDeadline))
		old := web.ids()
		cause := web.awaitRevert(web.change("v1", brokenImage))
		assert.Contains(t, cause, "not healthy within 5s")
		assert.Contains(t, cause, "impaired")

		web.awaitSteady()
		verdict := web.check(surgeOfOne(4))
		assert.Equal(t, old, verdict.IDs())
		assert.Equal(t, 5, verdict.Creates)
		assert.Contains(t, web.history()[1].Failure, "impaired")

		// The file still names the broken image.
		s.restart()
		web.awaitSteady()
		assert.Equal(t, 5, web.verdict().Creates)
	})
}

func TestABadTemplateTouchesOneMember(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(update(shortDeadline))
		cause := db.awaitRevert(db.change("v1", brokenImage))
		assert.Contains(t, cause, "not healthy within 5s")
		assert.Contains(t, cause, "impaired")

		db.awaitSteady()
		assert.Equal(t, []string{"-a", "+a", "-a", "+a"}, db.steps()[3:])
		assert.Equal(t, map[string]int{"v1": 3}, db.images())
		db.check(quorumOfThree)
	})
}

func TestWithoutAutoRevertARolloutHaltsUntilItIsMended(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(3, update("auto_revert = false", shortDeadline))
		old := web.ids()
		web.change("v1", brokenImage)
		reason := web.awaitPhase(fleet.Blocked, "halted").Reason
		assert.Contains(t, reason, "impaired")
		assert.Contains(t, reason, "remuda rollout undo web")

		s.failOver()
		assert.Equal(t, 2, web.awaitPhase(fleet.Blocked, "halted").Revision)
		time.Sleep(time.Minute)
		assert.Subset(t, web.ids(), old)
		assert.Equal(t, 4, web.verdict().Creates)

		web.finish(web.change(brokenImage, "v2"))
		assert.Equal(t, map[string]int{"v2": 3}, web.images())
		web.check(surgeOfOne(3))
	})
}

func TestHistoryKeepsTheLastTenRevisions(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(1)
		for version := 1; version < 13; version++ {
			web.finish(web.change(fmt.Sprint("v", version), fmt.Sprint("v", version+1)))
		}
		history := web.history()
		require.Len(t, history, 10)
		assert.Equal(t, 4, history[0].Number)
		assert.True(t, history[9].Current)

		_, err := web.try(fleet.Command{Verb: fleet.VerbUndo, Revision: 3})
		assert.ErrorContains(t, err, "remuda rollout history web")
		web.finish(web.command(fleet.Command{Verb: fleet.VerbUndo, Revision: 4}))
		assert.Equal(t, map[string]int{"v4": 1}, web.images())
	})
}

func TestUndoSkipsARevisionThatFailed(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(2, update(shortDeadline))
		_, err := web.try(fleet.Command{Verb: fleet.VerbUndo})
		assert.ErrorContains(t, err, "earlier revision")
		web.awaitRevert(web.change("v1", brokenImage))
		web.finish(web.change(brokenImage, "v2"))

		web.finish(web.do(fleet.VerbUndo))
		assert.Equal(t, map[string]int{"v1": 2}, web.images())
		web.check(surgeOfOne(2))
		plan := s.plan()
		assert.True(t, plan.Changed)
		assert.Equal(t, []fleet.Difference{{Path: "template.image", Old: `"v1"`, New: `"v2"`}}, plan.Groups[0].Diff)
	})
}
