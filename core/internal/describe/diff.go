package describe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
)

// Diff lists what changes from one group to the next. old is nil for a new group.
func Diff(old, next *fleet.Group) []fleet.Difference {
	before, after := &fleet.Revision{}, next.Revision(next.Target)
	oldPolicy := fleet.DefaultPolicy(next.Policy.Kind)
	if old != nil {
		before, oldPolicy = old.Revision(old.Target), old.Policy
	}
	secrets := fleet.NewScrubber(slices.Concat(before.Secrets, after.Secrets))
	differences := compare(fleet.Flatten(fleet.AsJSON(oldPolicy)), fleet.Flatten(fleet.AsJSON(next.Policy)), nil, secrets)
	if old == nil { // it shows what is not the default, and has no earlier values
		differences = slices.DeleteFunc(differences, func(d fleet.Difference) bool { return d.New == "" })
		for i := range differences {
			differences[i].Old = ""
		}
	}
	if old != nil && old.Scaled && !next.Scaled && old.Policy.Size == next.Policy.Size {
		differences = append(differences, fleet.Difference{Path: "size", Old: strconv.Itoa(old.Size), New: strconv.Itoa(next.Size)})
	}

	if old != nil {
		differences = append(differences, differNames(before, after, next.Policy.Kind)...)
	}

	// A difference that several slots share is shown once.
	type change struct{ path, old, new string }
	first := len(differences)
	shared := map[change]int{}
	for _, name := range after.SlotNames() {
		for _, d := range differSlot(before.Slot(name), after.Slot(name), secrets) {
			key := change{d.Path, d.Old, d.New}
			if _, ok := shared[key]; !ok {
				shared[key] = len(differences)
				differences = append(differences, d)
			}
			differences[shared[key]].Slots = append(differences[shared[key]].Slots, name)
		}
	}
	for i := first; i < len(differences); i++ {
		if slots := differences[i].Slots; slots[0] == "" || len(slots) == len(after.Slots) && slices.Equal(slots, after.SlotNames()) {
			differences[i].Slots = nil
		}
	}
	return differences
}

var slotWords = map[fleet.Kind]string{fleet.Quorum: "member", fleet.Scaler: "placement"}

// differNames lists the members or placements that come and go.
func differNames(before, after *fleet.Revision, kind fleet.Kind) []fleet.Difference {
	word := slotWords[kind]
	var differences []fleet.Difference
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.SlotNames(), after.SlotNames())))) {
		switch {
		case name == "":
		case before.Slot(name) == nil:
			differences = append(differences, fleet.Difference{Path: word, New: strconv.Quote(name)})
		case after.Slot(name) == nil:
			differences = append(differences, fleet.Difference{Path: word, Old: strconv.Quote(name)})
		}
	}
	return differences
}

// regrouping says which members or placements come and go. It is empty unless that is all that changes.
func regrouping(before, after *fleet.Revision, kind fleet.Kind) string {
	var removed, added []string
	for _, slot := range before.Slots {
		switch next := after.Slot(slot.Name); {
		case slot.Name == "" || next != nil && (next.Hash != slot.Hash || next.Provider != slot.Provider):
			return ""
		case next == nil:
			removed = append(removed, slot.Name)
		}
	}
	for _, slot := range after.Slots {
		if before.Slot(slot.Name) == nil {
			added = append(added, slot.Name)
		}
	}
	if before.Restart != after.Restart || len(removed) == len(before.Slots) {
		return ""
	}
	var parts []string
	if len(added) > 0 {
		parts = append(parts, "add "+plural(len(added), slotWords[kind], slotWords[kind]+"s")+" ("+some(added)+")")
	}
	if len(removed) > 0 {
		parts = append(parts, "remove "+plural(len(removed), slotWords[kind], slotWords[kind]+"s")+" ("+some(removed)+")")
	}
	return strings.Join(parts, " and ")
}

// Summary names what an apply changes in a group's slots, for its history.
func Summary(before, after *fleet.Revision, kind fleet.Kind) string {
	secrets := fleet.NewScrubber(slices.Concat(before.Secrets, after.Secrets))
	paths := map[string]bool{}
	for _, d := range differNames(before, after, kind) {
		paths[d.Path+"s"] = true
	}
	for i := range after.Slots {
		if old := before.Slot(after.Slots[i].Name); old != nil && (!fleet.SameTemplate(old.Template, after.Slots[i].Template) || old.Provider != after.Slots[i].Provider) {
			for _, d := range differSlot(old, &after.Slots[i], secrets) {
				paths[d.Path] = true
			}
		}
	}
	return "changed " + some(slices.Sorted(maps.Keys(paths)))
}

