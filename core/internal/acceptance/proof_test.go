package acceptance

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestADipInSizeDoesNotPromoteACanary(t *testing.T) {
	type dip struct {
		low, high int
		failover  bool
	}
	forEach(t, map[string]dip{
		"to one":            {1, 4, false},
		"to zero":           {0, 4, false},
		"across a failover": {1, 4, true},
		"to a large size":   {1, 300, false},
	}, func(t *testing.T, s *site, d dip) {
		web := s.steadyScaler(2, update("canary = 1"))
		web.change("v1", "v2")
		web.awaitCanary()
		web.scale(d.low)
		time.Sleep(10 * time.Second)
		if d.failover {
			s.failOver()
		}
		web.scale(d.high)
		time.Sleep(10 * time.Second)
		require.Equal(t, map[string]int{"v1": d.high - 1, "v2": 1}, web.images())
		assert.Equal(t, 1, web.peakOf("v2"))

		web.awaitCanary()
		web.finish(web.do(fleet.VerbPromote))
		assert.Equal(t, map[string]int{"v2": d.high}, web.images())
	})
}

// gate is a point at which a rollout of an image must have only one instance.
type gate struct {
	image, settings string
	reach           func(group)
}

var gates = map[string]gate{
	"a canary": {"v2", "canary = 1", func(g group) { g.awaitCanary() }},
	"a trial":  {muteImage, "", func(group) { time.Sleep(time.Second) }},
	"a halt":   {muteImage, "auto_revert = false\n" + shortDeadline, func(g group) { g.awaitPhase(fleet.Blocked, "halted") }},
}

// cause is something other than a rollout that launches instances.
type cause struct {
	// file returns the group, with the given update settings and a budget of one instance.
	file func(settings string) string
	act  func(group)
}

func fourWith(body ...string) func(string) string {
	return func(settings string) string {
		return scaler(4, probed, update("max_surge = 1", settings), strings.Join(body, "\n"))
	}
}

func threeWith(body ...string) func(string) string {
	return func(settings string) string { return quorum(probed, update(settings), strings.Join(body, "\n")) }
}

var causesOfLaunches = map[string]cause{
	"scaling": {fourWith(), func(g group) { g.scale(12) }},
	"autoscaling": {
		func(settings string) string {
			return autoscaled([]string{"min = 1", "max = 12", `scale_in_after = "1s"`, queueMetric}, probed, update("max_surge = 1", settings))
		},
		func(g group) {
			g.commands.read(10)
			time.Sleep(4 * time.Second)
			g.commands.read(120)
		},
	},
	"deaths":             {fourWith(), func(g group) { g.cloud.kill(g.idsOf("v1")[:2]...) }},
	"every old one dies": {fourWith(), func(g group) { g.cloud.kill(g.idsOf("v1")...) }},
	"repair":             {fourWith(), func(g group) { g.cloud.impair(g.idsOf("v1")[0]) }},
	"replace":            {fourWith(), func(g group) { g.doTo(fleet.VerbReplace, g.idsOf("v1")[0]) }},
	"expiry":             {fourWith(`max_age = "12s"`), func(group) {}},
	"a new placement": {fourWith(`rebalance_after = "1s"`, zone("a")), func(g group) {
		g.change(zone("a"), zone("a")+zone("b"))
	}},
	"a join":            {threeWith(), func(g group) { g.change(`"c"]`, `"c", "d", "e"]`) }},
	"a member's death":  {threeWith(), func(g group) { g.cloud.kill(g.idsOf("v1")[0]) }},
	"a member's expiry": {threeWith(`max_age = "12s"`), func(group) {}},
}

func TestNothingSpreadsAnUnprovenRevision(t *testing.T) {
	t.Parallel()
	for name, gate := range gates {
		t.Run(name, func(t *testing.T) {
			forEach(t, causesOfLaunches, func(t *testing.T, s *site, c cause) {
				s.commands.read(40)
				s.settle(unhurried, c.file(gate.settings))
				time.Sleep(2 * time.Second)
				g := s.group(s.core.Status().Groups[0].Name)
				g.change("v1", gate.image)
				gate.reach(g)

				c.act(g)
				time.Sleep(15 * time.Second)
				s.failOver()
				time.Sleep(10 * time.Second)
				assert.Equal(t, 1, g.peakOf(gate.image))
			})
		})
	}
}

func TestALoneCanaryAwaitsPromotion(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(1, update("canary = 1"))
		web.change("v1", "v2")
		time.Sleep(10 * time.Second)
		web.scale(3)
		time.Sleep(10 * time.Second)
		assert.Equal(t, map[string]int{"v1": 2, "v2": 1}, web.images())
	})
}

func TestAnUndoToARevisionThatWasNeverProvenKeepsItsCanary(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, update("canary = 1"))
		web.change("v1", "v2")
		web.awaitCanary()
		web.finish(web.do(fleet.VerbUndo))

		web.command(fleet.Command{Verb: fleet.VerbUndo, Revision: 2})
		time.Sleep(time.Minute)
		assert.Equal(t, map[string]int{"v1": 3, "v2": 1}, web.images())
	})
}

func TestAnUndoSkipsARevisionThatNoInstanceRan(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(2)
		web.finish(web.scale(0))
		web.finish(web.change("v1", brokenImage))
		web.finish(web.change(brokenImage, "v2"))
		web.finish(web.scale(2))

		web.do(fleet.VerbUndo)
		time.Sleep(time.Minute)
		assert.Equal(t, map[string]int{"v1": 2}, web.images())
		assert.Zero(t, web.createsOf(brokenImage))
	})
}
