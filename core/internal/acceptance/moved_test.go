package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

func moved(from, to string) string { return block("moved", "from = group."+from, "to = group."+to) }

// relabel gives a group's block another name, and puts blocks before it.
func (g group) relabel(name string, blocks ...string) group {
	g.t.Helper()
	g.edit(fmt.Sprintf("group %q", g.name), strings.Join(blocks, "")+fmt.Sprintf("group %q", name))
	return g.group(name)
}

// rename applies a move. The clouds' record goes on knowing the group as g.
func (g group) rename(name string) group {
	g.t.Helper()
	renamed := g.relabel(name, moved(g.name, name))
	g.apply()
	return renamed
}

func (s *site) names() (names []string) {
	for _, status := range s.core.Status().Groups {
		names = append(names, status.Name)
	}
	return names
}

// nodes returns the IDs that discovery has in service, by group.
func (s *site) nodes() map[string][]string {
	ids := map[string][]string{}
	for node := range s.core.SelectNodes(fleet.Query{}) {
		if node.InService {
			ids[node.Group] = append(ids[node.Group], node.ID)
			slices.Sort(ids[node.Group])
		}
	}
	return ids
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func (s *site) prune() (fleet.Preview, error) {
	proposal := s.proposal()
	proposal.Prune = true
	preview, err := s.core.Preview(s.t.Context(), proposal)
	if err == nil {
		_, err = s.core.Apply(s.t.Context(), proposal)
	}
	return preview, err
}

func (s *site) loseData(files ...string) {
	s.stop()
	require.NoError(s.t, os.RemoveAll(filepath.Join(s.dir, ".data", filepath.Join(files...))))
	s.start()
}

func TestARenamedGroupKeepsAllThatItHad(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(2, probed)
		web.finish(web.change("v1", "v2"))
		web.scale(3)
		web.awaitSteady()
		ids, history := web.ids(), web.history()
		web.doTo(fleet.VerbProtect, ids[0])

		front := web.relabel("front", moved("web", "front"))
		preview, err := s.prune()
		require.NoError(t, err)
		require.Len(t, preview.Groups, 1)
		assert.Equal(t, "web", preview.Groups[0].MovedFrom)
		assert.Empty(t, preview.Groups[0].Instances)
		assert.Empty(t, preview.Groups[0].Diff)
		assert.Empty(t, preview.Kept)

		for _, then := range []func(){func() {}, s.failOver, func() { s.edit(moved("web", "front"), "") }, s.restart} {
			then()
			assert.False(t, s.plan().Changed)
			s.idle(time.Minute)
			status := front.awaitSteady()
			assert.Equal(t, "web", status.Tag)
			assert.Equal(t, []string{"web"}, status.FormerNames)
			assert.Equal(t, []string{"front"}, s.names())
			assert.Equal(t, map[string][]string{"front": sorted(ids)}, s.nodes())
			assert.JSONEq(t, string(fleet.AsJSON(history)), string(fleet.AsJSON(front.history())))
		}
		_, err = web.try(fleet.Command{Verb: fleet.VerbPause})
		require.ErrorIs(t, err, fleet.ErrNotFound)

		front.scale(0)
		s.eventually("all but the protected one to go", func() bool { return len(web.ids()) == 1 })
		front.doTo(fleet.VerbUnprotect, ids[0])
		front.awaitSteady()
		front.scale(3)
		front.awaitSteady()
		assert.Equal(t, map[string]int{"v2": 3}, web.images())
		web.expect(harness.Limits{MaxLive: 3}, 8, 5)
		assert.Zero(t, front.verdict().Creates)
	})
}

func TestARenameInterruptsNoHook(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(probed, drainHook)
		held := db.rollUntilDrain()
		store := db.rename("store")
		s.idle(10 * time.Second)
		assert.Len(t, store.status().Intents, 1)
		held.release()
		store.finish(held.change)
		db.expect(quorumOfThree, 6, 3)
		var told []string
		for _, run := range s.hookRuns(fleet.BeforeDestroy) {
			told = append(told, run.Group)
		}
		assert.Equal(t, []string{"db", "store", "store"}, told)
	})
}

func TestARenameAndACrashAtEveryStepOfARollout(t *testing.T) {
	for _, after := range []time.Duration{0, 150 * time.Millisecond} {
		t.Run(after.String(), func(t *testing.T) {
			atEveryStep(t, 2*time.Second, func(t *testing.T, s *site, interrupt func()) {
				s.settle(lab(`boot_time = "200ms"`, `stop_time = "100ms"`, `latency = "50ms"`, `list_lag = "300ms"`), scaler(3, probed), quorum(probed))
				s.edit("v1", "v2")
				s.apply()
				interrupt()
				time.Sleep(100 * time.Millisecond)
				s.web().relabel("front", moved("web", "front"))
				s.db().rename("store")
				time.Sleep(after)
				s.failOver()
				s.awaitAllSteady()
				s.web().expect(surgeOfOne(3), 6, 3)
				s.db().expect(quorumOfThree, 6, 3)
				assert.Equal(t, map[string][]string{"front": sorted(s.web().ids()), "store": sorted(s.db().ids())}, s.nodes())
			})
		})
	}
}

