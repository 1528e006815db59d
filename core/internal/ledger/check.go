package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// checkSnapshot makes sure of what the planner takes for granted.
func checkSnapshot(s *fleet.Snapshot) error {
	if s.Group == nil {
		return errors.New("it is empty")
	}
	if slices.Contains(s.Revisions, nil) {
		return errors.New("a revision is empty")
	}
	return checkMutation(s, fleet.Mutation{Group: s.Group})
}

// checkMutation is checkSnapshot for what a mutation would leave. It looks only at what that may have broken.
func checkMutation(old *fleet.Snapshot, m fleet.Mutation) error {
	g := cmp.Or(m.Group, old.Group)
	open := 0
	check := func(intent fleet.Intent) error { open++; return checkIntent(g, intent) }
	var problems []error
	for _, intent := range m.Intents {
		if intent != nil {
			problems = append(problems, check(*intent))
		}
	}
	for id, intent := range old.Intents {
		if _, replaced := m.Intents[id]; !replaced && m.Group != nil {
			problems = append(problems, check(intent))
		}
	}
	switch {
	case g.Life == fleet.Removed && len(g.Revisions)+open == 0:
		return nil
	case g.Life != fleet.Active && g.Life != fleet.Leaving:
		return fmt.Errorf("its life is %q", g.Life)
	case g.Size < 0 || g.Size > fleet.MaxSize:
		return fmt.Errorf("its size is %d", g.Size)
	case slices.ContainsFunc(g.Revisions, func(r *fleet.Revision) bool { return len(r.Slots) == 0 }):
		return errors.New("a revision is empty")
	case g.Revision(g.Target) == nil || g.Revision(g.Stable) == nil:
		return fmt.Errorf("revision %d or %d is missing", g.Target, g.Stable)
	}
	return errors.Join(problems...)
}

func checkIntent(g *fleet.Group, intent fleet.Intent) error {
	revision := g.Revision(intent.Revision)
	needsSlot := intent.Kind == fleet.Launch || intent.Kind == fleet.Adoption
	switch {
	case g.Scopes[intent.Provider] == "":
		return fmt.Errorf("intent %s names the provider %q, which the group does not use", intent.ID, intent.Provider)
	case !slices.Contains(fleet.Stages[intent.Kind], intent.Stage):
		return fmt.Errorf("intent %s is a %q at the stage %q", intent.ID, intent.Kind, intent.Stage)
	case needsSlot && (revision == nil || revision.Slot(intent.Slot) == nil):
		return fmt.Errorf("the template of intent %s is missing", intent.ID)
	case intent.Stage == fleet.StageHandover && intent.Subject == nil, intent.Stage == fleet.StageTag && len(intent.Instances) != 1:
		return fmt.Errorf("intent %s must name one instance", intent.ID)
	}
	return nil
}
