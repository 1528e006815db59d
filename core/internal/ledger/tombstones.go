package ledger

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// MaxTombstones is how many removed groups the ledger remembers.
const MaxTombstones = 1000

// Prune forgets the groups that were removed longest ago, beyond MaxTombstones. It spares those that keep
// reports, which are the ones that a core's file would otherwise bring back.
func (l *Ledger) Prune(keep func(name string) bool) error {
	if len(l.expired(keep)) == 0 {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	expired := l.expired(keep)
	var changes elector.Changes
	for _, g := range expired {
		changes.Delete = append(changes.Delete, groupKey+g.Name, groupKey+g.Name+progressKey)
	}
	if err := l.send(changes); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, g := range expired {
		delete(l.groups, g.Name)
	}
	return nil
}

func (l *Ledger) expired(keep func(name string) bool) (removed []*fleet.Group) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, g := range l.groups {
		if g.Life == fleet.Removed && !keep(name) {
			removed = append(removed, g.Group)
		}
	}
	if len(removed) <= MaxTombstones || l.header.HandedOff {
		return nil
	}
	slices.SortFunc(removed, func(a, b *fleet.Group) int {
		return cmp.Or(a.RemovedAt.Compare(b.RemovedAt), cmp.Compare(a.Name, b.Name))
	})
	return removed[:len(removed)-MaxTombstones]
}
