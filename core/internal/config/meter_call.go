package config

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
)

// This file charges for operations whose work can be far more than the size of their operands.

// price charges for an operation before it is carried out. Its operands are admitted, but may be of any type.
type price func(m *meter, operands []cty.Value, at hcl.Range)

var prices = map[string]price{
	"coalesce":        priceUnifying,
	"concat":          priceConcat,
	"contains":        priceComparing,
	"distinct":        priceComparing,
	"index":           priceComparing,
	"regex":           priceRegex(false),
	"regexall":        priceRegex(true),
	"replace":         priceReplace,
	"setintersection": priceUnifying,
	"setproduct":      priceSetProduct,
	"setunion":        priceSetUnion,
	"trim":            priceTrim,
}

// targets are the types to which functions convert an argument that they declare to be of any type.
var targets = map[string]cty.Type{
	"tolist": cty.List(anyType), "tomap": cty.Map(anyType), "tonumber": cty.Number, "toset": cty.Set(anyType), "tostring": cty.String,
}

// targetOf returns the type to which a function's argument is converted.
func targetOf(function string, i int) cty.Type {
	if target, ok := targets[function]; ok {
		return target
	}
	switch f, ok := pureFunctions[function]; {
	case !ok:
	case i < len(f.Params()):
		return f.Params()[i].Type
	case f.VarParam() != nil:
		return f.VarParam().Type
	}
	return anyType
}

func typesOf(values []cty.Value) []cty.Type {
	return lo.Map(values, func(value cty.Value, _ int) cty.Type { return value.Type() })
}

// elementsOf returns nothing for what is not a sequence.
func elementsOf(value cty.Value) []cty.Value {
	if value, _ = value.Unmark(); length(value) > 0 && isSequence(value) {
		return value.AsValueSlice()
	}
	return nil
}

// textAt returns nothing for an operand that is missing or is not a string.
func textAt(operands []cty.Value, i int) string {
	if i < len(operands) {
		if value, _ := operands[i].Unmark(); value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			return value.AsString()
		}
	}
	return ""
}

func priceUnifying(m *meter, operands []cty.Value, at hcl.Range) {
	m.chargePool(typesOf(operands), 0, at)
}

// priceComparing allows for two fractions being compared by writing both out.
func priceComparing(m *meter, operands []cty.Value, at hcl.Range) {
	fractions := lo.Map(operands, func(operand cty.Value, _ int) int { return costOf(operand).fractions })
	if !slices.Contains(fractions, 0) {
		m.charge(2*lo.Max(fractions), at)
	}
}

func priceConcat(m *meter, operands []cty.Value, at hcl.Range) {
	if lo.EveryBy(typesOf(operands), cty.Type.IsListType) {
		priceUnifying(m, operands, at)
	}
}

// priceConditional allows for either result being converted to the other's type.
func priceConditional(m *meter, results []cty.Value, at hcl.Range) {
	m.chargePool(typesOf(results), lo.SumBy(typesOf(results), pairsIn), at)
	for i, result := range results {
		_ = m.admitAs(result, results[1-i].Type(), at) // Text stays text beside a number.
	}
}

// priceSetUnion allows for the union so far being sorted and copied for each operand.
func priceSetUnion(m *meter, operands []cty.Value, at hcl.Range) {
	priceUnifying(m, operands, at)
	elements := lo.FlatMap(operands, func(set cty.Value, _ int) []cty.Value { return elementsOf(set) })
	sorting := m.chargeSet(elements, anyType, at)
	m.charge(max(len(operands)-2, 0)*sorting, at)
}

// priceSetProduct has nothing to add for lists, whose product is a list.
func priceSetProduct(m *meter, operands []cty.Value, at hcl.Range) {
	if !slices.ContainsFunc(typesOf(operands), cty.Type.IsSetType) || guardSetProduct(operands) != nil {
		return
	}
	combinations := lo.ProductBy(operands, length)
	factors := lo.Map(operands, func(set cty.Value, _ int) []cty.Value { return elementsOf(set) })
	if slices.ContainsFunc(factors, func(factor []cty.Value) bool { return len(factor) == 0 }) {
		return
	}
	m.chargeSet(lo.Times(combinations, func(n int) cty.Value {
		return cty.TupleVal(lo.Map(factors, func(factor []cty.Value, _ int) cty.Value {
			element := factor[n%len(factor)]
			n /= len(factor)
			return element
		}))
	}), anyType, at)
}

// priceTrim allows for a search of the second string for each character of the first.
func priceTrim(m *meter, operands []cty.Value, at hcl.Range) {
	m.charge(len(textAt(operands, 0))*len(textAt(operands, 1))/bytesPerWeight, at)
}

func priceReplace(m *meter, operands []cty.Value, at hcl.Range) {
	if pattern, ok := slashed(textAt(operands, 1)); ok {
		m.chargeRegex(pattern, textAt(operands, 0), true, at)
	}
}

func priceRegex(all bool) price {
	return func(m *meter, operands []cty.Value, at hcl.Range) {
		m.chargeRegex(textAt(operands, 0), textAt(operands, 1), all, at)
	}
}

const maxRegexSteps = 100_000

// chargeRegex allows for every step of a pattern being tried at every byte, with a copy of its groups.
func (m *meter) chargeRegex(pattern, text string, all bool, at hcl.Range) {
	// The text's own weight covers an ordinary pattern, and a few passes for its matches.
	const ordinarySteps, fewMatches = 32, 32
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return // The function reports it.
	}
	steps := stepsIn(tree)
	if steps > maxRegexSteps {
		m.refuse(errorAt(at, "Limit exceeded", "A regular expression is limited to %d characters, with its repeats written out.", maxRegexSteps))
	}
	perByte := max(steps-ordinarySteps, 0) * (1 + tree.MaxCap()/16) / 2
	if m.charge(steps*valueWeight+len(text)*perByte, at); !all || m.overrun != nil {
		return
	}
	expression, err := regexp.Compile(pattern)
	if err != nil || len(expression.FindAllStringIndex(text, fewMatches)) < fewMatches {
		return
	}
	// A search may read far past its match, as a*b|a does, and the next reads the same text again.
	const lookahead = 16
	for rest := text; rest != "" && m.overrun == nil; {
		reader := strings.NewReader(rest)
		match := expression.FindReaderIndex(reader)
		if match == nil {
			return
		}
		m.charge(max(len(rest)-reader.Len()-match[1]-lookahead, 0)*(valueWeight+perByte), at)
		rest = rest[max(match[1], 1):]
	}
}

// stepsIn is about the length of a pattern's program.
func stepsIn(tree *syntax.Regexp) int {
	if tree.Op == syntax.OpLiteral {
		return len(tree.Rune)
	}
	return 1 + max(1, tree.Min, tree.Max)*lo.SumBy(tree.Sub, stepsIn)
}
