package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

const (
	// maxPageChanges bounds the text that has to be in memory at once.
	maxPageChanges = 4096
	// A log's weight counts its changes, and pageWeight for each key. It is compacted once that passes
	// growth times the records that are left, plus slack, so that compaction costs a constant for each change.
	pageWeight = 8
	growth     = 3
	slack      = 512
)

// recordLog says where a group's records are: in numbered pages of changes, from first up to but not including next.
// A commit adds one page, however many records it changes. With a key for each record, the elector's overhead
// would be most of what a large rollout writes, and etcd keeps all of that until it is compacted.
type recordLog struct{ first, next, weight int }

func pageKey(name string, number int) string {
	return fmt.Sprintf("%s%s/records/%012d", groupKey, name, number)
}

// write adds what stores a mutation's records, and returns the log as it is once that is committed.
func (l recordLog) write(to *elector.Changes, name string, old *fleet.Snapshot, m fleet.Mutation) recordLog {
	changes := changesOf(m)
	if len(changes) == 0 {
		return l
	}
	left := countAfter(old.Intents, m.Intents) + countAfter(old.Members, m.Members) + countAfter(old.Instances, m.Instances)
	if left == 0 || l.weight+len(changes) > growth*left+slack {
		for number := l.first; number < l.next; number++ {
			to.Delete = append(to.Delete, pageKey(name, number))
		}
		whole := old.Clone()
		whole.Apply(m)
		l, changes = recordLog{first: l.next, next: l.next}, changesOf(fleet.NewSnapshot(whole.Group).Until(whole))
	}
	for some := range slices.Chunk(changes, maxPageChanges) {
		to.Put = append(to.Put, entry(pageKey(name, l.next), newPage(l.first, l.next, some)))
		l.next, l.weight = l.next+1, l.weight+pageWeight+len(some)
	}
	return l
}

func countAfter[K comparable, V any](records map[K]V, changes map[K]*V) int {
	count := len(records)
	for key, record := range changes {
		if _, known := records[key]; known && record == nil {
			count--
		} else if !known && record != nil {
			count++
		}
	}
	return count
}

// replay takes in the log's next page.
func (l *recordLog) replay(to fleet.Records, value []byte) error {
	var p page
	if err := json.Unmarshal(value, &p); err != nil {
		return err
	}
	if l.weight == 0 {
		l.first, l.next = p.First, p.First
	}
	if p.First != l.first || p.Number != l.next {
		return errors.New("a page before it is missing, or should have been deleted")
	}
	changes, err := p.changes()
	if err != nil {
		return err
	}
	for _, c := range changes {
		if err := c.apply(to); err != nil {
			return err
		}
	}
	l.next, l.weight = l.next+1, l.weight+pageWeight+len(changes)
	return nil
}
