package ledger

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
)

// maxPlainBytes is the most of a page that is left for a person to read. More is compressed.
const maxPlainBytes = 2 << 10

// page is one key of a group's log.
type page struct {
	// First is the number of the log's first page, so that none can go missing from before this one unnoticed.
	First  int `json:"first"`
	Number int `json:"number"`
	// Either Changes is a list of change, or Gzip is that compressed.
	Changes json.RawMessage `json:"changes,omitempty"`
	Gzip    []byte          `json:"gzip,omitempty"`
}

// change stores or drops one record, and so has one field set.
type change struct {
	Intent       *fleet.Intent         `json:"intent,omitempty"`
	Member       *fleet.Member         `json:"member,omitempty"`
	Instance     *fleet.InstanceRecord `json:"instance,omitempty"`
	DropIntent   *string               `json:"drop_intent,omitempty"`
	DropMember   *string               `json:"drop_member,omitempty"`
	DropInstance *fleet.Ref            `json:"drop_instance,omitempty"`
}

// changesOf lists a mutation's records in order, in which they also compress best.
func changesOf(m fleet.Mutation) (changes []change) {
	for _, id := range slices.Sorted(maps.Keys(m.Intents)) {
		changes = append(changes, change{Intent: m.Intents[id], DropIntent: dropped(m.Intents, id)})
	}
	for _, name := range slices.Sorted(maps.Keys(m.Members)) {
		changes = append(changes, change{Member: m.Members[name], DropMember: dropped(m.Members, name)})
	}
	for _, ref := range slices.SortedFunc(maps.Keys(m.Instances), compareRefs) {
		changes = append(changes, change{Instance: m.Instances[ref], DropInstance: dropped(m.Instances, ref)})
	}
	return changes
}

func dropped[K comparable, V any](records map[K]*V, key K) *K {
	if records[key] != nil {
		return nil
	}
	return new(key)
}

func compareRefs(a, b fleet.Ref) int {
	return cmp.Or(cmp.Compare(a.Scope, b.Scope), cmp.Compare(a.ID, b.ID))
}

func (c change) apply(to fleet.Records) error {
	switch {
	case c.Intent != nil:
		to.Intents[c.Intent.ID] = *c.Intent
	case c.Member != nil:
		to.Members[c.Member.Name] = *c.Member
	case c.Instance != nil:
		to.Instances[c.Instance.Ref] = *c.Instance
	case c.DropIntent != nil:
		delete(to.Intents, *c.DropIntent)
	case c.DropMember != nil:
		delete(to.Members, *c.DropMember)
	case c.DropInstance != nil:
		delete(to.Instances, *c.DropInstance)
	default:
		return errors.New("a change is empty")
	}
	return nil
}

// compressors are kept because each takes a megabyte.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func newPage(first, number int, changes []change) page {
	text := fleet.AsJSON(changes)
	if len(text) <= maxPlainBytes {
		return page{First: first, Number: number, Changes: text}
	}
	var packed bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&packed)
	_, _ = compressor.Write(text) // a buffer takes every write
	_ = compressor.Close()
	return page{First: first, Number: number, Gzip: packed.Bytes()}
}

func (p page) changes() (changes []change, _ error) {
	text := []byte(p.Changes)
	if p.Gzip != nil {
		packed, err := gzip.NewReader(bytes.NewReader(p.Gzip))
		if err == nil {
			text, err = io.ReadAll(packed)
		}
		if err != nil {
			return nil, err
		}
	}
	err := json.Unmarshal(text, &changes)
	return changes, err
}
