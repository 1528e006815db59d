package supervisor

import (
	"time"

	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
)

// notesOn returns what is committed with a step: the changes that it makes to the group's definition by itself,
// and the notifications of its events.
func (s *supervisor) notesOn(old *fleet.Group, ready plan.Ready) (notes fleet.Notes) {
	for i := range ready.Events {
		event := &ready.Events[i]
		event.Message = s.secrets.Scrub(event.Message)
		entry := fleet.AuditEntry{Time: time.Now(), Group: old.Name, Tag: old.OtherTag, Detail: event.Message}
		switch event.Type {
		case "autoscale":
			entry.Actor, entry.Action = fleet.ActorAutoscaler, "autoscale"
		case "rollout-reverted":
			entry.Actor, entry.Action, entry.Diff = fleet.ActorRevert, "revert", describe.Changes(old, ready.Writes.Group)
		default:
			continue
		}
		notes.Audit = append(notes.Audit, entry)
	}
	notes.Notifications = s.manager.Reporter.Address(ready.Events)
	return notes
}
