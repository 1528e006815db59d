package supervisor

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// secrets scrubs what providers, probes and hooks say about a group, since they may quote its secrets.
type secrets struct {
	*fleet.Scrubber
	revisions []*fleet.Revision
	none      bool
}

func (s *secrets) update(crew *Crew, group *fleet.Group) {
	if s.Scrubber != nil && slices.Equal(s.revisions, group.Revisions) {
		return
	}
	var all []string
	for _, revision := range group.Revisions {
		all = append(all, revision.Secrets...)
	}
	for _, source := range crew.Sources {
		all = append(all, source.Secrets...)
	}
	*s = secrets{Scrubber: fleet.NewScrubber(all), revisions: group.Revisions, none: len(all) == 0}
}

// clean covers the text that reaches a status without passing through a task.
func (s *secrets) clean(status fleet.GroupStatus, instances func() []fleet.InstanceStatus) (fleet.GroupStatus, func() []fleet.InstanceStatus) {
	if s.none || s.Scrubber == nil {
		return status, instances
	}
	scrub := s.Scrub
	status.Reason = scrub(status.Reason)
	for i := range status.Intents {
		status.Intents[i].Waiting = scrub(status.Intents[i].Waiting)
	}
	if instances == nil {
		return status, nil
	}
	return status, func() []fleet.InstanceStatus {
		cleaned := instances()
		for i := range cleaned {
			cleaned[i].Detail = scrub(cleaned[i].Detail)
		}
		return cleaned
	}
}
