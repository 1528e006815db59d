package engine

import (
	"context"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// Logs returns the end of what one of a group's instances has printed. It is named by its ID or its member.
func (e *Engine) Logs(ctx context.Context, name, id string) (fleet.Logs, error) {
	l, err := e.mustLead()
	if err != nil {
		return fleet.Logs{}, err
	}
	group, err := l.group(name)
	if err != nil {
		return fleet.Logs{}, err
	}
	id = l.instanceOf(group, id)
	provider := l.supervisors.Holder(group, id)
	if provider == "" {
		// It may be newer than the last list, or gone for longer than the core remembers.
		var found *instance.Instance
		if found, provider, err = l.lookUp(ctx, group, id); err != nil {
			return fleet.Logs{}, err
		}
		if found == nil || found.Tags[instance.TagCluster] != e.parts.Wiring.Cluster || found.Tags[instance.TagGroup] != group.Tag() {
			return fleet.Logs{}, describe.Refusal(fleet.ErrNotFound, group, cause.Cause{Code: cause.NoLogs, Other: id})
		}
	}
	// This comes first, so that the output of one that is gone is all that there will be.
	logs := fleet.Logs{ID: id, Gone: l.isGone(group, provider, id)}
	logs.Output, err = l.supervisors.Logs(ctx, group, provider, id)
	return logs, err
}

// isGone reports an instance that has ended or left its provider's lists, and that the group no longer counts on.
func (l *leader) isGone(group *fleet.Group, provider, id string) bool {
	for range l.registry.Instances(group.Name, fleet.Query{ID: id}) {
		return false
	}
	return slices.ContainsFunc(l.supervisors.Reports(group)[provider].Instances, func(i *fleet.Instance) bool {
		return i.ID == id && (i.State == instance.Gone || i.Absence != nil)
	})
}

// instanceOf returns the ID of a member's newest instance, or the name itself if that is no member's.
func (l *leader) instanceOf(group *fleet.Group, name string) string {
	if group.Policy.Kind != fleet.Quorum {
		return name
	}
	var newest *fleet.Instance
	for _, report := range l.supervisors.Reports(group) {
		for _, i := range report.Instances {
			if i.Member == name && (newest == nil || i.LaunchedAt.After(newest.LaunchedAt)) {
				newest = i
			}
		}
	}
	if newest == nil {
		return name
	}
	return newest.ID
}
