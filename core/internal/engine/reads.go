package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/sdk/schema"
)

// leaderPatience is how long a request waits for an election.
const leaderPatience = 3 * time.Second

// leading returns the leader, or nil if this core is not that.
func (e *Engine) leading() *leader {
	if l := e.leader.Load(); l != nil && l.term.Check() == nil {
		return l
	}
	return nil
}

// Changed returns a channel that is closed when status, nodes or events next change.
func (e *Engine) Changed() <-chan struct{} { return e.changed.wait() }

// Status describes every group: on the leader as its supervisors see them, elsewhere as the state has them.
func (e *Engine) Status() fleet.ClusterStatus {
	standing, stateProblem := e.election.Status(), e.StateHealth().Problem
	status := fleet.ClusterStatus{
		Cluster: e.parts.Wiring.Cluster, Core: e.parts.Name, Leader: standing.Leader.Name, Problem: cmp.Or(standing.Problem, stateProblem),
	}
	l := e.leading()
	if l == nil {
		status.Groups = e.registry.Groups()
		for i, group := range status.Groups {
			status.Groups[i] = secondHand(group, standing)
		}
		status.Problem, status.Warnings = cmp.Or(status.Problem, e.relay.problem()), e.clusterWarnings(standing.Leader.Name)
		return status
	}
	status.Leader, status.Problem, status.Warnings = e.parts.Name, stateProblem, e.clusterWarnings(e.parts.Name)
	groups := l.groups()
	status.Groups = make([]fleet.GroupStatus, len(groups))
	for i, group := range groups {
		status.Groups[i], _ = l.status(group)
	}
	if lost := l.unsupervised(); len(lost) > 0 {
		status.Groups = append(status.Groups, lost...)
		slices.SortFunc(status.Groups, func(a, b fleet.GroupStatus) int { return strings.Compare(a.Name, b.Name) })
	}
	return status
}

// secondHand qualifies a status from the state: with no leader, nobody is keeping it true.
func secondHand(status fleet.GroupStatus, standing leadership.Status) fleet.GroupStatus {
	if standing.Leader.Name == "" {
		status.Phase, status.Reason, status.ReasonCode = fleet.Unknown, noLeader(standing), cause.NoLeader
	}
	return status
}

func noLeader(standing leadership.Status) string {
	return describe.Cause(&fleet.Group{}, cause.Cause{Code: cause.NoLeader, Detail: standing.Problem})
}

// Group describes one group with all of its instances at once.
func (e *Engine) Group(name string) (fleet.GroupStatus, error) {
	status, instances, err := e.SelectInstances(name, fleet.Query{})
	status.Instances = slices.Collect(instances)
	return status, err
}

// statusOf describes one group without its instances, and reports whether those are known.
func (e *Engine) statusOf(name string) (_ fleet.GroupStatus, known bool, _ error) {
	l := e.leading()
	if l == nil || l.ledger.Group(name) == nil {
		status, err := e.registry.Group(name)
		standing := e.election.Status()
		switch {
		case err != nil && l == nil && standing.Leader.Name == "":
			return status, false, fleet.Refuse(fleet.ErrUnavailable, "group %q is not known here, and %s", name, noLeader(standing))
		case err != nil:
			return status, false, noSuchGroup(name)
		case l != nil:
			status.Phase, status.Reason, status.ReasonCode = fleet.Blocked, lostReason, cause.LedgerLost
			return status, true, nil
		}
		return secondHand(status, standing), true, nil
	}
	group, err := l.group(name)
	if err != nil {
		return fleet.GroupStatus{}, false, err
	}
	status, surveyed := l.status(group)
	return status, surveyed, nil
}

// SelectInstances describes one group without its instances, and yields those that the query picks: by member,
// then oldest first. The query's Group is not used. The iterator is as that of SelectNodes.
func (e *Engine) SelectInstances(name string, query fleet.Query) (fleet.GroupStatus, iter.Seq[fleet.InstanceStatus], error) {
	status, known, err := e.statusOf(name)
	if !known {
		return status, func(func(fleet.InstanceStatus) bool) {}, err
	}
	return status, e.registry.Instances(name, query), nil
}

// SelectNodes yields the nodes that the query picks, by group, member and ID. To go on after one, set the
// query's After to its Cursor.
//
// The iterator reads a short batch at a time and holds no lock between them, so a reader may stall, and one
// that stops early pays for what it took. A node that comes or goes meanwhile may or may not be yielded.
func (e *Engine) SelectNodes(query fleet.Query) iter.Seq[fleet.Node] {
	return e.registry.Nodes(query)
}

// Departed returns the last word on an instance that has left a group, if that is still remembered.
func (e *Engine) Departed(group, provider, id string) (fleet.InstanceStatus, bool) {
	return e.registry.Departed(group, provider, id)
}

// Events returns the kept events after the given ID.
func (e *Engine) Events(after string) []fleet.Event { return e.registry.Events(after) }

// StateHealth says how the state provider is serving this core.
func (e *Engine) StateHealth() fleet.StateHealth { return e.registry.Health() }

// Cores describes this core and those that the state knows.
func (e *Engine) Cores() []fleet.CoreStatus {
	cores := e.registry.Cores()
	// The elector's word on who leads is newer than a heartbeat, and is there even if the state is not shared.
	leader := e.election.Status().Leader
	for i := range cores {
		if core := &cores[i]; core.Name == leader.Name {
			core.Role, core.Term = string(leadership.Leader), uint64(leader.Term)
		} else if core.Role == string(leadership.Leader) {
			core.Role, core.Term = string(leadership.Retired), 0
		}
	}
	if leader.Name != "" && !slices.ContainsFunc(cores, func(core fleet.CoreStatus) bool { return core.Name == leader.Name }) {
		cores = append(cores, fleet.CoreStatus{
			Name: leader.Name, Address: leader.Address, Role: string(leadership.Leader), Term: uint64(leader.Term),
			SeenAt: time.Now(), Plugins: []fleet.PluginStatus{},
		})
	}
	return cores
}

// Schemas returns the template fields of each instance provider.
func (e *Engine) Schemas(context.Context) (map[string][]schema.Field, error) {
	return schemasOf(e.parts.Templates), nil
}

// Wiring returns a fingerprint of each wiring block.
func (e *Engine) Wiring() map[string]string { return e.parts.Fingerprints }

// Leader waits briefly for a leader, and returns its URL, or nothing if it is this core.
func (e *Engine) Leader(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	for {
		changed := e.election.Changed()
		standing := e.election.Status()
		if e.leading() != nil {
			return "", nil
		}
		if standing.Role != leadership.Leader && standing.Leader.Name != "" {
			return standing.Leader.Address, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", fleet.Refuse(fleet.ErrUnavailable, "%s", noLeader(standing))
		}
	}
}
