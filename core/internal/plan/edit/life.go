package edit

import (
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// working returns the instance that the command names, unless it is in the pool or past recall.
func (e *editor) working() (*fleet.Instance, cause.Cause, error) {
	it, why, sort := e.named()
	switch {
	case sort != nil:
		return nil, why, sort
	case e.Policy.Kind == fleet.Scaler && (it.Warming || e.Instances[it.Ref].Pooled):
		return nil, cause.Cause{Code: cause.IsPooled, ID: it.ID}, fleet.ErrConflict
	case e.anyIntent(func(intent fleet.Intent) bool {
		return intent.Stage == fleet.StageDestroy && slices.Contains(intent.Instances, it.ID)
	}):
		return nil, cause.Cause{Code: cause.ProtectsTooLate, ID: it.ID}, fleet.ErrConflict
	}
	return it, cause.Cause{}, nil
}

// managed is working for a command that the planner carries out, which it does for no instance that it ignores.
func (e *editor) managed() (*fleet.Instance, cause.Cause, error) {
	it, why, sort := e.working()
	if sort == nil && (e.Policy.Kind == fleet.Quorum && it.Member == "" || e.Instances[it.Ref].Abandoned) {
		return nil, cause.Cause{Code: cause.LeftAlone, ID: it.ID}, fleet.ErrConflict
	}
	return it, why, sort
}

func (e *editor) reboot() (cause.Cause, error) {
	it, why, sort := e.managed()
	if sort != nil {
		return why, sort
	}
	for name, report := range e.in.Reports {
		if report.Scope == it.Scope && !report.Abilities.Reboot {
			return cause.Cause{Code: cause.CannotReboot, ID: it.ID, Provider: name}, fleet.ErrConflict
		}
	}
	names := func(kind fleet.IntentKind) bool {
		return e.anyIntent(func(intent fleet.Intent) bool { return intent.Kind == kind && slices.Contains(intent.Instances, it.ID) })
	}
	switch {
	case e.Instances[it.Ref].Standby != "":
		return cause.Cause{Code: cause.IsOnStandby, ID: it.ID}, fleet.ErrConflict
	case it.State != instance.Running:
		return cause.Cause{Code: cause.RebootsIdle, ID: it.ID, Other: string(it.State)}, fleet.ErrConflict
	case names(fleet.Launch):
		return cause.Cause{Code: cause.RebootsNew, ID: it.ID}, fleet.ErrConflict
	}
	e.record(it.Ref, func(known *fleet.InstanceRecord) { known.Reboot = true })
	return cause.Cause{Code: cause.DidReboot, ID: it.ID}, nil
}

func (e *editor) enterStandby() (cause.Cause, error) {
	it, why, sort := e.managed()
	if sort != nil {
		return why, sort
	}
	e.record(it.Ref, func(known *fleet.InstanceRecord) {
		if known.Replace, known.Force, known.Reboot = false, false, false; known.Standby == "" {
			known.Standby = fleet.StandbyAsked
		}
	})
	return cause.Cause{Code: cause.DidEnterStandby, ID: it.ID}, nil
}

func (e *editor) exitStandby() (cause.Cause, error) {
	it, why, sort := e.working()
	switch {
	case sort != nil:
		return why, sort
	case e.Instances[it.Ref].Standby == "":
		return cause.Cause{Code: cause.NotOnStandby, ID: it.ID}, fleet.ErrConflict
	case it.Dead():
		return cause.Cause{Code: cause.ExitsDead, ID: it.ID, Other: string(it.State)}, fleet.ErrConflict
	}
	e.record(it.Ref, func(known *fleet.InstanceRecord) { known.Standby, known.StartedAt = "", e.in.Now }) // a person may have just started it
	return cause.Cause{Code: cause.DidExitStandby, ID: it.ID}, nil
}
