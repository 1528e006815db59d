// Package backoff remembers which of a group's slots have been failing, and says when to try each again.
// It is lost with the term, which only makes a launch come sooner.
package backoff

import (
	"cmp"
	"maps"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk"
)

const (
	// youth is the age below which a death counts toward a crash loop.
	youth = time.Minute
	// freeCrashes is how many young deaths in a row are replaced without a pause.
	freeCrashes = 3
	// UnknownTries is how many tries at a launch may end in an unknown error before its placement is faulty.
	UnknownTries = 5
	// outagePatience is how long a placement whose provider cannot be listed keeps its share of launches.
	outagePatience = time.Minute
	// warnedRest is how long launches avoid a placement in which an instance has had a notice.
	warnedRest = 10 * time.Minute
	// coldRest is how long launches do without a placement's warm instances, once some could not be started or
	// did not come up.
	coldRest = time.Minute
)

// Slots is the record of one group's slots, by name.
type Slots struct {
	step  *step.Step
	slots map[string]slot
	// lossAt is when an instance last went for another reason than the size.
	lossAt time.Time
}

type slot struct {
	refusal      fleet.Failure
	refusals     int
	refusedUntil time.Time
	unknownTries int
	// batch, unless zero, is the most instances to ask for at once.
	batch int

	crashes      fleet.Streak
	crashedUntil time.Time
	lastCrash    cause.Cause
	// neverServed reports that the last crash was of an instance that had never been in service.
	neverServed bool

	warnedUntil, coldUntil time.Time

	fault
}

// fault marks a placement that launches nothing useful, until one of its instances enters service.
type fault struct {
	faults  int
	retryAt time.Time
	why     cause.Cause
}

// New returns a record with no failures.
func New(now *step.Step) *Slots { return &Slots{step: now, slots: map[string]slot{}} }

// Copy returns a record that a preview may change.
func (s *Slots) Copy(now *step.Step) *Slots { return &Slots{now, maps.Clone(s.slots), s.lossAt} }

// Reset gives every slot a fresh try, since a person has acted, perhaps on the very cause.
// A faulty placement is tried again only if the templates may have changed.
func (s *Slots) Reset(templates bool) {
	for name, old := range s.slots {
		if templates {
			old.retryAt = time.Time{}
		}
		if s.slots[name] = (slot{fault: old.fault}); old.faults == 0 {
			delete(s.slots, name)
		}
	}
}

// Pace returns the first and the longest pause before a failed call is tried again.
func Pace(failure *fleet.Failure) (base, limit time.Duration) {
	switch failure.Class {
	case sdk.Invalid, sdk.Denied:
		return 10 * time.Second, 5 * time.Minute
	case sdk.NoCapacity:
		return 2 * time.Second, 5 * time.Minute
	case sdk.Busy:
		return 250 * time.Millisecond, 10 * time.Second
	default:
		return 250 * time.Millisecond, time.Minute
	}
}

// Granted takes in a launch that was not refused. The next may follow at once.
func (s *Slots) Granted(launch *fleet.Intent, got int) {
	sl := s.slots[launch.Slot]
	sl.refusal, sl.refusals, sl.refusedUntil, sl.unknownTries = fleet.Failure{}, 0, time.Time{}, 0
	if got >= launch.Count {
		sl.batch = min(2*sl.batch, fleet.MaxSize)
	}
	s.slots[launch.Slot] = sl
}

