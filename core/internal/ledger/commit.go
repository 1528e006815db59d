package ledger

import (
	"fmt"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// commit is one write to the store, and what memory must learn if it succeeds. Its maker holds Ledger.writing.
type commit struct {
	ledger  *Ledger
	changes elector.Changes
	// then is run under Ledger.mu.
	then []func()
	// shreds reports that it drops secrets at a person's wish.
	shreds bool
}

// newCommit begins with the notes and, unless it is nil, a new header.
func (l *Ledger) newCommit(next *header, notes fleet.Notes) *commit {
	c := &commit{ledger: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	if next == nil && !l.stored {
		next = new(l.header)
	}
	if next != nil {
		c.put(entry(headerKey, next), func() { l.header, l.stored = *next, true })
	}
	c.addAudit(l.trails, notes.Audit)
	c.changeOutbox(notes.Notifications, nil)
	return c
}

func (c *commit) put(e elector.Entry, then func()) {
	c.changes.Put, c.then = append(c.changes.Put, e), append(c.then, then)
}

// write is one group's part in a commit.
type write struct {
	name     string
	mutation fleet.Mutation
	edit     bool
}

func (c *commit) addGroups(writes []write) error {
	l := c.ledger
	if err := l.checkTags(writes); err != nil {
		return err
	}
	for _, w := range writes {
		g := l.find(w.name)
		if g == nil {
			g = newGroup()
		}
		// Stored, it would keep every later term from opening the ledger, and so stop all the other groups.
		if err := checkMutation(g.Snapshot, w.mutation); err != nil {
			return fmt.Errorf("a fault in Remuda would have damaged group %q, so nothing was changed: %w", w.name, err)
		}
		log := encode(&c.changes, w.name, g, w.mutation)
		c.shreds = c.shreds || prunes(g.Group, w.mutation.Group)
		c.then = append(c.then, func() {
			l.groups[w.name], g.log = g, log
			if l.apply(g, w.mutation); w.edit {
				g.edits++
			}
		})
	}
	return nil
}

func prunes(old, next *fleet.Group) bool {
	if old == nil || next == nil {
		return false
	}
	for _, revision := range old.Revisions {
		if next.Prunes(revision) && next.Revision(revision.Number) == nil {
			return true
		}
	}
	return false
}

// commit makes the writes with their notes.
func (l *Ledger) commit(notes fleet.Notes, writes ...write) error {
	c, err := l.prepare(notes, writes)
	if err != nil {
		return err
	}
	return c.send()
}

// prepare returns a commit that is ready to send. A ledger that was handed off takes none.
func (l *Ledger) prepare(notes fleet.Notes, writes []write) (*commit, error) {
	if l.HandedOff() {
		return nil, errHandedOff
	}
	c := l.newCommit(nil, notes)
	return c, c.addGroups(writes)
}

var errHandedOff = fleet.Refuse(fleet.ErrConflict, "%s", HandedOffReason)

func (c *commit) send() error {
	l := c.ledger
	if err := l.send(c.changes); err != nil {
		return err
	}
	l.mu.Lock()
	for _, learn := range c.then {
		learn()
	}
	l.mu.Unlock()
	if c.shreds {
		_ = l.shred() // the change is made, and the next term tries again
	}
	return nil
}

// send runs on the term's context and not a caller's, since giving up would leave its outcome unknown.
func (l *Ledger) send(changes elector.Changes) error {
	if err := l.term.Check(); err != nil {
		return fleet.Refuse(fleet.ErrUnavailable, "this core no longer leads; nothing was changed")
	}
	if len(changes.Put)+len(changes.Delete) == 0 {
		return nil
	}
	err := l.store.Commit(l.term.Context(), l.term.Number(), sealed(changes, l.key))
	switch {
	case err == nil:
		return nil
	case sdk.ClassOf(err) == sdk.Invalid:
		return fleet.Refuse(fleet.ErrInvalid, "the ledger refused the change: %v", err)
	default:
		// Memory may now differ from the store. A new term reads it again, and fences this write if it is late.
		l.term.Abdicate(fmt.Errorf("writing to the ledger: %w", err))
		return fmt.Errorf("writing to the ledger failed, so the change may or may not have been made: %w", err)
	}
}
