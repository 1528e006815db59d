package intent

import (
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk"
)

// awaitReboot has drained instances rebooted, and lasts until they must have gone down: a probe that passed
// before that would say nothing. If the provider cannot do it, or has not within the deadline, they go on without.
func (d *Driver) awaitReboot(intent *record.Intent) bool {
	p, attempt := d.Providers.Named(intent.Provider), intent.Attempt(effect.Rebooting, "")
	due := slices.DeleteFunc(slices.Clone(intent.Instances), func(id string) bool {
		it := d.Index.Named(intent, id)
		return it == nil || it.Dead() || it.Removal != nil || intent.Did(effect.Rebooting, id)
	})
	deadline := d.Store.Policy.Update.Deadline.Std()
	switch {
	case len(due) == 0 || attempt.Running:
	case d.failed(attempt) && (attempt.Failure.Class == sdk.Invalid || d.Step.Reached(step.Latest(intent.StageAt, d.Store.ResumedAt).Add(deadline))):
		failure := intent.About(cause.RebootFailed)
		failure.IDs, failure.Detail = due, attempt.Failure.Message
		d.Step.Announce(fleet.Warning, "reboot-failed", failure)
		return true
	}
	if len(due) > 0 {
		d.callBatch(intent, effect.Rebooting, due)
		return false
	}
	intent.Note(cause.Cause{Code: cause.AwaitsReboot})
	return !attempt.Running && p.Shows(step.Latest(attempt.EndedAt, doubtsEnd(intent, attempt)))
}
