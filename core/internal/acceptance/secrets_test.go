package acceptance

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// These tests are of the secrets in old revisions: going back to them, and being rid of them.

// withPassword gives a group a password that changes with its image.
func withPassword(groupBlock string) string {
	return strings.Replace(groupBlock, `template { image = "v1" }`, block("template", `image = "v1"`, `user_data = "sesame-v1"`), 1)
}

// passwords returns those that the ledger holds.
func (s *site) passwords() []string {
	s.t.Helper()
	export, err := s.core.Export(s.t.Context(), false)
	require.NoError(s.t, err)
	return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`sesame-\w+`).FindAllString(string(export), -1))))
}

// expectPasswords leaves time for more to be dropped than should be.
func (s *site) expectPasswords(images ...string) {
	s.t.Helper()
	time.Sleep(3 * time.Second)
	var want []string
	for _, image := range images {
		want = append(want, "sesame-"+image)
	}
	assert.ElementsMatch(s.t, want, s.passwords())
}

func TestAPruneInMidRolloutKeepsWhatInstancesAndARevertNeed(t *testing.T) {
	forEach(t, bothKinds(update("canary = 1", shortDeadline), drainHook), func(t *testing.T, s *site, groupBlock string) {
		g := s.only(withPassword(groupBlock))
		g.change("v1", "v2")
		g.awaitCanary()
		g.finish(g.do(fleet.VerbPromote))
		g.change("v2", "v3")
		g.awaitCanary()
		g.do(fleet.VerbPrune)
		s.expectPasswords("v2", "v3")

		// The canary's revision is now neither the target nor the stable one.
		change := g.change("v3", brokenImage)
		g.do(fleet.VerbPrune)
		s.failOver()
		g.awaitRevert(change)
		g.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 3}, g.images())
		s.expectPasswords("v2", brokenImage)
		limits := map[string]harness.Limits{"web": surgeOfOne(3), "db": quorumOfThree}[g.name]
		assert.GreaterOrEqual(t, len(s.hookRuns(fleet.BeforeDestroy)), g.check(limits).Destroys-g.createsOf(brokenImage))

		g.do(fleet.VerbPrune)
		s.expectPasswords("v2")
		_, err := g.try(fleet.Command{Verb: fleet.VerbUndo})
		assert.ErrorIs(t, err, fleet.ErrNotFound)
		g.change(brokenImage, "v1")
		assert.Equal(t, 5, g.awaitCanary().Revision, "no number is used twice")
	})
}

func TestAPruneWaitsForAnInstanceOnStandby(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.live(slowBoot(), withPassword(scaler(2, probed, everyHook)))
		aside := web.ids()[0]
		web.setAside(aside)
		web.finish(web.change("v1", "v2"))
		web.finish(web.change("v2", "v3"))
		web.do(fleet.VerbPrune)
		s.expectPasswords("v1", "v3")

		web.finish(web.scale(0))
		s.failOver()
		web.finish(web.scale(2))
		s.expectPasswords("v1", "v3")

		web.finish(web.doTo(fleet.VerbExitStandby, aside))
		assert.Equal(t, map[string]int{"v3": 2}, web.images())
		assert.Contains(t, s.life(aside, ever), "after_destroy")
		s.expectPasswords("v3")
	})
}

func TestAPruneOfAnEmptyGroupKeepsItsWayBack(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.only(withPassword(scaler(2, update(shortDeadline))))
		web.finish(web.scale(0))
		change := web.change("v1", brokenImage)
		web.do(fleet.VerbPrune)
		s.expectPasswords("v1", brokenImage)

		s.failOver()
		web.scale(2)
		web.awaitRevert(change)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v1": 2}, web.images())
	})
}

func TestAPruneKeepsTheHooksOfAMemberThatHasYetToRetire(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.only(withPassword(quorum(everyHook)))
		db.do(fleet.VerbPause)
		db.change(`, "c"`, "")
		db.change(`"b"`, `"b", "d"`)
		db.do(fleet.VerbPrune)
		s.failOver()
		db.finish(db.do(fleet.VerbResume))

		assert.Equal(t, []string{"+d", "-c"}, db.steps()[3:])
		assert.Subset(t, s.hookStory(), []string{"before_destroy c retire", "after_destroy c retire"})
		s.idle(time.Minute)
		assert.Len(t, db.history(), 1)
	})
}

func TestAPruneWaitsForAnInstanceThatMayReturnToTheLists(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(lab("watch = false"), withPassword(scaler(1, everyHook)))
		web := s.web()
		s.cloud.omit(math.MaxInt, web.ids()...)
		web.awaitCreates(2)
		web.finish(web.change("v1", "v2"))
		web.do(fleet.VerbPrune)
		s.expectPasswords("v1", "v2")

		s.cloud.omit(0)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 1}, web.images())
		s.expectPasswords("v2")
	})
}

func TestUndoShowsItsDiffAndWarnsOfAnOlderSecret(t *testing.T) {
	forEach(t, bothKinds(), func(t *testing.T, s *site, groupBlock string) {
		g := s.only(withPassword(groupBlock))
		undo := func(revision int, from, to string) (warned bool) {
			t.Helper()
			asked := g.command(fleet.Command{Verb: fleet.VerbUndo, Revision: revision, DryRun: true})
			s.idle(10 * time.Second)
			done := g.command(fleet.Command{Verb: fleet.VerbUndo, Revision: revision, Change: asked.Change})
			g.finish(done)
			assert.Equal(t, map[string]int{to: 3}, g.images())
			assert.Contains(t, asked.Diff, fleet.Difference{Path: "template.image", Old: `"` + from + `"`, New: `"` + to + `"`})
			assert.Equal(t, asked.Diff, done.Diff)
			assert.Equal(t, asked.Warnings, done.Warnings)
			assert.NotContains(t, fmt.Sprint(asked), "sesame")

			warned = strings.Contains(strings.Join(asked.Warnings, "\n"), "older secret")
			hidden := fleet.Difference{Path: "template.user_data", Old: "(sensitive)", New: "(sensitive)"}
			assert.Equal(t, warned, slices.ContainsFunc(asked.Diff, func(d fleet.Difference) bool { return assert.ObjectsAreEqual(hidden, d) }))
			return warned
		}
		g.finish(g.change("v1", "v2"))
		g.finish(g.change(`"v2"`, `"v3"`))
		assert.False(t, undo(0, "v3", "v2"), "the password is the same")
		s.failOver()
		assert.True(t, undo(1, "v2", "v1"))
		undo(3, "v1", "v3")
		assert.True(t, undo(1, "v3", "v1"), "the second time too")
	})
}
