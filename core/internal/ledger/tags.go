package ledger

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Tagged returns the group whose instances have the given group tag, or nil. It is never a removed one.
func (l *Ledger) Tagged(tag string) *fleet.Group {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.tagged[tag]; g != nil {
		return g.Group
	}
	return nil
}

func (l *Ledger) findTagged(tag string) *group {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tagged[tag]
}

// indexTags fills tagged and vacated in a ledger that has just been read.
func (l *Ledger) indexTags() error {
	for name, g := range l.groups {
		if other := l.tagged[g.Tag()]; other != nil && g.Life != fleet.Removed {
			return damagedGroup(name, sharedTag(g.Group, other.Name))
		}
		l.index(g)
	}
	return nil
}

func (l *Ledger) index(g *group) {
	if tag := g.Tag(); g.Life != fleet.Removed {
		l.tagged[tag] = g
	} else if g.MovedTo != "" && !slices.Contains(l.vacated[tag], g.Name) {
		l.vacated[tag] = append(l.vacated[tag], g.Name)
		slices.Sort(l.vacated[tag])
	}
}

// FormerNames returns, in order, the names that the group with a tag has left, and that no other has had since.
func (l *Ledger) FormerNames(tag string) (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range l.vacated[tag] {
		if g := l.groups[name]; g != nil && g.MovedTo != "" && g.Tag() == tag {
			names = append(names, name)
		}
	}
	return names
}

func sharedTag(g *fleet.Group, other string) error {
	return fleet.Refuse(fleet.ErrConflict, "groups %q and %q would both own the instances that are tagged %q, since one was renamed from the other; release one of them first",
		g.Name, other, g.Tag())
}

// checkTags refuses writes that would leave two groups with the same instances.
func (l *Ledger) checkTags(writes []write) error {
	written, owners := map[string]bool{}, map[string]string{}
	for _, w := range writes {
		written[w.name] = w.mutation.Group != nil
	}
	for _, w := range writes {
		g := w.mutation.Group
		if g == nil || g.Life == fleet.Removed {
			continue
		}
		if other := l.Tagged(g.Tag()); other != nil && !written[other.Name] {
			return sharedTag(g, other.Name)
		}
		if other := owners[g.Tag()]; other != "" {
			return sharedTag(g, other)
		}
		owners[g.Tag()] = g.Name
	}
	return nil
}

// apply makes a committed mutation in memory. The caller holds the lock.
func (l *Ledger) apply(g *group, mutation fleet.Mutation) {
	if g.Group != nil && l.tagged[g.Tag()] == g {
		delete(l.tagged, g.Tag())
	}
	g.Apply(mutation)
	l.index(g)
}

// replacement returns the mutation that stores a group under its name. Records go with the tag, and so
// with a group that is renamed.
func (l *Ledger) replacement(g *fleet.Group) fleet.Mutation {
	next := fleet.NewSnapshot(g)
	if owner := l.Tagged(g.Tag()); g.Life != fleet.Removed && owner != nil {
		if owner.Name == g.Name {
			return fleet.Mutation{Group: g}
		}
		next.Records = l.Snapshot(owner.Name).Records
	}
	mutation := cmp.Or(l.Snapshot(g.Name), fleet.NewSnapshot(nil)).Until(next)
	mutation.Group = g
	return mutation
}
