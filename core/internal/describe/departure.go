package describe

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// NodeDeparture is all that is known of why a node has left a registry block.
const NodeDeparture = "its provider no longer lists it as running"

// Departure says why an instance has left its group, from the last word on it and the group's events, oldest first.
func Departure(last fleet.InstanceStatus, events []fleet.Event) string {
	// An event names only a lone instance. One of a batch has the cause in its own status.
	if last.State == "draining" || last.State == "destroying" {
		return "Remuda removed it, since " + last.Detail
	}
	for _, event := range slices.Backward(events) {
		switch {
		case event.Instance != last.ID:
		case event.Type == "lost":
			return "it was lost, and not removed by Remuda: " + event.Message
		case event.Type == "remove":
			return event.Message
		}
	}
	return "this core has no record of why"
}
