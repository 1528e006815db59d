package fleet

import "time"

// IntentKind is what an intent sets out to do.
type IntentKind string

// The kinds of intent.
const (
	Launch  IntentKind = "launch"
	Removal IntentKind = "remove"
	// Restore puts instances back in service after their drain was called off.
	Restore  IntentKind = "restore"
	Adoption IntentKind = "adopt"
)

// Stage is how far an intent has come.
type Stage string

// A launch goes through prepare, create and start; a removal through drain, destroy and cleanup.
// Stages with nothing to do are skipped. A restore has only start, and an adoption only tag.
const (
	// StagePrepare runs before_create hooks. The launch can still be called off.
	StagePrepare Stage = "prepare"
	// StageCreate awaits the provider's answer. Instances may exist from here on.
	StageCreate Stage = "create"
	// StageStart awaits each instance being listed, finished, healthy and greeted by after_healthy hooks.
	StageStart Stage = "start"
	// StageDrain runs before_destroy hooks and the provider's drain. The removal can still be called off.
	StageDrain Stage = "drain"
	// StageDestroy is irrevocable, and lasts until the instances are seen gone.
	StageDestroy Stage = "destroy"
	// StageCleanup runs after_destroy hooks.
	StageCleanup Stage = "cleanup"
	StageTag     Stage = "tag"
)

// Intent is a change to machines, recorded before it is attempted so that any leader can carry it on.
type Intent struct {
	// ID is random. For a launch it is also the provider's token.
	ID       string     `json:"id"`
	Kind     IntentKind `json:"kind"`
	Stage    Stage      `json:"stage"`
	Provider string     `json:"provider"`
	// Revision and Slot freeze the template.
	Revision int    `json:"revision,omitempty"`
	Slot     string `json:"slot,omitempty"`
	// Count is how many instances a launch asks for.
	Count int `json:"count,omitempty"`
	// Instances are the IDs that the intent still concerns.
	Instances []string `json:"instances,omitempty"`
	// Unseen are those of Instances that no list has shown yet.
	Unseen []string `json:"unseen,omitempty"`
	// Subject is the one instance of a removal that runs hooks or retires a member.
	Subject *Known `json:"subject,omitempty"`
	// Ailing reports a removal whose instance was not healthy even before it was drained.
	Ailing    bool      `json:"ailing,omitempty"`
	Reason    Reason    `json:"reason,omitempty"`
	Why       string    `json:"why,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	StageAt   time.Time `json:"stage_at"`
}
