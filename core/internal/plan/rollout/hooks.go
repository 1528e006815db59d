package rollout

import (
	"cmp"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
)

// HookFailed takes in the failure of a hook that is to fail a rollout, and reports whether its intent is part of one.
func (r *Rollout) HookFailed(intent *fleet.Intent, subject fleet.Subject, failure cause.Cause) bool {
	launches := intent.Kind == fleet.Launch && r.Index.OfLaunch(intent).Trial
	removes := intent.Kind != fleet.Launch && cmp.Or(intent.Cause.Because, &intent.Cause).Code == cause.Outdated
	// Nothing reverts a group that is being destroyed, so its hooks must be tried again.
	underWay := r.Index.Unproven && r.Store.Rollout.Halted == nil && r.Store.Life == fleet.Active
	if intent.Pool || !underWay || !launches && !removes {
		return false
	}
	if failure.Code, failure.ID, failure.Member = cause.HookReverts, subject.ID, subject.Member; r.Store.Rollout.Failure == nil {
		r.Store.Edit().Rollout.Failure = r.scrubbed(failure)
	}
	return true
}
