package config

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
)

// Limits on evaluation. A few lines of loops or locals can ask for more time and memory than there
// is, so work is counted in bytes handled: a string's length, plus a fixed weight for each value
// and each turn of a loop.
const (
	valueWeight     = 32
	iterationWeight = 256

	maxValueWeight      = 16 << 20
	maxExpressionWeight = 256 << 20
	maxTotalWeight      = 1 << 30
)

var errValueSize = fmt.Errorf("a value is limited to %d MiB, or about %d elements", maxValueWeight>>20, 500_000)

// meter counts the work of one evaluation.
type meter struct {
	total, expression int
	// sawSensitive is set once the present expression has handled a sensitive value.
	sawSensitive bool
	// overrun ends the evaluation. It is kept here so that try and can cannot swallow it.
	overrun hcl.Diagnostics
}

func (m *meter) startExpression() { m.expression, m.sawSensitive = 0, false }

func (m *meter) charge(weight int, at hcl.Range) {
	m.total += weight
	m.expression += weight
	switch {
	case m.overrun != nil:
	case m.expression > maxExpressionWeight:
		m.overrun = errorAt(at, "Limit exceeded", "An expression is limited to about a million turns of its loops, and %d MiB of values.", maxExpressionWeight>>20)
	case m.total > maxTotalWeight:
		m.overrun = errorAt(at, "Limit exceeded", "A configuration is limited to %d GiB of values in all. Apply its groups in parts.", maxTotalWeight>>30)
	}
}

// admit charges for a value, and refuses one that is past the limits.
func (m *meter) admit(value cty.Value, at hcl.Range) hcl.Diagnostics {
	weight := 0
	err := m.weigh(value, 0, &weight)
	m.charge(weight, at)
	if weight > maxValueWeight && m.overrun == nil {
		m.overrun = overLimit(at, err)
	}
	if err != nil {
		return overLimit(at, err)
	}
	return nil
}

// weigh stops at the limit, since a value that shares its parts can be far larger than memory.
func (m *meter) weigh(value cty.Value, depth int, weight *int) error {
	if value.IsMarked() {
		m.sawSensitive = true
		value, _ = value.Unmark()
	}
	*weight += valueWeight
	switch {
	case depth > maxNesting:
		return errTooDeep
	case value.IsNull() || !value.IsKnown():
	case value.Type() == cty.String:
		*weight += len(value.AsString())
	case value.Type() == cty.Number:
		if err := checkNumber(value.AsBigFloat()); err != nil {
			return err
		}
	case value.CanIterateElements():
		for key, element := range value.Elements() {
			if isMapping(value) {
				*weight += len(key.AsString())
			}
			if err := m.weigh(element, depth+1, weight); err != nil {
				return err
			}
		}
	}
	if *weight > maxValueWeight {
		return errValueSize
	}
	return nil
}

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
	if pairs := pairsIn(value.Type()); pairs > maxExpressionWeight && m.overrun == nil {
		m.overrun = errorAt(at, "Limit exceeded", "A map or mixed list whose type must be converted is limited to 16,000 elements.")
	} else {
		m.charge(pairs, at)
	}
	return value
}

func pairsIn(t cty.Type) int {
	var parts []cty.Type
	switch {
	case t.IsTupleType():
		parts = t.TupleElementTypes()
	case t.IsObjectType():
		parts = lo.Values(t.AttributeTypes())
	}
	return len(parts)*len(parts) + lo.SumBy(parts, pairsIn)
}
