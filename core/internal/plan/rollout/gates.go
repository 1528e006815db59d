package rollout

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// Pending names the gates whose readings this term has asked for and has yet to get.
type Pending map[string]bool

// ReadGates asks for the readings that are due. Gates are read while the revision has an instance in service,
// in a paused group too. What they said of instances that have all gone is forgotten.
func (r *Rollout) ReadGates(pending Pending) {
	record := r.Store.Rollout
	if !r.Index.Any(served) {
		if record.Bake != nil || record.Readings != nil {
			edited := &r.Store.Edit().Rollout
			edited.Bake, edited.Readings = nil, nil
		}
		return
	}
	for _, gate := range r.Store.Policy.Update.Gates {
		if r.reading() && !pending[gate.Name] && r.Step.Reached(r.nextReading(gate)) {
			pending[gate.Name] = true
			r.Step.Do(effect.Read{Gate: gate, Rollout: record.ID, Revision: r.Store.Target, Stable: r.Store.Stable})
		}
	}
}

func (r *Rollout) reading() bool {
	record := r.Store.Rollout
	return r.staged() && record.Served && record.Halted == nil && record.Failure == nil
}

// nextReading is an interval after the last, or the end of a bake that would otherwise wait for it.
// A gate that is not passing is never hurried, since its failures are counted.
func (r *Rollout) nextReading(gate fleet.Gate) time.Time {
	last, read := r.Store.Rollout.Readings[gate.Name]
	if !read {
		return time.Time{}
	}
	next := last.At.Add(gate.Interval.Std())
	if bake := r.bake(r.wave()); bake != nil && passes(gate, last) && last.At.Before(r.endOf(bake)) {
		return step.Earliest(next, r.endOf(bake))
	}
	return next
}

// TakeReading judges a reading, unless the rollout or the gate has changed since it was asked for.
func (r *Rollout) TakeReading(taken effect.Reading, pending Pending) {
	gate, record := taken.Gate, r.Store.Rollout
	delete(pending, gate.Name)
	if !r.reading() || taken.Rollout != record.ID ||
		!slices.ContainsFunc(r.Store.Policy.Update.Gates, func(other fleet.Gate) bool { return reflect.DeepEqual(other, gate) }) {
		return
	}
	last, read := record.Readings[gate.Name]
	reading := judge(taken)
	if read && silent(gate, last) == silent(gate, reading) {
		reading.Since = last.Since
	}
	switch {
	case passes(gate, reading):
	// The first reading is taken as an instance enters service, when nothing can have measured it yet.
	case reading.Outcome == fleet.OutOfBounds || gate.OnNoData == fleet.NoDataFails && read:
		reading.Failures = last.Failures + 1
	default:
		reading.Failures = last.Failures
	}

	edited := &r.Store.Edit().Rollout
	edited.Readings = map[string]fleet.Reading{}
	maps.Copy(edited.Readings, record.Readings)
	if edited.Readings[gate.Name] = reading; reading.Failures >= gate.Failures {
		edited.Failure = r.scrubbed(cause.Cause{Code: cause.GateFailed, Other: gate.Name}.For(finding(gate, reading)))
	}
}

func judge(taken effect.Reading) fleet.Reading {
	gate, reading := taken.Gate, fleet.Reading{At: taken.At, Since: taken.At, Detail: taken.Detail}
	switch value := taken.Value; {
	case taken.Failed:
		reading.Outcome = fleet.Unreadable
	case math.IsNaN(value):
		reading.Outcome = fleet.NoData
	default:
		reading.Outcome, reading.Value = fleet.WithinBounds, new(min(max(value, -math.MaxFloat64), math.MaxFloat64)) // JSON has no infinity
		if gate.Min != nil && value < *gate.Min || gate.Max != nil && value > *gate.Max {
			reading.Outcome = fleet.OutOfBounds
		}
	}
	return reading
}

// passes never holds for a gate that cannot be read, or a mistake in a query would let every release through.
func passes(gate fleet.Gate, reading fleet.Reading) bool {
	return reading.Outcome == fleet.WithinBounds || reading.Outcome == fleet.NoData && gate.OnNoData == fleet.NoDataPasses
}

func silent(gate fleet.Gate, reading fleet.Reading) bool {
	return reading.Value == nil && !passes(gate, reading)
}

// finding says what keeps a reading, which may be none, from vouching for a wave.
func finding(gate fleet.Gate, reading fleet.Reading) cause.Cause {
	number := func(value *float64) string { return strconv.FormatFloat(*value, 'g', 6, 64) }
	switch {
	case reading.Outcome == "" || passes(gate, reading):
		return cause.Cause{Code: cause.BeingRead}
	case reading.Outcome == fleet.NoData:
		return cause.Cause{Code: cause.NoData, Detail: reading.Detail}
	case reading.Outcome == fleet.Unreadable:
		return cause.Cause{Code: cause.Unreadable, Detail: reading.Detail}
	case gate.Max != nil && *reading.Value > *gate.Max:
		return cause.Cause{Code: cause.AboveMax, Detail: number(reading.Value), Other: number(gate.Max)}
	default:
		return cause.Cause{Code: cause.BelowMin, Detail: number(reading.Value), Other: number(gate.Min)}
	}
}

// silence says which gate has kept a baked wave waiting for a value beyond the deadline, if any has.
func (r *Rollout) silence(w wave) cause.Cause {
	bake, deadline := r.bake(w), r.Store.Policy.Update.Deadline.Std()
	if bake == nil || bake.Waived {
		return cause.Cause{}
	}
	for _, gate := range r.Store.Policy.Update.Gates {
		reading, read := r.Store.Rollout.Readings[gate.Name]
		from := step.Latest(step.Latest(r.endOf(bake), reading.Since), r.Store.ResumedAt)
		if read && silent(gate, reading) && r.Step.Reached(from.Add(deadline)) {
			return cause.Cause{Code: cause.GateSilent, Other: gate.Name, Wait: deadline}.For(finding(gate, reading))
		}
	}
	return cause.Cause{}
}
