package acceptance

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

// always is more lists than any test makes.
const always = math.MaxInt

// awaitOmissions waits until the lists that were to omit instances have been made.
func (s *site) awaitOmissions() {
	s.t.Helper()
	s.eventually("the faulty lists", func() (done bool) {
		s.cloud.script(func(f *faults) { done = f.omissions == 0 })
		return done
	})
}

// omission is a way for the instances of a steady group to drop out of lists for a while.
type omission func(group)

var omissions = map[string]omission{
	"one list":  func(g group) { g.cloud.omit(1, g.ids()...) },
	"two lists": func(g group) { g.cloud.omit(2, g.ids()...) },
	"most of the group": func(g group) {
		g.cloud.omit(2, g.ids()[1:]...)
	},
	"a new leader's first list": func(g group) {
		g.crash()
		g.cloud.omit(1, g.ids()...)
		g.start()
	},
	"lists before and after a failover": func(g group) {
		g.cloud.omit(1, g.ids()...)
		g.awaitOmissions()
		g.crash()
		g.cloud.omit(2, g.ids()...)
		g.start()
	},
	"many lists between two polls": func(g group) {
		g.cloud.omit(always, g.ids()...)
		for range 10 {
			time.Sleep(50 * time.Millisecond)
			g.plan()
		}
		g.cloud.omit(0)
	},
}

func TestAQuorumThatDropsOutOfAListGetsNoTwins(t *testing.T) {
	forEach(t, omissions, func(t *testing.T, s *site, omit omission) {
		s.cloud.slowProbes(func(string) time.Duration { return 200 * time.Millisecond })
		db := s.steadyQuorum(probed)
		time.Sleep(15 * time.Second)
		omit(db)
		s.awaitOmissions()
		time.Sleep(15 * time.Second)
		db.awaitSteady()
		assert.Empty(t, db.steps()[3:], "no member should have been launched or destroyed")
	})
}

func TestAScalerThatDropsOutOfAListGetsNoLaunchAndNoHook(t *testing.T) {
	forEach(t, omissions, func(t *testing.T, s *site, omit omission) {
		s.cloud.slowProbes(func(string) time.Duration { return 200 * time.Millisecond })
		web := s.steadyScaler(20, probed, everyHook)
		time.Sleep(15 * time.Second)
		hooks := len(s.hookRuns())
		omit(web)
		s.awaitOmissions()
		time.Sleep(15 * time.Second)
		web.awaitSteady()
		web.expectOnly(20)
		assert.Zero(t, len(s.hookRuns())-hooks, "hooks ran")
	})
}

func TestALargeGroupWithNoProbeOrHookOutlastsAnOmission(t *testing.T) {
	forEach(t, omissions, func(_ *testing.T, s *site, omit omission) {
		s.settle(lab(`watch = false`), scaler(200))
		omit(s.web())
		s.awaitOmissions()
		time.Sleep(10 * time.Second)
		s.web().awaitSteady()
		s.web().expectOnly(200)
	})
}

func TestAMassLossIsDoubtedAloudAndThenRepaired(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.settle(lab(`watch = false`, `poll_interval = "10s"`), scaler(6))
		web := s.web()
		s.cloud.omit(always, web.ids()...)
		s.cloud.kill(web.ids()...)
		web.await("its doubt", func(status fleet.GroupStatus) bool {
			return status.Phase != fleet.Steady && strings.Contains(status.Reason, "6 of 6 instances are missing")
		})
		assert.Equal(t, 6, web.verdict().Creates)

		web.awaitCreates(12)
		web.awaitSteady()
		web.expect(harness.Limits{MaxLive: 6}, 12, 0)
	})
}

func TestAMassLossThatTheProviderReportsIsRepairedAtOnce(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.settle(lab(neverPoll), scaler(6, probed))
		s.cloud.kill(s.web().ids()...)
		s.patience = time.Second
		s.web().awaitCreates(12)
	})
}

