package engine

import (
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
)

// order has a proposal's edits wait for each other, and only then checks the review, since letting a waiting
// group go on is a change too. The relays are to be committed with the edits. Among them are the groups that
// the proposal leaves out, and that have to learn the new name of another.
func (l *leader) order(edits []change, moved moves, review *fleet.Review) (relays []*fleet.Group, stages [][]string, err error) {
	changes := make([]*edit.Change, len(edits))
	edited := map[string]bool{}
	for i, c := range edits {
		changes[i], edited[c.next.Name] = &edit.Change{Old: c.old, Next: edit.FollowRenames(c.next, moved.renamed)}, true
	}
	current := map[string]*fleet.Group{}
	for _, old := range l.groups() {
		if edited[old.Name] || moved.renamed[old.Name] != "" {
			continue
		}
		if current[old.Name] = edit.FollowRenames(old, moved.renamed); current[old.Name] != old {
			relays = append(relays, current[old.Name])
		}
	}
	stack := edit.NewStack(changes, func(name string) *fleet.Group { return current[name] })
	if err := stack.Check(); err != nil {
		return nil, nil, err
	}
	relays = lo.UniqBy(append(stack.Order(), relays...), func(g *fleet.Group) string { return g.Name })
	for i, c := range changes {
		edits[i].next = c.Next
	}
	return relays, stack.Stages(), l.checkReview(review, edits)
}

// adviseOfWaiters warns of the groups that a proposal leaves out, and whose changes wait for one that it changes.
// Each is named once, and only if the caller sees it.
func (l *leader) adviseOfWaiters(caller access.Caller, edits []change, preview *fleet.Preview) {
	told := map[string]bool{}
	for _, c := range edits {
		if exists(c.old) {
			told[c.old.Name] = true
		}
	}
	type waiter struct {
		*fleet.Group
		awaits fleet.Prerequisite
	}
	waiters := map[string][]waiter{}
	for _, g := range l.groups() {
		for _, p := range g.Awaits {
			waiters[p.Group] = append(waiters[p.Group], waiter{g, p})
		}
	}
	for i, c := range edits {
		if c.next == c.old || !exists(c.old) || c.next.Life != fleet.Active {
			continue
		}
		var names []string
		queue := lo.Reject(waiters[c.old.Name], func(w waiter, _ int) bool { return c.next.Withdrew(w.awaits) })
		for ; len(queue) > 0; queue = queue[1:] {
			if w := queue[0]; !told[w.Name] {
				told[w.Name], queue = true, append(queue, waiters[w.Name]...)
				if w.Waits() && caller.Sees(w.Name) {
					names = append(names, w.Name)
				}
			}
		}
		if len(names) > 0 {
			preview.Groups[i].Warnings = append(preview.Groups[i].Warnings, describe.Cause(c.next, cause.Cause{Code: cause.LetsOthersGo, Groups: names}))
		}
	}
}

// orderSeeded has the groups that a starting core commits wait for their dependencies. One that was destroyed
// is no reason not to start: the group that needs it says so.
func (l *leader) orderSeeded(seeded []*fleet.Group) []*fleet.Group {
	changes := make([]*edit.Change, len(seeded))
	for i, group := range seeded {
		changes[i] = &edit.Change{Next: group}
	}
	edit.NewStack(changes, l.ledger.Group).Order()
	for i, c := range changes {
		seeded[i] = c.Next
	}
	return seeded
}

// dependents returns the groups that depend on one, if the command has to know.
func (l *leader) dependents(name string, command fleet.Command) []*fleet.Group {
	if command.Verb != fleet.VerbDestroy && command.Verb != fleet.VerbRelease {
		return nil
	}
	return slices.DeleteFunc(l.groups(), func(g *fleet.Group) bool { return !slices.Contains(g.Policy.DependsOn, name) })
}
