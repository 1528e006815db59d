package acceptance

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

// eitherKind starts a group of each kind, with the given blocks.
var eitherKind = map[string]func(*site, ...string) group{
	"scaler": func(s *site, body ...string) group { return s.steadyScaler(4, body...) },
	"quorum": (*site).steadyQuorum,
}

// openBreaker cuts the prober off from a steady group, and returns the instances that still work.
func (g group) openBreaker() []string {
	g.t.Helper()
	g.cloud.cutOffProbes(true)
	g.awaitPhase(fleet.Blocked, "max_unhealthy")
	time.Sleep(5 * time.Second)
	return g.ids()
}

// keeps lets time pass, in which none of these instances may be destroyed.
func (g group) keeps(span time.Duration, ids []string) {
	g.t.Helper()
	time.Sleep(span)
	live := g.ids()
	lost := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(live, id) })
	require.Zero(g.t, len(lost), "of %d working instances, some were destroyed", len(ids))
}

func TestNothingIsReplacedWhenEveryProbeFails(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed)
		old := g.ids()
		s.cloud.cutOffProbes(true)
		g.awaitPhase(fleet.Blocked, "max_unhealthy")
		s.idle(time.Minute)
		assert.Contains(t, g.status().Instances[0].Detail, "failing its health check")

		// A core that starts now has never seen these instances healthy.
		s.restart()
		g.awaitPhase(fleet.Blocked, "max_unhealthy")
		s.idle(time.Minute)

		s.cloud.cutOffProbes(false)
		g.awaitSteady()
		assert.Equal(t, old, g.ids())
	})
}

func TestScalingOutDoesNotCloseTheBreaker(t *testing.T) {
	type growth struct {
		size  int
		fault func(*faults)
	}
	slowBoots := func(f *faults) { f.extraBootTime = 90 * time.Second }
	forEach(t, map[string]growth{
		"slow boots":    {4, slowBoots},
		"no capacity":   {4, func(f *faults) { f.capacity = map[string]int{"": 4} }},
		"quick boots":   {4, func(*faults) {}},
		"a large group": {40, slowBoots},
	}, func(t *testing.T, s *site, g growth) {
		web := s.steadyScaler(g.size, probed)
		working := web.openBreaker()
		s.cloud.script(g.fault)
		web.scale(2 * g.size)
		web.keeps(30*time.Second, working)
		s.failOver()
		web.keeps(30*time.Second, working)

		s.cloud.script(func(f *faults) { *f = faults{} })
		s.patience = 10 * time.Minute
		web.awaitSteady()
		assert.Subset(t, web.ids(), working)
		assert.Len(t, web.ids(), 2*g.size)
	})
}

func TestAutoscalingDoesNotCloseTheBreaker(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		s.commands.read(40)
		s.settle(unhurried, autoscaled([]string{"min = 4", "max = 20", queueMetric}, probed))
		web := s.web()
		working := web.openBreaker()
		s.cloud.script(func(f *faults) { f.extraBootTime = time.Hour })
		s.commands.read(200)
		web.awaitCreates(20)
		web.keeps(time.Minute, working)
	})
}

func TestNewMembersDoNotCloseTheBreaker(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		db := s.steadyQuorum(probed)
		working := db.openBreaker()
		db.change(`"c"]`, `"c", "d", "e", "f", "g"]`)
		db.keeps(time.Minute, working)
	})
}

func TestTheBreakerStaysOpenForTheLastInstance(t *testing.T) {
	forEach(t, map[string]func(group){
		"scaled in": func(web group) { web.scale(1) },
		"the rest die": func(web group) {
			web.cloud.limit(map[string]int{"": 0})
			web.cloud.kill(web.ids()[1:]...)
		},
	}, func(t *testing.T, s *site, shrink func(group)) {
		web := s.steadyScaler(4, probed)
		working := web.openBreaker()
		shrink(web)
		time.Sleep(time.Minute)
		assert.True(t, slices.ContainsFunc(web.ids(), func(id string) bool { return slices.Contains(working, id) }), "no working instance is left")
	})
}

func TestNothingExpiresWhileTheBreakerIsOpen(t *testing.T) {
	forEach(t, eitherKind, func(_ *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed, `max_age = "1m"`, update("max_unavailable = 1"))
		g.keeps(2*time.Minute, g.openBreaker())
	})
}

func TestARolloutTakesImpairedInstancesWithinItsBudgetWhileTheBreakerIsOpen(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(8, update("max_surge = 0", "max_unavailable = 1"))
		s.cloud.impair(web.ids()...)
		web.awaitPhase(fleet.Blocked, "max_unhealthy")
		s.idle(time.Minute)

		s.cloud.script(func(f *faults) { f.extraBootTime = time.Hour })
		web.change("v1", "v2")
		time.Sleep(time.Minute)
		assert.LessOrEqual(t, web.verdict().Destroys, 1)
	})
}

func TestAnOutageOfAnyLengthCostsNoInstance(t *testing.T) {
	forEach(t, eitherKind, func(_ *testing.T, s *site, start func(*site, ...string) group) {
		start(s, probed)
		// Probes are spread over a second, so these end with every mix of failing and unhealthy instances.
		for outage := 1500 * time.Millisecond; outage < 4*time.Second; outage += 170 * time.Millisecond {
			s.cloud.cutOffProbes(true)
			s.idle(outage)
			s.cloud.cutOffProbes(false)
			s.idle(10 * time.Second)
		}
	})
}

func TestAFailoverAsTheProberRecoversCostsNoInstance(t *testing.T) {
	forEach(t, eitherKind, func(_ *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed)
		time.Sleep(time.Minute)
		for outage := 1500 * time.Millisecond; outage < 4*time.Second; outage += 370 * time.Millisecond {
			g.openBreaker()
			s.failOver()
			s.idle(outage)
			s.cloud.cutOffProbes(false)
			s.idle(10 * time.Second)
		}
	})
}
