package describe

import (
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Changes is Diff for any two states of a group. One that is not active has nothing to compare.
func Changes(old, next *fleet.Group) []fleet.Difference {
	switch {
	case next == nil || next.Life != fleet.Active:
		return nil
	case old == nil || old.Life == fleet.Removed:
		return Diff(nil, next)
	case old.Change == next.Change:
		return nil
	default:
		return Diff(old, next)
	}
}

// RevisionDiff says how a revision differs from the latest earlier one that is kept. It reports false if there is no such revision.
func RevisionDiff(g *fleet.Group, number int) (fleet.RevisionDiff, bool) {
	secrets := g.Secrets() // a value may have been marked as sensitive only in a later revision
	at := func(number int) *fleet.Group {
		then, revision := *g, *g.Revision(number)
		revision.Secrets = secrets
		then.PutRevision(revision)
		then.Target, then.Policy = number, fleet.DefaultPolicy(g.Policy.Kind) // a revision has no policy of its own
		return &then
	}
	if g.Revision(number) == nil {
		return fleet.RevisionDiff{}, false
	}
	diff := fleet.RevisionDiff{Number: number}
	var earlier *fleet.Group
	for _, revision := range g.Revisions {
		if revision.Number < number && revision.Number > diff.From {
			diff.From, earlier = revision.Number, at(revision.Number)
		}
	}
	diff.Diff = append([]fleet.Difference{}, Diff(earlier, at(number))...)
	return diff, true
}

// OlderSecrets warns if going back from one state of a group to the next puts a secret in use that is not now.
func OlderSecrets(old, next *fleet.Group) []string {
	present, earlier := old.Revision(old.Target), next.Revision(next.Target)
	inPresent, inEarlier := fleet.SecretsIn(present.Slots, earlier.Secrets), fleet.SecretsIn(earlier.Slots, earlier.Secrets)
	returns := func(secret string) bool {
		// One that is in neither was encoded on its way into a template, so only the revisions' own lists tell.
		return !slices.Contains(inPresent, secret) && (slices.Contains(inEarlier, secret) || !slices.Contains(present.Secrets, secret))
	}
	if !slices.ContainsFunc(earlier.Secrets, returns) {
		return nil
	}
	return []string{fmt.Sprintf("revision %d brings back an older secret; if that was changed or has leaked since, apply the old template with the new secret instead", earlier.Number)}
}
