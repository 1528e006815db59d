package ledger

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/seal"
	"github.com/remuda/remuda/sdk/elector"
)

// How many entries the audit trail keeps. The autoscaler's are counted apart, so that they crowd out no other.
const (
	MaxAuditEntries     = 10_000
	MaxAutoscaleEntries = 2_000
)

// trail is one of the audit trail's two series of numbered entries. Ledger.mu guards it.
type trail struct {
	prefix string
	limit  int
	next   int
	// kept is oldest first.
	kept []trailEntry
}

// trailEntry is decrypted and decoded only when somebody asks, so that a long trail slows no failover.
type trailEntry struct {
	key  string
	read func() (fleet.AuditEntry, error)
}

func newTrails() []*trail {
	return []*trail{{prefix: auditKey, limit: MaxAuditEntries}, {prefix: autoscaleKey, limit: MaxAutoscaleEntries}}
}

func (t *trail) takes(e fleet.AuditEntry) bool {
	return (e.Actor == fleet.ActorAutoscaler) == (t.prefix == autoscaleKey)
}

// load takes in a stored entry if it is this trail's.
func (t *trail) load(e elector.Entry, key *seal.Key) bool {
	digits, ours := strings.CutPrefix(e.Key, t.prefix)
	if !ours {
		return false
	}
	number, _ := strconv.Atoi(digits)
	t.next = max(t.next, number+1)
	t.kept = append(t.kept, trailEntry{e.Key, sync.OnceValues(func() (decoded fleet.AuditEntry, _ error) {
		plain, err := opened(e, key)
		if err == nil {
			err = json.Unmarshal(plain.Value, &decoded)
		}
		return decoded, err
	})})
	return true
}

// addAudit needs Ledger.mu. Commits that overlap may drop the same old entry, and a later one makes up for it.
func (c *commit) addAudit(trails []*trail, entries []fleet.AuditEntry) {
	for _, t := range trails {
		added := lo.Filter(entries, func(e fleet.AuditEntry, _ int) bool { return t.takes(e) })
		if len(added) == 0 {
			continue
		}
		added = added[max(len(added)-t.limit, 0):]
		for _, e := range added {
			e, key := e.Abridged(), fmt.Sprintf("%s%012d", t.prefix, t.next)
			t.next++
			c.put(entry(key, e), func() {
				t.kept = append(t.kept, trailEntry{key, func() (fleet.AuditEntry, error) { return e, nil }})
			})
		}
		dropped := map[string]bool{}
		for _, old := range t.kept[:max(len(t.kept)+len(added)-t.limit, 0)] {
			c.changes.Delete, dropped[old.key] = append(c.changes.Delete, old.key), true
		}
		c.then = append(c.then, func() {
			for len(t.kept) > 0 && dropped[t.kept[0].key] {
				t.kept = t.kept[1:]
			}
		})
	}
}

// Audit returns the audit trail, oldest first. An entry that is damaged says so in its place.
func (l *Ledger) Audit() []fleet.AuditEntry {
	var kept []trailEntry
	l.mu.Lock()
	for _, t := range l.trails {
		kept = append(kept, t.kept...)
	}
	l.mu.Unlock()
	entries := make([]fleet.AuditEntry, len(kept))
	inParallel(len(kept), func(i int) {
		var err error
		if entries[i], err = kept[i].read(); err != nil {
			entries[i] = fleet.AuditEntry{Action: "unreadable", Detail: fmt.Sprintf("the ledger's %s cannot be read: %v", kept[i].key, err)}
		}
	})
	return inOrder(entries)
}

// lockWithTrail takes Ledger.writing for work that reads the trail. It decrypts that first, which can take
// seconds, so that no group waits for it.
func (l *Ledger) lockWithTrail() {
	l.Audit()
	l.writing.Lock()
}

func inOrder(entries []fleet.AuditEntry) []fleet.AuditEntry {
	slices.SortStableFunc(entries, func(a, b fleet.AuditEntry) int { return a.Time.Compare(b.Time) })
	return entries
}

// mergeAudit writes the trail anew with an export's entries, each in its place and only once, and then the latest.
func (c *commit) mergeAudit(imported, latest []fleet.AuditEntry) {
	l := c.ledger
	merged := lo.UniqBy(inOrder(slices.Concat(l.Audit(), imported)), func(e fleet.AuditEntry) string { return string(fleet.AsJSON(e.Abridged())) })
	l.mu.Lock()
	defer l.mu.Unlock()
	fresh := newTrails()
	for i, t := range l.trails {
		fresh[i].next = t.next
		for _, old := range t.kept {
			c.changes.Delete = append(c.changes.Delete, old.key)
		}
	}
	c.addAudit(fresh, slices.Concat(merged, latest))
	c.then = append(c.then, func() { l.trails = fresh })
}

// Note commits notes that go with no other change.
func (l *Ledger) Note(notes fleet.Notes) error {
	l.writing.RLock()
	defer l.writing.RUnlock()
	return l.commit(notes)
}
