package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
)

func TestARevisionAppliedToAnEmptyGroupGoesOnTrialWithItsFirstInstance(t *testing.T) {
	type trial struct {
		settings  string
		meanwhile func(*site)
	}
	forEach(t, map[string]trial{
		"with a canary":     {"canary = 1", func(*site) {}},
		"with no canary":    {"max_surge = 1", func(*site) {}},
		"across a failover": {"canary = 1", (*site).failOver},
	}, func(t *testing.T, s *site, c trial) {
		web := s.steadyScaler(0, update(c.settings, shortDeadline))
		s.edit("v1", brokenImage)
		warnings := s.plan().Groups[0].Warnings
		change := s.apply()[0]
		web.finish(change)
		s.idle(time.Minute)
		c.meanwhile(s)

		web.scale(3)
		web.awaitRevert(change)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v1": 3}, web.images())
		assert.Equal(t, 1, web.createsOf(brokenImage))
		assert.Contains(t, strings.Join(warnings, "\n"), "goes on trial with its first instance")
	})
}

func TestASoundRevisionAppliedToAnEmptyGroupPassesItsTrial(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(0, update(shortDeadline))
		web.finish(web.change("v1", "v2"))
		s.idle(time.Minute)
		web.finish(web.scale(20))
		assert.Equal(t, map[string]int{"v2": 20}, web.images())
		web.expectOnly(20)
	})
}

func TestARevisionThatReplacesNothingIsStillTried(t *testing.T) {
	type untried struct {
		file string
		// old is the text that the broken image takes the place of.
		old  string
		grow func(group)
	}
	budget := "max_surge = 1\n" + shortDeadline
	forEach(t, map[string]untried{
		"an ignored field": {scaler(2, update(budget, "ignore_changes = [image]")), "v1", func(web group) { web.scale(8) }},
		"autoscaling from zero": {
			autoscaled([]string{"min = 0", "max = 8", queueMetric}, update(budget)), "v1", func(web group) { web.commands.read(80) },
		},
		"an empty placement": {
			scaler(2, update(budget), zone("a"), block(`placement "b"`, "priority = 1", block("template", `zone = "b"`, `image = "other"`))), "other",
			func(web group) {
				web.cloud.limit(map[string]int{"a": 2})
				web.scale(8)
			},
		},
	}, func(t *testing.T, s *site, u untried) {
		s.commands.read(0)
		s.settle(unhurried, u.file)
		web := s.web()
		change := web.change(u.old, brokenImage)
		web.finish(change)
		s.idle(time.Minute)

		u.grow(web)
		web.awaitRevert(change)
		web.awaitSize(8)
		assert.Equal(t, 1, web.peakOf(brokenImage))
		assert.Empty(t, web.idsOf(brokenImage))
	})
}

func TestManyIgnoredChangesReplaceNothing(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, update("ignore_changes = [image]", "canary = 1"))
		old := g.ids()
		for version := 1; version <= 24; version++ {
			g.change(fmt.Sprintf(`"v%d"`, version), fmt.Sprintf(`"v%d"`, version+1))
			// The second dozen come faster than a new leader can look.
			if version <= 12 {
				s.idle(time.Second)
			} else if version%4 == 0 {
				s.failOver()
			}
		}
		s.idle(time.Minute)
		g.awaitSteady()
		assert.Equal(t, old, g.ids())
	})
}

func TestInstancesOfSeveralIgnoredImagesAllStay(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(1, update("ignore_changes = [image]"))
		for version := 1; version <= 14; version++ {
			web.finish(web.change(fmt.Sprintf(`"v%d"`, version), fmt.Sprintf(`"v%d"`, version+1)))
			web.finish(web.scale(version + 1))
		}
		s.failOver()
		s.idle(time.Minute)
		assert.Len(t, web.images(), 15)
		web.expectOnly(15)
	})
}

func TestABrokenImageThatComesWithANewMemberIsLaunchedNoMore(t *testing.T) {
	forEach(t, map[string]func(*site){
		"for every member": func(s *site) { s.edit(`"v1"`, `"broken"`) },
		"for it alone":     func(s *site) { s.edit(`"v1"`, `each.key == "delta" ? "broken" : "v1"`) },
	}, func(t *testing.T, s *site, breakImage func(*site)) {
		db := s.steadyQuorum(update(`deadline = "1s"`))
		breakImage(s)
		db.change(`"c"]`, `"c", "delta"]`)
		time.Sleep(time.Minute)
		require.Equal(t, 1, db.createsOf(brokenImage))
		db.awaitPhase(fleet.Blocked, "delta")
		assert.NotEmpty(t, db.history()[1].Failure)

		s.failOver()
		s.idle(time.Minute)
		db.awaitPhase(fleet.Blocked, "delta")
		assert.Equal(t, 3, db.images()["v1"])

		db.finish(db.change(brokenImage, "v2"))
		assert.Len(t, db.members(), 4)
		assert.Empty(t, db.idsOf(brokenImage))
		db.check(harness.Limits{MaxLive: 4, MinHealthy: 3})
	})
}
