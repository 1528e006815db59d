package edit

import (
	"bytes"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// essence is a template less some fields. A scaler's placements share one history, so that one can be renamed.
type essence struct{ member, values string }

func essenceOf(g *fleet.Group, slot fleet.Slot, inPlace []string, ignored *fleet.PathSet) essence {
	e := essence{values: string(fleet.AsJSON(slices.DeleteFunc(fleet.Flatten(slot.Template), func(leaf fleet.Leaf) bool {
		_, under := leaf.Under(ignored)
		return under || slices.Contains(inPlace, leaf.Path[0])
	})))}
	if g.Policy.Kind == fleet.Quorum {
		e.member = slot.Name
	}
	return e
}

// equivalents finds the earlier hashes that differ from each slot's only in ignored or in-place fields.
// The hash itself ignores nothing, so that editing ignore_changes does not replace every instance.
func equivalents(g *fleet.Group, slots []fleet.Slot) (accepts map[string][]string) {
	if len(g.Policy.Update.IgnoreChanges)+len(g.InPlace) == 0 {
		return nil
	}
	ignored := fleet.NewPathSet(g.Policy.Update.IgnoreChanges)
	earlier := map[essence][]string{}
	for _, revision := range g.Revisions {
		for _, slot := range revision.Slots {
			key := essenceOf(g, slot, g.InPlace[slot.Provider], ignored)
			earlier[key] = append(earlier[key], slot.Hash)
		}
	}
	accepts = map[string][]string{}
	for _, slot := range slots {
		hashes := slices.Compact(slices.Sorted(slices.Values(earlier[essenceOf(g, slot, g.InPlace[slot.Provider], ignored)])))
		if hashes = slices.DeleteFunc(hashes, func(hash string) bool { return hash == slot.Hash }); len(hashes) > 0 {
			accepts[slot.Name] = hashes
		}
	}
	return accepts
}

// inheritHashes gives each slot the hash of the latest one that launched the same instances, if there is one.
// All that goes by hashes then takes the two for one, so nothing is replaced or put on trial.
func inheritHashes(g *fleet.Group, slots []fleet.Slot, inPlace map[string][]string) {
	aliased := func(slot fleet.Slot) bool { return len(slot.Aliases) > 0 }
	if len(inPlace)+len(g.InPlace) == 0 && !slices.ContainsFunc(slots, aliased) &&
		!slices.ContainsFunc(g.Revisions, func(r *fleet.Revision) bool { return slices.ContainsFunc(r.Slots, aliased) }) {
		return // every hash is that of its own template
	}
	for i, slot := range slots {
		if earlier := forebear(g, slot, inPlace[slot.Provider]); earlier != nil {
			slots[i].Hash = earlier.Hash
		}
	}
}

func forebear(g *fleet.Group, slot fleet.Slot, inPlace []string) *fleet.Slot {
	var parsed fleet.Fields // only when it is needed, since most slots have not changed
	fields := func() fleet.Fields {
		if parsed == nil {
			parsed = fleet.FieldsOf(slot.Template)
		}
		return parsed
	}
	for _, revision := range slices.Backward(g.Revisions) {
		candidates, free := revision.Slots, inPlace
		if namesake := revision.Slot(slot.Name); namesake != nil {
			candidates = []fleet.Slot{*namesake}
		} else if free = nil; g.Policy.Kind == fleet.Quorum { // a placement that is only renamed has the very template
			continue
		}
		for i, old := range candidates {
			if bytes.Equal(old.Template, slot.Template) || !slices.ContainsFunc(fleet.FieldsOf(pinned(old, slot)).Differing(fields()), func(name string) bool {
				return !slices.Contains(free, name)
			}) {
				return &candidates[i]
			}
		}
	}
	return nil
}

// pinned returns an earlier slot's template with a later one's values for its aliases, if it has them unresolved.
func pinned(old, slot fleet.Slot) []byte {
	names := slot.Aliases.Names()
	if len(names) == 0 || len(old.Aliases) > 0 || old.Provider != slot.Provider || !fleet.FieldsOf(old.Template).Only(names).Same(slot.Aliases) {
		return old.Template
	}
	return fleet.FieldsOf(slot.Template).Only(names).Over(old.Template)
}

// pinHistory resolves the templates that were stored with the aliases that next has pinned, as by a release that
// resolved none. They keep their hashes, since nothing says that their instances differ (G7).
func pinHistory(g *fleet.Group, next fleet.Revision) {
	type key struct {
		provider string
		essence
	}
	ignored, pins := fleet.NewPathSet(g.Policy.Update.IgnoreChanges), map[key]fleet.Slot{}
	keyOf := func(slot fleet.Slot) key {
		slot.Template = slot.Written()
		return key{slot.Provider, essenceOf(g, slot, g.InPlace[slot.Provider], ignored)}
	}
	for _, slot := range next.Slots {
		if len(slot.Aliases) > 0 {
			pins[keyOf(slot)] = slot
		}
	}
	if len(pins) == 0 {
		return
	}
	for _, revision := range g.Revisions {
		changed, touched := *revision, false
		changed.Slots = slices.Clone(revision.Slots)
		for i, old := range revision.Slots {
			slot := pins[keyOf(old)]
			if template := pinned(old, slot); !bytes.Equal(template, old.Template) {
				changed.Slots[i].Template, changed.Slots[i].Aliases, touched = template, slot.Aliases, true
				changed.Slots[i].Sensitive = slices.Concat(old.Sensitive, slot.Sensitive)
			}
		}
		if touched {
			changed.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(revision.Secrets, next.Secrets))))
			g.PutRevision(changed)
		}
	}
}

// pinSeed returns a group that has been held since it was seeded as if its aliases had been resolved then. It has
// launched nothing, so it takes the resolved templates' hashes, which any instances of a lost ledger carry.
func pinSeed(old *fleet.Group, spec fleet.Spec) *fleet.Group {
	if old == nil || !old.HeldSinceSeeded() {
		return old
	}
	g := *old
	pinHistory(&g, fleet.Revision{Slots: spec.Slots, Secrets: spec.Secrets})
	for _, revision := range g.Revisions {
		if revision == old.Revision(revision.Number) {
			continue // any other is a copy that pinHistory has made
		}
		for i, slot := range revision.Slots {
			revision.Slots[i].Hash, _ = fleet.HashTemplate(slot.Template) // it has been hashed before
		}
	}
	return &g
}
