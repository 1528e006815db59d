package acceptance

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

const latest = "@latest"

func onLatest(groupBlock string) string {
	return strings.Replace(groupBlock, `template { image = "v1" }`, block("template", `image = "@latest"`, `console = "one"`), 1)
}

// movedOn runs a group from an alias that names v1, and then points that at v2.
func (s *site) movedOn(groupBlock string) group {
	s.t.Helper()
	s.cloud.point(latest, "v1")
	g := s.live(unhurried, onLatest(groupBlock))
	s.cloud.point(latest, "v2")
	return g
}

func (s *site) tryAsPlanned(plan fleet.Preview) ([]fleet.Receipt, error) {
	proposal := s.proposal()
	proposal.Basis = plan.Basis
	return s.core.Apply(s.t.Context(), proposal)
}

func (s *site) applyAsPlanned(plan fleet.Preview) fleet.Receipt {
	s.t.Helper()
	receipts, err := s.tryAsPlanned(plan)
	require.NoError(s.t, err)
	return receipts[0]
}

func TestAMovedAliasIsPlannedAndRolledOut(t *testing.T) {
	forEach(t, map[string]string{"a scaler": scaler(3), "placements": scaler(3, inZones), "a quorum": quorum()}, func(t *testing.T, s *site, groupBlock string) {
		g := s.movedOn(groupBlock)
		plan := s.plan()
		assert.Equal(t, []fleet.Difference{{Path: "template.image", Old: `"v1"`, New: `"v2"`}}, plan.Groups[0].Diff)
		assert.Equal(t, map[fleet.Action]int{fleet.ActionReplace: 3}, planned(plan))
		change := s.applyAsPlanned(plan)
		s.cloud.point(latest, "v3")
		g.awaitCreates(4)
		s.failOver()
		g.finish(change)
		assert.Equal(t, map[string]int{"v2": 3}, g.images())

		g.finish(g.do(fleet.VerbUndo))
		assert.Equal(t, map[string]int{"v1": 3}, g.images())
		assert.Zero(t, g.createsOf("v3"))
	})
}

func TestAMovedAliasChangesNothingUnasked(t *testing.T) {
	forEach(t, map[string]func(group){
		"a failover": func(web group) {
			web.failOver()
			assert.NotContains(web.t, web.log.String(), "differs from the ledger")
			web.cloud.kill(web.ids()[0])
		},
		"a restart": func(web group) { web.do(fleet.VerbRestart) },
		"to zero and back": func(web group) {
			web.finish(web.scale(0))
			web.scale(4)
		},
		"a save of the size":        func(web group) { web.change("size = 2", "size = 5") },
		"a save of the template":    func(web group) { web.change("one", "two") },
		"a save of a new placement": func(web group) { web.change("size = 2", "size = 2\n"+inZones) },
	}, func(t *testing.T, s *site, meanwhile func(group)) {
		web := s.movedOn(scaler(2, warmPool(1)))
		meanwhile(web)
		web.awaitRest()
		assert.Greater(t, web.createsOf("v1"), 3)
		assert.Zero(t, web.createsOf("v2"))
	})
}

func TestASaveOfAnotherAliasResolvesIt(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.movedOn(scaler(2))
		s.cloud.point("@next", "v2")
		web.finish(web.change(latest, "@next"))
		assert.Equal(t, map[string]int{"v2": 2}, web.images())
	})
}

func TestAnAliasThatMovesAfterThePlanIsRefused(t *testing.T) {
	forEach(t, map[string]string{"from a change": "v2", "from no change": "v1"}, func(t *testing.T, s *site, reviewed string) {
		web := s.movedOn(scaler(2))
		s.cloud.point(latest, reviewed)
		plan := s.plan()
		s.cloud.point(latest, "v3")
		_, err := s.tryAsPlanned(plan)
		require.ErrorIs(t, err, fleet.ErrConflict)
		assert.ErrorContains(t, err, "an alias no longer resolves as it did")
		s.idle(time.Minute)

		s.cloud.point(latest, reviewed)
		s.failOver()
		web.finish(s.applyAsPlanned(plan))
		assert.Equal(t, map[string]int{reviewed: 2}, web.images())
	})
}