func TestARenameThatIsNotCommittedLeavesNoTrace(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		store := db.relabel("store", moved("db", "store"))
		s.core.crashed.Store(true)
		_, err := s.core.Apply(t.Context(), s.proposal())
		require.Error(t, err)
		s.restart()
		s.idle(time.Minute)
		assert.Equal(t, []string{"db"}, s.names(), "a core's own file renames nothing")
		s.apply()
		store.awaitSteady()
		db.expectOnly(3)
	})
}

func TestARenameLeavesACanaryWaiting(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(3, probed, update("canary = 1"))
		change := web.change("v1", "v2")
		web.awaitCanary()
		front := web.rename("front")
		s.idle(time.Minute)
		front.awaitCanary()
		front.do(fleet.VerbPromote)
		front.finish(change)
		web.expect(surgeOfOne(3), 6, 3)
	})
}

func TestARenameThatChangesTheTemplatesSaysSo(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(probed)
		s.edit("v1", "store")
		store := db.relabel("store", moved("db", "store"))
		preview := s.plan().Groups[0]
		assert.Equal(t, []fleet.Difference{{Path: "template.image", Old: `"v1"`, New: `"store"`}}, preview.Diff)
		assert.Len(t, preview.Instances, 3)
		receipt := s.apply()[0]
		assert.Equal(t, "rename db to store, and update store from revision 1 to 2", receipt.Message)
		store.finish(receipt)
		db.expect(quorumOfThree, 6, 3)
	})
}

func TestNoOlderFileBringsAnOldNameBack(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		db.relabel("c", moved("db", "b"), moved("b", "c"))
		s.apply()
		for _, file := range []string{quorum(), groupBlock("b", threeMembers), moved("db", "b") + groupBlock("b", threeMembers)} {
			s.write(unhurried, file)
			s.failOver()
			s.idle(time.Minute)
			assert.Equal(t, []string{"c"}, s.names())
		}
		s.write(unhurried, moved("c", "db"), quorum())
		s.apply()
		assert.Empty(t, db.awaitSteady().Tag)
		db.expectOnly(3)
	})
}

func TestANewGroupWithAnOldNameSharesNothing(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		old, store := db.ids(), db.rename("store")
		s.write(unhurried, groupBlock("store", threeMembers), quorum())
		assert.Contains(t, strings.Join(s.plan().Groups[0].Warnings, ""), "was renamed to store")
		s.apply()
		second := s.group(db.awaitSteady().Tag)
		assert.Empty(t, store.status().FormerNames)
		s.failOver()
		s.awaitAllSteady()
		assert.Equal(t, map[string][]string{"db": sorted(second.ids()), "store": sorted(old)}, s.nodes())
		second.expectOnly(3)

		store.do(fleet.VerbRelease)
		db.do(fleet.VerbDestroy)
		db.awaitGone()
		assert.Empty(t, second.ids())
		s.apply()
		s.awaitAllSteady()
		assert.Equal(t, sorted(old), s.nodes()["store"])
		db.expectOnly(3)
	})
}

func TestTwoGroupsSwapNamesThroughAThird(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, scaler(2), quorum())
		for _, file := range [][]string{
			{moved("web", "spare"), groupBlock("spare", "size = 2"), quorum()},
			{moved("db", "web"), groupBlock("spare", "size = 2"), groupBlock("web", threeMembers)},
			{moved("spare", "db"), groupBlock("db", "size = 2"), groupBlock("web", threeMembers)},
		} {
			s.write(append(file, unhurried)...)
			s.apply()
		}
		for _, then := range []func(){func() {}, s.failOver} {
			then()
			s.awaitAllSteady()
			assert.Equal(t, map[string][]string{"db": sorted(s.web().ids()), "web": sorted(s.db().ids())}, s.nodes())
		}
		s.web().expectOnly(2)
		s.db().expectOnly(3)
	})
}

func TestMovesThatTheLedgerRulesOut(t *testing.T) {
	forEach(t, map[string][]string{
		"since both exist":      {moved("web", "db"), quorum()},
		"only one can be moved": {moved("web", "x"), moved("db", "x"), groupBlock("x", "size = 2")},
		"cannot become a":       {moved("web", "x"), groupBlock("x", threeMembers)},
	}, func(t *testing.T, s *site, file []string) {
		s.settle(unhurried, scaler(2), quorum())
		s.write(append(file, unhurried)...)
		_, err := s.prune()
		require.ErrorIs(t, err, fleet.ErrConflict)
		require.ErrorContains(t, err, strings.ReplaceAll(filepath.Base(t.Name()), "_", " "))
		s.idle(time.Minute)
		assert.Equal(t, []string{"db", "web"}, s.names())
	})
}

