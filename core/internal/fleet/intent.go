package fleet

import (
	"time"

	"github.com/remuda/remuda/core/internal/cause"
)

// IntentKind is what an intent sets out to do.
type IntentKind string

// The kinds of intent.
const (
	Launch  IntentKind = "launch"
	Removal IntentKind = "remove"
	// Restore puts instances back in service after their drain was called off.
	Restore  IntentKind = "restore"
	Adoption IntentKind = "adopt"
	// Handover moves a quorum's lead away from a member that is next to go. It names it only as its Subject.
	Handover IntentKind = "handover"
	// Stop stops or suspends instances of the warm pool.
	Stop IntentKind = "stop"
	// Reboot restarts instances that a removal has drained, and puts them back in service.
	Reboot IntentKind = "reboot"
	// Reconfiguration gives instances that are in service the in-place fields of their slot.
	Reconfiguration IntentKind = "reconfigure"
)

// Stage is how far an intent has come.
type Stage string

// The stages of an intent.
const (
	// StagePrepare runs before_create hooks. The launch can still be called off.
	StagePrepare Stage = "prepare"
	// StageCreate awaits the provider's answer. Instances may exist from here on.
	StageCreate Stage = "create"
	// StageStart awaits each instance being listed, finished, healthy and greeted by after_healthy hooks.
	// A launch that takes its instances from the warm pool begins here, by powering them on.
	StageStart Stage = "start"
	// StageDrain waits out drain_time, then runs before_destroy hooks and the provider's drain. The removal can still be called off.
	StageDrain Stage = "drain"
	// StageDestroy is irrevocable, and lasts until the instances are seen gone.
	StageDestroy Stage = "destroy"
	// StageCleanup runs after_destroy hooks.
	StageCleanup Stage = "cleanup"
	StageTag     Stage = "tag"
	// StageHandover runs handover hooks, and lasts until another member leads.
	StageHandover    Stage = "handover"
	StageStop        Stage = "stop"
	StageReboot      Stage = "reboot"
	StageReconfigure Stage = "reconfigure"
)

// Stages lists the stages of each kind of intent, in order. Those with nothing to do are skipped.
var Stages = map[IntentKind][]Stage{
	Launch:          {StagePrepare, StageCreate, StageStart},
	Removal:         {StageDrain, StageDestroy, StageCleanup},
	Restore:         {StageStart},
	Adoption:        {StageTag},
	Handover:        {StageHandover},
	Stop:            {StageStop},
	Reboot:          {StageReboot, StageStart},
	Reconfiguration: {StageReconfigure},
}

// Destination is where a removal takes its instances once they are drained.
type Destination string

// The destinations. Only a removal to destroy has the stages that follow the drain.
const (
	ToDestroy Destination = ""
	ToPool    Destination = "pool"
	ToStandby Destination = "standby"
	ToReboot  Destination = "reboot"
)

// Intent is a change to machines, recorded before it is attempted so that any leader can carry it on.
type Intent struct {
	// ID is random. For a launch it is also the provider's token.
	ID       string     `json:"id"`
	Kind     IntentKind `json:"kind"`
	Stage    Stage      `json:"stage"`
	Provider string     `json:"provider"`
	// Pool reports an intent whose instances are in the warm pool, or are launched for it.
	Pool bool `json:"pool,omitempty"`
	// Revision and Slot freeze the template.
	Revision int    `json:"revision,omitempty"`
	Slot     string `json:"slot,omitempty"`
	// Generation is that of the target when a reconfiguration began. A later one supersedes it.
	Generation int64 `json:"generation,omitempty"`
	// Count is how many instances a launch asks for.
	Count int `json:"count,omitempty"`
	// Instances are the IDs that the intent still concerns.
	Instances []string `json:"instances,omitempty"`
	// Unseen are those of Instances that no list has shown yet.
	Unseen []string `json:"unseen,omitempty"`
	// Subject is the one instance of a handover, or of a removal that runs hooks or retires a member.
	Subject *Subject    `json:"subject,omitempty"`
	To      Destination `json:"to,omitempty"`
	// Console is the one of a removal's instances whose console is saved before the destroy.
	Console string `json:"console,omitempty"`
	// Clears names the tags of an earlier group that an adoption empties, unless it has a value for them.
	Clears []string `json:"clears,omitempty"`
	// Ailing reports a removal whose instances were not healthy even before they were drained.
	Ailing    bool        `json:"ailing,omitempty"`
	Reason    Reason      `json:"reason,omitempty"`
	Cause     cause.Cause `json:"cause,omitzero"`
	CreatedAt time.Time   `json:"created_at"`
	StageAt   time.Time   `json:"stage_at"`
}

// Subject is what hooks are told about an instance, even once it is gone.
type Subject struct {
	ID      string `json:"id"`
	Member  string `json:"member,omitempty"`
	Address string `json:"address,omitempty"`
	Port    int    `json:"port,omitempty"`
}

// About returns a cause that concerns the intent as a whole.
func (i *Intent) About(code cause.Code) cause.Cause {
	about := cause.Cause{Code: code, Slot: i.Slot, Count: i.Count, Revision: i.Revision}
	if i.Kind != Launch {
		about.IDs = i.Instances
	}
	return about
}