func TestASavedPlanAppliesOnlyTheValueThatItShowed(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web, saved := s.movedOn(scaler(2)), s.proposal()
		saved.Review = s.plan().Review
		s.cloud.point(latest, "v3")
		_, err := s.core.Apply(t.Context(), saved)
		require.ErrorIs(t, err, fleet.ErrConflict)
		s.idle(time.Minute)

		s.cloud.point(latest, "v2")
		receipts, err := s.core.Apply(t.Context(), saved)
		require.NoError(t, err)
		web.finish(receipts[0])
		assert.Equal(t, map[string]int{"v2": 2}, web.images())
	})
}

func TestAnIgnoredAliasReachesOnlyNewInstances(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.movedOn(scaler(2, update(`ignore_changes = ["image"]`)))
		web.finish(s.applyAsPlanned(s.plan()))
		web.finish(web.scale(3))
		assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, web.images())
	})
}

func TestWhileAProviderIsDownAliasesKeepTheirPins(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.movedOn(scaler(2))
		s.cloud.refuse("Resolve", errors.New("no route to host"))
		s.edit("size = 2", "size = 3")
		plan := s.plan()
		require.Len(t, plan.Groups[0].Warnings, 1)
		assert.Contains(t, plan.Groups[0].Warnings[0], "keep their pinned values: no route to host")
		web.finish(s.applyAsPlanned(plan))
		assert.Equal(t, map[string]int{"v1": 3}, web.images())

		s.edit(latest, "@next")
		_, err := s.core.Preview(t.Context(), s.proposal())
		require.ErrorIs(t, err, fleet.ErrUnavailable)
		s.cloud.refuse("Resolve", nil)
		_, err = s.core.Preview(t.Context(), s.proposal())
		assert.Equal(t, fleet.Problems{{Group: "web", Field: "image", Message: "@next names nothing"}}, err)

		calls := s.cloud.calls("Resolve")
		s.edit("@next", "v1")
		web.finish(s.applyAsPlanned(s.plan()))
		assert.Equal(t, calls, s.cloud.calls("Resolve"), "a template with no alias costs no call")
		web.expectOnly(3)
	})
}

func TestANewGroupWhoseAliasCannotBeResolvedAtStartIsHeld(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.write(unhurried, quorum(), onLatest(scaler(2)))
		s.start()
		s.db().awaitSteady()
		s.web().awaitPhase(fleet.Blocked, "@latest names nothing")
		s.cloud.point(latest, "v1")
		s.idle(time.Minute)
		s.applyAsPlanned(s.plan())
		s.cloud.point(latest, "v2")
		s.web().awaitSteady()
		s.web().finish(s.web().scale(3))
		assert.Equal(t, map[string]int{"v1": 3}, s.web().images())
	})
}

func TestASaveThatIsSlowToResolveUndoesNoApply(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.point(latest, "v1")
		web := s.live(distant(), onLatest(scaler(2)))
		s.cloud.point(latest, "v2")
		planned := s.proposal()
		planned.Basis = s.plan().Basis
		s.edit("one", "two")

		var applying sync.WaitGroup
		applying.Go(func() {
			_, err := s.core.Apply(t.Context(), planned)
			assert.NoError(t, err)
		})
		time.Sleep(400 * time.Millisecond)
		_, err := s.core.Apply(t.Context(), s.proposal())
		require.ErrorIs(t, err, fleet.ErrUnavailable)
		applying.Wait()
		s.apply() // as --watch does
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 2}, web.images())
	})
}

