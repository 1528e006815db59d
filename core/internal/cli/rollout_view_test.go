package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/core/internal/fleet"
)

func TestARolloutShowsItsWaveTimeLeftAndReadings(t *testing.T) {
	now := time.Now()
	waves := fleet.WaveStatus{
		Waves: []int{1, 5, 20}, Wave: 2, BakeTime: fleet.Duration(5 * time.Minute), BakeEndsAt: now.Add(40 * time.Second),
		Gates: []fleet.GateStatus{
			{Name: "errors", Max: new(0.01), Reading: &fleet.Reading{Outcome: fleet.OutOfBounds, Value: new(0.3), Failures: 2}},
			{Name: "load", Min: new(1.0), Max: new(9.0), Reading: &fleet.Reading{Outcome: fleet.NoData}},
			{Name: "slow", Min: new(0.0)},
		},
	}
	assert.Equal(t, "1, 5, 20 instances; each bakes for 5m0s", describeWaves(waves))
	assert.Equal(t, "wave 2 of 3, 40s left to bake; gate errors (max 0.01): 0.3, 2 failures; gate load (min 1, max 9): no data; gate slow (min 0): not read yet",
		describeRelease(&fleet.GroupStatus{Rollout: &fleet.RolloutStatus{WaveStatus: waves}}, now))
	assert.Empty(t, describeRelease(&fleet.GroupStatus{Rollout: &fleet.RolloutStatus{From: 1, To: 2, Canary: 1}}, now))
}
