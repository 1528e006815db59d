package edit

import (
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
)

// Change is a group before and after an apply. Old is nil for a new group, and Next is Old for no change.
type Change struct{ Old, Next *fleet.Group }

func (c Change) creates() bool { return c.Old == nil || c.Old.Life == fleet.Removed }

// holds reports a first launch or a rollout that has yet to begin, and so can still be made to wait.
func (c Change) holds() bool {
	return c.creates() || c.Next.Waits() || changesTemplates(c.Next) && c.Next.Rollout.ID != c.Old.Rollout.ID
}

// changesTemplates reports a rollout that does more than resize a quorum or change fields in place, which no other
// group holds up.
func changesTemplates(g *fleet.Group) bool {
	stable, target := g.Revision(g.Stable), g.Revision(g.Target)
	return g.Rolling() && !sameInstances(stable, target) && (g.Policy.Kind == fleet.Scaler || stable.Restart != target.Restart || slices.ContainsFunc(target.Slots, func(slot fleet.Slot) bool {
		old := stable.Slot(slot.Name)
		return old != nil && (old.Hash != slot.Hash || old.Provider != slot.Provider)
	}))
}

// Stack is the groups of one apply, among those of the ledger.
type Stack struct {
	changes map[string]*Change
	ledger  func(name string) *fleet.Group
	// stirred and ordered remember what their methods have worked out.
	stirred, ordered map[string]bool
	relays           map[string]*fleet.Group
}

// NewStack returns the stack that some changes would leave. ledger returns nil for a group that it does not know.
func NewStack(changes []*Change, ledger func(name string) *fleet.Group) *Stack {
	s := &Stack{changes: map[string]*Change{}, ledger: ledger, stirred: map[string]bool{}, ordered: map[string]bool{}, relays: map[string]*fleet.Group{}}
	for _, c := range changes {
		s.changes[c.Next.Name] = c
	}
	return s
}

func (s *Stack) names() []string { return slices.Sorted(maps.Keys(s.changes)) }

// group returns a group as it will be. One that nothing knows is as good as removed.
func (s *Stack) group(name string) *fleet.Group {
	if relay := s.relays[name]; relay != nil {
		return relay
	}
	if c := s.changes[name]; c != nil {
		return c.Next
	}
	if g := s.ledger(name); g != nil {
		return g
	}
	return &fleet.Group{Definition: fleet.Definition{Name: name, Life: fleet.Removed}}
}

// change returns what the apply does to a group. One that it leaves out may be a relay, like any that stays as it
// is. But if that one waits, the apply has no say in it, and this returns nil.
func (s *Stack) change(name string) *Change {
	if c := s.changes[name]; c != nil {
		return c
	}
	if g := s.ledger(name); g != nil && g.Life == fleet.Active && !g.Waits() {
		return &Change{Old: g, Next: g}
	}
	return nil
}

func (s *Stack) dependencies(name string) []string {
	if g := s.group(name); g.Life == fleet.Active {
		return g.Policy.DependsOn
	}
	return nil
}

// Check refuses a cycle, and a dependency on a group that will not be there.
func (s *Stack) Check() error {
	names, total := s.names(), 0
	for _, name := range names {
		if total += len(s.dependencies(name)); total > fleet.MaxAllDependencies {
			return fleet.Refuse(fleet.ErrInvalid, "the groups have more than %d dependencies in all, which is the limit", fleet.MaxAllDependencies)
		}
		for _, other := range s.dependencies(name) {
			switch s.group(other).Life {
			case fleet.Removed:
				return describe.Refusal(fleet.ErrInvalid, s.group(name), cause.Cause{Code: cause.NoSuchDependency, Other: other})
			case fleet.Leaving:
				return describe.Refusal(fleet.ErrConflict, s.group(name), cause.Cause{Code: cause.DependsOnLeaving, Other: other})
			case fleet.Active:
			}
		}
	}
	if _, cycle := fleet.Depths(names, s.dependencies); cycle != nil {
		return describe.Refusal(fleet.ErrInvalid, s.group(cycle[0]), cause.Cause{Code: cause.DependsOnItself, Groups: cycle[1 : len(cycle)-1]})
	}
	return nil
}

