package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Groups returns every group's status, by name and without instances.
// A status that no leader has stood by lately has the phase unknown.
func (r *Registry) Groups() []fleet.GroupStatus {
	m, now := r.mirror, time.Now()
	m.mu.RLock()
	defer m.mu.RUnlock()
	statuses := make([]fleet.GroupStatus, 0, len(m.groups))
	for _, name := range slices.Sorted(maps.Keys(m.groups)) {
		if group := m.groups[name]; group.record != nil {
			statuses = append(statuses, group.status(now))
		}
	}
	return statuses
}

// GroupNames returns the names of the groups that have a status, readable or not, in no order.
func (r *Registry) GroupNames() []string {
	m := r.mirror
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.AppendSeq(make([]string, 0, len(m.groups)), maps.Keys(m.groups))
}

// Group is as Groups for one group. An unknown name is fleet.ErrNotFound.
func (r *Registry) Group(name string) (fleet.GroupStatus, error) {
	m := r.mirror
	m.mu.RLock()
	defer m.mu.RUnlock()
	group := m.groups[name]
	if group == nil {
		return fleet.GroupStatus{}, fleet.Refuse(fleet.ErrNotFound, "there is no group %q; `remuda status` lists the groups", name)
	}
	if group.record == nil {
		return fleet.GroupStatus{}, fleet.Refuse(fleet.ErrUnavailable, "this core cannot read the status of group %q; ask the leader", name)
	}
	return group.status(time.Now()), nil
}

func (g *heldGroup) status(now time.Time) fleet.GroupStatus {
	status := g.record.Status
	if status.Intents == nil {
		status.Intents = []fleet.IntentStatus{}
	}
	if g.fresh(now) {
		return status
	}
	switch {
	case !g.confirmedAt.IsZero():
		status.Reason = fmt.Sprintf("no leader has reported on it for %s; it was %s", since(g.confirmedAt, now), status.Phase)
	case !status.ObservedAt.IsZero():
		status.Reason = fmt.Sprintf("no leader has reported on it since this core started; it was %s %s ago",
			status.Phase, since(status.ObservedAt, now))
	default:
		status.Reason = "no leader has reported on it since this core started"
	}
	status.Phase, status.ReasonCode = fleet.Unknown, ""
	return status
}

func since(t, now time.Time) time.Duration { return max(now.Sub(t), 0).Round(time.Second) }

// HasGroup reports whether the state has held a status for the group, readable or not, that was not
// removed since. Publisher.Retain removes statuses, so ask first or retain the group.
func (r *Registry) HasGroup(name string) bool {
	r.mirror.mu.RLock()
	defer r.mirror.mu.RUnlock()
	return r.mirror.known[name]
}

// Cores returns this core and those in the state, by name.
func (r *Registry) Cores() []fleet.CoreStatus {
	own := r.Self()
	cores := []fleet.CoreStatus{own}
	m, now := r.mirror, time.Now()
	m.mu.RLock()
	defer m.mu.RUnlock()
	for name, core := range m.cores {
		if name == own.Name || core.status == nil {
			continue
		}
		status := *core.status
		if !core.heardAt.IsZero() {
			status.SeenAt = core.heardAt.UTC()
		}
		if !recent(core.heardAt, now) {
			status.Role = Unreachable
		}
		cores = append(cores, status)
	}
	slices.SortFunc(cores, func(a, b fleet.CoreStatus) int { return cmp.Compare(a.Name, b.Name) })
	return cores
}
