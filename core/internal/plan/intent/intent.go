// Package intent takes each intent through its stages, and asks for their effects. It decides nothing:
// what it opens, the budget has admitted.
package intent

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/backoff"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/rollout"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk"
)

// Driver advances the intents of one section of a group for one step.
type Driver struct {
	budget.Input
	Rollout *rollout.Rollout
	Cluster string
	NewID   func() string
	// TermAt is when this term took the group over, and ChangedAt when it first saw the present generation.
	TermAt, ChangedAt time.Time
}

// work returns what is to be done at a stage. That reports whether the stage is over, and fleet.Stages
// says which follows. Prepare, handover and drain have none here: they can still be called off, so they go on only
// when the budget admits them again.
func work(stage fleet.Stage) func(*Driver, *record.Intent) bool {
	switch stage {
	case fleet.StageCreate:
		return (*Driver).awaitAnswer
	case fleet.StageStart:
		return (*Driver).awaitService
	case fleet.StageDestroy:
		return (*Driver).awaitGone
	case fleet.StageCleanup:
		return (*Driver).cleanUp
	case fleet.StageStop:
		return (*Driver).awaitStopped
	case fleet.StageReboot:
		return (*Driver).awaitReboot
	case fleet.StageReconfigure:
		return (*Driver).awaitReconfigured
	case fleet.StageTag:
		return (*Driver).awaitTags
	default:
		return nil
	}
}

// Advance carries on the intents that can no longer be called off.
func (d *Driver) Advance() {
	for _, intent := range d.Store.Intents() {
		if d.Owns(intent) {
			intent.Waiting = cause.Cause{}
			d.carryOn(intent)
		}
	}
}

func (d *Driver) carryOn(intent *record.Intent) {
	if do := work(intent.Stage); do != nil && do(d, intent) {
		d.next(intent)
	}
}

// next moves an intent to its next stage, or closes it after its last.
func (d *Driver) next(intent *record.Intent) {
	stages := fleet.Stages[intent.Kind]
	i := slices.Index(stages, intent.Stage) + 1
	if i == len(stages) {
		d.close(intent)
		return
	}
	intent.Stage, intent.StageAt, intent.Waiting = stages[i], d.Step.Now, cause.Cause{}
	d.save(intent)
	d.carryOn(intent)
}

func (d *Driver) open(intent fleet.Intent) *record.Intent {
	intent.ID, intent.CreatedAt, intent.StageAt = d.NewID(), d.Step.Now, d.Step.Now
	intent.Pool = intent.Pool || d.Section == index.Pool
	opened := d.Store.Open(intent)
	d.Index.Link(opened)
	return opened
}

func (d *Driver) save(intent *record.Intent) {
	d.Store.Save(intent)
	d.Index.Link(intent)
}

func (d *Driver) close(intent *record.Intent) {
	if intent.Kind != fleet.Launch {
		d.Store.Edit().LastClosed = d.Step.Now
	}
	intent.Stage = ""
	d.save(intent)
	Cancel(d.Step, intent)
}

// Cancel ends whatever a closed intent still has running.
func Cancel(now *step.Step, intent *record.Intent) {
	for key, attempt := range intent.Attempts {
		if attempt.Running {
			now.Do(effect.Cancel{Key: key})
		}
	}
}

// call starts a provider's call for an intent, unless it is under way or has to wait.
func (d *Driver) call(intent *record.Intent, action effect.Action, build func(effect.Call) effect.Effect) {
	attempt := intent.Attempt(action, "")
	call := effect.Call{Key: effect.Key{Intent: intent.ID, Action: action}, Provider: intent.Provider, Failures: attempt.Failures}
	waiting := cause.Cause{Code: cause.Calling, Other: string(action)}
	var base, limit time.Duration
	if failure := attempt.Failure; failure != nil {
		base, limit = backoff.Pace(failure)
		switch waiting.Detail = failure.Message; {
		case failure.NeedsPerson():
			waiting.Code, call.Split = cause.CallDenied, true
		case failure.Class == sdk.Busy:
			// The split comes well before the deadline, which would be held against the whole batch.
			patience := min(2*time.Minute, d.Store.Policy.Update.Deadline.Std()/4)
			waiting.Code, call.Split = cause.CallBusy, d.Step.Now.Sub(intent.StageAt) > patience
		default:
			waiting.Code, call.Split = cause.CallFailed, failure.Class != sdk.Throttled && attempt.Failures >= 3
		}
	}
	intent.Note(waiting)
	if slot := d.Store.Slot(intent); slot != nil {
		call.Template = slot.Template
	}
	if d.Providers.Named(intent.Provider).Sound && d.mayTry(intent, attempt, base, limit) {
		intent.Begin(call.Key)
		d.Step.Do(build(call))
	}
}

func (d *Driver) callBatch(intent *record.Intent, action effect.Action, ids []string) {
	d.call(intent, action, func(call effect.Call) effect.Effect { return effect.Batch{Call: call, IDs: ids} })
}

// failed forgives a failure from before the last command, which may have mended its cause.
func (d *Driver) failed(attempt record.Attempt) bool {
	return attempt.Failure != nil && !attempt.EndedAt.Before(d.ChangedAt)
}

func (d *Driver) mayTry(intent *record.Intent, attempt record.Attempt, base, limit time.Duration) bool {
	return !d.Step.Frozen && !attempt.Running &&
		(!d.failed(attempt) || d.Step.Reached(attempt.EndedAt.Add(step.Backoff(base, limit, attempt.Failures, intent.ID))))
}