func differSlot(old, next *fleet.Slot, secrets *fleet.Scrubber) []fleet.Difference {
	if next == nil || old != nil && fleet.SameJSON(old, next) {
		return nil
	}
	var sensitive [][]string
	leaves := func(slot *fleet.Slot) []fleet.Leaf {
		if slot == nil {
			return nil
		}
		for _, path := range slot.Sensitive {
			sensitive = append(sensitive, slices.Concat([]string{"template"}, path), slices.Concat([]string{"aliases"}, path))
		}
		shown := *slot
		shown.Name, shown.Hash, shown.Sensitive, shown.Hooks = "", "", nil, nil
		values := slices.DeleteFunc(fleet.Flatten(fleet.AsJSON(shown)), func(v fleet.Leaf) bool {
			return v.Path[0] == "aliases" && v.Text == "null" ||
				v.Path[0] == "check" && (v.Path[2] == "grace" || v.Path[2] == "failures" && v.Text == "0") // not a check's to set
		})
		count := map[fleet.HookPoint]int{}
		for _, hook := range slot.Hooks {
			name := string(hook.Point)
			if count[hook.Point]++; count[hook.Point] > 1 {
				name += "." + strconv.Itoa(count[hook.Point])
			}
			values = append(values, slices.DeleteFunc(fleet.Flatten(fleet.AsJSON(hook), "hook", name), func(v fleet.Leaf) bool { return v.Path[2] == "point" })...)
		}
		return values
	}
	before, after := leaves(old), leaves(next)
	return compare(before, after, sensitive, secrets)
}

func compare(before, after []fleet.Leaf, sensitive [][]string, secrets *fleet.Scrubber) []fleet.Difference {
	type pair struct {
		fleet.Leaf
		old string
	}
	pairs := map[string]pair{}
	for _, v := range before {
		pairs[strings.Join(v.Path, ".")] = pair{fleet.Leaf{Path: v.Path}, v.Text}
	}
	for _, v := range after {
		path := strings.Join(v.Path, ".")
		pairs[path] = pair{v, pairs[path].old}
	}
	var differences []fleet.Difference
	hidden := fleet.NewPathSet(sensitive)
	for path, p := range pairs {
		show := func(text string) string {
			if text != "" && (p.Touches(hidden) || secrets.Scrub(text) != text) {
				return fleet.Redacted
			}
			return text
		}
		// The keys of a sensitive map are as secret as its values.
		if secret, ok := p.Under(hidden); ok {
			path = strings.Join(secret, ".")
		}
		if p.old != p.Text {
			old, next := abridge(show(p.old), show(p.Text))
			differences = append(differences, fleet.Difference{Path: path, Old: old, New: next})
		}
	}
	slices.SortFunc(differences, func(a, b fleet.Difference) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Old, b.Old), cmp.Compare(a.New, b.New))
	})
	return slices.CompactFunc(differences, func(a, b fleet.Difference) bool { return a.Path == b.Path && a.Old == b.Old && a.New == b.New })
}

// abridge cuts what two long lists, such as commands, have in common at either end, bar one element.
func abridge(old, next string) (string, string) {
	const shortEnough = 6
	var a, b []json.RawMessage
	if json.Unmarshal([]byte(old), &a) != nil || json.Unmarshal([]byte(next), &b) != nil || min(len(a), len(b)) <= shortEnough {
		return old, next
	}
	head, tail, common := 0, 0, min(len(a), len(b))
	for head < common && bytes.Equal(a[head], b[head]) {
		head++
	}
	for head+tail < common && bytes.Equal(a[len(a)-1-tail], b[len(b)-1-tail]) {
		tail++
	}
	head, tail = max(head-1, 0), max(tail-1, 0)
	cut := func(list []json.RawMessage) string {
		var shown []string
		if head > 0 {
			shown = append(shown, "...")
		}
		for _, element := range list[head : len(list)-tail] {
			shown = append(shown, string(element))
		}
		if tail > 0 {
			shown = append(shown, "...")
		}
		return "[" + strings.Join(shown, ",") + "]"
	}
	return cut(a), cut(b)
}