func TestAPlanSuggestsAMove(t *testing.T) {
	type situation struct {
		image          string
		prune, advised bool
	}
	forEach(t, map[string]situation{
		"the same template":       {"web", false, true},
		"the name in a template":  {"front", false, true},
		"another template":        {"mail", false, false},
		"another, with a destroy": {"mail", true, true},
	}, func(t *testing.T, s *site, c situation) {
		s.settle(unhurried, strings.ReplaceAll(scaler(2), "v1", "web"))
		s.write(unhurried, strings.ReplaceAll(groupBlock("front", "size = 2"), "v1", c.image))
		proposal := s.proposal()
		proposal.Prune = c.prune
		preview, err := s.core.Preview(t.Context(), proposal)
		require.NoError(t, err)
		assert.Equal(t, c.advised, strings.Contains(strings.Join(preview.Groups[0].Warnings, ""), "from = group.web and to = group.front"))
	})
}

func TestAMovedBlockIsIdleInANewCluster(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(unhurried, moved("old", "web"), scaler(2))
		s.write(unhurried, moved("old", "web"), scaler(2), moved("older", "db"), quorum())
		s.apply()
		s.awaitAllSteady()
		s.web().expectOnly(2)
		s.db().expectOnly(3)
	})
}

func TestARenameSurvivesTheLossOfTheLedger(t *testing.T) {
	forEach(t, map[string][]string{"with the state": {}, "alone": {"ledger.db"}}, func(t *testing.T, s *site, lost []string) {
		db := s.steadyQuorum()
		store := db.rename("store")
		store.awaitSteady()
		s.edit(moved("db", "store"), "")
		s.idle(10 * time.Second)
		s.loseData(lost...)
		s.idle(time.Minute)
		if len(lost) == 0 {
			store.awaitPhase(fleet.Blocked, "from group.db to group.store")
			store.relabel("store", moved("db", "store"))
			s.cloud.refuse("List", sdk.Errorf(sdk.Denied, "no"))
			_, err := s.core.Apply(t.Context(), s.proposal())
			require.ErrorIs(t, err, fleet.ErrUnavailable)
			s.cloud.refuse("List", nil)
		}
		s.apply()
		store.awaitSteady()
		assert.Equal(t, map[string][]string{"store": sorted(db.ids())}, s.nodes())
		db.expectOnly(3)
		assert.Zero(t, store.verdict().Creates)
	})
}

func TestALedgerFromBeforeARenameIsHeld(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web, path := s.steadyScaler(2), filepath.Join(s.dir, ".data", "ledger.db")
		s.stop()
		backup, err := os.ReadFile(path)
		require.NoError(t, err)
		s.start()
		front := web.rename("front")
		front.change("size = 2", "size = 4")
		front.awaitSteady()
		s.idle(10 * time.Second)
		s.stop()
		require.NoError(t, os.WriteFile(path, backup, 0o600))
		s.start()
		s.idle(time.Minute)
		s.apply()
		front.awaitSteady()
		web.expectOnly(4)
	})
}

func TestAReleasedGroupCanComeBackUnderAnotherName(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		db.do(fleet.VerbRelease)
		db.rename("store").awaitSteady()
		assert.Equal(t, map[string][]string{"store": sorted(db.ids())}, s.nodes())
		db.expectOnly(3)
	})
}

func TestARenameTravelsInAnExport(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum()
		before, err := s.core.Export(t.Context(), false)
		require.NoError(t, err)
		store := db.rename("store")
		_, err = s.core.Import(t.Context(), before)
		require.ErrorContains(t, err, "would both own")

		s.moveLedger(unhurried + quorum()) // these cores have the file from before
		store.do(fleet.VerbResume)
		store.awaitSteady()
		s.failOver()
		store.awaitSteady()
		assert.Equal(t, map[string][]string{"store": sorted(db.ids())}, s.nodes())
		db.expectOnly(3)
	})
}

func TestALargeGroupIsRenamedInMidRollout(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		const size = 2000
		web := s.steadyScaler(size, update(`max_surge = "25%"`))
		change := web.change("v1", "v2")
		web.awaitCreates(size + 1)
		front := web.rename("front")
		front.finish(change)
		web.expect(harness.Limits{MaxLive: size + size/4, MinHealthy: size}, 2*size, size)
		assert.Equal(t, map[string][]string{"front": sorted(web.ids())}, s.nodes())
	})
}
