package plan

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
)

func (p *pass) attempt(intent *fleet.Intent, step Step) Attempt {
	return p.in.Attempts[TaskKey{Intent: intent.ID, Step: step}]
}

// slotOf returns the slot that an intent froze, or nil for a removal whose revision is unknown.
func (p *pass) slotOf(intent *fleet.Intent) *fleet.Slot {
	if revision := p.group.Revision(intent.Revision); revision != nil {
		return revision.Slot(intent.Slot)
	}
	return nil
}

// call starts a provider call for an intent, unless it is under way or has to wait.
func (p *pass) call(intent *fleet.Intent, step Step, task Task) {
	task.TaskKey, task.Provider = TaskKey{Intent: intent.ID, Step: step}, intent.Provider
	attempt := p.in.Attempts[task.TaskKey]
	switch failure := attempt.Failure; {
	case failure == nil:
		p.waitOn(intent, "calling the provider to %s", step)
	case failure.needsPerson():
		task.Split = true
		p.blockOn(intent, "the provider refuses to %s: %s", step, failure.Message)
	case failure.Class == sdk.Busy:
		task.Split = p.now.Sub(intent.StageAt) > 2*time.Minute
		p.waitOn(intent, "waiting for the provider to %s: %s", step, failure.Message)
	default:
		task.Split = failure.Class != sdk.Throttled && attempt.Failures >= 3
		p.troubleOn(intent, "the call to %s failed, and will be retried: %s", step, failure.Message)
	}
	if slot := p.slotOf(intent); slot != nil {
		task.Template = slot.Template
	}
	if s := p.source(intent.Provider); s != nil && s.sound {
		p.start(task, attempt, false)
	}
}

// callFor makes a call for those of the instances that it has not yet succeeded for.
// Once there are none, it returns true and when the last call ended.
func (p *pass) callFor(intent *fleet.Intent, step Step, ids []string) (bool, time.Time) {
	attempt := p.attempt(intent, step)
	left := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, done := attempt.Done[id]; return done })
	if len(left) > 0 {
		p.call(intent, step, Task{IDs: left})
	}
	return len(left) == 0, attempt.EndedAt
}

// hooksAt returns a slot's hooks at one point. They come from the target revision, so that a mended hook
// takes effect at once, except for a member that it no longer has.
func (p *pass) hooksAt(point fleet.HookPoint, slotName string) []fleet.Hook {
	slot := &p.target.Slots[0]
	if p.group.Policy.Kind == fleet.Quorum {
		for _, revision := range slices.Backward(p.group.Revisions) {
			if slot = revision.Slot(slotName); slot != nil {
				break
			}
		}
	}
	if slot == nil {
		return nil
	}
	var hooks []fleet.Hook
	for _, hook := range slot.Hooks {
		if hook.Point == point {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// runHooks runs the hooks at one point for an intent.
// Once they have succeeded, or if there are none, it returns true and when they ended.
func (p *pass) runHooks(intent *fleet.Intent, point fleet.HookPoint, subject fleet.Known) (bool, time.Time) {
	hooks := p.hooksAt(point, subject.Member)
	key := TaskKey{Intent: intent.ID, Step: Step(point), Instance: subject.ID}
	attempt := p.in.Attempts[key]
	if !attempt.Running && (len(hooks) == 0 || attempt.succeeded()) {
		return true, attempt.EndedAt
	}
	if attempt.Failure != nil && !attempt.EndedAt.Before(p.memory.changedAt) {
		p.blockOn(intent, "the %s hook failed, and will be retried: %s", point, attempt.Failure.Message)
	} else {
		p.waitOn(intent, "running the %s hook", point)
	}
	p.start(Task{TaskKey: key, Hooks: hooks, Subject: subject, Reason: intent.Reason}, attempt, true)
	return false, time.Time{}
}

func (p *pass) start(task Task, attempt Attempt, hook bool) {
	if p.frozen || attempt.Running {
		return
	}
	if failure := attempt.Failure; failure != nil && !attempt.EndedAt.Before(p.memory.changedAt) {
		base, limit := retryPace(failure)
		if hook {
			base, limit = time.Second, 30*time.Second
		}
		if !p.reached(attempt.EndedAt.Add(backoff(base, limit, attempt.Failures, task.Intent))) {
			return
		}
	}
	p.out.Tasks = append(p.out.Tasks, task)
}

// retryPace returns the first and the longest pause before a failed call is tried again.
func retryPace(failure *Failure) (base, limit time.Duration) {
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
