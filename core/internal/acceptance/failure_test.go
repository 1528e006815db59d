package acceptance

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

// interruptions must not give a failing rollout more time.
var interruptions = map[string]func(group){
	"scale":        func(web group) { web.scale(5) },
	"failover":     func(web group) { web.failOver() },
	"protect":      func(web group) { web.doTo(fleet.VerbProtect, web.ids()[0]) },
	"a new policy": func(web group) { web.change("100h", "200h") },
}

func TestRepeatedScalingDoesNotPutOffARevert(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(4, update(`deadline = "30s"`))
		web.change("v1", brokenImage)
		for _, size := range []int{5, 6, 7} {
			time.Sleep(20 * time.Second)
			web.scale(size)
		}
		require.NotNil(t, web.status().Reverted, "it was not reverted a minute into a deadline of 30s")
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v1": 7}, web.images())
	})
}

func TestTheDeadlineOutlastsCommandsAndLeaders(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(group){
		"impaired":      func(web group) { web.change("v1", brokenImage) },
		"failed probes": func(web group) { web.change("v1", muteImage) },
		"never launched": func(web group) {
			web.cloud.script(func(f *faults) {
				f.grant = func(l launch) (int, error) {
					if l.Template.Image == "v2" {
						return 0, sdk.Errorf(sdk.NoCapacity, "there is no room for v2")
					}
					return l.Count, nil
				}
			})
			web.change("v1", "v2")
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEach(t, interruptions, func(t *testing.T, s *site, interrupt func(group)) {
				web := s.steadyScaler(4, probed, `max_age = "100h"`, update(`deadline = "30s"`))
				fail(web)
				time.Sleep(20 * time.Second)
				interrupt(web)
				time.Sleep(9 * time.Second)
				require.Nil(t, web.status().Reverted, "it was reverted early")
				time.Sleep(11 * time.Second)
				require.NotNil(t, web.status().Reverted, "it was not reverted 40s into a deadline of 30s")
				web.awaitSteady()
				assert.Equal(t, []string{"v1"}, slices.Collect(maps.Keys(web.images())))
			})
		})
	}
}

func TestACanaryThatTurnsUnhealthyFailsTheRollout(t *testing.T) {
	t.Parallel()
	for name, start := range eitherKind {
		t.Run(name, func(t *testing.T) {
			forEach(t, map[string]func(s *site, id string){
				"failed probes": func(s *site, id string) { s.cloud.silence(id) },
				"impaired":      func(s *site, id string) { s.cloud.impair(id) },
				"between leaders": func(s *site, id string) {
					s.crash()
					s.cloud.silence(id)
					s.start()
				},
			}, func(t *testing.T, s *site, fail func(*site, string)) {
				g := start(s, probed, update("canary = 1"))
				size := len(g.ids())
				change := g.change("v1", "v2")
				g.awaitCanary()
				s.idle(2 * time.Minute)

				fail(s, g.idsOf("v2")[0])
				time.Sleep(30 * time.Second)
				require.Equal(t, 1, g.createsOf("v2"), "another canary was launched")
				g.awaitRevert(change)
				g.awaitSteady()
				assert.Equal(t, map[string]int{"v1": size}, g.images())
			})
		})
	}
}

func TestAProberThatIsCutOffDoesNotFailACanary(t *testing.T) {
	forEach(t, eitherKind, func(t *testing.T, s *site, start func(*site, ...string) group) {
		g := start(s, probed, update("canary = 1"))
		g.change("v1", "v2")
		g.awaitCanary()
		s.cloud.cutOffProbes(true)
		s.idle(time.Minute)
		s.cloud.cutOffProbes(false)
		s.idle(time.Minute)
		assert.Nil(t, g.awaitCanary().Reverted)
	})
}

// awaitLaunched waits until the cloud has started so many instances, and returns the last.
func (s *site) awaitLaunched(n int) (id string) {
	s.t.Helper()
	s.eventually(fmt.Sprint(n, " instances to be launched"), func() bool {
		s.cloud.locked(func() {
			if machines := s.cloud.machines; len(machines) >= n {
				id = machines[len(machines)-1].now().ID
			}
		})
		return id != ""
	})
	return id
}

func TestAFewDeathsAmongManySuccessesDoNotFailARollout(t *testing.T) {
	type rollout struct {
		size      int
		meanwhile func(*site)
	}
	forEach(t, map[string]rollout{
		"of 2000":          {2000, func(*site) {}},
		"across failovers": {80, (*site).failOver},
	}, func(t *testing.T, s *site, r rollout) {
		web := s.steadyScaler(r.size, update(`max_surge = "5%"`))
		change := web.change("v1", "v2")
		for quarter := 1; quarter <= 3; quarter++ {
			s.cloud.kill(s.awaitLaunched(r.size + quarter*r.size/4))
			time.Sleep(50 * time.Millisecond)
			r.meanwhile(s)
		}
		web.finish(change)
		assert.Equal(t, map[string]int{"v2": r.size}, web.images())
		web.expect(harness.Limits{MaxLive: r.size * 105 / 100, MinHealthy: r.size}, 2*r.size+3, r.size)
	})
}

func TestNewInstancesThatAllDieFailARollout(t *testing.T) {
	forEach(t, map[string]func(*site){"one leader": func(*site) {}, "across failovers": (*site).failOver}, func(t *testing.T, s *site, meanwhile func(*site)) {
		web := s.steadyScaler(4, update("max_surge = 1", `min_healthy_time = "1m"`))
		change := web.change("v1", "v2")
		for death := 1; death <= 3; death++ {
			id := s.awaitLaunched(4 + death)
			time.Sleep(time.Second)
			s.cloud.kill(id)
			time.Sleep(time.Second)
			meanwhile(s)
		}
		web.awaitRevert(change)
		web.awaitSteady()
		assert.Equal(t, map[string]int{"v1": 4}, web.images())
	})
}

func TestThrottledLaunchesDoNotFailARollout(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.steadyScaler(2, update(`deadline = "10s"`))
		s.cloud.script(func(f *faults) {
			f.grant = func(launch) (int, error) { return 0, sdk.Errorf(sdk.Throttled, "slow down") }
		})
		change := web.change("v1", "v2")
		time.Sleep(5 * time.Minute)
		s.cloud.script(func(f *faults) { f.grant = nil })
		s.patience = 5 * time.Minute
		web.finish(change)
		assert.Equal(t, map[string]int{"v2": 2}, web.images())
	})
}
