package acceptance

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/e2e/harness"
	"github.com/remuda/remuda/core/internal/fleet"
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
