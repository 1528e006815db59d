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
}

// instrument rewrites a tree in place so that every step of its evaluation is metered.
func (m *meter) instrument(root hclsyntax.Expression) hclsyntax.Expression {
	wrap := func(use use, parts ...*hclsyntax.Expression) {
		for _, part := range parts {
			if *part != nil {
				*part = metered{&hclsyntax.ParenthesesExpr{Expression: *part, SrcRange: (*part).Range()}, m, use}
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
			wrapAll(argumentUse(node.Name), node.Args)
		case *hclsyntax.TemplateExpr:
			wrapAll(consumed, node.Parts)
		case *hclsyntax.TupleConsExpr:
			wrapAll(passed, node.Exprs)
		case *hclsyntax.ObjectConsExpr:
			for i := range node.Items {
				wrap(consumed, &node.Items[i].KeyExpr)
				wrap(passed, &node.Items[i].ValueExpr)
			}
		case *hclsyntax.ForExpr:
			wrap(looped, &node.CollExpr)
			wrap(consumed, &node.KeyExpr, &node.ValExpr, &node.CondExpr)
		case *hclsyntax.SplatExpr:
			wrap(consumed, &node.Source)
		case *hclsyntax.ConditionalExpr:
			wrap(consumed, &node.Condition)
			wrap(unified, &node.TrueResult, &node.FalseResult)
		case *hclsyntax.BinaryOpExpr:
			wrap(operandUse(node.Op), &node.LHS, &node.RHS)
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

func argumentUse(function string) use {
	return lo.Ternary(slices.Contains(unifyingFunctions, function), unified, consumed)
}

func (m metered) UnwrapExpression() hcl.Expression { return m.Expression }

func (m metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if m.meter.charge(valueWeight, m.SrcRange); m.meter.overrun != nil {
		return cty.DynamicVal, nil
	}
	value, diags := m.Expression.Value(ctx)
	if diags.HasErrors() {
		// A loop repeats its body's errors at every turn.
		return value, diags[:min(len(diags), maxDiagnostics)]
	}
	if object, ok := m.Expression.(*hclsyntax.ObjectConsExpr); ok {
		diags = repeatedKey(object, value, ctx)
	}
	if m.use == calculated {
		if number, err := convert.Convert(value, cty.Number); err == nil {
			value = number
		}
	}
	if m.use != passed {
		diags = diags.Extend(m.meter.admit(value, m.SrcRange))
	}
	if m.use == unified && !diags.HasErrors() {
		value = m.meter.readyToUnify(value, m.SrcRange)
	}
	if m.use == looped {
		m.meter.charge(iterationWeight*length(value), m.SrcRange)
	}
	if diags.HasErrors() || m.meter.overrun != nil {
		return cty.DynamicVal, diags
	}
	return value, diags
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
