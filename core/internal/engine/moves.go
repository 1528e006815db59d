package engine

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
	"github.com/remuda/remuda/sdk/instance"
)

// naming works out which of the ledger's groups each of a proposal's continues, and which tag a new one gets.
// It serves one look at the ledger.
type naming struct {
	*leader
	moves
	// taken holds the tags that the ledger knows, and those that have been given out since. It is filled when first needed.
	taken map[string]bool
}

// moves is what a proposal's moved blocks come to.
type moves struct {
	// former is as from fleet.FormerNames.
	former map[string][]string
	// renamed has the new name for each of those that leads to one of the proposal's groups.
	renamed map[string]string
	// stranded holds those of the names that no group has, but whose instances are still there.
	stranded map[string]bool
}

func exists(g *fleet.Group) bool { return g != nil && g.Life != fleet.Removed }

// readMoves follows a proposal's moves. Where the ledger has no group to rename, because that was released or
// the ledger was lost, it asks the providers whether there are instances to take over.
func (l *leader) readMoves(ctx context.Context, proposal fleet.Proposal) (m moves, err error) {
	if m.former, err = fleet.FormerNames(proposal.Groups, proposal.Moves); err != nil {
		return m, err
	}
	if err := l.checkKeys(proposal); err != nil {
		return m, err
	}
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	m.stranded, m.renamed = map[string]bool{}, map[string]string{}
	for _, spec := range proposal.Groups {
		if !proposal.Review.Covers(spec.Name) {
			continue // a saved plan that showed no rename makes none
		}
		names := m.former[spec.Name]
		for _, name := range names {
			m.renamed[name] = spec.Name
		}
		if len(names) == 0 || !l.isBlank(spec.Name) || slices.ContainsFunc(names, func(name string) bool { return exists(l.ledger.Group(name)) }) {
			continue
		}
		for _, name := range names {
			tag := l.lastKnown(name).Tag()
			if tag == l.lastKnown(spec.Name).Tag() {
				continue // it gets them anyway
			}
			if m.stranded[name], err = l.hasInstances(ctx, spec, tag); err != nil {
				return m, err
			}
		}
	}
	return m, nil
}

// checkKeys refuses to take a single group for a for_each block, since the move would quietly leave it behind.
func (l *leader) checkKeys(proposal fleet.Proposal) error {
	moving := lo.SliceToMap(proposal.Moves, func(move fleet.Move) (string, bool) { return move.From, true })
	for _, move := range proposal.Moves {
		if g := l.ledger.Group(move.Label); exists(g) && !moving[g.Name] {
			return describe.Refusal(fleet.ErrConflict, g, cause.Cause{Code: cause.MovesWithoutKey})
		}
	}
	return nil
}

// continued returns the group that the ledger has under a name, or under one that is moved to it, or nil.
func (l *leader) continued(name string, moved moves) *fleet.Group {
	for _, name := range append(slices.Clone(moved.former[name]), name) {
		if g := l.ledger.Group(name); exists(g) {
			return g
		}
	}
	return nil
}

// isBlank reports a name that has no group, or one that has been held since a core's file put it there.
func (l *leader) isBlank(name string) bool {
	g := l.ledger.Group(name)
	if !exists(g) {
		return true
	}
	if g.Hold == nil && !g.Provisional || g.Living > 0 || !g.LastClosed.IsZero() {
		return false
	}
	s := l.ledger.Snapshot(name)
	return len(s.Intents)+len(s.Members)+len(s.Instances) == 0 &&
		!lo.SomeBy(lo.Values(l.supervisors.Reports(g)), func(report fleet.Report) bool { return len(report.Instances) > 0 })
}

// lastKnown returns the group or tombstone that has a name, or else a tombstone of what the state remembers.
func (l *leader) lastKnown(name string) *fleet.Group {
	if g := l.ledger.Group(name); g != nil {
		return g
	}
	status, _ := l.registry.Group(name)
	g := edit.Unused(name, lo.CoalesceOrEmpty(status.Tag, name), nil)
	g.Generation = status.Generation
	return g
}