func TestAGroupThatIsHeldUnresolvedNeverLaunchesFromItsAlias(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.point(latest, "v1")
		s.cloud.refuse("Resolve", errors.New("no route to host"))
		s.write(unhurried, onLatest(scaler(2)))
		s.start()
		s.web().awaitPhase(fleet.Blocked, "no route to host")
		_, err := s.core.Preview(t.Context(), s.proposal())
		require.ErrorIs(t, err, fleet.ErrUnavailable)
		_, err = s.core.Apply(t.Context(), s.proposal())
		require.ErrorIs(t, err, fleet.ErrUnavailable)

		s.cloud.refuse("Resolve", nil)
		s.apply()
		s.cloud.point(latest, "v2")
		s.web().finish(s.web().scale(3))
		assert.Equal(t, map[string]int{"v1": 3}, s.web().images())
	})
}

func TestALostLedgerReplacesNothingIfTheAliasHasNotMoved(t *testing.T) {
	forEach(t, map[string][]string{"with the state": {}, "alone": {"ledger.db"}}, func(t *testing.T, s *site, lost []string) {
		s.cloud.point(latest, "v1")
		s.settle(unhurried, onLatest(scaler(2)))
		s.cloud.refuse("Resolve", errors.New("no route to host"))
		s.loseData(lost...)
		s.web().awaitPhase(fleet.Blocked, "")
		s.cloud.refuse("Resolve", nil)
		plan := s.plan()
		assert.Empty(t, planned(plan))
		s.web().finish(s.applyAsPlanned(plan))
		s.web().expectOnly(2)
	})
}

func TestAnAliasThatWasStoredUnresolvedIsPinnedAndReplacesNothing(t *testing.T) {
	forEach(t, map[string]string{"a scaler": scaler(3, warmPool(1)), "a quorum": quorum()}, func(t *testing.T, s *site, groupBlock string) {
		s.cloud.script(func(f *faults) { f.dated = true })
		g := s.movedOn(groupBlock)
		s.cloud.script(func(f *faults) { f.dated = false })
		s.restart()
		s.apply()
		plan := s.plan()
		assert.Contains(t, plan.Groups[0].Diff, fleet.Difference{Path: "template.image", Old: `"@latest"`, New: `"v2"`})
		assert.Empty(t, planned(plan))
		s.applyAsPlanned(plan)
		s.idle(time.Minute)
		assert.False(t, s.plan().Changed)

		s.cloud.point(latest, "v3")
		g.finish(s.applyAsPlanned(s.plan()))
		assert.Equal(t, map[string]int{"v3": 3}, g.images())
		g.finish(g.do(fleet.VerbUndo))
		assert.Equal(t, map[string]int{"v2": 3}, g.images())
	})
}

func TestWhatASecretAliasNamesIsSecret(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.point("@hunter2", "first-secret")
		s.settle(unhurried, block(`variable "image"`, `default = "@hunter2"`, "sensitive = true"), strings.Replace(scaler(1), `"v1"`, "var.image", 1))
		s.cloud.point("@hunter2", "second-secret")
		plan := s.plan()
		assert.Equal(t, []fleet.Difference{{Path: "template.image", Old: fleet.Redacted, New: fleet.Redacted}}, plan.Groups[0].Diff)
		s.web().finish(s.applyAsPlanned(plan))
		s.cloud.refuse("Resolve", sdk.Errorf(sdk.Denied, "@hunter2 was second-secret"))
		_, err := s.core.Preview(t.Context(), s.proposal())
		assert.ErrorContains(t, err, "(sensitive) was (sensitive)")
	})
}

func TestEachDistinctTemplateOfALargeGroupIsResolvedOnce(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.point(latest, "v1")
		s.settle(lab(`poll_interval = "30s"`), onLatest(scaler(1000, inZones, update(`max_surge = "50%"`))), onLatest(quorum()))
		assert.Equal(t, 3, s.cloud.calls("Resolve"))
		s.cloud.point(latest, "v2")
		s.applyAsPlanned(s.plan())
		s.awaitAllSteady()
		assert.Equal(t, 9, s.cloud.calls("Resolve"))
		assert.Equal(t, map[string]int{"v2": 1000}, s.web().images())
		s.web().expect(harness.Limits{MaxLive: 1500}, 2000, 1000)
	})
}
