package edit

import "github.com/remuda/remuda/core/internal/fleet"

// Sign credits an author with the revision that their change has made the target, if it has. It changes next,
// which must not have been shared yet. old is nil for a new group.
func Sign(old, next *fleet.Group, author fleet.Author) {
	known := old != nil && old.Revision(next.Target) != nil
	if next.Life != fleet.Active || known && old.Target == next.Target {
		return
	}
	target := *next.Revision(next.Target)
	if known {
		target.RestoredBy = author.Actor
	} else {
		target.Credit = fleet.Credit{Actor: author.Actor, Message: author.Message}
	}
	next.PutRevision(target)
}
