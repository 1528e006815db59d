// Package effect lists what the planner can ask of the world, and the form that answers take.
package effect

import (
	"encoding/json"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Effect is something for the supervisor to start, once the step's writes are in the ledger.
type Effect interface{ effect() }

// Action is a provider's call, or a fleet.HookPoint.
type Action string

// The calls to a provider.
const (
	Creating      Action = "create"
	Finishing     Action = "finish"
	Draining      Action = "drain"
	Destroying    Action = "destroy"
	Retiring      Action = "retire"
	Tagging       Action = "tag"
	Stopping      Action = "stop"
	Suspending    Action = "suspend"
	Starting      Action = "start"
	Rebooting     Action = "reboot"
	Reconfiguring Action = "reconfigure"
	ReadingLogs   Action = "read logs"
)

// Key names a slow effect across its tries. Each try ends in one Result.
type Key struct {
	Intent string
	Action Action
	// Instance is set for what an intent does once for each instance.
	Instance string
}

// Call is what every call to a provider has.
type Call struct {
	Key
	Provider string
	Template json.RawMessage
	// Failures counts the tries that have failed in a row.
	Failures int
	// Split asks that a failing batch be tried in parts, so that one instance holds up no other.
	Split bool
}

// Create launches instances, with the intent's ID as the token.
type Create struct {
	Call
	Count int
	Tags  map[string]string
}

// Batch makes the call that its Action names for some instances.
type Batch struct {
	Call
	IDs []string
	// Former is what they may still have for the in-place fields of Template, oldest first.
	Former []fleet.Fields
}

// Tag tags an instance.
type Tag struct {
	Call
	ID   string
	Tags map[string]string
}

// SaveConsole records the end of an instance's console in an event, if it can. It is tried once.
type SaveConsole struct {
	Call
	Subject fleet.Subject
}

// Retire has the provider set aside what it kept for a member.
type Retire struct {
	Call
	Member string
}

// Hooks runs the hooks of one point.
type Hooks struct {
	Key
	Hooks   []fleet.Hook
	Subject fleet.Subject
	Reason  fleet.Reason
	// Successor is set for a handover.
	Successor string
}

// Progress names the hook that is running, if it has a name, and gives the latest line that it has printed.
type Progress struct {
	Key
	Name, Line string
}

// Cancel ends a try that is no longer wanted.
type Cancel struct{ Key }

// Relist asks for a list that begins at or after a time that has come.
type Relist struct {
	Provider string
	Since    time.Time
}

// Probe has an instance probed from now on, or with no Check no longer.
type Probe struct {
	Instance *fleet.Instance
	Role     fleet.Role
	Check    *fleet.HealthCheck
}

// Recheck asks for probes, of every role, that begin at or after a time: of the given instances, or with none of all.
type Recheck struct {
	Since time.Time
	Only  []fleet.Ref
}

// Read asks for a reading of a gate, for the rollout with the given ID. It ends in one Reading.
type Read struct {
	Gate             fleet.Gate
	Rollout          int64
	Revision, Stable int
}

// Reading is how a Read ended.
type Reading struct {
	Read
	// At is when it began.
	At time.Time
	// Value is NaN if there is no data. Detail then says why, as it does if the reading Failed.
	Value  float64
	Failed bool
	Detail string
}

// StepDown asks for another core to lead, because this one's own instance is next to go.
type StepDown struct{}

func (Key) effect()      {}
func (Relist) effect()   {}
func (Probe) effect()    {}
func (Recheck) effect()  {}
func (Read) effect()     {}
func (StepDown) effect() {}

// Result is how one try ended.
type Result struct {
	Key
	EndedAt time.Time
	// Failure is nil if the try succeeded.
	Failure *fleet.Failure
	// Done are the instances that a Batch succeeded for, and Created those that a Create returned.
	Done    []string
	Created []Created
	// FailedHook is the one that a Failure of Hooks came from, if any ran.
	FailedHook fleet.Hook
}

// Created is an instance that a create returned. A repeated one may return some that are gone by now.
type Created struct {
	ID   string
	Gone bool
}
