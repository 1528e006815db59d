package fleet

import "time"

// Level says how much attention an event deserves.
type Level string

// The levels of an event.
const (
	Info    Level = "info"
	Warning Level = "warning"
)

// Event says what was done and why. It holds no secret.
type Event struct {
	// ID sorts events, as text, in the order that they were recorded. The registry sets it.
	ID    string    `json:"id"`
	Time  time.Time `json:"time"`
	Level Level     `json:"level"`
	// Type is a stable word for programs, such as "launch" or "rollout-reverted".
	Type     string `json:"type"`
	Group    string `json:"group,omitempty"`
	Instance string `json:"instance,omitempty"`
	Message  string `json:"message"`
	// Actor and Comment are the audit trail's actor and message. They are empty for what a supervisor does.
	Actor   string `json:"actor,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Output is the end of what a hook printed, or of an instance's console.
	Output string `json:"output,omitempty"`
}

// EventTypes lists every Type, so that a misspelt one in a notify block is refused.
var EventTypes = []string{
	"abandon", "adopt", "apply", "autoscale", "blocked", "console", "destroy", "destroyed", "enter-standby", "exit-standby", "export",
	"handoff", "handover", "hook", "hook-failed", "import", "launch", "launch-failed", "leader", "ledger-migrated", "left", "lost",
	"notice", "overdue", "pause", "placement-rests", "pool-return", "pool-start", "pool-start-failed", "pool-stop", "promote", "protect", "prune",
	"reboot", "reboot-failed", "reconfigure", "rekey", "release", "removal-called-off", "remove", "replace", "restart", "resume", "returned",
	"rollout-complete", "rollout-halted", "rollout-promoted", "rollout-reverted", "rollout-wave", "save-rejected", "scale",
	"standby", "step-down", "token-create", "token-revoke", "undo", "unprotect", "wait-over",
}
