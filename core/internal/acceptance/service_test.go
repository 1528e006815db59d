package acceptance

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// inService returns the instances that discovery gives.
func (g group) inService() (ids []string) {
	for node := range g.core.SelectNodes(fleet.Query{}) {
		if node.Group == g.name && node.InService {
			ids = append(ids, node.ID)
		}
	}
	return ids
}

func TestInstancesOfALaunchThatLostItsReplyStayInServiceThroughFailovers(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.script(func(f *faults) { f.finishTime, f.lostCreates, f.capacity = time.Second, 1, map[string]int{"": 2} })
		s.write(lab("idempotent = false", `poll_interval = "1m"`), scaler(4, hooksAt(fleet.AfterHealthy)))
		s.start()
		web := s.web()
		web.awaitCreates(2)
		s.cloud.limit(nil)
		web.awaitSteady()
		s.requireLostCreate()
		require.Len(t, s.hookRuns(), 4)
		s.idle(2 * time.Hour)

		for range 2 {
			s.failOver()
			for range 20 {
				time.Sleep(100 * time.Millisecond)
				require.ElementsMatch(t, web.ids(), web.inService(), "instances left discovery")
			}
		}
		assert.Len(t, s.hookRuns(), 4)
		web.expectOnly(4)
	})
}

// newsOutrunsLists starts a core whose watch is prompt, and whose lists lag by five polls.
func (s *site) newsOutrunsLists(group string) {
	s.t.Helper()
	s.cloud.script(func(f *faults) { f.promptWatch = true })
	s.settle(lab(`list_lag = "5s"`), group)
	time.Sleep(time.Minute)
}

func TestAnOlderListDoesNotOverruleAWatch(t *testing.T) {
	forEach(t, map[string]func(*cloud, ...string){"impaired": (*cloud).impair, "stopped": (*cloud).stop}, func(t *testing.T, s *site, harm func(*cloud, ...string)) {
		s.newsOutrunsLists(scaler(3))
		web := s.web()
		web.do(fleet.VerbPause)
		ill := web.ids()[0]
		harm(s.cloud, ill)
		for range 70 {
			time.Sleep(100 * time.Millisecond)
			require.Equal(t, 2, web.status().Healthy)
			require.NotContains(t, web.inService(), ill)
		}
	})
}

func TestAnOlderListDoesNotLendAQuorumAMajority(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.newsOutrunsLists(quorum())
		db := s.db()
		members := db.members()
		db.doTo(fleet.VerbProtect, members["a"])
		s.cloud.impair(members["a"])
		time.Sleep(2 * time.Second)
		db.doTo(fleet.VerbReplace, members["b"])
		time.Sleep(time.Minute)
		db.expect(quorumOfThree, 3, 0)
	})
}

func TestAListOverrulesAWatchOnceItsLagHasPassed(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.newsOutrunsLists(scaler(3))
		web := s.web()
		web.do(fleet.VerbPause)
		s.cloud.impair(web.ids()[0])
		time.Sleep(time.Second)
		s.cloud.script(func(f *faults) { f.silentWatch = true })
		s.cloud.stop(web.ids()[0])
		s.patience = 10 * time.Second
		web.await("the stop that only lists show", func(status fleet.GroupStatus) bool { return status.Running == 2 })
	})
}

func TestAReleaseLeavesNoInstanceDrained(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, hooksAt(fleet.BeforeDestroy, fleet.AfterHealthy))
		rollout := g.rollUntilDrain()
		_, err := g.try(fleet.Command{Verb: fleet.VerbRelease})
		require.ErrorIs(t, err, fleet.ErrConflict, "a release during a drain")

		s.failOver()
		_, err = g.try(fleet.Command{Verb: fleet.VerbRelease})
		require.ErrorIs(t, err, fleet.ErrConflict, "a release during an inherited drain")

		restore := s.commands.hold(fleet.AfterHealthy)
		before := len(s.hookRuns(fleet.AfterHealthy))
		g.do(fleet.VerbUndo)
		rollout.release()
		s.eventually("the drain to be called off", func() bool {
			return slices.ContainsFunc(s.hookRuns(fleet.AfterHealthy)[before:], func(run hookRun) bool { return run.ID == rollout.draining.ID })
		})
		_, err = g.try(fleet.Command{Verb: fleet.VerbRelease})
		require.ErrorIs(t, err, fleet.ErrConflict, "a release during a restore")

		restore()
		g.awaitSteady()
		g.do(fleet.VerbRelease)
		g.awaitGone()
		assert.Contains(t, g.ids(), rollout.draining.ID)
	})
}
