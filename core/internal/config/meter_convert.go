package config

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// This file charges for conversions between types, before cty makes them.

const (
	maxSetElements = 50_000
	// setPasses is about how often cty goes through a set that it is handed. It sorts the set each time.
	setPasses = 4
)

// readyToUnify prepares an admitted value for conversion. To find their common type, cty compares
// every pair of a tuple's or object's elements. A long tuple of one plain type avoids that by
// becoming a list, and any other is charged for it.
func (m *meter) readyToUnify(value cty.Value, at hcl.Range) cty.Value {
	const long = 100
	if tuple, marks := value.Unmark(); length(tuple) > long && tuple.Type().IsTupleType() {
		types := tuple.Type().TupleElementTypes()
		if types[0].IsPrimitiveType() && lo.EveryBy(types, types[0].Equals) {
			return cty.ListVal(tuple.AsValueSlice()).WithMarks(marks)
		}
	}
	m.chargePairs(pairsIn(value.Type()), 0, at)
	return value
}

func (m *meter) chargePairs(pairs, paid int, at hcl.Range) {
	if pairs > maxExpressionWeight {
		m.refuse(errorAt(at, "Limit exceeded", "A map or mixed list whose type must be converted is limited to 16,000 elements."))
	}
	m.charge(max(pairs-paid, 0), at)
}

// partsOf returns the types directly inside a type.
func partsOf(t cty.Type) []cty.Type {
	switch {
	case t.IsTupleType():
		return t.TupleElementTypes()
	case t.IsObjectType():
		return lo.Values(t.AttributeTypes())
	case t.IsCollectionType():
		return []cty.Type{t.ElementType()}
	}
	return nil
}

func pairsIn(t cty.Type) int {
	if t.IsCollectionType() {
		return 0
	}
	parts := partsOf(t)
	return len(parts)*len(parts) + lo.SumBy(parts, pairsIn)
}

// widestPool is the most types that are compared with one another to find a type common to these.
// Objects or tuples of one shape are compared part by part. The parts of any others are pooled.
func widestPool(types []cty.Type) int {
	if len(types) == 0 {
		return 0
	}
	first, widest := types[0], len(types)
	column := func(part func(cty.Type) cty.Type) {
		widest = max(widest, widestPool(lo.Map(types, func(t cty.Type, _ int) cty.Type { return part(t) })))
	}
	sameKeys := func(t cty.Type) bool {
		return t.IsObjectType() && maps.EqualFunc(t.AttributeTypes(), first.AttributeTypes(), func(_, _ cty.Type) bool { return true })
	}
	switch {
	case slices.ContainsFunc(types, func(t cty.Type) bool { return t == anyType || t.IsPrimitiveType() }):
	case lo.EveryBy(types, sameKeys):
		for name := range first.AttributeTypes() {
			column(func(t cty.Type) cty.Type { return t.AttributeType(name) })
		}
	case lo.EveryBy(types, func(t cty.Type) bool { return t.IsTupleType() && t.Length() == first.Length() }):
		for i := range first.Length() {
			column(func(t cty.Type) cty.Type { return t.TupleElementType(i) })
		}
	default:
		widest = max(widest, widestPool(lo.FlatMap(types, func(t cty.Type, _ int) []cty.Type { return partsOf(t) })))
	}
	return widest
}

// chargePool charges for finding a common type, less the pairs that readyToUnify has charged for.
func (m *meter) chargePool(types []cty.Type, paid int, at hcl.Range) {
	widest := widestPool(types)
	m.chargePairs(widest*widest, paid, at)
}

// admitAs charges for converting an admitted value to a type. It refuses text that would be too long a number.
func (m *meter) admitAs(value cty.Value, to cty.Type, at hcl.Range) hcl.Diagnostics {
	value, _ = value.Unmark()
	from := value.Type()
	switch {
	case to == anyType || m.overrun != nil || value.IsNull() || !value.IsKnown() || from.Equals(to):
		return nil
	case from == cty.String && to == cty.Number:
		if err := checkNumberText(value.AsString()); err != nil {
			return overLimit(at, err)
		}
		return nil
	case from == cty.Number && to == cty.String:
		m.charge(writingWeight+fractionWeight(value.AsBigFloat()), at)
		return nil
	case to.IsPrimitiveType() || !value.CanIterateElements():
		return nil
	}
	if to.IsCollectionType() && to.ElementType() == anyType {
		m.chargePool(partsOf(from), pairsIn(from), at)
	}
	i := 0
	for key, element := range value.Elements() {
		part := anyType
		switch {
		case to.IsCollectionType():
			part = to.ElementType()
		case to.IsObjectType() && isMapping(value) && to.HasAttribute(key.AsString()):
			part = to.AttributeType(key.AsString())
		case to.IsTupleType() && i < to.Length():
			part = to.TupleElementType(i)
		}
		if diags := m.admitAs(element, part, at); diags.HasErrors() {
			return diags
		}
		i++
	}
	if to.IsSetType() && isSequence(value) && !from.IsSetType() {
		m.chargeSet(value.AsValueSlice(), to.ElementType(), at)
	}
	return nil
}

// chargeSet charges for making a set of admitted values. It fills one much as cty will, since no less
// tells how many differ, or how many share a hash: all numbers do that agree in their first ten digits.
// It returns the work of sorting the set once.
func (m *meter) chargeSet(elements []cty.Value, elementType cty.Type, at hcl.Range) (sorting int) {
	buckets, distinct, comparing := map[int][]cty.Value{}, 0, 0
	for _, element := range elements {
		if m.overrun != nil {
			return 0
		}
		cost := costOf(element)
		m.charge(cost.sorting+cost.fractions, at)
		element, _ = element.UnmarkDeep()
		if elementType.IsPrimitiveType() {
			if converted, err := convert.Convert(element, elementType); err == nil {
				element = converted
			}
		}
		hash, comparison := element.Hash(), cost.comparison(element.Type())
		if !slices.ContainsFunc(buckets[hash], func(other cty.Value) bool {
			if m.overrun != nil || other.RawEquals(element) {
				return true
			}
			m.charge(setPasses*(iterationWeight+comparison), at)
			return false
		}) {
			buckets[hash], distinct, comparing = append(buckets[hash], element), distinct+1, comparing+comparison
		}
		if distinct > maxSetElements {
			m.refuse(overLimit(at, fmt.Errorf("a set is limited to %d elements", maxSetElements)))
		}
	}
	sorting = sortingWeight(distinct, comparing)
	m.charge(setPasses*sorting, at)
	return sorting
}

// sortingWeight is the work of sorting n elements, given that of comparing each once.
func sortingWeight(n, comparing int) int { return bits.Len(uint(n)) * comparing }
