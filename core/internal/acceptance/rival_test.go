package acceptance

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

func TestTwoCoresWithSeparateLedgersStopFighting(t *testing.T) {
	other := func(block string) string { return strings.Replace(block, "v1", "v2", 1) }
	type files struct{ name, first, second string }
	forEach(t, map[string]files{
		"a larger size":      {"web", scaler(10), scaler(12)},
		"a smaller size":     {"web", scaler(12), scaler(10)},
		"another image":      {"web", scaler(4), other(scaler(4))},
		"a quorum's image":   {"db", quorum(), other(quorum())},
		"a quorum's members": {"db", quorum(), strings.Replace(quorum(), `"c"]`, `"c", "d"]`, 1)},
	}, func(t *testing.T, s *site, f files) {
		s.settle(unhurried, f.first)
		rival := newSite(t, s.clouds)
		rival.write(unhurried, f.second)
		rival.start()
		rival.apply()

		time.Sleep(10 * time.Second)
		s.idle(10 * time.Second)
		var reasons []string
		for _, core := range []*site{s, rival} {
			if status := core.group(f.name).status(); status.Phase == fleet.Blocked {
				reasons = append(reasons, status.Reason)
			}
		}
		assert.Contains(t, strings.Join(reasons, "\n"), "another core")

		// A new leader does not take the fight up again.
		s.failOver()
		rival.failOver()
		s.idle(30 * time.Second)

		rival.stop()
		g := s.group(f.name)
		s.apply()
		g.awaitSteady()
		assert.Equal(t, []string{"v1"}, slices.Collect(maps.Keys(g.images())))
	})
}

func TestAStrayInstanceOfAnUnknownLaunchIsRemoved(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(3)
		own := web.verdict().Live
		tags := maps.Clone(own[0].Tags)
		tags[instance.TagLaunch] = strings.Repeat("f", 32)
		stray := s.cloud.add(tags)
		web.awaitSteady()
		assert.NotContains(t, web.ids(), stray)
		web.expect(harness.Limits{MaxLive: 3, MinHealthy: 3}, 3, 1)
	})
}

// A core must know its own launches, however they went and whoever leads by now.
func TestChurnIsNotMistakenForAnotherCore(t *testing.T) {
	forEach(t, withAndWithoutTokens, func(t *testing.T, s *site, idempotent string) {
		s.settle(lab(idempotent, `list_lag = "2s"`), scaler(2))
		web := s.web()
		for range 5 {
			s.cloud.script(func(f *faults) { f.lostCreates = 1 })
			creates := web.verdict().Creates
			web.scale(6)
			web.awaitCreates(creates + 1)
			s.failOver()
			web.finish(web.scale(2))
		}
		assert.Len(t, web.ids(), 2)
	})
}
