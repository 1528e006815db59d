package fleet

import (
	"time"

	"github.com/remuda/remuda/core/internal/cause"
)

// Phase sums up a group. Every phase but Steady comes with a reason.
type Phase string

// The phases of a group.
const (
	// Steady is a group observed at its desired size, revision and health.
	Steady     Phase = "steady"
	Converging Phase = "converging"
	Updating   Phase = "updating"
	Paused     Phase = "paused"
	// Blocked is a group that needs a person.
	Blocked    Phase = "blocked"
	Destroying Phase = "destroying"
	// Unknown is a group that has not been observed lately.
	Unknown Phase = "unknown"
)

// Health is the verdict on one instance.
type Health string

// The verdicts on an instance.
const (
	Healthy   Health = "healthy"
	Unhealthy Health = "unhealthy"
	// Starting is an instance that has not been healthy yet and still has time.
	Starting      Health = "starting"
	HealthUnknown Health = "unknown"
)

// ClusterStatus is one core's answer to "how are things?".
type ClusterStatus struct {
	Cluster string `json:"cluster"`
	Core    string `json:"core"`
	// Leader is empty while nobody is known to lead. Problem then says why, and otherwise whether the state fails.
	Leader  string `json:"leader"`
	Problem string `json:"problem,omitempty"`
	// Warnings are about the cluster, and hold nothing up.
	Warnings []string      `json:"warnings,omitempty"`
	Groups   []GroupStatus `json:"groups"`
}

// GroupStatus is a group as last observed. It holds no secret.
type GroupStatus struct {
	Name string `json:"name"`
	// Tag is its instances' group tag, unless that is Name.
	Tag string `json:"tag,omitempty"`
	// FormerNames are those that it was renamed from, and that no other group has taken since.
	FormerNames []string `json:"former_names,omitempty"`
	Kind        Kind     `json:"kind"`
	Phase       Phase    `json:"phase"`
	Reason      string   `json:"reason"`
	// ReasonCode is what to look Reason up by.
	ReasonCode cause.Code `json:"reason_code,omitempty"`
	// Mentions names the other groups that Reason tells of.
	Mentions []string `json:"mentions,omitempty"`
	// Troubled reports that something has gone wrong, which Remuda is still trying to put right by itself.
	Troubled bool `json:"troubled,omitempty"`
	Revision int  `json:"revision"`
	// Generation rises with each command that changes the group. ObservedGeneration is the one that
	// the rest of this status describes.
	Generation         int64 `json:"generation"`
	ObservedGeneration int64 `json:"observed_generation"`
	// Change is the generation of the last apply, undo, restart, destroy or revert.
	// When it rises, whoever awaited an earlier change has been superseded.
	Change int64 `json:"change"`
	// Reverted is the last change that was taken back.
	Reverted *Reversion `json:"reverted,omitempty"`
	// Failure is set from a revert until the next apply or undo.
	Failure *FailureStatus `json:"failure,omitempty"`
	// ObservedAt is the time of the oldest list or probe that this status rests on.
	ObservedAt time.Time `json:"observed_at"`
	// ProbesLateSince is set while the leader cannot keep the schedule of the group's health checks.
	ProbesLateSince time.Time `json:"probes_late_since,omitzero"`

	Desired  int `json:"desired"`
	Running  int `json:"running"`
	Healthy  int `json:"healthy"`
	UpToDate int `json:"up_to_date"`
	// Unprobed counts the instances that may well be healthy, but that a new leader has yet to hear from.
	Unprobed int `json:"unprobed,omitempty"`
	// Warm counts the instances of the warm pool that are ready to start, and Standby those on standby.
	// Neither sort is in the counts above.
	Warm    int `json:"warm"`
	Standby int `json:"standby,omitempty"`
	// AwaitingStandby reports a quorum that would be steady, but for its members on standby.
	AwaitingStandby bool        `json:"awaiting_standby,omitempty"`
	Pool            *PoolStatus `json:"pool,omitempty"`
	// SizeReason says why Desired is not simply the size in the file.
	SizeReason string            `json:"size_reason,omitempty"`
	Rollout    *RolloutStatus    `json:"rollout,omitempty"`
	DependsOn  []string          `json:"depends_on,omitempty"`
	WaitsFor   *WaitStatus       `json:"waits_for,omitempty"`
	Placements []PlacementStatus `json:"placements,omitempty"`
	// Warnings are worth a look but hold nothing up. WarningCodes has the code of each.
	Warnings     []string       `json:"warnings,omitempty"`
	WarningCodes []cause.Code   `json:"warning_codes,omitempty"`
	Intents      []IntentStatus `json:"intents"`
	// Instances is nil in a listing of groups.
	Instances []InstanceStatus `json:"instances,omitzero"`
}

// Counted reports whether the counts say anything yet. Just after a change of leader they are zero for want of a look.
func (g GroupStatus) Counted() bool {
	return !g.ObservedAt.IsZero() && (g.Healthy > 0 || g.Unprobed == 0)
}

