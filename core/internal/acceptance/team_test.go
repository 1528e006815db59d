package acceptance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func (s *site) as(actor, message string) context.Context {
	return fleet.WithAuthor(s.t.Context(), fleet.Author{Actor: actor, Message: message})
}

// savePlan returns the file as a plan, and what that shows.
func (s *site) savePlan() (fleet.Proposal, fleet.Preview) {
	s.t.Helper()
	proposal, preview := s.proposal(), s.plan()
	require.True(s.t, preview.Changed)
	proposal.Review = preview.Review
	return proposal, preview
}

// trail returns a line for each of the group's entries, such as "ann undo: too slow".
func (g group) trail() (lines []string) {
	g.t.Helper()
	entries, err := g.core.Audit(g.name, time.Time{})
	require.NoError(g.t, err)
	for _, e := range entries {
		lines = append(lines, fmt.Sprintf("%s %s: %s", e.Actor, e.Action, e.Message))
	}
	return lines
}

func TestASavedPlanOutlastsAutoscalingRepairsAndAFailover(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		sized := autoscaled([]string{"min = 0", "max = 5", `scale_in_after = "1s"`, queueMetric})
		s.commands.read(20)
		s.settle(unhurried, sized, quorum())
		web, db := s.web(), s.db()
		web.awaitSize(2)
		s.write(unhurried, withImage(sized, "v2"), quorum())
		plan, shown := s.savePlan()

		s.commands.read(0)
		web.awaitSize(0)
		s.failOver()
		s.commands.read(40)
		s.cloud.kill(web.awaitSize(4)[0])
		web.awaitCreates(7)
		web.awaitSteady()
		// The plan holds db as it was, and must not take it back there.
		s.write(unhurried, sized, withImage(quorum(), "v3"))
		s.apply()
		db.awaitSteady()
		members := db.members()

		receipts, err := s.core.Apply(s.as("ci", "pull request 7"), plan)
		require.NoError(t, err)
		require.Len(t, receipts, 1)
		web.finish(receipts[0])
		db.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 4}, web.images())
		assert.Equal(t, members, db.members())
		assert.Equal(t, map[string]int{"v3": 3}, db.images())
		web.check(harness.Limits{MaxLive: 5})

		resize := "autoscaler autoscale: "
		assert.Equal(t, []string{"core:a apply: ", resize, resize, resize, "ci apply: pull request 7"}, web.trail())
		entries, err := s.core.Audit("web", time.Time{})
		require.NoError(t, err)
		want := []fleet.Difference{{Path: "template.image", Old: `"v1"`, New: `"v2"`}}
		assert.Equal(t, want, entries[4].Diff)
		assert.Equal(t, want, shown.Groups[slices.IndexFunc(shown.Groups, func(g fleet.GroupPreview) bool { return g.Name == "web" })].Diff)

		_, err = s.core.Apply(t.Context(), plan)
		assert.ErrorIs(t, err, fleet.ErrConflict, "a plan is applied once")
	})
}

func withImage(groupBlock, image string) string { return strings.ReplaceAll(groupBlock, "v1", image) }

func TestASavedPlanIsRefusedWholeOnceAGroupOfItHasChanged(t *testing.T) {
	forEach(t, map[string]func(web group){
		"to zero and back": func(web group) { web.finish(web.scale(0)); web.finish(web.scale(2)) },
		"a restart":        func(web group) { web.finish(web.do(fleet.VerbRestart)) },
		"a release":        func(web group) { web.do(fleet.VerbRelease) },
	}, func(t *testing.T, s *site, meanwhile func(group)) {
		s.settle(unhurried, scaler(2), quorum())
		s.edit("v1", "v2")
		plan, _ := s.savePlan()
		meanwhile(s.web())
		s.failOver()

		_, err := s.core.Apply(t.Context(), plan)
		require.ErrorIs(t, err, fleet.ErrConflict)
		assert.ErrorContains(t, err, `"web"`)
		s.idle(time.Minute)
		s.db().expectOnly(3)
		assert.Equal(t, []string{"core:a apply: "}, s.db().trail())
	})
}

func TestAPlanMadeInMidRolloutIsSpoiledOnlyByItsRevert(t *testing.T) {
	forEach(t, map[string]string{"it completes": "v2", "it is reverted": brokenImage}, func(t *testing.T, s *site, image string) {
		s.patience = 10 * time.Minute
		web := s.steadyScaler(200, update(`max_surge = "10%"`, shortDeadline))
		web.change("v1", image)
		web.awaitCreates(201)
		s.edit(image, "v3")
		plan, _ := s.savePlan()
		require.NotNil(t, web.status().Rollout)
		s.failOver()
		web.awaitSteady()

		receipts, err := s.core.Apply(t.Context(), plan)
		if image == brokenImage {
			require.ErrorIs(t, err, fleet.ErrConflict)
			s.idle(time.Minute)
			assert.Equal(t, map[string]int{"v1": 200}, web.images())
			return
		}
		require.NoError(t, err)
		web.finish(receipts[0])
		assert.Equal(t, map[string]int{"v3": 200}, web.images())
		web.expect(harness.Limits{MaxLive: 220, MinHealthy: 200}, 600, 400)
	})
}

func TestHistoryAndTheTrailNameWhoAppliedUndidAndReverted(t *testing.T) {
	forEach(t, bothKinds(update(shortDeadline)), func(t *testing.T, s *site, groupBlock string) {
		g := s.only(groupBlock)
		apply := func(ctx context.Context, old, image string) fleet.Receipt {
			s.edit(old, image)
			receipts, err := s.core.Apply(ctx, s.proposal())
			require.NoError(t, err)
			return receipts[0]
		}
		credits := func() (credits []fleet.Credit) {
			for _, revision := range slices.SortedFunc(slices.Values(g.history()), func(a, b fleet.RevisionSummary) int { return a.Number - b.Number }) {
				credits = append(credits, revision.Credit)
			}
			return credits
		}
		g.finish(apply(s.as("ann", "faster"), "v1", "v2"))
		assert.Equal(t, []fleet.Credit{{Actor: "core:a"}, {Actor: "ann", Message: "faster"}}, credits())

		g.awaitRevert(apply(s.as("bob", "faster yet"), "v2", brokenImage))
		s.failOver()
		g.awaitSteady()
		undone, err := s.core.Command(s.as("cat", "it leaks"), g.name, fleet.Command{Verb: fleet.VerbUndo})
		require.NoError(t, err)
		g.finish(undone)
		s.moveLedger(unhurried)

		assert.Equal(t, []fleet.Credit{
			{Actor: "core:a", RestoredBy: "cat"}, {Actor: "ann", Message: "faster", RestoredBy: "auto-revert"}, {Actor: "bob", Message: "faster yet"},
		}, credits())
		assert.Equal(t, []string{
			"core:a apply: ", "ann apply: faster", "bob apply: faster yet", "auto-revert revert: ", "cat undo: it leaks", " import: ",
		}, g.trail())
	})
}

// only starts a core with one group, and waits for it.
func (s *site) only(groupBlock string) group {
	s.t.Helper()
	s.settle(unhurried, groupBlock)
	return s.group(s.core.Status().Groups[0].Name)
}
