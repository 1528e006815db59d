package ledger

import (
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

func outboxKeyOf(n fleet.Notification) string { return outboxKey + n.Receiver + "/" + n.Event.ID }

// Outbox returns the notifications that have yet to be delivered, by receiver and then oldest first.
func (l *Ledger) Outbox() []fleet.Notification {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := make([]fleet.Notification, 0, len(l.outbox))
	for _, key := range slices.Sorted(maps.Keys(l.outbox)) {
		waiting = append(waiting, l.outbox[key])
	}
	return waiting
}

// ChangeOutbox adds and drops notifications in one commit. One that is in both lists is replaced.
func (l *Ledger) ChangeOutbox(add, drop []fleet.Notification) error {
	l.writing.RLock()
	defer l.writing.RUnlock()
	c := l.newCommit(nil, fleet.Notes{})
	c.changeOutbox(add, drop)
	return c.send()
}

func (c *commit) changeOutbox(add, drop []fleet.Notification) {
	outbox, added := c.ledger.outbox, map[string]bool{}
	for _, n := range add {
		key := outboxKeyOf(n)
		added[key] = true
		c.put(entry(key, n), func() { outbox[key] = n })
	}
	for _, n := range drop {
		if key := outboxKeyOf(n); !added[key] {
			c.changes.Delete, c.then = append(c.changes.Delete, key), append(c.then, func() { delete(outbox, key) })
		}
	}
}