// Reversion records that a change failed and was taken back.
type Reversion struct {
	Change int64  `json:"change"`
	Cause  string `json:"cause"`
}

// FailureStatus describes a revision that failed and was reverted.
type FailureStatus struct {
	Revision int `json:"revision"`
	// Message says why, and what to do.
	Message string `json:"message"`
}

// RolloutStatus describes a move between revisions that is under way.
type RolloutStatus struct {
	From              int  `json:"from"`
	To                int  `json:"to"`
	Canary            int  `json:"canary,omitempty"`
	AwaitingPromotion bool `json:"awaiting_promotion,omitempty"`
	WaveStatus
}

// PlacementStatus describes one of a scaler's placements.
type PlacementStatus struct {
	Name      string `json:"name"`
	Provider  string `json:"provider"`
	Priority  int    `json:"priority"`
	Instances int    `json:"instances"`
	// Problem says why launches avoid the placement until RestsUntil.
	Problem    string    `json:"problem,omitempty"`
	RestsUntil time.Time `json:"rests_until,omitzero"`
}

// IntentStatus describes an open intent.
type IntentStatus struct {
	ID string `json:"id"`
	// Kind is launch, remove, restore, adopt, handover, stop or reboot.
	Kind      string    `json:"kind"`
	Stage     string    `json:"stage"`
	Slot      string    `json:"slot,omitempty"`
	Count     int       `json:"count"`
	CreatedAt time.Time `json:"created_at"`
	// Waiting says what the intent is waiting for.
	Waiting string `json:"waiting"`
}

// InstanceStatus describes one of a group's instances.
type InstanceStatus struct {
	ID      string `json:"id"`
	Member  string `json:"member"`
	Address string `json:"address"`
	Port    int    `json:"port"`
	// State is the provider's word, or "draining", "destroying", "standby" or "rebooting".
	State  string `json:"state"`
	Health Health `json:"health"`
	// Revision is zero for one that the ledger does not know.
	Revision   int       `json:"revision"`
	Name       string    `json:"name,omitempty"`
	Provider   string    `json:"provider"`
	Placement  string    `json:"placement,omitempty"`
	Protected  bool      `json:"protected,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	LaunchedAt time.Time `json:"launched_at,omitzero"`
	CPUs       int       `json:"cpus,omitempty"`
	MemoryMB   int       `json:"memory_mb,omitempty"`
	// InService is a healthy and ready instance that has finished starting and is not on its way out.
	// A group's DNS name gives only these.
	InService bool `json:"in_service"`
	// Leader and Busy report that its checks of those roles pass.
	Leader bool `json:"leader,omitempty"`
	Busy   bool `json:"busy,omitempty"`
	// Notice is the kind of the provider's notice, if it has given one: termination, maintenance or advice.
	Notice string `json:"notice,omitempty"`
}

// IsException reports whether the instance is worth showing when its group is too large to show whole.
func (i InstanceStatus) IsException() bool {
	return !i.InService || i.Health != Healthy || i.Protected || i.Leader || i.Detail != ""
}

// RevisionSummary is one line of a group's history.
type RevisionSummary struct {
	Number    int       `json:"number"`
	CreatedAt time.Time `json:"created_at"`
	Cause     string    `json:"cause"`
	Credit
	Current   bool `json:"current,omitempty"`
	Instances int  `json:"instances"`
	// Failure says why the last rollout of this revision failed.
	Failure string `json:"failure,omitempty"`
}

// RevisionDiff is what one revision changed.
type RevisionDiff struct {
	Number int `json:"number"`
	// From is zero if no earlier revision is kept.
	From int          `json:"from,omitempty"`
	Diff []Difference `json:"diff"`
}

// CoreStatus describes one core of the cluster.
type CoreStatus struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Version string `json:"version"`
	// Role is leader, follower or retired; or unreachable for a core that has not been heard from.
	Role    string         `json:"role"`
	Term    uint64         `json:"term,omitempty"`
	SeenAt  time.Time      `json:"seen_at"`
	Plugins []PluginStatus `json:"plugins"`
	// LedgerKeys has the public half of each of its keys.
	LedgerKeys []string `json:"ledger_keys,omitempty"`
	// LedgerKey is the leader's word on which of them the ledger is encrypted with.
	LedgerKey string `json:"ledger_key,omitempty"`
	// Warnings are the leader's, as in ClusterStatus.
	Warnings []string `json:"warnings,omitempty"`
}

// PluginStatus describes one of a core's providers.
type PluginStatus struct {
	Kind string `json:"kind"`
	// Name is the block's labels, such as "process.local" or "etcd", or "builtin".
	Name     string `json:"name"`
	Running  bool   `json:"running"`
	PID      int    `json:"pid,omitempty"`
	Restarts int    `json:"restarts"`
	Problem  string `json:"problem,omitempty"`
}
