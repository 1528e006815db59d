// Package step holds the time of one step of the planner, and gathers what its parts have to do and say.
package step

import (
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
)

// maxWarnings bounds the warnings in a status.
const maxWarnings = 20

// Step starts afresh each time that the planner is called.
type Step struct {
	Now time.Time
	// Frozen forbids every call, hook and new intent.
	Frozen bool

	// WakeAt, unless zero, is when to step again even if nothing happens.
	WakeAt  time.Time
	Effects []effect.Effect
	Events  []Event
	// Reason is the gravest of the causes that were noted.
	Reason   cause.Cause
	Warnings []cause.Cause
}

// Event is a fleet.Event before it is put into words.
type Event struct {
	Level fleet.Level
	Type  string
	Cause cause.Cause
}

// Reached reports whether a time has come, and if not asks for a step when it does.
func (s *Step) Reached(t time.Time) bool {
	if !s.Now.Before(t) {
		return true
	}
	s.Wake(t)
	return false
}

// Wake asks for a step at the given time.
func (s *Step) Wake(t time.Time) {
	if s.WakeAt.IsZero() || t.Before(s.WakeAt) {
		s.WakeAt = t
	}
}

// Do asks for an effect.
func (s *Step) Do(e effect.Effect) { s.Effects = append(s.Effects, e) }

// Note offers a reason why the group is not steady.
func (s *Step) Note(c cause.Cause) {
	if c.Severity() > s.Reason.Severity() {
		s.Reason = c
	}
}

// Warn adds to the status something that is worth a look but holds nothing up.
func (s *Step) Warn(c cause.Cause) {
	if s.MayWarn() {
		s.Warnings = append(s.Warnings, c)
	}
}

// Aside runs work whose troubles hold nothing up, and returns the gravest cause that it noted.
func (s *Step) Aside(work func()) (noted cause.Cause) {
	reason := s.Reason
	s.Reason = cause.Cause{}
	work()
	noted, s.Reason = s.Reason, reason
	return noted
}

// MayWarn reports whether there is room for another warning.
func (s *Step) MayWarn() bool { return len(s.Warnings) < maxWarnings }

// Announce records an event.
func (s *Step) Announce(level fleet.Level, kind string, c cause.Cause) {
	s.Events = append(s.Events, Event{level, kind, c})
}

// Latest returns the later of two times.
func Latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Earliest returns the earlier of two times.
func Earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
