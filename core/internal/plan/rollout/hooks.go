package rollout

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/index"
)

// HookFailed takes in the failure of a hook that is to fail a rollout, and reports whether its intent is part of one.
func (r *Rollout) HookFailed(intent *fleet.Intent, subject fleet.Subject, failure cause.Cause) bool {
	launches := intent.Kind == fleet.Launch && r.Index.OfLaunch(intent).Trial
	removes := intent.Kind != fleet.Launch && cmp.Or(intent.Cause.Because, &intent.Cause).Code == cause.Outdated
	if !r.Index.Unproven || r.Store.Rollout.Halted != nil || !launches && !removes {
		return false
	}
	if failure.Code, failure.ID, failure.Member = cause.HookReverts, subject.ID, subject.Member; r.Store.Rollout.Failure == nil {
		r.Store.Edit().Rollout.Failure = r.scrubbed(failure)
	}
	return true
}

// Vetoed reports a new instance of a revision that has failed and been left, and that had a hook to judge it.
// The hooks of the revision that took its place must not let it into service.
func (r *Rollout) Vetoed(it *index.Instance) bool {
	made := it.Origin
	return it.New && !it.Current && made.Template != nil && r.Store.Revision(made.Revision).Failure != "" &&
		slices.ContainsFunc(made.Template.Hooks, func(hook fleet.Hook) bool { return hook.Revert && hook.Point == fleet.AfterHealthy })
}
