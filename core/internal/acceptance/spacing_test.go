package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// spacedScaler starts a group whose lists are as far apart as they can be, and lets the last one grow old.
func (s *site) spacedScaler(size int, body ...string) group {
	s.restPerInstance = time.Hour
	web := s.steadyScaler(size, body...)
	time.Sleep(time.Second)
	web.awaitSteady()
	time.Sleep(time.Minute)
	return web
}

func (c *cloud) loseEvents(lose bool) {
	c.script(func(f *faults) { f.silentWatch = lose })
}

func TestALossThatTheWatchReportsIsRepairedWithoutAList(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.spacedScaler(4)
		lists := s.cloud.calls("List")
		s.cloud.kill(web.ids()[0])
		time.Sleep(5 * time.Minute)
		web.expect(harness.Limits{MaxLive: 4}, 5, 0)
		assert.Equal(t, fleet.Steady, web.status().Phase)
		assert.Equal(t, lists, s.cloud.calls("List"))
	})
}

func TestALossThatTheWatchMissesIsRepairedWithinTenMinutes(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		web := s.spacedScaler(4)
		s.cloud.loseEvents(true)
		s.cloud.kill(web.ids()[0])
		s.patience = 10 * time.Minute
		web.awaitCreates(5)
	})
}

func TestARemovalDoesNotRestOnASpacedList(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		web := s.spacedScaler(4)
		s.cloud.loseEvents(true)
		s.cloud.kill(web.ids()[0])
		web.scale(3)
		web.awaitPhase(fleet.Steady, "")
		web.expect(harness.Limits{MaxLive: 4, MinHealthy: 3}, 4, 0)
	})
}

func TestAGroupThatWaitsForALostEventIsListedAtEveryPoll(t *testing.T) {
	onFakeTime(t, func(_ *testing.T, s *site) {
		web := s.spacedScaler(4)
		s.cloud.loseEvents(true)
		web.scale(5)
		s.patience = 3 * time.Second
		web.awaitPhase(fleet.Steady, "")
		web.expectOnly(5)
	})
}

func TestALostEventMakesNoInstanceMissItsDeadline(t *testing.T) {
	onFakeTime(t, func(t *testing.T, s *site) {
		web := s.spacedScaler(4, update(`deadline = "3s"`))
		web.scale(5)
		time.Sleep(100 * time.Millisecond)
		s.cloud.loseEvents(true)
		time.Sleep(200 * time.Millisecond)
		s.cloud.loseEvents(false)
		for size := 6; size <= 15; size++ { // the group keeps getting further
			web.scale(size)
			time.Sleep(500 * time.Millisecond)
		}
		web.awaitSteady()
		web.expectOnly(15)
		assert.Empty(t, web.told(fleet.Warning))
	})
}

func TestNoRemovalRestsOnAListFromLongAgo(t *testing.T) {
	byHand := func(s *site, id string, change func(*instance.Instance)) {
		s.cloud.byHand("heal", []string{id}, func(m *machine) {
			changed := m.now()
			change(&changed)
			s.cloud.show(m, changed)
		})
		time.Sleep(time.Second)
	}
	untag := func(i *instance.Instance) { i.Tags = map[string]string{} }
	for name, play := range map[string]func(s *site, web group, id string){
		"a destroy, of an instance that was untagged": func(s *site, web group, id string) {
			byHand(s, id, untag)
			time.Sleep(3 * time.Minute)
			web.do(fleet.VerbDestroy)
		},
		"a scale to zero, of an instance that was untagged": func(s *site, web group, id string) {
			byHand(s, id, untag)
			time.Sleep(3 * time.Minute)
			web.scale(0)
		},
		"a repair, of a stopped instance that runs again": func(s *site, web group, id string) {
			web.do(fleet.VerbPause)
			s.cloud.stop(id)
			time.Sleep(20 * time.Second)
			s.cloud.loseEvents(true)
			byHand(s, id, func(i *instance.Instance) { i.State = instance.Running })
			s.cloud.loseEvents(false)
			time.Sleep(3 * time.Minute)
			web.do(fleet.VerbResume)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, s *site) {
				web := s.spacedScaler(4)
				spared := web.ids()[0]
				play(s, web, spared)
				time.Sleep(time.Minute)
				for _, destroy := range s.entries("destroy") {
					assert.NotEqual(t, spared, destroy.ID)
				}
			})
		})
	}
}
