package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// The ledger is JSON under these keys. A group's parts have keys of their own, so that a step of a
// rollout rewrites neither its templates nor its other intents.
//
//	format                                  header
//	group/NAME                              fleet.Group, less the three below
//	group/NAME/revision/NUMBER              fleet.Revision
//	group/NAME/intent/ID                    fleet.Intent
//	group/NAME/instance/PROVIDER/ID         fleet.Known
const (
	version   = 1
	headerKey = "format"
	groupKey  = "group/"
)

// ErrUnusable is wrapped by the error for a ledger that no retry will make readable.
var ErrUnusable = errors.New("unusable ledger")

// header says whose a ledger or an export is, and how to read it.
type header struct {
	Version   int    `json:"version"`
	Cluster   string `json:"cluster"`
	HandedOff bool   `json:"handed_off,omitempty"`
}

func (h header) checkVersion(what string) error {
	switch {
	case h.Version > version:
		return fleet.Refuse(ErrUnusable, "%s has format %d, and this Remuda reads up to %d; upgrade it", what, h.Version, version)
	case h.Version < 1:
		return fleet.Refuse(ErrUnusable, "%s has no format version, so it is damaged or not Remuda's", what)
	}
	return nil
}

// check refuses another cluster's groups, whose instances this one would not see and would launch again.
func (h header) check(what, cluster string) error {
	if h.Cluster != cluster {
		return fleet.Refuse(ErrUnusable, "%s belongs to cluster %q, and the configuration says %q; restore the name, or give this cluster a ledger of its own",
			what, h.Cluster, cluster)
	}
	return nil
}

func entry[T any](key string, value T) elector.Entry {
	text, _ := json.Marshal(value) // fleet's types always encode
	return elector.Entry{Key: key, Value: text}
}

// diff adds the changes that turn one stored group into another. old is nil for a new group.
func diff(changes *elector.Changes, old, next *fleet.Group) {
	key := groupKey + next.Name
	head := entry(key, withoutParts(next))
	if old == nil || !bytes.Equal(entry(key, withoutParts(old)).Value, head.Value) {
		changes.Put = append(changes.Put, head)
	}
	if old == nil {
		old = &fleet.Group{}
	}
	diffParts(changes, key+"/revision/", old.Revisions, next.Revisions, func(r *fleet.Revision) string { return strconv.Itoa(r.Number) })
	diffParts(changes, key+"/intent/", old.Intents, next.Intents, func(i fleet.Intent) string { return i.ID })
	diffParts(changes, key+"/instance/", old.Roster, next.Roster, func(k fleet.Known) string { return k.Provider + "/" + k.ID })
}

func withoutParts(group *fleet.Group) fleet.Group {
	head := *group
	head.Revisions, head.Intents, head.Roster = nil, nil, nil
	return head
}

func diffParts[T any](changes *elector.Changes, prefix string, old, next []T, name func(T) string) {
	if reflect.DeepEqual(old, next) {
		return
	}
	left := make(map[string]T, len(old))
	for _, part := range old {
		left[name(part)] = part
	}
	for _, part := range next {
		if before, ok := left[name(part)]; !ok || !reflect.DeepEqual(before, part) {
			changes.Put = append(changes.Put, entry(prefix+name(part), part))
		}
		delete(left, name(part))
	}
	for _, part := range old {
		if _, ok := left[name(part)]; ok {
			changes.Delete = append(changes.Delete, prefix+name(part))
		}
	}
}

// decode reads entries in key order, in which each group comes before its parts.
func decode(entries []elector.Entry) (header, map[string]*fleet.Group, error) {
	var h header
	if i := slices.IndexFunc(entries, func(e elector.Entry) bool { return e.Key == headerKey }); i >= 0 {
		_ = json.Unmarshal(entries[i].Value, &h) // a header that cannot be read has no version
	}
	if err := h.checkVersion("the ledger"); err != nil {
		return h, nil, err
	}
	groups := map[string]*fleet.Group{}
	for _, e := range entries {
		if path, ok := strings.CutPrefix(e.Key, groupKey); ok {
			if err := decodeEntry(groups, path, e.Value); err != nil {
				return h, nil, fleet.Refuse(ErrUnusable, "the ledger is damaged at %q: %v", e.Key, err)
			}
		}
	}
	for name, group := range groups {
		slices.SortFunc(group.Revisions, func(a, b *fleet.Revision) int { return cmp.Compare(a.Generation, b.Generation) })
		slices.SortStableFunc(group.Intents, func(a, b fleet.Intent) int { return a.CreatedAt.Compare(b.CreatedAt) })
		if err := checkGroup(group); err != nil {
			return h, nil, fleet.Refuse(ErrUnusable, "the ledger is damaged at group %q: %v", name, err)
		}
	}
	return h, groups, nil
}

func decodeEntry(groups map[string]*fleet.Group, path string, value []byte) error {
	name, rest, isPart := strings.Cut(path, "/")
	if !isPart {
		groups[name] = &fleet.Group{}
		return json.Unmarshal(value, groups[name])
	}
	group := groups[name]
	if group == nil {
		return errors.New("its group is missing")
	}
	switch part, _, _ := strings.Cut(rest, "/"); part {
	case "revision":
		return appendDecoded(&group.Revisions, value)
	case "intent":
		return appendDecoded(&group.Intents, value)
	case "instance":
		return appendDecoded(&group.Roster, value)
	default:
		return fmt.Errorf("a group has no part %q", part)
	}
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

var stages = map[fleet.IntentKind][]fleet.Stage{
	fleet.Launch:   {fleet.StagePrepare, fleet.StageCreate, fleet.StageStart},
	fleet.Removal:  {fleet.StageDrain, fleet.StageDestroy, fleet.StageCleanup},
	fleet.Restore:  {fleet.StageStart},
	fleet.Adoption: {fleet.StageTag},
}

// checkGroup makes sure of what the planner takes for granted.
func checkGroup(g *fleet.Group) error {
	switch {
	case g.Life == fleet.Removed && len(g.Revisions)+len(g.Intents)+len(g.Roster) == 0:
		return nil
	case g.Life != fleet.Active && g.Life != fleet.Leaving:
		return fmt.Errorf("its life is %q", g.Life)
	case g.Size < 0 || g.Size > fleet.MaxSize:
		return fmt.Errorf("its size is %d", g.Size)
	case slices.ContainsFunc(g.Revisions, func(r *fleet.Revision) bool { return r == nil || len(r.Slots) == 0 }):
		return errors.New("a revision is empty")
	case g.Revision(g.Target) == nil || g.Revision(g.Stable) == nil:
		return fmt.Errorf("revision %d or %d is missing", g.Target, g.Stable)
	}
	for _, intent := range g.Intents {
		revision := g.Revision(intent.Revision)
		needsSlot := intent.Kind == fleet.Launch || intent.Kind == fleet.Adoption
		switch {
		case g.Scopes[intent.Provider] == "":
			return fmt.Errorf("intent %s names the provider %q, which the group does not use", intent.ID, intent.Provider)
		case !slices.Contains(stages[intent.Kind], intent.Stage):
			return fmt.Errorf("intent %s is a %q at the stage %q", intent.ID, intent.Kind, intent.Stage)
		case needsSlot && (revision == nil || revision.Slot(intent.Slot) == nil):
			return fmt.Errorf("the template of intent %s is missing", intent.ID)
		case intent.Stage == fleet.StageTag && len(intent.Instances) != 1:
			return fmt.Errorf("intent %s must name one instance", intent.ID)
		}
	}
	return nil
}
