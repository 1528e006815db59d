package record

import (
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk"
)

// Intent is an open intent. Only its fleet.Intent is stored.
type Intent struct {
	fleet.Intent
	Term
	// Waiting is what this step found it waiting for.
	Waiting cause.Cause
}

// Term is what this term knows about an intent. Forgetting it only ever makes the planner wait longer
// or retry sooner.
type Term struct {
	Attempts map[effect.Key]*Attempt
	// Sent reports that this term brought the intent to its call, so that no other leader has made that.
	Sent bool
	// InheritedAt is when this term came upon an intent whose call another leader may have made.
	InheritedAt time.Time
	// Overdue reports that its instances have had their time to become healthy or to stop, or a handover to take effect.
	Overdue bool
	// StoppedAt is when lists were first seen to show all of a stop's instances stopped.
	StoppedAt time.Time
}

// Attempt is what has come of an effect's tries. The zero Attempt is one never started.
type Attempt struct {
	Running bool
	EndedAt time.Time
	// Failure is nil if the latest try succeeded. Failures counts the tries that failed in a row.
	Failure  *fleet.Failure
	Failures int
	// DoubtedAt is when a try last ended with an unknown outcome.
	DoubtedAt time.Time
	// Done holds the instances that it has succeeded for, and when.
	Done map[string]time.Time
	// Created is every instance that a create has returned.
	Created []effect.Created

	// Run is the latest try at hooks, and Stopped reports that it was cancelled because they have changed.
	Run        *effect.Hooks
	Stopped    bool
	Progress   effect.Progress
	FailedHook fleet.Hook
}

// Succeeded reports that the latest try has ended well.
func (a Attempt) Succeeded() bool { return !a.Running && !a.EndedAt.IsZero() && a.Failure == nil }

// Attempt returns what has come of a call, or of the hooks that run for one instance.
func (i *Intent) Attempt(action effect.Action, instanceID string) Attempt {
	if attempt := i.Attempts[effect.Key{Intent: i.ID, Action: action, Instance: instanceID}]; attempt != nil {
		return *attempt
	}
	return Attempt{}
}

// Busy reports whether any call or hook of the intent is under way.
func (i *Intent) Busy() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(i.Attempts)), func(a *Attempt) bool { return a.Running })
}

// Did reports whether a call has succeeded for an instance.
func (i *Intent) Did(action effect.Action, id string) bool {
	_, done := i.Attempt(action, "").Done[id]
	return done
}

// Begin notes that a try has been asked for.
func (i *Intent) Begin(key effect.Key) *Attempt {
	if i.Attempts == nil {
		i.Attempts = map[effect.Key]*Attempt{}
	}
	if i.Attempts[key] == nil {
		i.Attempts[key] = &Attempt{}
	}
	i.Attempts[key].Running = true
	return i.Attempts[key]
}

// Progressed takes in news of a try that is under way.
func (i *Intent) Progressed(progress effect.Progress) {
	if a := i.Attempts[progress.Key]; a != nil {
		a.Progress = progress
	}
}

// End takes in the result of a try.
func (i *Intent) End(result effect.Result) {
	a := i.Attempts[result.Key]
	if a == nil || a.Stopped {
		delete(i.Attempts, result.Key)
		return
	}
	a.Running, a.EndedAt, a.Failure, a.FailedHook = false, result.EndedAt, result.Failure, result.FailedHook
	if a.Failures++; a.Failure == nil {
		a.Failures = 0
	} else if a.Failure.Class == sdk.Unknown {
		a.DoubtedAt = a.EndedAt
	}
	a.Created = append(a.Created, result.Created...)
	if a.Done == nil {
		a.Done = make(map[string]time.Time, len(result.Done))
	}
	for _, id := range result.Done {
		a.Done[id] = a.EndedAt
	}
}

// Note offers a reason why the intent is still open.
func (i *Intent) Note(c cause.Cause) {
	if c.Severity() > i.Waiting.Severity() {
		i.Waiting = c
	}
}
