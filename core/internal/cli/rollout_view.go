package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

func describeRollout(rollout fleet.RolloutStatus) string {
	text := fmt.Sprintf("revision %d to %d", rollout.From, rollout.To)
	if rollout.Canary > 0 {
		text += fmt.Sprintf(", with a canary of %d", rollout.Canary)
	}
	if rollout.AwaitingPromotion {
		text += ", awaiting promotion"
	}
	return text
}

// describeWaves gives the totals, such as "1, 5, 20 instances; each bakes for 5m0s".
func describeWaves(waves fleet.WaveStatus) string {
	if len(waves.Waves) == 0 {
		return ""
	}
	earlier, last := waves.Waves[:len(waves.Waves)-1], waves.Waves[len(waves.Waves)-1]
	text := strings.Join(append(lo.Map(earlier, func(count, _ int) string { return strconv.Itoa(count) }), display.Count(last, "instance")), ", ")
	if waves.BakeTime > 0 {
		text += "; each bakes for " + waves.BakeTime.String()
	}
	return text
}

// describeWave says how far a rollout is, such as "wave 2 of 3, 4m left to bake".
func describeWave(waves fleet.WaveStatus, now time.Time) string {
	if len(waves.Waves) == 0 {
		return ""
	}
	text := fmt.Sprintf("wave %d of %d", waves.Wave, len(waves.Waves))
	if waves.BakeEndsAt.After(now) {
		text += ", " + display.Age(waves.BakeEndsAt.Sub(now)) + " left to bake"
	}
	return text
}

const unread = "not read yet"

// describeGate gives a gate's bounds and its last reading, such as "errors (max 0.01): 0.002".
func describeGate(gate fleet.GateStatus) string {
	number := func(value *float64) string { return strconv.FormatFloat(*value, 'g', 6, 64) }
	var bounds []string
	if gate.Min != nil {
		bounds = append(bounds, "min "+number(gate.Min))
	}
	if gate.Max != nil {
		bounds = append(bounds, "max "+number(gate.Max))
	}
	text, reading := fmt.Sprintf("%s (%s): ", gate.Name, strings.Join(bounds, ", ")), gate.Reading
	switch {
	case reading == nil:
		return text + unread
	case reading.Outcome == fleet.Unreadable:
		text += "cannot be read"
	case reading.Value == nil:
		text += "no data"
	default:
		text += number(reading.Value)
	}
	if reading.Failures > 0 {
		text += ", " + display.Count(reading.Failures, "failure")
	}
	return text
}

// describeRelease puts a rollout's wave and readings on one line.
func describeRelease(status *fleet.GroupStatus, now time.Time) string {
	if status == nil || status.Rollout == nil {
		return ""
	}
	gates := lo.Map(status.Rollout.Gates, func(gate fleet.GateStatus, _ int) string { return "gate " + describeGate(gate) })
	return strings.Join(append([]string{describeWave(status.Rollout.WaveStatus, now)}, gates...), "; ")
}
