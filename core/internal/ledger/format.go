package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// The ledger is JSON under these keys, so that a step writes only what it changes.
// Keys outside group/ are free for what is no group's.
//
//	format                          header
//	group/NAME                      fleet.Definition
//	group/NAME/progress             fleet.Progress
//	group/NAME/revision/NUMBER      fleet.Revision
//	group/NAME/intent/ID            fleet.Intent
//	group/NAME/member/NAME          fleet.Member
//	group/NAME/instance/SCOPE/ID    fleet.InstanceRecord
const (
	version     = 2
	headerKey   = "format"
	groupKey    = "group/"
	progressKey = "/progress"
)

// ErrUnusable is wrapped by the error for a ledger that no retry will make readable.
var ErrUnusable = errors.New("unusable ledger")

// header says whose a ledger or an export is, and how to read it.
type header struct {
	Version   int    `json:"version"`
	Cluster   string `json:"cluster"`
	HandedOff bool   `json:"handed_off,omitempty"`
}

// check also refuses another cluster's groups, whose instances this one would not see and would launch again.
func (h header) check(what, cluster string) error {
	switch {
	case h.Version > version:
		return fleet.Refuse(ErrUnusable, "%s has format %d, and this Remuda reads up to %d; upgrade it", what, h.Version, version)
	case h.Version < 1:
		return fleet.Refuse(ErrUnusable, "%s has no format version, so it is damaged or not Remuda's", what)
	case h.Cluster != cluster:
		return fleet.Refuse(ErrUnusable, "%s belongs to cluster %q, and the configuration says %q; restore the name, or give this cluster a ledger of its own",
			what, h.Cluster, cluster)
	}
	return nil
}

func readHeader(entries []elector.Entry, cluster string) (h header, _ error) {
	if i := slices.IndexFunc(entries, func(e elector.Entry) bool { return e.Key == headerKey }); i >= 0 {
		_ = json.Unmarshal(entries[i].Value, &h) // a header that cannot be read has no version
	}
	return h, h.check("the ledger", cluster)
}

func entry[T any](key string, value T) elector.Entry {
	return elector.Entry{Key: key, Value: fleet.AsJSON(value)}
}

// encode adds the changes that store a mutation. old is nil for a new group.
func encode(changes *elector.Changes, name string, old *fleet.Group, m fleet.Mutation) {
	key := groupKey + name
	if next := m.Group; next != nil {
		if old == nil || !fleet.SameJSON(old.Definition, next.Definition) {
			changes.Put = append(changes.Put, entry(key, next.Definition))
		}
		if old == nil || !fleet.SameJSON(old.Progress, next.Progress) {
			changes.Put = append(changes.Put, entry(key+progressKey, next.Progress))
		}
		revisions := map[int]*fleet.Revision{}
		for _, revision := range cmp.Or(old, &fleet.Group{}).Revisions {
			revisions[revision.Number] = nil
		}
		for _, revision := range next.Revisions {
			if revisions[revision.Number] = revision; old != nil && old.Revision(revision.Number) == revision {
				delete(revisions, revision.Number)
			}
		}
		encodeRecords(changes, key+"/revision/", revisions, strconv.Itoa)
	}
	encodeRecords(changes, key+"/intent/", m.Intents, url.PathEscape)
	encodeRecords(changes, key+"/member/", m.Members, url.PathEscape)
	encodeRecords(changes, key+"/instance/", m.Instances, func(ref fleet.Ref) string { return ref.Scope + "/" + url.PathEscape(ref.ID) })
}

func encodeRecords[K comparable, V any](changes *elector.Changes, prefix string, records map[K]*V, name func(K) string) {
	for key, record := range records {
		if record == nil {
			changes.Delete = append(changes.Delete, prefix+name(key))
		} else {
			changes.Put = append(changes.Put, entry(prefix+name(key), record))
		}
	}
}

func decode(entries []elector.Entry) (map[string]*fleet.Snapshot, error) {
	documents, err := gather(entries, func(g *document, part string, value []byte) error {
		switch part {
		case "":
			g.Group = &fleet.Group{}
			return json.Unmarshal(value, &g.Definition)
		case "progress":
			return json.Unmarshal(value, &g.Progress)
		case "revision":
			return appendDecoded(&g.Revisions, value)
		case "intent":
			return appendDecoded(&g.Intents, value)
		case "member":
			return appendDecoded(&g.Members, value)
		case "instance":
			return appendDecoded(&g.Instances, value)
		default:
			return fmt.Errorf("a group has no part %q", part)
		}
	})
	if err != nil {
		return nil, err
	}
	snapshots := make(map[string]*fleet.Snapshot, len(documents))
	for name, g := range documents {
		sortRevisions(g.Revisions)
		snapshots[name] = g.snapshot()
		if err := checkSnapshot(snapshots[name]); err != nil {
			return nil, damagedGroup(name, err)
		}
	}
	return snapshots, nil
}

func damagedGroup(name string, err error) error {
	return fleet.Refuse(ErrUnusable, "the ledger is damaged at group %q: %v", name, err)
}

func sortRevisions(revisions []*fleet.Revision) {
	slices.SortFunc(revisions, func(a, b *fleet.Revision) int { return cmp.Compare(a.Generation, b.Generation) })
}

// gather reads entries in key order, in which each group comes before its parts. take is given no part for the group's own key.
func gather[G any](entries []elector.Entry, take func(g *G, part string, value []byte) error) (map[string]*G, error) {
	groups := map[string]*G{}
	for _, e := range entries {
		path, ok := strings.CutPrefix(e.Key, groupKey)
		if !ok {
			continue
		}
		name, rest, isPart := strings.Cut(path, "/")
		if !isPart {
			groups[name] = new(G)
		}
		err := errors.New("its group is missing")
		if part, _, _ := strings.Cut(rest, "/"); groups[name] != nil {
			err = take(groups[name], part, e.Value)
		}
		if err != nil {
			return nil, fleet.Refuse(ErrUnusable, "the ledger is damaged at %q: %v", e.Key, err)
		}
	}
	return groups, nil
}

func appendDecoded[T any](parts *[]T, value []byte) error {
	var part T
	if err := json.Unmarshal(value, &part); err != nil {
		return err
	}
	if string(bytes.TrimSpace(value)) == "null" {
		return errors.New("it is null")
	}
	*parts = append(*parts, part)
	return nil
}
