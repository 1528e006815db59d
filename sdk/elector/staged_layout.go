package elector

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// These name what StagedLedger stores, so they never change.
const (
	ledgerDir    = "ledger/"
	partsDir     = "parts/"
	stagedDir    = "staged/"
	committedDir = "committed/"
)

// stagingBytes is more than the layout adds to the length of a key.
const stagingBytes = 64

// cell is one write to a key of the store. An empty value deletes the key.
type cell struct {
	key   string
	value []byte
}

func partKey(key string, part int) string {
	if part == 0 {
		return ledgerDir + key
	}
	return partsDir + strconv.Itoa(part) + "/" + key
}

// parsePartKey undoes partKey.
func parsePartKey(cellKey string) (key string, part int, ok bool) {
	if key, found := strings.CutPrefix(cellKey, ledgerDir); found {
		return key, 0, true
	}
	rest, isPart := strings.CutPrefix(cellKey, partsDir)
	number, key, _ := strings.Cut(rest, "/")
	part, err := strconv.Atoi(number)
	return key, part, isPart && err == nil
}

// cellsOf returns the writes, in key order, that make the changes.
// longValues counts the parts of each present value that has several.
func (l StoreLimits) cellsOf(changes Changes, longValues map[string]int) []cell {
	var cells []cell
	set := func(key string, value []byte) {
		part := 0
		for chunk := range slices.Chunk(value, l.ValueBytes) {
			cells = append(cells, cell{partKey(key, part), chunk})
			part++
		}
		for ; part < max(1, longValues[key]); part++ {
			cells = append(cells, cell{key: partKey(key, part)})
		}
	}
	for _, entry := range changes.Put {
		// A commit may outlast the call that brought these bytes.
		set(entry.Key, slices.Clone(entry.Value))
	}
	for _, key := range changes.Delete {
		set(key, nil)
	}
	slices.SortFunc(cells, func(a, b cell) int { return strings.Compare(a.key, b.key) })
	return cells
}

// batchesOf splits cells into transactions. There is always one, even if it is empty.
func (l StoreLimits) batchesOf(cells []cell) [][]cell {
	var batches [][]cell
	start, size := 0, 0
	for i, c := range cells {
		cost := stagingBytes + len(c.key) + len(c.value)
		if i-start == l.Keys || size+cost > l.Bytes {
			batches = append(batches, cells[start:i])
			start, size = i, 0
		}
		size += cost
	}
	return append(batches, cells[start:])
}

// entriesOf assembles the ledger from all that the store holds at one instant.
func (l StoreLimits) entriesOf(stored []Entry) ([]Entry, error) {
	values := map[string][]byte{}
	for _, entry := range stored {
		values[entry.Key] = entry.Value
	}
	for _, c := range committedCells(stored) {
		values[c.key] = c.value
	}
	lastPart := map[string]int{}
	for cellKey, value := range values {
		if key, part, ok := parsePartKey(cellKey); ok && len(value) > 0 {
			lastPart[key] = max(lastPart[key], part)
		}
	}
	entries := make([]Entry, 0, len(lastPart))
	for key, last := range lastPart {
		var parts [][]byte
		for part := range last + 1 {
			value := values[partKey(key, part)]
			if part < last && len(value) != l.ValueBytes {
				return nil, fmt.Errorf("ledger key %q lacks part %d of its value in the store; restore the ledger from a backup", key, part)
			}
			parts = append(parts, value)
		}
		entries = append(entries, Entry{Key: key, Value: slices.Concat(parts...)})
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, nil
}

// committedCells picks out the staged writes that have passed their commit point.
// Commits that are staged at one time share no key, so their order does not matter.
func committedCells(stored []Entry) []cell {
	committed := map[string]bool{}
	for _, entry := range stored {
		if id, found := strings.CutPrefix(entry.Key, committedDir); found {
			committed[id] = true
		}
	}
	var cells []cell
	for _, entry := range stored {
		rest, isStaged := strings.CutPrefix(entry.Key, stagedDir)
		if id, key, _ := strings.Cut(rest, "/"); isStaged && committed[id] {
			cells = append(cells, cell{key, entry.Value})
		}
	}
	return cells
}
