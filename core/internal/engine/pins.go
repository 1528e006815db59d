package engine

import (
	"encoding/json"
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// inPlaceFields names, by provider, the fields that a group's plugins can change on running instances.
func inPlaceFields(templates map[string]Templates, spec fleet.Spec) map[string][]string {
	fields := map[string][]string{}
	for _, provider := range lo.Uniq(lo.Map(spec.Slots, func(slot fleet.Slot, _ int) string { return slot.Provider })) {
		if plugin := templates[provider]; plugin != nil && plugin.Declared().Reconfigure {
			for _, field := range plugin.Schema().Template {
				if field.InPlace {
					fields[provider] = append(fields[provider], field.Name)
				}
			}
		}
	}
	return fields
}

// heldFor returns the slot of a group's target that a slot follows on from: its namesake or, for a new
// member or placement, another with the same aliases at the same provider.
func heldFor(group *fleet.Group, slot *fleet.Slot) *fleet.Slot {
	if group == nil {
		return nil
	}
	target := group.Revision(group.Target)
	if held := target.Slot(slot.Name); held != nil && held.Provider == slot.Provider {
		if group.HeldSinceSeeded() && len(held.Aliases) == 0 {
			return nil // it has no pins to keep, and must get some before it launches
		}
		return held
	}
	fields := fleet.FieldsOf(slot.Template)
	for i, held := range target.Slots {
		if held.Provider == slot.Provider && len(held.Aliases) > 0 && fields.Only(held.Aliases.Names()).Same(held.Aliases) {
			return &target.Slots[i]
		}
	}
	return nil
}

// unchanged reports that the ledger holds the very template, resolved or not.
func (u use) unchanged() bool {
	return u.held != nil && fleet.SameTemplate(u.held.Written(), u.slot.Template)
}

// pins returns the values that the ledger has for the aliases.
func (u use) pins() fleet.Fields { return fleet.FieldsOf(u.held.Template).Only(u.held.Aliases.Names()) }

// sameAliases reports that the slot's aliases are written as the ledger's are, and name the same things now.
// What one names may depend on any other field, so that only the provider can tell.
func (u use) sameAliases(held, proposed fleet.Fields) bool {
	names := proposed.Names()
	return held.Same(proposed) && fleet.FieldsOf(u.held.Written()).Only(names).Same(fleet.FieldsOf(u.slot.Template).Only(names))
}

// pin puts values in the place of a slot's aliases. They are secret if an alias is, or if the schema says so.
func pin(spec *fleet.Spec, slot *fleet.Slot, values fleet.Fields, fields []schema.Field) {
	if len(values) == 0 {
		return
	}
	slot.Aliases = fleet.FieldsOf(slot.Template).Only(values.Names())
	slot.Template = values.Over(slot.Template)
	written, resolved := fleet.Flatten(fleet.AsJSON(slot.Aliases)), fleet.Flatten(fleet.AsJSON(values))
	without := func(leaves, others []fleet.Leaf) []fleet.Leaf {
		return lo.Reject(leaves, func(leaf fleet.Leaf, _ int) bool {
			return slices.ContainsFunc(others, func(other fleet.Leaf) bool { return other.Text == leaf.Text && slices.Equal(other.Path, leaf.Path) })
		})
	}
	hidden := fleet.NewPathSet(slot.Sensitive)
	secret := slices.ContainsFunc(without(written, resolved), func(leaf fleet.Leaf) bool { return leaf.Touches(hidden) })
	for _, leaf := range without(resolved, written) {
		if !secret && !isSensitive(fields, leaf.Path) {
			continue
		}
		slot.Sensitive = append(slices.Clip(slot.Sensitive), leaf.Path)
		var text string
		if json.Unmarshal([]byte(leaf.Text), &text) == nil && text != "" && !slices.Contains(spec.Secrets, text) {
			spec.Secrets = append(slices.Clip(spec.Secrets), text)
		}
	}
}

func isSensitive(fields []schema.Field, path []string) bool {
	field, found := lo.Find(fields, func(field schema.Field) bool { return len(path) > 0 && field.Name == path[0] })
	if found && field.Type.Elem != nil && len(path) > 1 {
		return field.Sensitive || isSensitive(field.Type.Elem.Fields, path[2:])
	}
	return found && (field.Sensitive || isSensitive(field.Type.Fields, path[1:]))
}

// asPinned returns a spec with the values that a group has pinned for the templates that are as it holds them.
func (l *leader) asPinned(group *fleet.Group, spec fleet.Spec) fleet.Spec {
	spec.Slots, spec.InPlace = slices.Clone(spec.Slots), inPlaceFields(l.parts.Templates, spec)
	for i := range spec.Slots {
		slot := &spec.Slots[i]
		if u := (use{&spec, group, slot, group.Revision(group.Target).Slot(slot.Name)}); u.held != nil && len(u.held.Aliases) > 0 && u.unchanged() {
			pin(&spec, slot, u.pins(), l.parts.Templates[slot.Provider].Schema().Template)
		}
	}
	return spec
}