func TestMembersReportedGoneAreRelaunchedAtOnceByANewLeader(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.settle(lab(neverPoll), quorum())
		s.crash()
		s.cloud.kill(s.db().ids()[1:]...)
		s.start()
		s.patience = time.Second
		s.db().awaitCreates(5)
	})
}

func TestAnAbsentInstanceThatPassesItsProbeIsGivenItsGrace(t *testing.T) {
	forEach(t, eitherKind, func(_ *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed)
		time.Sleep(15 * time.Second)
		size := len(g.ids())
		s.cloud.omit(always, g.ids()[0])
		s.idle(9 * time.Second)
		// By now its address may be another machine's.
		g.awaitCreates(size + 1)
	})
}

func TestAnInstanceThatReturnsAfterItsDestroyHooksIsRestored(t *testing.T) {
	forEach(t, map[string]func(*site){"one leader": func(*site) {}, "a failover": (*site).failOver}, func(t *testing.T, s *site, meanwhile func(*site)) {
		web := s.steadyScaler(4, everyHook)
		s.cloud.limit(map[string]int{"": 4})
		absent := web.ids()[0]
		s.cloud.omit(always, absent)
		s.eventually("its destroy hooks", func() bool { return len(s.hookRuns(fleet.AfterDestroy)) > 0 })
		time.Sleep(time.Second)
		meanwhile(s)
		time.Sleep(time.Second)

		release := s.commands.hold(fleet.AfterHealthy)
		s.cloud.omit(0)
		time.Sleep(10 * time.Second)
		assert.NotContains(t, web.inService(), absent, "it is in service without after_healthy")
		release()
		web.awaitSteady()
		assert.Contains(t, web.inService(), absent)
		runs := s.hookRuns(fleet.AfterHealthy)
		require.Len(t, runs, 5)
		assert.Equal(t, absent, runs[4].ID)
	})
}

func TestOfTwinsTheOlderStaysThoughItIsProbedLast(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		db := s.steadyQuorum(probed)
		time.Sleep(15 * time.Second)
		older := db.verdict().Live[0]
		s.crash()
		twin := s.cloud.add(older.Tags)
		s.cloud.slowProbes(func(id string) time.Duration {
			if id == older.ID {
				return 900 * time.Millisecond
			}
			return 0
		})
		s.start()
		db.awaitSteady()
		assert.Contains(t, db.ids(), older.ID)
		assert.NotContains(t, db.ids(), twin)
	})
}

func TestListsThatKeepOmittingAreNotMistakenForLossOrForAnotherCore(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(6, probed)
		for range 6 {
			s.cloud.omit(2, web.ids()...)
			s.awaitOmissions()
			s.idle(1500 * time.Millisecond)
		}
		assert.Equal(t, fleet.Steady, web.status().Phase)
	})
}

func TestAnOmissionAfterTheSizeHasChangedIsDoubtedByANewLeader(t *testing.T) {
	forEach(t, map[string]func(group){
		"scaled out": func(web group) { web.finish(web.scale(12)) },
		"rolled":     func(web group) { web.finish(web.change("v1", "v2")) },
		"repaired": func(web group) {
			web.cloud.kill(web.ids()...)
			web.awaitCreates(6)
			web.awaitSteady()
		},
		"imported": func(web group) {
			web.moveLedger(unhurried)
			web.finish(web.do(fleet.VerbResume))
		},
	}, func(_ *testing.T, s *site, change func(group)) {
		web := s.steadyScaler(3)
		change(web)
		s.crash()
		s.cloud.omit(2, web.ids()...)
		s.start()
		s.idle(10 * time.Second)
	})
}

func TestANewLeaderCountsWhatItHasYetToProbe(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, probed)
		s.cloud.slowProbes(func(string) time.Duration { return 900 * time.Millisecond })
		s.failOver()
		listed := web.await("a list", func(status fleet.GroupStatus) bool { return status.Running == 4 })
		assert.Equal(t, 4, listed.Unprobed)
		assert.False(t, listed.Counted())
		assert.Zero(t, web.awaitSteady().Unprobed)
	})
}
