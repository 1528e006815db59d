package acceptance

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

// zone is a placement in the zone of its name.
func zone(name string, settings ...string) string {
	return block(fmt.Sprintf("placement %q", name), append(settings, fmt.Sprintf("template { zone = %q }", name))...)
}

var errUnclassified = errors.New("internal error")

// faultsOfZoneA leave the other zones sound.
var faultsOfZoneA = map[string]func(*faults){
	"never healthy": func(f *faults) { f.mute = func(l launch) bool { return l.Template.Zone == "a" } },
	"unknown errors": func(f *faults) {
		f.grant = func(l launch) (int, error) {
			if l.Template.Zone == "a" {
				return 0, errUnclassified
			}
			return l.Count, nil
		}
	},
}

func TestAFailingPlacementGivesUpItsShare(t *testing.T) {
	t.Parallel()
	for name, b := range map[string]string{"to its equal": zone("b"), "to one that is untried": zone("b", "priority = 1")} {
		t.Run(name, func(t *testing.T) {
			forEach(t, faultsOfZoneA, func(t *testing.T, s *site, fault func(*faults)) {
				s.cloud.script(fault)
				s.write(unhurried, scaler(6, probed, zone("a"), b, update("max_surge = 1", `deadline = "30s"`)))
				s.start()
				web := s.web()
				s.patience = 5 * time.Minute
				web.await("all six in b", func(fleet.GroupStatus) bool { return web.zones()["b"] == 6 })
				web.awaitSteady()
				assert.Equal(t, map[string]int{"b": 6}, web.zones())
				web.check(harness.Limits{MaxLive: 7})
			})
		})
	}
}

func TestAPlacementWhoseInstancesKeepDyingGivesUpItsShare(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, zone("a"), zone("b"))
		for range 60 {
			for _, m := range web.verdict().Live {
				if m.Template.Zone == "a" {
					s.cloud.kill(m.ID)
				}
			}
			time.Sleep(time.Second)
		}
		assert.Equal(t, map[string]int{"b": 4}, web.zones())
		web.check(harness.Limits{MaxLive: 4})
	})
}

func TestAShareMovesOnlyAfterUnansweredLaunchesAreLookedUp(t *testing.T) {
	forEach(t, withAndWithoutTokens, func(_ *testing.T, s *site, idempotent string) {
		s.cloud.script(func(f *faults) { f.lostCreates = always })
		s.write(lab(idempotent, `list_lag = "40s"`), scaler(6, zone("a"), zone("b", "priority = 1")))
		s.start()
		s.patience = 5 * time.Minute
		s.web().awaitSteady()
		s.idle(time.Minute)
		s.web().expectOnly(6)
	})
}

func TestALaunchThatGaveSomeIsFollowedAtOnce(t *testing.T) {
	forEach(t, map[string]error{
		"with no error":            nil,
		"with an error of its own": sdk.Errorf(sdk.NoCapacity, "there was room for one"),
	}, func(t *testing.T, s *site, shortfall error) {
		s.cloud.script(func(f *faults) {
			f.grant = func(l launch) (int, error) {
				if l.Count == 1 {
					return 1, nil
				}
				return 1, shortfall
			}
		})
		s.write(unhurried, scaler(20))
		s.start()
		time.Sleep(time.Second)
		require.Equal(t, 20, len(s.web().ids()), "instances after a second")
		s.web().awaitSteady()
		s.web().expectOnly(20)
	})
}

// allOrNothing refuses any launch that would take a zone past its room.
func allOrNothing(zone string, room int) func(*faults) {
	return func(f *faults) {
		f.grant = func(l launch) (int, error) {
			if l.Template.Zone == zone {
				if l.Count > room {
					return 0, sdk.Errorf(sdk.NoCapacity, "there is no room for %d", l.Count)
				}
				room -= l.Count
			}
			return l.Count, nil
		}
	}
}

func TestARefusedCountIsHalved(t *testing.T) {
	type shortage struct{ room, size int }
	forEach(t, map[string]shortage{"room for 8 of 10": {8, 10}, "room for 1": {1, 10}, "a large group": {777, 1000}}, func(t *testing.T, s *site, c shortage) {
		s.cloud.script(allOrNothing("", c.room))
		s.write(unhurried, scaler(c.size))
		s.start()
		web := s.web()
		time.Sleep(10 * time.Second)
		require.Equal(t, c.room, len(web.ids()), "instances after ten seconds")

		calls := s.cloud.calls("Create")
		s.idle(time.Minute)
		assert.Less(t, s.cloud.calls("Create")-calls, 60, "a provider that is full should be left to rest")

		s.cloud.script(func(f *faults) { f.grant = nil })
		s.patience = 10 * time.Minute
		web.awaitSteady()
		web.expectOnly(c.size)
	})
}

func TestAPlacementIsFilledBeforeItsShareOverflows(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		s.cloud.script(allOrNothing("a", 8))
		web := s.steadyScaler(10, zone("a"), zone("b", "priority = 1"))
		assert.Equal(t, map[string]int{"a": 8, "b": 2}, web.zones())
		web.expectOnly(10)
	})
}

func TestARolloutHalvesARefusedSurge(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(8, update("max_surge = 8", `deadline = "30s"`))
		s.cloud.script(func(f *faults) {
			f.grant = func(l launch) (int, error) {
				if l.Count > 2 {
					return 0, sdk.Errorf(sdk.NoCapacity, "there is no room for %d", l.Count)
				}
				return l.Count, nil
			}
		})
		web.finish(web.change("v1", "v2"))
		assert.Equal(t, map[string]int{"v2": 8}, web.images())
	})
}

func TestAFailingPlacementIsTriedAgainAtNoCostToTheOthers(t *testing.T) {
	forEach(t, faultsOfZoneA, func(t *testing.T, s *site, fault func(*faults)) {
		s.cloud.script(fault)
		s.write(lab(`poll_interval = "30s"`), scaler(4, strings.Replace(probed, `"1s"`, `"10s"`, 1), zone("a"), zone("b"), `rebalance_after = "1m"`))
		s.start()
		web := s.web()
		s.patience = 5 * time.Minute
		web.await("all four in b", func(fleet.GroupStatus) bool { return web.zones()["b"] == 4 })
		web.awaitSteady()
		working := web.ids()
		web.keeps(8*time.Minute, working)
		s.failOver()
		web.keeps(8*time.Minute, working)

		s.cloud.script(func(f *faults) { *f = faults{} })
		s.patience = time.Hour
		web.await("its share back in a", func(fleet.GroupStatus) bool { return maps.Equal(web.zones(), map[string]int{"a": 2, "b": 2}) })
		web.check(harness.Limits{MaxLive: 5, MinHealthy: 4})
	})
}

func TestAProberThatIsCutOffMovesNoShare(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, probed, zone("a"), zone("b", "priority = 1"))
		working := web.openBreaker()
		web.scale(6)
		web.keeps(2*time.Minute, working)
		s.cloud.cutOffProbes(false)
		web.awaitSteady()
		assert.Subset(t, web.ids(), working)
	})
}
