package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// The ledger is JSON under these keys, so that a step writes only what it changes.
// If the header names a key, every other value is encrypted with it.
//
//	format                          header
//	group/NAME                      fleet.Definition
//	group/NAME/progress             fleet.Progress
//	group/NAME/revision/NUMBER      fleet.Revision
//	group/NAME/records/NUMBER       page, of changes to fleet.Records
//	tokens                          []access.Token
//	audit/NUMBER, autoscale/NUMBER  fleet.AuditEntry
//	outbox/RECEIVER/EVENT           fleet.Notification
const (
	version     = 2
	headerKey   = "format"
	groupKey    = "group/"
	progressKey = "/progress"
	revisionKey = "/revision/"

	tokensKey    = "tokens"
	auditKey     = "audit/"
	autoscaleKey = "autoscale/"
	outboxKey    = "outbox/"
)

// ErrUnusable is wrapped by the error for a ledger that no retry will make readable.
var ErrUnusable = errors.New("unusable ledger")

// header says whose a ledger or an export is, and how to read it.
type header struct {
	Version   int    `json:"version"`
	Cluster   string `json:"cluster"`
	HandedOff bool   `json:"handed_off,omitempty"`
	// HandedOffAt tells the tokens that were made elsewhere since from those that were revoked here.
	HandedOffAt time.Time `json:"handed_off_at,omitzero"`
	// Key is the public half of the key that the rest is encrypted with, if it is.
	Key string `json:"key,omitempty"`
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

// encode adds the changes that store a mutation, and returns the group's log as they leave it.
func encode(changes *elector.Changes, name string, old *group, m fleet.Mutation) recordLog {
	if m.Group != nil {
		encodeGroup(changes, groupKey+name, old.Group, m.Group)
	}
	return old.log.write(changes, name, old.Snapshot, m)
}

// encodeGroup is given no old for a new group.
func encodeGroup(changes *elector.Changes, key string, old, next *fleet.Group) {
	if old == nil || !fleet.SameJSON(old.Definition, next.Definition) {
		changes.Put = append(changes.Put, entry(key, next.Definition))
	}
	if old == nil || !fleet.SameJSON(old.Progress, next.Progress) {
		changes.Put = append(changes.Put, entry(key+progressKey, next.Progress))
	}
	old = cmp.Or(old, &fleet.Group{})
	for _, revision := range old.Revisions {
		if next.Revision(revision.Number) == nil {
			changes.Delete = append(changes.Delete, key+revisionKey+strconv.Itoa(revision.Number))
		}
	}
	for _, revision := range next.Revisions {
		if next.Revision(revision.Number) == revision && old.Revision(revision.Number) != revision {
			changes.Put = append(changes.Put, entry(key+revisionKey+strconv.Itoa(revision.Number), revision))
		}
	}
}

// load takes in the stored entries.
func (l *Ledger) load(stored []elector.Entry) (err error) {
	var rest, entries []elector.Entry
	for _, e := range stored {
		if !slices.ContainsFunc(l.trails, func(t *trail) bool { return t.load(e, l.key) }) {
			rest = append(rest, e)
		}
	}
	if err := openAll(rest, l.key); err != nil {
		return err
	}
	for _, e := range rest {
		switch {
		case e.Key == tokensKey:
			err = json.Unmarshal(e.Value, &l.tokens)
		case strings.HasPrefix(e.Key, outboxKey):
			var n fleet.Notification
			err = json.Unmarshal(e.Value, &n)
			l.outbox[e.Key] = n
		default:
			entries = append(entries, e)
		}
		if err != nil {
			return damaged(e.Key, err)
		}
	}
	l.groups, err = decode(entries)
	return err
}

func decode(entries []elector.Entry) (map[string]*group, error) {
	groups, err := gather(entries, func(g *group, part string, value []byte) error {
		switch part {
		case "":
			g.Snapshot = fleet.NewSnapshot(&fleet.Group{})
			return json.Unmarshal(value, &g.Definition)
		case "progress":
			return json.Unmarshal(value, &g.Progress)
		case "revision":
			return appendDecoded(&g.Revisions, value)
		case "records":
			return g.log.replay(g.Records, value)
		default:
			return fmt.Errorf("a group has no part %q", part)
		}
	})
	if err != nil {
		return nil, err
	}
	for name, g := range groups {
		sortRevisions(g.Revisions)
		if err := checkSnapshot(g.Snapshot); err != nil {
			return nil, damagedGroup(name, err)
		}
	}
	return groups, nil
}

func damaged(key string, err error) error {
	return fleet.Refuse(ErrUnusable, "the ledger is damaged at %q: %v", key, err)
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
			return nil, damaged(e.Key, err)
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