// Refused takes in a launch that failed after so many tries, and reports whether its slot now rests.
// A provider that grants all or nothing may have room for fewer, so a count is halved before that.
func (s *Slots) Refused(launch *fleet.Intent, failure fleet.Failure, tries int, rebalanceAfter time.Duration) (rests bool) {
	sl := s.slots[launch.Slot]
	defer func() { s.slots[launch.Slot] = sl }()
	base, limit := Pace(&failure)
	switch failure.Class {
	case sdk.NoCapacity:
		if half := max(launch.Count/2, 1); sl.batch == 0 || half < sl.batch {
			sl.batch = half
		}
		if launch.Count > 1 {
			return false
		}
		if rebalanceAfter > 0 {
			limit = min(limit, max(rebalanceAfter, base))
		}
	case sdk.Unknown:
		if sl.unknownTries += tries; sl.unknownTries >= UnknownTries {
			s.blame(&sl, cause.Cause{Code: cause.Quoted, Detail: failure.Message})
		}
	}
	// Launches that were sent together fail together, and count once.
	if sl.refusals == 0 || !launch.CreatedAt.Before(sl.refusedUntil) {
		sl.refusals++
	}
	sl.refusal, sl.refusedUntil = failure, s.step.Now.Add(step.Backoff(base, limit, sl.refusals, launch.ID))
	return true
}

// Failed takes in an instance that died or turned unhealthy. alone says that its slot has no healthy one.
func (s *Slots) Failed(it *index.Instance, ailment cause.Cause, alone bool) {
	name, born := cmp.Or(it.Origin.Slot, it.Origin.Template).Name, it.Born()
	sl := s.slots[name]
	switch {
	case sl.crashes.Covers(born, it.Launch):
		return
	case s.step.Now.Sub(born) > youth && !it.New:
		sl.crashes, sl.crashedUntil = fleet.Streak{}, time.Time{}
		s.slots[name] = sl
		return
	case born.Sub(step.Latest(sl.crashedUntil, sl.crashes.At)) > youth:
		sl.crashes.Count = 0
	}
	sl.crashes, sl.lastCrash, sl.neverServed = sl.crashes.With(s.step.Now, it.Launch), ailment, it.New
	if sl.crashes.Count > freeCrashes {
		sl.crashedUntil = s.step.Now.Add(step.Backoff(500*time.Millisecond, 5*time.Minute, sl.crashes.Count-freeCrashes, it.ID))
	}
	// One that never became healthy has used up its whole grace, so once is enough.
	if sl.crashes.Count > freeCrashes || alone && it.New && it.Condition == index.Unhealthy {
		s.blame(&sl, ailment)
	}
	s.slots[name] = sl
}

// Blame marks a placement as faulty.
func (s *Slots) Blame(name string, why cause.Cause) {
	sl := s.slots[name]
	s.blame(&sl, why)
	s.slots[name] = sl
}

func (s *Slots) blame(sl *slot, why cause.Cause) {
	sl.faults++
	sl.why, sl.retryAt = why, s.step.Now.Add(step.Backoff(5*time.Minute, time.Hour, sl.faults, ""))
}

// Served takes in that a new instance of a slot has entered service.
func (s *Slots) Served(name string) {
	if sl := s.slots[name]; sl.faults > 0 || sl.neverServed {
		sl.fault, sl.neverServed = fault{}, false
		s.slots[name] = sl
	}
}

// Warned takes in a notice that the other instances of a placement are likely to get too.
func (s *Slots) Warned(name string) {
	sl := s.slots[name]
	sl.warnedUntil = s.step.Now.Add(warnedRest)
	s.slots[name] = sl
}

// NotStarted takes in that instances of the warm pool could not be started.
func (s *Slots) NotStarted(name string) {
	sl := s.slots[name]
	sl.coldUntil = s.step.Now.Add(coldRest)
	s.slots[name] = sl
}

// MayStart reports whether a placement's warm instances are worth taking.
func (s *Slots) MayStart(name string) bool { return s.step.Reached(s.slots[name].coldUntil) }

// Shuns reports a placement that is used only if all the others are shunned too.
func (s *Slots) Shuns(name string, avoidFaulty bool) bool {
	sl := s.slots[name]
	return sl.faults > 0 && (avoidFaulty || !s.step.Reached(sl.retryAt)) || !s.step.Reached(sl.warnedUntil)
}

// Lost notes that an instance is going for another reason than the size.
func (s *Slots) Lost() { s.lossAt = s.step.Now }

