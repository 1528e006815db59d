package config

import (
	"fmt"
	"math/big"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
)

// Limits on evaluation. A few lines of loops or locals can ask for more time and memory than there
// is, so work is counted in bytes handled: a string's length, plus a fixed weight for each value
// and each turn of a loop. Other work is given the weight that takes as long to handle.
const (
	valueWeight     = 32
	iterationWeight = 256
	// writingWeight is for writing a whole number in decimal.
	writingWeight = 256
	// bytesPerWeight is for bytes that are only searched or compared.
	bytesPerWeight = 64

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
		m.overrun = errorAt(at, "Limit exceeded", "An expression is limited to about a million turns of its loops, and %d MiB of values. Sets, fractions and regular expressions count for more than their size.", maxExpressionWeight>>20)
	case m.total > maxTotalWeight:
		m.overrun = errorAt(at, "Limit exceeded", "A configuration is limited to %d GiB of values in all. Apply its groups in parts.", maxTotalWeight>>30)
	}
}

// refuse ends the evaluation, unless it has ended.
func (m *meter) refuse(diags hcl.Diagnostics) {
	if m.overrun == nil {
		m.overrun = diags
	}
}

// admit charges for a value, and refuses one that is past the limits.
func (m *meter) admit(value cty.Value, at hcl.Range) (cost, hcl.Diagnostics) {
	var c cost
	err := c.add(value, 0)
	m.sawSensitive = m.sawSensitive || c.sensitive
	m.charge(c.size+c.types+setPasses*c.sorting, at)
	if c.size > maxValueWeight {
		m.refuse(overLimit(at, err))
	}
	if err != nil {
		return c, overLimit(at, err)
	}
	return c, nil
}

// cost is what it takes to handle a value.
type cost struct {
	size int
	// types is the size of the types of its null and empty parts, which can be large though they hold nothing.
	types int
	// sorting is the work of going through its sets once, and fractions that of writing its fractions once.
	sorting, fractions int
	sensitive          bool
}

// costOf is for values that the meter has admitted.
func costOf(value cty.Value) (c cost) {
	_ = c.add(value, 0)
	return c
}

// add stops at the limits, since a value that shares its parts can be far larger than memory.
func (c *cost) add(value cty.Value, depth int) error {
	if value.IsMarked() {
		c.sensitive = true
		value, _ = value.Unmark()
	}
	c.size += valueWeight
	switch {
	case depth > maxNesting:
		return errTooDeep
	case value.IsNull() || !value.IsKnown() || value.CanIterateElements() && value.LengthInt() == 0:
		c.addType(value.Type())
	case value.Type() == cty.String:
		c.size += len(value.AsString())
	case value.Type() == cty.Number:
		number := value.AsBigFloat()
		if err := checkNumber(number); err != nil {
			return err
		}
		c.fractions += fractionWeight(number)
	case value.CanIterateElements():
		if err := c.addElements(value, depth); err != nil {
			return err
		}
	}
	if c.size > maxValueWeight || c.types > maxValueWeight || c.sorting > maxExpressionWeight {
		return errValueSize
	}
	return nil
}

func (c *cost) addElements(collection cty.Value, depth int) error {
	comparing := 0
	for key, element := range collection.Elements() {
		if isMapping(collection) {
			c.size += len(key.AsString())
		}
		before := *c
		if err := c.add(element, depth+1); err != nil {
			return err
		}
		comparing += cost{size: c.size - before.size, sorting: c.sorting - before.sorting, fractions: c.fractions - before.fractions}.comparison(element.Type())
	}
	if collection.Type().IsSetType() {
		c.sorting += sortingWeight(collection.LengthInt(), comparing)
	}
	return nil
}

func (c *cost) addType(t cty.Type) {
	for _, part := range partsOf(t) {
		if c.types += valueWeight; c.types <= maxValueWeight {
			c.addType(part)
		}
	}
}

// comparison is the work of comparing a set's element with another. Any but a plain one is written out for that.
func (c cost) comparison(t cty.Type) int {
	if t.IsPrimitiveType() {
		return lo.Ternary(t == cty.Number, 2*valueWeight, valueWeight/2) + c.size/bytesPerWeight + 2*c.fractions
	}
	return 4 * (c.size + c.sorting + c.fractions)
}

// fractionWeight is the work of writing a number in decimal, beyond that of a whole one. cty also does so to compare two.
func fractionWeight(number *big.Float) int {
	if number.IsInt() {
		return 0
	}
	digits := int(number.Prec()) + max(-number.MantExp(nil), 0)
	return digits * digits / 64
}
