package elector

import (
	"crypto/rand"
	"slices"
	"strings"
)

// commit writes cells in one transaction if they fit, and otherwise by way of a commit point.
func (l *StagedLedger) commit(cells []cell) error {
	batches := l.limits.batchesOf(cells)
	if len(batches) == 1 {
		return l.place(batches)
	}
	id := rand.Text()
	staged, committed := stagedDir+id+"/", committedDir+id
	copies := make([]string, len(cells))
	for i, c := range cells {
		copies[i] = staged + c.key
	}
	if err := l.stage(batches, staged, committed); err != nil {
		_ = l.remove(copies) // If the term has ended, this is left to the next.
		return err
	}
	if err := l.finish(batches, []string{committed}, copies); err != nil {
		// The commit stands, but its staged cells could hide later writes until a new term clears them.
		_ = l.End("a large commit could not be tidied up: " + err.Error())
	}
	return nil
}

// stage uses the same batches as place, with longer keys. So a store with tight limits refuses a
// commit before its commit point, never after.
func (l *StagedLedger) stage(batches [][]cell, staged, committed string) error {
	for _, batch := range batches {
		var changes Changes
		for _, c := range batch {
			changes.Put = append(changes.Put, Entry{Key: staged + c.key, Value: c.value})
		}
		if err := l.write(changes); err != nil {
			return err
		}
	}
	return l.write(Changes{Put: []Entry{{Key: committed}}})
}

// finish places what was committed. The commit points go first, since the copies mean nothing without them.
func (l *StagedLedger) finish(batches [][]cell, commitPoints, copies []string) error {
	if err := l.place(batches); err != nil {
		return err
	}
	return l.remove(slices.Concat(commitPoints, copies))
}

func (l *StagedLedger) remove(keys []string) error {
	cells := make([]cell, len(keys))
	for i, key := range keys {
		cells[i].key = key
	}
	return l.place(l.limits.batchesOf(cells))
}

// place writes cells where they belong.
func (l *StagedLedger) place(batches [][]cell) error {
	for _, batch := range batches {
		var changes Changes
		for _, c := range batch {
			if len(c.value) == 0 {
				changes.Delete = append(changes.Delete, c.key)
			} else {
				changes.Put = append(changes.Put, Entry{Key: c.key, Value: c.value})
			}
		}
		if err := l.write(changes); err != nil {
			return err
		}
		for _, c := range batch {
			l.notePart(c.key, len(c.value) > 0)
		}
	}
	return nil
}

// notePart keeps longValues true, so that a shorter value can delete the parts that it does not need.
// A value's parts run from zero without a gap, so the order of the notes does not matter.
func (l *StagedLedger) notePart(cellKey string, present bool) {
	key, part, ok := parsePartKey(cellKey)
	if !ok || part == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if present {
		l.longValues[key] = max(l.longValues[key], part+1)
	} else if l.longValues[key] = min(l.longValues[key], part); l.longValues[key] <= 1 {
		delete(l.longValues, key)
	}
}

// recover readies the term for commits, or ends it.
func (l *StagedLedger) recover() {
	defer close(l.recovered)
	if err := l.finishEarlierCommits(); err != nil {
		_ = l.End("checking for unfinished commits: " + err.Error())
	}
}

func (l *StagedLedger) finishEarlierCommits() error {
	stored, err := l.store.Get(l.ctx, Scan{Prefix: partsDir, KeysOnly: true}, Scan{Prefix: stagedDir}, Scan{Prefix: committedDir})
	if err != nil {
		return err
	}
	var commitPoints, copies []string
	for _, entry := range stored {
		switch {
		case strings.HasPrefix(entry.Key, committedDir):
			commitPoints = append(commitPoints, entry.Key)
		case strings.HasPrefix(entry.Key, stagedDir):
			copies = append(copies, entry.Key)
		default:
			l.notePart(entry.Key, true)
		}
	}
	if len(commitPoints)+len(copies) == 0 {
		return nil
	}
	return l.finish(l.limits.batchesOf(committedCells(stored)), commitPoints, copies)
}
