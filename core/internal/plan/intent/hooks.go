package intent

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// runHooks runs the hooks at one point for an intent.
// Once they have succeeded, or if there are none, it returns true and when they ended.
func (d *Driver) runHooks(intent *record.Intent, point fleet.HookPoint, subject fleet.Subject) (bool, time.Time) {
	hooks, attempt := d.Store.Hooks(subject.Member, point), intent.Attempt(effect.Action(point), subject.ID)
	if !attempt.Running && (len(hooks) == 0 || attempt.Succeeded()) {
		return true, attempt.EndedAt
	}
	if d.failed(attempt) {
		failure := cause.Cause{Code: cause.HookFailed, Other: string(point), Name: attempt.FailedHook.Name, Detail: attempt.Failure.Message}
		if attempt.FailedHook.Revert && d.Rollout.HookFailed(&intent.Intent, subject, failure) {
			return false, time.Time{}
		}
		intent.Note(failure)
	} else {
		running := cause.Cause{Code: cause.HookRuns, Other: string(point), Name: attempt.Progress.Name, Detail: attempt.Progress.Line}
		if !attempt.Running {
			running.Name, running.Detail = hooks[0].Name, ""
		}
		intent.Note(running)
	}
	if d.mayTry(intent, attempt, time.Second, 30*time.Second) {
		run := effect.Hooks{Key: effect.Key{Intent: intent.ID, Action: effect.Action(point), Instance: subject.ID}, Hooks: hooks, Subject: subject, Reason: intent.Reason}
		if point == fleet.HandoverPoint {
			run.Successor = d.successor(subject.Member)
		}
		begun := intent.Begin(run.Key)
		begun.Run, begun.Progress = &run, effect.Progress{Name: hooks[0].Name}
		d.Step.Do(run)
	}
	return false, time.Time{}
}

// StopChangedHooks ends the running hooks that are no longer as the group defines them. They then run afresh.
func StopChangedHooks(now *step.Step, store *record.Store) {
	same := func(a, b fleet.Hook) bool {
		a.Name = b.Name // no reason to interrupt it
		return fleet.SameJSON(a, b)
	}
	for _, intent := range store.Intents() {
		for key, attempt := range intent.Attempts {
			if run := attempt.Run; attempt.Running && run != nil && !slices.EqualFunc(run.Hooks, store.Hooks(run.Subject.Member, fleet.HookPoint(key.Action)), same) {
				attempt.Stopped = true
				now.Do(effect.Cancel{Key: key})
			}
		}
	}
}