// Order gives each change's Next what it has to wait for. It returns the relays, which must be committed too:
// groups that stay as they are, but stand between one that changes and one that waits. A relay holds nothing
// up in itself. It spares each group a list of all that come before it.
func (s *Stack) Order() (relays []*fleet.Group) {
	for _, name := range s.names() {
		if c := s.changes[name]; c.Next.Life == fleet.Active && (c.holds() || len(c.Next.Awaits) > 0) && s.isStirred(name) {
			s.order(name)
		}
	}
	// A group that is destroyed outlasts those that depended on it: until they have gone, or have rolled away from it.
	for _, name := range s.names() {
		if user := s.changes[name]; !user.creates() {
			for _, used := range user.Old.Policy.DependsOn {
				if c := s.changes[used]; c != nil && c.Next.Life == fleet.Leaving && c.Old.Life == fleet.Active {
					c.Next.Awaits = append(c.Next.Awaits, user.Next.AsPrerequisite())
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.relays)) {
		relays = append(relays, s.relays[name])
	}
	return relays
}

// isStirred reports that the apply has a bearing on what a group waits for. It has if it changes the group or
// one before it, or if it asks for a group as a revert or an undo has left it.
func (s *Stack) isStirred(name string) bool {
	c := s.change(name)
	if stirred, known := s.stirred[name]; known || c == nil {
		return stirred
	}
	s.stirred[name] = c.Next != c.Old || slices.ContainsFunc(s.dependencies(name), s.isStirred) ||
		slices.ContainsFunc(c.Next.Awaits, func(p fleet.Prerequisite) bool { return s.group(p.Group).Withdrew(p) })
	return s.stirred[name]
}

func (s *Stack) order(name string) {
	c := s.change(name)
	if c == nil || s.ordered[name] || c.holds() && !s.isStirred(name) {
		return
	}
	s.ordered[name] = true
	g, holds := *c.Next, c.holds()
	g.Unstarted = g.Unstarted || c.creates()
	g.Rollout.Held = holds && changesTemplates(&g)
	if g.Awaits = s.prerequisites(&g); len(g.Awaits) == 0 {
		g.EndWait()
	}
	switch {
	case c.Next != c.Old:
		c.Next = &g
	case holds:
		g.Generation++
		c.Next = &g
	case len(g.Awaits)+len(c.Old.Awaits) > 0:
		g.Generation++
		s.relays[name] = &g
	}
}

// prerequisites are all of a new group's dependencies. One that runs waits only for those that have a change to
// see through, so that a dependency's ill health keeps no fix from it.
func (s *Stack) prerequisites(g *fleet.Group) (awaits []fleet.Prerequisite) {
	awaited := map[string]bool{}
	for _, p := range g.Awaits {
		awaited[p.Group] = true
	}
	for _, name := range g.Policy.DependsOn {
		s.order(name)
		other, c := s.group(name), s.changes[name]
		if g.Unstarted || awaited[name] || c != nil && c.Next != c.Old || other.Rolling() || other.Reconfiguring() || len(other.Awaits) > 0 {
			awaits = append(awaits, other.AsPrerequisite())
		}
	}
	return awaits
}

// Stages returns the groups that wait or are waited for, each in the stage after the last that it waits for.
func (s *Stack) Stages() (stages [][]string) {
	waiting := slices.DeleteFunc(s.names(), func(name string) bool { return !s.group(name).Waits() })
	depths, _ := fleet.Depths(waiting, func(name string) []string { return s.group(name).Awaited() })
	for _, name := range slices.Sorted(maps.Keys(depths)) {
		for len(stages) <= depths[name] {
			stages = append(stages, nil)
		}
		if g := s.group(name); g.Life != fleet.Removed && (g.Waits() || len(g.Awaits) == 0 || g.Rolling()) {
			stages[depths[name]] = append(stages[depths[name]], name)
		}
	}
	return slices.DeleteFunc(stages, func(stage []string) bool { return len(stage) == 0 })
}

// needed refuses to be rid of a group that others depend on.
func (e *editor) needed() (cause.Cause, error) {
	why := cause.Cause{Code: cause.Needed, Other: string(e.command.Verb)}
	for _, other := range e.in.Dependents {
		if other.Life == fleet.Active {
			why.Groups = append(why.Groups, other.Name)
		}
	}
	if len(why.Groups) > 0 {
		return why, fleet.ErrConflict
	}
	return cause.Cause{}, nil
}

// outlastDependents has a group that is to be destroyed wait for those that depend on it, and for nothing else.
func (e *editor) outlastDependents() {
	e.EndWait()
	for _, other := range e.in.Dependents {
		e.Awaits = append(e.Awaits, other.AsPrerequisite())
	}
}
