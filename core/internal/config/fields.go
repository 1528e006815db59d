package config

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/remuda/remuda/sdk/schema"
)

// This file decodes what a plugin describes: its settings and its template.

func isRepeatedBlock(t schema.Type) bool { return t.Kind == schema.List && t.Elem.Kind == schema.Block }

// fieldItems lists fields as bodySchema takes them.
func fieldItems(fields []schema.Field) []string {
	return lo.Map(fields, func(field schema.Field, _ int) string {
		return field.Name + lo.Ternary(field.Type.Kind == schema.Block || isRepeatedBlock(field.Type), "{}", "")
	})
}

func fieldSchema(fields []schema.Field) *hcl.BodySchema { return bodySchema(fieldItems(fields)...) }

// decoding says how to treat the fields of one block and of those inside it.
type decoding struct {
	// absolutePaths is for settings. Templates must not depend on where the checkout lies.
	absolutePaths bool
	// sensitive is set inside a sensitive block.
	sensitive bool
}

// fields returns an object of the fields that the block sets. It leaves required ones to checkRequired,
// since a placement may yet supply them.
func (b block) fields(fields []schema.Field, how decoding) cty.Value {
	object := map[string]cty.Value{}
	for _, field := range fields {
		field.Sensitive = field.Sensitive || how.sensitive
		if value, ok := b.field(field, decoding{how.absolutePaths, field.Sensitive}); ok {
			object[field.Name] = value
		}
	}
	return cty.ObjectVal(object)
}

func (b block) field(field schema.Field, how decoding) (cty.Value, bool) {
	switch {
	case field.Type.Kind == schema.Block:
		inner, ok := b.single(field.Name, fieldSchema(field.Type.Fields))
		if !ok {
			return cty.NilVal, false
		}
		return inner.fields(field.Type.Fields, how), true
	case isRepeatedBlock(field.Type):
		var elements []cty.Value
		for i, source := range b.content.Blocks.OfType(field.Name) {
			elements = append(elements, b.nth(i, source, fieldSchema(field.Type.Elem.Fields)).fields(field.Type.Elem.Fields, how))
		}
		return cty.TupleVal(elements), len(elements) > 0
	}
	if attribute := b.content.Attributes[field.Name]; attribute != nil && field.Sensitive {
		b.sources.secretRanges[attribute.Range] = true
	}
	value, ok := b.value(field)
	if ok && field.Path && how.absolutePaths {
		value = b.absolutePaths(value, b.at(field.Name))
	}
	return value, ok
}

func (e *evaluation) absolutePaths(value cty.Value, at hcl.Range) cty.Value {
	value, _ = cty.Transform(value, func(_ cty.Path, part cty.Value) (cty.Value, error) {
		if path, marks := part.Unmark(); path.Type() == cty.String && path.AsString() != "" {
			return cty.StringVal(e.sources.absolute(at, path.AsString())).WithMarks(marks), nil
		}
		return part, nil
	})
	return value
}

// overlay puts one template over another: maps and blocks merge, and all else replaces.
func overlay(base, over cty.Value) cty.Value {
	if !isMapping(base) || !isMapping(over) {
		return over
	}
	base, baseMarks := base.Unmark()
	over, overMarks := over.Unmark()
	merged := lo.Assign(base.AsValueMap())
	for key, value := range over.AsValueMap() {
		if under, ok := merged[key]; ok {
			value = overlay(under, value)
		}
		merged[key] = value
	}
	return cty.ObjectVal(merged).WithMarks(baseMarks, overMarks)
}

// checkRequired reports the required fields that an object, known by the given place, lacks.
func (e *evaluation) checkRequired(object cty.Value, fields []schema.Field, o *origins, at place) {
	object, _ = object.Unmark()
	for _, field := range fields {
		path := joinPath(at.path, field.Name)
		switch set := object.Type().HasAttribute(field.Name); {
		case !set && field.Required:
			e.fail(o.find(at.slot, at.path), "Missing "+path, "%s is required. %s", path, field.Doc)
		case set && field.Type.Kind == schema.Block:
			e.checkRequired(object.GetAttr(field.Name), field.Type.Fields, o, place{at.slot, path})
		case set && isRepeatedBlock(field.Type):
			for i, element := range object.GetAttr(field.Name).AsValueSlice() {
				e.checkRequired(element, field.Type.Elem.Fields, o, place{at.slot, joinPath(path, strconv.Itoa(i))})
			}
		}
	}
}

// encode returns an object as JSON with sorted keys, and the paths of its sensitive parts.
func (e *evaluation) encode(object cty.Value, at hcl.Range) (json.RawMessage, [][]string) {
	plain, _ := object.UnmarkDeep()
	encoded, err := ctyjson.Marshal(plain, plain.Type())
	if err != nil {
		e.fail(at, "Invalid value", "This cannot be written as JSON.")
	}
	e.meter.charge(len(encoded), at)
	return encoded, sensitivePaths(object, nil)
}

// sensitivePaths hides a list whole, since an element's position does not identify it across revisions.
func sensitivePaths(value cty.Value, path []string) (paths [][]string) {
	switch {
	case !value.ContainsMarked():
		return nil
	case value.IsMarked() || !isMapping(value):
		return [][]string{path}
	}
	for key, entry := range value.Elements() {
		paths = append(paths, sensitivePaths(entry, slices.Concat(path, []string{key.AsString()}))...)
	}
	return paths
}
