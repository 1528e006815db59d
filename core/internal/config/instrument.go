package config

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// use is what an expression does with the value of one of its parts.
type use int

const (
	// passed values are only stored or indexed, which costs the same at any size.
	passed use = iota
	consumed
	looped
	// written values have their numbers written in decimal.
	written
	// calculated values are converted to numbers.
	calculated
	// unified values have their elements converted to one type.
	unified
)

// metered is a part of an expression that reports to a meter. HCL lets only its own types be parts
// of a tree, so this one poses as a pair of parentheses.
type metered struct {
	*hclsyntax.ParenthesesExpr
	meter *meter
	use   use
	// target is the type to which the value is converted.
	target cty.Type
	// operation is set if the value is an operand, at the given position, of one that has a price.
	operation *operation
	position  int
}

// operation gathers the operands of a call or an operator, so that it can be charged for as a whole.
type operation struct {
	price    price
	operands []cty.Value
	// last is the position of the operand that HCL evaluates last. With expands, the final one is a list of them.
	last    int
	expands bool
	at      hcl.Range
}

func (o *operation) supply(m *meter, position int, value cty.Value) {
	if o.operands[position] = value; position != o.last {
		return
	}
	operands := o.operands
	o.operands = unknowns(len(operands))
	if final := len(operands) - 1; o.expands {
		operands = append(operands[:final], elementsOf(operands[final])...)
	}
	if m.overrun == nil {
		o.price(m, operands, o.at)
	}
}

func unknowns(n int) []cty.Value { return slices.Repeat([]cty.Value{cty.DynamicVal}, n) }

func (m *meter) wrap(use use, part hclsyntax.Expression) metered {
	target := lo.Ternary(use == calculated, cty.Number, anyType)
	return metered{ParenthesesExpr: &hclsyntax.ParenthesesExpr{Expression: part, SrcRange: part.Range()}, meter: m, use: use, target: target}
}

func (m *meter) instrumentCall(call *hclsyntax.FunctionCallExpr) {
	var whole *operation
	final := len(call.Args) - 1
	if price, ok := prices[call.Name]; ok {
		whole = &operation{price: price, operands: unknowns(len(call.Args)), last: final, expands: call.ExpandFinal, at: call.Range()}
		if call.ExpandFinal {
			whole.last = max(final-1, 0)
		}
	}
	for i, arg := range call.Args {
		part := m.wrap(argumentUse(call.Name), arg)
		part.operation, part.position, part.target = whole, i, targetOf(call.Name, i)
		if call.ExpandFinal && i == final && part.target != anyType {
			part.target = cty.List(part.target)
		}
		call.Args[i] = part
	}
}

func (m *meter) instrumentPair(use use, price price, at hcl.Range, first, second *hclsyntax.Expression) {
	whole := &operation{price: price, operands: unknowns(2), last: 1, at: at}
	for i, operand := range []*hclsyntax.Expression{first, second} {
		part := m.wrap(use, *operand)
		part.operation, part.position = whole, i
		*operand = part
	}
}

// instrument rewrites a tree in place so that every step of its evaluation is metered.
func (m *meter) instrument(root hclsyntax.Expression) hclsyntax.Expression {
	wrap := func(use use, parts ...*hclsyntax.Expression) {
		for _, part := range parts {
			if *part != nil {
				*part = m.wrap(use, *part)
			}
		}
	}
	wrapAll := func(use use, parts []hclsyntax.Expression) {
		for i := range parts {
			wrap(use, &parts[i])
		}
	}
	wrap(consumed, &root)
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			m.instrumentCall(node)
		case *hclsyntax.TemplateExpr:
			wrapAll(written, node.Parts)
		case *hclsyntax.TupleConsExpr:
			wrapAll(passed, node.Exprs)
		case *hclsyntax.ObjectConsExpr:
			for i := range node.Items {
				wrap(written, &node.Items[i].KeyExpr)
				wrap(passed, &node.Items[i].ValueExpr)
			}
		case *hclsyntax.ForExpr:
			wrap(looped, &node.CollExpr)
			wrap(written, &node.KeyExpr)
			wrap(consumed, &node.ValExpr, &node.CondExpr)
		case *hclsyntax.SplatExpr:
			wrap(consumed, &node.Source)
		case *hclsyntax.ConditionalExpr:
			wrap(consumed, &node.Condition)
			m.instrumentPair(unified, priceConditional, node.Range(), &node.TrueResult, &node.FalseResult)
		case *hclsyntax.BinaryOpExpr:
			if node.Op == hclsyntax.OpEqual || node.Op == hclsyntax.OpNotEqual {
				m.instrumentPair(consumed, priceComparing, node.Range(), &node.LHS, &node.RHS)
			} else {
				wrap(operandUse(node.Op), &node.LHS, &node.RHS)
			}
		case *hclsyntax.UnaryOpExpr:
			wrap(operandUse(node.Op), &node.Val)
		case *hclsyntax.IndexExpr:
			wrap(passed, &node.Collection)
			wrap(consumed, &node.Key)
		case *hclsyntax.RelativeTraversalExpr:
			wrap(passed, &node.Source)
		case *hclsyntax.ParenthesesExpr:
			wrap(passed, &node.Expression)
		case *hclsyntax.TemplateWrapExpr:
			wrap(passed, &node.Wrapped)
		}
		return nil
	})
	return root
}