func (l *leader) hasInstances(ctx context.Context, spec fleet.Spec, tag string) (bool, error) {
	filter := instance.Filter{Tags: map[string]string{instance.TagCluster: l.parts.Wiring.Cluster, instance.TagGroup: tag}}
	for _, source := range l.parts.Sources {
		if !slices.ContainsFunc(spec.Slots, func(slot fleet.Slot) bool { return slot.Provider == source.Name }) {
			continue
		}
		listed, err := source.List(ctx, filter)
		if err != nil {
			return false, fleet.Refuse(fleet.ErrUnavailable, "instance.%s could not say whether group %q has instances under its old name: %s",
				source.Name, spec.Name, fleet.NewScrubber(source.Secrets).Scrub(err.Error()))
		}
		if slices.ContainsFunc(listed, func(i instance.Instance) bool { return filter.Matches(i) && i.State != instance.Gone }) {
			return true, nil
		}
	}
	return false, nil
}

// apply returns what a spec makes of the group that it continues.
func (n *naming) apply(spec fleet.Spec, resetScale bool, now time.Time) (change, error) {
	present := n.ledger.Group(spec.Name)
	source, err := n.sourceOf(spec.Name)
	c, base := change{old: present, displaced: present}, present
	switch {
	case err != nil:
		return c, err
	case source != nil:
		c.old, base, c.vacated = source, edit.Rename(source, spec.Name, present), n.vacate(source, spec.Name, now)
	case !exists(present):
		base = n.unused(spec.Name)
	}
	c.next, err = edit.Apply(edit.FollowRenames(base, n.renamed), spec, resetScale, now)
	return c, err
}

// sourceOf returns the group, or the tombstone with instances, that is to take a name. It is nil if there is none.
func (n *naming) sourceOf(name string) (source *fleet.Group, _ error) {
	for _, former := range n.former[name] {
		g := n.lastKnown(former)
		switch {
		case !exists(g) && (!n.stranded[former] || n.ledger.Tagged(g.Tag()) != nil):
		case g.Life == fleet.Leaving:
			return nil, describe.Refusal(fleet.ErrConflict, g, cause.Cause{Code: cause.ApplyLater})
		case !n.isBlank(name):
			return nil, describe.Refusal(fleet.ErrConflict, g, cause.Cause{Code: cause.MovesOntoGroup, Other: name})
		case source != nil && source.Tag() != g.Tag():
			return nil, describe.Refusal(fleet.ErrConflict, g, cause.Cause{Code: cause.MovesTogether, Other: source.Name, Detail: name})
		default:
			source = lo.CoalesceOrEmpty(source, g)
		}
	}
	if source != nil {
		n.take(source.Tag())
	}
	return source, nil
}

// vacate leaves a tombstone under each name that a group has had, so that no older file brings one back.
func (n *naming) vacate(source *fleet.Group, to string, now time.Time) (tombstones []*fleet.Group) {
	for _, name := range n.former[to] {
		if name == source.Name || n.ledger.Group(name) == nil {
			tombstones = append(tombstones, edit.Vacate(n.lastKnown(name), to, now))
		}
	}
	return tombstones
}

// unused returns what a new group starts from. One that comes back has its old tag, unless it left by a move.
func (n *naming) unused(name string) *fleet.Group {
	last, known := n.lastKnown(name), n.ledger.Group(name)
	tag := last.Tag()
	if known == nil && n.isTaken(tag) || known != nil && (known.MovedTo != "" || n.ledger.Tagged(tag) != nil) {
		tag = edit.FreshTag(name, last.Generation, n.isTaken)
	}
	n.take(tag)
	return edit.Unused(name, tag, known)
}

func (n *naming) isTaken(tag string) bool { return n.tags()[tag] }

func (n *naming) take(tag string) { n.tags()[tag] = true }

func (n *naming) tags() map[string]bool {
	if n.taken == nil {
		n.taken = lo.SliceToMap(n.ledger.Groups(), func(g *fleet.Group) (string, bool) { return g.Tag(), true })
	}
	return n.taken
}

// awaitsMove returns the name under which the ledger still knows a group of the core's file, if there is one.
func (n *naming) awaitsMove(name string) (former string, _ bool) {
	return lo.Find(n.former[name], func(former string) bool { return n.ledger.Group(former) != nil })
}

// followNames brings the state up to date with a committed change, where the group's own supervisor would not.
func (l *leader) followNames(c change) {
	if len(c.vacated) > 0 && !exists(c.old) {
		l.RemoveGroup(c.old.Name) // the ledger had lost it
	}
	if c.displaced == nil || c.displaced.MovedTo == "" {
		return
	}
	if renamed := l.ledger.Tagged(c.displaced.Tag()); renamed != nil {
		l.supervisors.Notify(renamed.Name) // it has a former name less
	}
}
