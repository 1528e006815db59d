package fleet

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Fields are some of the fields at the top of a template, by name. Null stands for one that is not set.
type Fields map[string]json.RawMessage

const unset = "null"

// FieldsOf returns those that a template sets.
func FieldsOf(template json.RawMessage) Fields {
	var fields Fields
	_ = json.Unmarshal(template, &fields) // one that is no object sets none
	return fields
}

// Names returns the names, in order.
func (f Fields) Names() []string { return slices.Sorted(maps.Keys(f)) }

// Only returns the named fields, set or not.
func (f Fields) Only(names []string) Fields {
	only := make(Fields, len(names))
	for _, name := range names {
		if only[name] = f[name]; f[name] == nil {
			only[name] = json.RawMessage(unset)
		}
	}
	return only
}

// Differing names, in order, the fields whose values differ. Spacing and the order of keys do not count.
func (f Fields) Differing(other Fields) []string {
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(f.Names(), other.Names()))))
	a, b := f.Only(names), other.Only(names)
	return slices.DeleteFunc(names, func(name string) bool { return bytes.Equal(a[name], b[name]) || readable(a[name]) == readable(b[name]) })
}

// Same reports that no field differs.
func (f Fields) Same(other Fields) bool { return len(f.Differing(other)) == 0 }

// Over returns the template with these fields in place of its own.
func (f Fields) Over(template json.RawMessage) json.RawMessage {
	if len(f) == 0 {
		return template
	}
	all := Fields{}
	maps.Copy(all, FieldsOf(template))
	for name, value := range f {
		if all[name] = value; string(value) == unset {
			delete(all, name)
		}
	}
	return AsJSON(all)
}

// SameTemplate reports templates that differ at most in spacing and the order of keys.
func SameTemplate(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || FieldsOf(a).Same(FieldsOf(b))
}
