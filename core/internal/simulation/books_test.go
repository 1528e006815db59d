package simulation

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// books follows what the elector has stored, so that the checks know what was asked for and when without
// taking any core's word for it.
type books struct {
	groups map[string]*fleet.Group
	// versions holds each group's generations, oldest first.
	versions  map[string][]*version
	launches  map[string]*launchRecord
	templates map[string]template
	// lastSaid is the leader's latest word on each group, which the history shows when it changes.
	lastSaid map[string]string

	// burst counts the commits made at the moment burstAt.
	burst   int
	burstAt moment
}

// version is one generation of a group, as it was first committed.
type version struct {
	group, before *fleet.Group
	lasted        span
	// requested reports that a user's request was in hand.
	requested bool
}

// launchRecord is what G2 and G3 need to know about a launch intent.
type launchRecord struct {
	openedAt moment
	// scopes are the providers that the group was looking at.
	scopes map[string]string
	// ceiling is the most instances that the group was allowed while the launch awaited its answer.
	ceiling int
}

func newBooks() *books {
	return &books{
		groups: map[string]*fleet.Group{}, versions: map[string][]*version{},
		launches: map[string]*launchRecord{}, templates: map[string]template{}, lastSaid: map[string]string{},
	}
}

// enter takes in a commit, and checks what it does to each group.
func (w *world) enter(from *process, changes elector.Changes, requested bool) {
	b := w.books
	if b.burst++; b.burstAt != w.now() {
		b.burst, b.burstAt = 1, w.now()
	}
	if b.burst > 200 {
		w.violate("liveness", "%s commits without end", from.name)
		w.election.downUntil = never // or time would never pass
	}
	changed := map[string]*fleet.Group{}
	edit := func(key string, value []byte) {
		path := strings.Split(key, "/")
		if path[0] != "group" {
			return
		}
		if changed[path[1]] == nil {
			changed[path[1]] = &fleet.Group{}
			if old := b.groups[path[1]]; old != nil {
				*changed[path[1]] = *old
			}
		}
		if err := editGroup(changed[path[1]], path[2:], value); err != nil {
			w.violate("G6", "%s is damaged: %v", key, err)
		}
	}
	for _, entry := range changes.Put {
		edit(entry.Key, entry.Value)
	}
	for _, key := range changes.Delete {
		edit(key, nil)
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		old, g := b.groups[name], changed[name]
		b.groups[name] = g
		w.noteCommit(old, g)
		if w.violation == "" {
			w.checkCommit(from, old, g, requested)
		}
		if versions := b.versions[name]; old == nil || old.Generation != g.Generation {
			if old != nil {
				versions[len(versions)-1].lasted.to = w.now()
			}
			b.versions[name] = append(versions, &version{group: g, before: old, lasted: span{w.now(), never}, requested: requested})
		}
	}
}

// editGroup puts one of the ledger's keys into a group, or with no value takes it out.
func editGroup(g *fleet.Group, path []string, value []byte) (err error) {
	switch {
	case len(path) == 0:
		*g = fleet.Group{Revisions: g.Revisions, Intents: g.Intents}
		err = json.Unmarshal(value, g)
	case path[0] == "revision":
		g.Revisions, err = withPart(g.Revisions, value, func(r *fleet.Revision) bool { return strconv.Itoa(r.Number) == path[1] })
	case path[0] == "intent":
		g.Intents, err = withPart(g.Intents, value, func(i fleet.Intent) bool { return i.ID == path[1] })
	}
	return err
}

func withPart[T any](parts []T, value []byte, replaces func(T) bool) ([]T, error) {
	parts = slices.DeleteFunc(slices.Clone(parts), replaces)
	if value == nil {
		return parts, nil
	}
	var part T
	err := json.Unmarshal(value, &part)
	return append(parts, part), err
}

func (w *world) noteCommit(old, g *fleet.Group) {
	if old == nil {
		old = &fleet.Group{}
	}
	if old.Generation != g.Generation || old.Stable != g.Stable || old.Life != g.Life {
		w.note("ledger: %s is %s at generation %d, revision %d (stable %d), size %d", g.Name, g.Life, g.Generation, g.Target, g.Stable, g.Size)
	}
	for _, intent := range g.Intents {
		if was := intentByID(old, intent.ID); was == nil || was.Stage != intent.Stage || len(was.Instances) != len(intent.Instances) {
			w.note("ledger: %s %s %.6s is at %s: %s %s %v", g.Name, intent.Kind, intent.ID, intent.Stage, intent.Provider, intent.Slot, intent.Instances)
		}
	}
	for _, intent := range old.Intents {
		if intentByID(g, intent.ID) == nil {
			w.note("ledger: %s %s %.6s is closed", g.Name, intent.Kind, intent.ID)
		}
	}
}

func (b *books) generation(group string) int64 {
	if g := b.groups[group]; g != nil {
		return g.Generation
	}
	return 0
}

func (b *books) version(group string, generation int64) *version {
	for _, v := range slices.Backward(b.versions[group]) {
		if v.group.Generation == generation {
			return v
		}
	}
	return nil
}

// intentOn returns the open intent that names a machine, a removal before any other, or nil.
func (b *books) intentOn(m *machine) *fleet.Intent { return intentOn(b.groups[m.group], m) }

func intentOn(g *fleet.Group, m *machine) (found *fleet.Intent) {
	for i := range g.Intents {
		if intent := &g.Intents[i]; slices.Contains(intent.Instances, m.id) && (found == nil || isRemoval(intent)) {
			found = intent
		}
	}
	return found
}

func intentByID(g *fleet.Group, id string) *fleet.Intent {
	if i := slices.IndexFunc(g.Intents, func(intent fleet.Intent) bool { return intent.ID == id }); i >= 0 {
		return &g.Intents[i]
	}
	return nil
}

func isRemoval(intent *fleet.Intent) bool { return intent != nil && intent.Kind == fleet.Removal }

func markOn(g *fleet.Group, id string) fleet.Mark {
	if i := slices.IndexFunc(g.Marks, func(mark fleet.Mark) bool { return mark.ID == id }); i >= 0 {
		return g.Marks[i]
	}
	return fleet.Mark{}
}
