package engine

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// review pins the edits that change something, for a saved plan.
func (l *leader) review(edits []change) *fleet.Review {
	review := &fleet.Review{Cluster: l.parts.Wiring.Cluster, Groups: map[string]string{}}
	for _, c := range edits {
		if c.next != c.old {
			review.Groups[c.next.Name] = l.digest(c)
		}
	}
	return review
}

// digest covers what a person's change makes of a group, and not what autoscaling, repair or a rollout's progress does.
// When the group's revision was made, and where its instances would be, tell apart two clusters of one name.
func (l *leader) digest(c change) string {
	sum := sha256.New()
	if c.old != nil && c.old.Life != fleet.Removed {
		fmt.Fprintln(sum, c.old.Name, c.old.Generation, c.old.Revision(c.old.Target).CreatedAt.UnixNano())
	}
	target := c.next.Revision(c.next.Target)
	fmt.Fprintf(sum, "%s %s %t %s %s\n", c.next.Tag(), c.next.Life, c.next.Scaled, fleet.AsJSON(c.next.Policy), fleet.AsJSON(target.Slots))
	for _, source := range l.parts.Sources {
		if target.Uses(source.Name) {
			fmt.Fprintln(sum, source.Name, source.Provider.Info().Scope)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// checkReview refuses edits that are not exactly those of the review, if there is one.
func (l *leader) checkReview(review *fleet.Review, edits []change) error {
	if review == nil {
		return nil
	}
	now := l.review(edits).Groups
	for _, name := range slices.Sorted(maps.Keys(review.Groups)) {
		if now[name] != review.Groups[name] {
			return fleet.Refuse(fleet.ErrConflict, "the plan is stale: group %.80q has changed since it was made, an alias in it has moved, or it was made on other cores. "+
				"Nothing was applied; `remuda audit` shows the changes, and `remuda plan` makes a new plan", name)
		}
	}
	return nil
}
