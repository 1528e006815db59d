// Package plan makes every decision about a group. It does no I/O, reads no clock and starts no
// goroutine: the same input always gives the same output.
//
// Pass decides what a supervisor does next. Apply and Command decide what a user's request does to a
// group in the ledger, and Preview says what would follow.
package plan

import (
	"encoding/json"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Input is everything that a pass may know. A pass changes none of it.
type Input struct {
	Cluster string
	Group   *fleet.Group
	// Views holds the providers that this core has, by name.
	Views    map[string]View
	Probes   map[fleet.Ref]fleet.Probe
	Attempts map[TaskKey]Attempt
	// Memory is the Memory of the last output that was recorded, or zero in a supervisor's first pass.
	Memory Memory
	// Self is the ID of the instance that this core runs on, if any.
	Self string
	Now  time.Time
	// Seed is random. Intent IDs are drawn from it.
	Seed [32]byte
}

// View is what one provider has reported about the group in this term.
type View struct {
	// Scope is as in fleet.Ref. It is empty until the provider has been reached.
	Scope     string
	Info      instance.Info
	Abilities instance.Abilities
	// Instances includes, for a while, those that are gone.
	Instances []*fleet.Instance
	// Lost are the instances that have gone since the last pass.
	Lost []*fleet.Instance
	// FirstListedAt and ListedAt are when the first and the latest successful list began.
	FirstListedAt, ListedAt time.Time
	PollInterval            time.Duration
	// Watching reports that changes arrive between lists.
	Watching bool
	// Failure is why the latest list failed, as all have since FailingSince.
	Failure      *Failure
	FailingSince time.Time
}

// Failure is a failed call, with any secret taken out of its message.
type Failure struct {
	Class   sdk.Class
	Message string
}

// needsPerson reports whether waiting is unlikely to help.
func (f *Failure) needsPerson() bool { return f.Class == sdk.Invalid || f.Class == sdk.Denied }

// refusesToken reports whether the failure of a create speaks for all its tries, and not just for this one.
func (f *Failure) refusesToken() bool {
	return f != nil && (f.Class == sdk.Invalid || f.Class == sdk.NoCapacity || f.Class == sdk.Busy)
}

// Step is one kind of task.
type Step string

// The steps that call a provider. Those that run hooks are named after their fleet.HookPoint.
const (
	Create  Step = "create"
	Finish  Step = "finish"
	Drain   Step = "drain"
	Destroy Step = "destroy"
	Retire  Step = "retire"
	Tag     Step = "tag"
)

// TaskKey names a task across its attempts.
type TaskKey struct {
	Intent string
	Step   Step
	// Instance is set for a step that an intent takes once per instance.
	Instance string
}

// Task is a slow thing for the supervisor to start, once the output's group is in the ledger.
type Task struct {
	TaskKey
	Provider string
	Template json.RawMessage
	Tags     map[string]string
	Count    int
	IDs      []string
	// Split asks that a failing batch be tried in parts, so that one instance holds up no other.
	Split bool

	// Hooks, unless empty, are what the task runs.
	Hooks   []fleet.Hook
	Subject fleet.Known
	Reason  fleet.Reason
}

// Attempt is what has come of a task in this term. The zero Attempt is a task never started.
type Attempt struct {
	Running bool
	EndedAt time.Time
	// Failure is nil if the latest try succeeded. Failures counts the tries that failed in a row.
	Failure  *Failure
	Failures int
	// DoubtedAt is when a try last ended with an unknown outcome.
	DoubtedAt time.Time
	// Done holds the instances that the step has succeeded for, and when.
	Done map[string]time.Time
	// Created is every instance that a create has returned.
	Created []instance.Instance
}

func (a Attempt) succeeded() bool { return !a.Running && !a.EndedAt.IsZero() && a.Failure == nil }

// Output is what a pass decided.
type Output struct {
	// Group is the input's own if nothing changed. Otherwise it must be in the ledger before any task starts.
	Group  *fleet.Group
	Memory Memory
	Tasks  []Task
	Events []fleet.Event

	Status fleet.GroupStatus
	// Instances describes the instances. It is nil while they are unknown.
	Instances func() []fleet.InstanceStatus
	// Checks says what to probe.
	Checks []Check

	// Relist asks, by provider, for a list that begins at or after a time that has come.
	Relist map[string]time.Time
	// Recheck, unless zero, asks for probes that begin at or after it.
	Recheck time.Time
	// StepDown asks for another core to lead, because this one's own instance is next to go.
	StepDown bool
	// WakeAt, unless zero, is when to pass again even if nothing happens.
	WakeAt time.Time
}

// Check pairs a running instance with its health check.
type Check struct {
	Instance *fleet.Instance
	Health   *fleet.HealthCheck
}
