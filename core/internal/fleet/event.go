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
	Type  string `json:"type"`
	Group string `json:"group,omitempty"`
	// Tag is as in GroupStatus. It tells whose event this is after a rename.
	Tag      string `json:"tag,omitempty"`
	Instance string `json:"instance,omitempty"`
	Message  string `json:"message"`
	// Mentions names the other groups that Message tells of.
	Mentions []string `json:"mentions,omitempty"`
	// Actor and Comment are the audit trail's actor and message. They are empty for what a supervisor does.
	Actor   string `json:"actor,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Output is the end of what a hook printed, or of an instance's console.
	Output string `json:"output,omitempty"`
}