// Replacing reports whether a vacancy is likely to be one that an instance has left.
func (s *Slots) Replacing() bool {
	for _, sl := range s.slots {
		if sl.crashes.Count > 0 && s.step.Now.Sub(step.Latest(sl.crashedUntil, sl.crashes.At)) < youth {
			return true
		}
	}
	return s.step.Now.Sub(s.lossAt) < youth
}

// Obstacle says why a slot may not be launched yet, if it may not.
func (s *Slots) Obstacle(name string) cause.Cause {
	switch sl := s.slots[name]; {
	case !s.step.Reached(sl.refusedUntil) && sl.refusal.NeedsPerson():
		return cause.Cause{Code: cause.LaunchDenied, Slot: name, Detail: sl.refusal.Message}
	case !s.step.Reached(sl.refusedUntil):
		return cause.Cause{Code: cause.LaunchRests, Slot: name, At: sl.refusedUntil, Detail: sl.refusal.Message}
	case !s.step.Reached(sl.crashedUntil):
		return cause.Cause{Code: cause.CrashLoop, Slot: name, At: sl.crashedUntil}.For(*sl.lastCrash.Because)
	default:
		return cause.Cause{}
	}
}

// Batch returns the most instances to ask a slot for at once, or zero for no limit.
func (s *Slots) Batch(name string) int { return s.slots[name].batch }

// Refusal returns the provider's words, if its latest answer to a launch of the slot was a refusal.
func (s *Slots) Refusal(name string) (message string, refused bool) {
	return s.slots[name].refusal.Message, s.slots[name].refusals > 0
}

// Faulty reports a placement whose launches fail, or whose instances never work.
func (s *Slots) Faulty(name string) bool { return s.slots[name].faults > 0 }

// WorthTrying reports a placement that is not faulty, or whose time to be tried again has come.
func (s *Slots) WorthTrying(name string) bool {
	return !s.Faulty(name) || s.step.Reached(s.slots[name].retryAt)
}

// Avoided says why launches avoid a placement, and until when, if they do.
func (s *Slots) Avoided(name string) (cause.Cause, time.Time) {
	switch sl := s.slots[name]; {
	case !s.step.Reached(sl.retryAt):
		return sl.why, sl.retryAt
	case !s.step.Reached(sl.refusedUntil):
		return cause.Cause{Code: cause.Quoted, Detail: sl.refusal.Message}, sl.refusedUntil
	case !s.step.Reached(sl.warnedUntil):
		return cause.Cause{Code: cause.Warned}, sl.warnedUntil
	default:
		return cause.Cause{}, time.Time{}
	}
}

// NeverHealthy returns the last of a run of instances that failed without ever serving, if there is such a run.
func (s *Slots) NeverHealthy(slots []fleet.Slot) cause.Cause {
	for i := range slots {
		if sl := s.slots[slots[i].Name]; sl.neverServed && sl.crashes.Count >= freeCrashes {
			return sl.lastCrash
		}
	}
	return cause.Cause{}
}

// Preferred returns the placements that launches go to: those of the best priority that are not resting.
// Warned and faulty ones come last: until their time is up or, for the faulty with avoidFaulty, in any case.
func (s *Slots) Preferred(slots []fleet.Slot, views map[string]fleet.View, avoidFaulty bool) []*fleet.Slot {
	var best []*fleet.Slot
	bestFaulty := false
	for i := range slots {
		slot, sl, view := &slots[i], s.slots[slots[i].Name], views[slots[i].Provider]
		faulty := s.Shuns(slot.Name, avoidFaulty)
		switch {
		case sl.refusal.Class == sdk.NoCapacity && !s.step.Reached(sl.refusedUntil):
		case view.Failure != nil && s.step.Reached(view.FailingSince.Add(outagePatience)):
		case len(best) == 0 || bestFaulty && !faulty || faulty == bestFaulty && slot.Priority < best[0].Priority:
			best, bestFaulty = []*fleet.Slot{slot}, faulty
		case faulty == bestFaulty && slot.Priority == best[0].Priority:
			best = append(best, slot)
		}
	}
	return best
}