func operandUse(operation *hclsyntax.Operation) use {
	if operation.Impl.Params()[0].Type == cty.Number {
		return calculated
	}
	return consumed
}

var unifyingFunctions = []string{
	"alltrue", "anytrue", "chunklist", "coalesce", "compact", "distinct", "join", "setintersection",
	"setproduct", "setsubtract", "setunion", "sort", "tolist", "tomap", "toset", "zipmap",
}

var writingFunctions = []string{"format", "formatlist", "jsonencode"}

func argumentUse(function string) use {
	switch {
	case slices.Contains(unifyingFunctions, function):
		return unified
	case slices.Contains(writingFunctions, function):
		return written
	}
	return consumed
}

func (m metered) UnwrapExpression() hcl.Expression { return m.Expression }

func (m metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if m.meter.charge(valueWeight, m.SrcRange); m.meter.overrun != nil {
		return cty.DynamicVal, nil
	}
	value, diags := m.Expression.Value(ctx)
	if diags.HasErrors() {
		if m.operation != nil {
			m.operation.supply(m.meter, m.position, cty.DynamicVal)
		}
		// A loop repeats its body's errors at every turn.
		return value, diags[:min(len(diags), maxDiagnostics)]
	}
	if object, ok := m.Expression.(*hclsyntax.ObjectConsExpr); ok {
		diags = repeatedKey(object, value, ctx)
	}
	if m.use != passed && !diags.HasErrors() {
		value, diags = m.prepare(value)
	}
	if diags.HasErrors() {
		value = cty.DynamicVal
	}
	if m.operation != nil {
		m.operation.supply(m.meter, m.position, value)
	}
	if m.meter.overrun != nil {
		return cty.DynamicVal, diags
	}
	return value, diags
}

// prepare charges for what will be done with a value.
func (m metered) prepare(value cty.Value) (cty.Value, hcl.Diagnostics) {
	cost, diags := m.meter.admit(value, m.SrcRange)
	if diags.HasErrors() || m.meter.overrun != nil {
		return value, diags
	}
	switch m.use {
	case unified:
		value = m.meter.readyToUnify(value, m.SrcRange)
	case looped:
		m.meter.charge(iterationWeight*length(value), m.SrcRange)
	case written:
		m.meter.charge(cost.fractions, m.SrcRange)
	default:
	}
	return value, m.meter.admitAs(value, m.target, m.SrcRange)
}

// repeatedKey refuses { a = 1, a = 2 }, of which HCL would silently keep the last: in a map of
// members, that is a member lost to a slip of the hand.
func repeatedKey(object *hclsyntax.ObjectConsExpr, value cty.Value, ctx *hcl.EvalContext) hcl.Diagnostics {
	if !value.IsKnown() || length(value) == len(object.Items) {
		return nil
	}
	seen := map[string]hcl.Range{}
	for _, item := range object.Items {
		key, _ := item.KeyExpr.Value(ctx)
		key, _ = key.Unmark()
		if key, err := convert.Convert(key, cty.String); err == nil && key.IsKnown() {
			if earlier, ok := seen[key.AsString()]; ok {
				return errorAt(item.KeyExpr.Range(), duplicateKey, "The key %q is already set at %s.", key.AsString(), line(earlier))
			}
			seen[key.AsString()] = item.KeyExpr.Range()
		}
	}
	return nil
}
