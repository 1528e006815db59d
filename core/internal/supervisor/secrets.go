package supervisor

import (
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/inventory"
)

// secrets scrubs what providers, probes and hooks say about a group, since they may quote its secrets.
type secrets struct {
	*fleet.Scrubber
	revisions []*fleet.Revision
	none      bool
}

func newSecrets(sources []inventory.Source, group *fleet.Group) *secrets {
	var all []string
	for _, revision := range group.Revisions {
		all = append(all, revision.Secrets...)
	}
	for _, source := range sources {
		all = append(all, source.Secrets...)
	}
	return &secrets{Scrubber: fleet.NewScrubber(all), revisions: group.Revisions, none: len(all) == 0}
}

// clean covers the text that reaches a status without passing through an effect's result.
func (s *secrets) clean(status fleet.GroupStatus) fleet.GroupStatus {
	if s.none {
		return status
	}
	status.Reason = s.Scrub(status.Reason)
	for i := range status.Intents {
		status.Intents[i].Waiting = s.Scrub(status.Intents[i].Waiting)
	}
	for i := range status.Warnings {
		status.Warnings[i] = s.Scrub(status.Warnings[i])
	}
	if pool := status.Pool; pool != nil {
		for i := range pool.Intents {
			pool.Intents[i].Waiting = s.Scrub(pool.Intents[i].Waiting)
		}
		for i := range pool.Instances {
			pool.Instances[i].Detail = s.Scrub(pool.Instances[i].Detail)
		}
	}
	for i := range status.Placements {
		status.Placements[i].Problem = s.Scrub(status.Placements[i].Problem)
	}
	return status
}

func (s *secrets) cleanInstances(changes fleet.InstanceChanges) fleet.InstanceChanges {
	if s.none {
		return changes
	}
	return fleet.InstanceChanges{Whole: changes.Whole, Instances: func(yield func(fleet.InstanceStatus, bool) bool) {
		for status, exists := range changes.Instances {
			if status.Detail = s.Scrub(status.Detail); !yield(status, exists) {
				return
			}
		}
	}}
}

func (s *secrets) cleanPreview(preview fleet.GroupPreview) fleet.GroupPreview {
	for i := range preview.Instances {
		preview.Instances[i].Why = s.Scrub(preview.Instances[i].Why)
	}
	for i := range preview.Warnings {
		preview.Warnings[i] = s.Scrub(preview.Warnings[i])
	}
	return preview
}
