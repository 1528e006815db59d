package config

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/remuda/remuda/sdk/schema"
)

// sensitiveMark is carried by every value that derives from a secret. It names the variable, if any.
type sensitiveMark struct{ variable string }

func isMapping(value cty.Value) bool { return value.Type().IsObjectType() || value.Type().IsMapType() }

func isSequence(value cty.Value) bool {
	return value.Type().IsTupleType() || value.Type().IsListType() || value.Type().IsSetType()
}

// length is the number of elements in a value, or zero if it has none.
func length(value cty.Value) int {
	if value, _ = value.Unmark(); value.IsKnown() && !value.IsNull() && value.CanIterateElements() {
		return value.LengthInt()
	}
	return 0
}

// stringsIn returns the strings at any depth of a value.
func stringsIn(value cty.Value) (found []string) {
	for _, part := range cty.DeepValues(value) {
		if part, _ = part.Unmark(); part.Type() == cty.String && !part.IsNull() && part.AsString() != "" {
			found = append(found, part.AsString())
		}
	}
	return found
}

// conform converts a value that is not null to a schema's type, in the one form that all ways of
// writing it share. Marks stay where they were, and errors quote no value.
func conform(value cty.Value, want schema.Type) (cty.Value, error) {
	value, marks := value.Unmark()
	var err error
	switch want.Kind {
	case schema.List:
		value, err = conformList(value, *want.Elem)
	case schema.Map, schema.Block:
		value, err = conformMapping(value, want)
	default:
		value, err = conformScalar(value, want.Kind)
	}
	if err != nil {
		return cty.NilVal, err
	}
	return value.WithMarks(marks), nil
}

func conformList(list cty.Value, want schema.Type) (cty.Value, error) {
	if !isSequence(list) {
		return cty.NilVal, errors.New("must be a list, as in [...]")
	}
	elements := list.AsValueSlice()
	for i, element := range elements {
		err := errors.New("must not be null")
		if !element.IsNull() {
			elements[i], err = conform(element, want)
		}
		if err != nil {
			return cty.NilVal, fmt.Errorf("element %d %w", i, err)
		}
	}
	return cty.TupleVal(elements), nil
}

// keyError is kept apart from its key, since the keys of a sensitive map are sensitive too.
type keyError struct {
	key string
	err error
}

func (k keyError) Error() string { return fmt.Sprintf("entry %q %v", k.key, k.err) }

func conformMapping(mapping cty.Value, want schema.Type) (cty.Value, error) {
	if !isMapping(mapping) {
		return cty.NilVal, errors.New("must be a map, as in { key = value }")
	}
	entries := map[string]cty.Value{}
	for key, entry := range mapping.Elements() {
		if entry.IsNull() {
			continue
		}
		name, err := key.AsString(), errors.New("is not a known field")
		if entryType, ok := typeWithin(want, name); ok {
			entries[name], err = conform(entry, entryType)
		}
		if err != nil {
			return cty.NilVal, keyError{name, err}
		}
	}
	return cty.ObjectVal(entries), nil
}

// typeWithin returns the type of a map's entry or a block's field.
func typeWithin(parent schema.Type, name string) (schema.Type, bool) {
	if parent.Kind == schema.Map {
		return *parent.Elem, true
	}
	if i := slices.IndexFunc(parent.Fields, func(field schema.Field) bool { return field.Name == name }); i >= 0 {
		return parent.Fields[i].Type, true
	}
	return schema.Type{}, false
}

func conformScalar(value cty.Value, kind schema.Kind) (cty.Value, error) {
	switch kind {
	case schema.String:
		return convertOr(value, cty.String, "must be a string")
	case schema.Bool:
		return convertOr(value, cty.Bool, "must be true or false")
	case schema.Int, schema.Float:
		return conformNumber(value, kind)
	case schema.Duration:
		return conformDuration(value)
	}
	return cty.NilVal, fmt.Errorf("is of the kind %q, which needs a newer Remuda", kind)
}

func convertOr(value cty.Value, want cty.Type, complaint string) (cty.Value, error) {
	converted, err := convert.Convert(value, want)
	if err != nil {
		return cty.NilVal, errors.New(complaint)
	}
	return converted, nil
}

// toNumber converts a value, which may be a string, to a number within the limits.
func toNumber(value cty.Value) (*big.Float, error) {
	if value.IsNull() {
		return nil, errors.New("must not be null")
	}
	if value.Type() == cty.String && checkNumberText(value.AsString()) != nil {
		return nil, errors.New("is too large or too small a number")
	}
	value, err := convertOr(value, cty.Number, "must be a number")
	if err != nil {
		return nil, err
	}
	return value.AsBigFloat(), nil
}

func conformNumber(value cty.Value, kind schema.Kind) (cty.Value, error) {
	number, err := toNumber(value)
	if err != nil {
		return cty.NilVal, err
	}
	whole, accuracy := number.Int64()
	switch {
	case number.IsInt() && accuracy == big.Exact:
		return cty.NumberIntVal(whole), nil
	case kind == schema.Float:
		nearest, _ := number.Float64()
		return cty.NumberFloatVal(nearest), nil
	case number.IsInt():
		return cty.NilVal, fmt.Errorf("must be at most %d in size", math.MaxInt64)
	}
	return cty.NilVal, errors.New("must be a whole number")
}

func conformDuration(value cty.Value) (cty.Value, error) {
	const complaint = `must be a duration such as "30s", "5m" or "1h30m"; the largest unit is the hour`
	text, err := convertOr(value, cty.String, complaint)
	if err != nil {
		return cty.NilVal, err
	}
	duration, err := time.ParseDuration(strings.TrimSpace(text.AsString()))
	if err != nil {
		return cty.NilVal, errors.New(complaint)
	}
	if duration < 0 {
		return cty.NilVal, errors.New("must not be negative")
	}
	return cty.StringVal(duration.String()), nil
}
