package etcd

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/elector"
)

// format is the version of this layout, under PREFIX/CLUSTER/:
//
//	leader                 a record, on the leader's lease
//	last                   the latest leader's record, which outlives its lease
//	data/ledger/KEY        the value of a ledger key, or the start of a long one
//	data/parts/N/KEY       the rest of a long value, from N = 1
//	data/staged/ID/CELL    what a large commit will write to data/CELL; empty to delete it
//	data/committed/ID      the commit point: from here on the staged cells count
const format = 1

const (
	ledgerDir    = "ledger/"
	partsDir     = "parts/"
	stagedDir    = "staged/"
	committedDir = "committed/"

	// These stay within etcd's default limits of 1.5 MiB and 128 operations a request.
	partBytes  = 512 << 10
	batchBytes = 1 << 20
	batchCells = 128
)

// keys are one cluster's places in etcd.
type keys struct{ leader, last, data string }

func keysOf(prefix, cluster string) keys {
	root := strings.TrimRight(prefix, "/") + "/" + url.PathEscape(cluster) + "/"
	return keys{leader: root + "leader", last: root + "last", data: root + "data/"}
}

// record describes a term. Later formats keep these fields, so that any core can tell who leads.
type record struct {
	Format  int          `json:"format"`
	Term    elector.Term `json:"term"`
	Name    string       `json:"name"`
	Address string       `json:"address"`
	// Nonce tells this term from any other, even one that a wiped etcd gave the same revision.
	Nonce string `json:"nonce"`
}

func decodeRecord(key string, value []byte) (record, error) {
	var r record
	if err := json.Unmarshal(value, &r); err != nil || r.Format < 1 || r.Term == 0 {
		return record{}, sdk.Errorf(sdk.Invalid, "etcd key %s was not written by Remuda; delete it, or choose another prefix", key)
	}
	return r, nil
}

func (r record) leader() elector.Leader {
	return elector.Leader{Candidate: elector.Candidate{Name: r.Name, Address: r.Address}, Term: r.Term}
}

// cell is one write to a key under data/. An empty value deletes the key.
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
func cellsOf(changes elector.Changes, longValues map[string]int) []cell {
	var cells []cell
	set := func(key string, value []byte) {
		part := 0
		for chunk := range slices.Chunk(value, partBytes) {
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
func batchesOf(cells []cell) [][]cell {
	var batches [][]cell
	start, size := 0, 0
	for i, c := range cells {
		cost := len(c.key) + len(c.value)
		if i-start == batchCells || size+cost > batchBytes {
			batches = append(batches, cells[start:i])
			start, size = i, 0
		}
		size += cost
	}
	return append(batches, cells[start:])
}

// entriesOf assembles the ledger from all that is under data/ at one revision.
func entriesOf(stored []cell) ([]elector.Entry, error) {
	values := map[string][]byte{}
	for _, c := range slices.Concat(stored, committedCells(stored)) {
		values[c.key] = c.value
	}
	lastPart := map[string]int{}
	for cellKey, value := range values {
		if key, part, ok := parsePartKey(cellKey); ok && len(value) > 0 {
			lastPart[key] = max(lastPart[key], part)
		}
	}
	entries := make([]elector.Entry, 0, len(lastPart))
	for key, last := range lastPart {
		var parts [][]byte
		for part := range last + 1 {
			value := values[partKey(key, part)]
			if part < last && len(value) != partBytes {
				return nil, fmt.Errorf("ledger key %q lacks part %d of its value in etcd; restore the ledger from a backup", key, part)
			}
			parts = append(parts, value)
		}
		entries = append(entries, elector.Entry{Key: key, Value: slices.Concat(parts...)})
	}
	slices.SortFunc(entries, func(a, b elector.Entry) int { return strings.Compare(a.Key, b.Key) })
	return entries, nil
}

// committedCells picks out the staged writes that have passed their commit point.
// Commits that are staged at one time share no key, so their order does not matter.
func committedCells(stored []cell) []cell {
	committed := map[string]bool{}
	for _, c := range stored {
		if id, found := strings.CutPrefix(c.key, committedDir); found {
			committed[id] = true
		}
	}
	var cells []cell
	for _, c := range stored {
		rest, isStaged := strings.CutPrefix(c.key, stagedDir)
		if id, key, _ := strings.Cut(rest, "/"); isStaged && committed[id] {
			cells = append(cells, cell{key, c.value})
		}
	}
	return cells
}
