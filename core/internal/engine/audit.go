package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/edit"
)

// account is what one commit says of itself: in the audit trail, to receivers and, once it is made, as events.
type account struct {
	leader *leader
	author fleet.Author
	events []fleet.Event
}

// accountFor begins the account of a request's change.
func (l *leader) accountFor(ctx context.Context) *account {
	return &account{leader: l, author: fleet.AuthorOf(ctx)}
}

// asCore returns a context for the changes that this core makes by itself.
func (e *Engine) asCore(ctx context.Context) context.Context {
	return fleet.WithAuthor(ctx, fleet.Author{Actor: fleet.CoreActor(e.parts.Name)})
}

// note adds a change that an event tells of.
func (a *account) note(notes *fleet.Notes, event fleet.Event, diff ...fleet.Difference) {
	notes.Audit = append(notes.Audit, fleet.AuditEntry{
		Time: time.Now(), Author: a.author, Action: event.Type, Group: event.Group, Tag: event.Tag, Detail: event.Message, Diff: diff,
	})
	event.Actor, event.Comment = a.author.Actor, a.author.Message
	a.events = append(a.events, event)
	notes.Notifications = append(notes.Notifications, a.leader.address(a.events[len(a.events)-1:])...)
}

// noteGroup adds a change to a group, and signs next, which must not have been shared yet. old is nil for a new group.
func (a *account) noteGroup(notes *fleet.Notes, action, detail string, old, next *fleet.Group) {
	a.author.Message = fleet.NewScrubber(next.Secrets()).Scrub(a.author.Message)
	edit.Sign(old, next, a.author)
	a.note(notes, fleet.Event{Type: action, Group: next.Name, Tag: next.OtherTag, Message: detail}, describe.Changes(old, next)...)
}

// announce follows the commit.
func (a *account) announce() {
	l := a.leader
	l.record(a.events...)
	for _, event := range a.events {
		if event.Group != "" && l.supervisors != nil {
			l.supervisors.Notify(event.Group)
		}
	}
	l.reviewSecrets()
	l.changed.send()
}

// Audit returns the audit trail's entries from a time on, for one group or with no name for all.
// A group has those from before its renames too.
func (e *Engine) Audit(group string, since time.Time) ([]fleet.AuditEntry, error) {
	l, err := e.mustLead()
	if err != nil {
		return nil, err
	}
	known := l.ledger.Group(group)
	entries := slices.DeleteFunc(l.ledger.Audit(), func(entry fleet.AuditEntry) bool {
		return group != "" && entry.Group != group && (known == nil || known.MovedTo != "" || known.Tag() != cmp.Or(entry.Tag, entry.Group))
	})
	if len(entries) == 0 && group != "" && known == nil {
		return nil, noSuchGroup(group) // a misspelt name must not look like a quiet group
	}
	return slices.DeleteFunc(entries, func(entry fleet.AuditEntry) bool { return entry.Time.Before(since) }), nil
}

// RevisionDiff says what one of a group's revisions changed.
func (e *Engine) RevisionDiff(name string, number int) (fleet.RevisionDiff, error) {
	l, err := e.mustLead()
	if err != nil {
		return fleet.RevisionDiff{}, err
	}
	group, err := l.group(name)
	if err != nil {
		return fleet.RevisionDiff{}, err
	}
	diff, found := describe.RevisionDiff(group, number)
	if !found {
		return diff, fleet.Refuse(fleet.ErrNotFound, "group %q has no revision %d; `remuda rollout history %[1]s` lists them", name, number)
	}
	return diff, nil
}
