package config

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// compiled is an expression of either syntax as a metered tree.
type compiled struct {
	tree       hclsyntax.Expression
	references []hcl.Traversal
	// keys are the computedKeys.
	keys  map[hcl.Range]hcl.Traversal
	diags hcl.Diagnostics
}

func (c *Config) compile(expr hcl.Expression) compiled {
	result, ok := c.compiled[expr.Range()]
	if !ok {
		if result.tree, result.diags = native(expr); !result.diags.HasErrors() {
			result.references = result.tree.Variables()
			result.keys = computedKeys(result.tree, result.references)
			result.tree = c.meter.instrument(result.tree)
		}
		c.compiled[expr.Range()] = result
	}
	return result
}

// native rewrites a JSON expression in native syntax. Left alone, it would parse its strings as it
// is evaluated, out of reach of the limits.
func native(expr hcl.Expression) (tree hclsyntax.Expression, diags hcl.Diagnostics) {
	if tree, ok := expr.(hclsyntax.Expression); ok {
		return tree, nil
	}
	part := func(expr hcl.Expression) hclsyntax.Expression {
		tree, partDiags := native(expr)
		diags = diags.Extend(partDiags)
		return tree
	}
	at := expr.Range()
	if elements, notList := hcl.ExprList(expr); notList == nil {
		tuple := &hclsyntax.TupleConsExpr{SrcRange: at, OpenRange: expr.StartRange()}
		for _, element := range elements {
			tuple.Exprs = append(tuple.Exprs, part(element))
		}
		return tuple, diags
	}
	if pairs, notMap := hcl.ExprMap(expr); notMap == nil {
		object := &hclsyntax.ObjectConsExpr{SrcRange: at, OpenRange: expr.StartRange()}
		for _, pair := range pairs {
			object.Items = append(object.Items, hclsyntax.ObjectConsItem{KeyExpr: part(pair.Key), ValueExpr: part(pair.Value)})
		}
		return object, diags
	}
	value, diags := expr.Value(nil)
	if value.Type() != cty.String {
		return &hclsyntax.LiteralValueExpr{Val: value, SrcRange: at}, diags
	}
	insideQuote := hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + 1, Byte: at.Start.Byte + 1}
	return parseTemplate([]byte(value.AsString()), at.Filename, insideQuote)
}

// evaluate is the one way in which a user's expression is run. Scope holds each and the iterators
// of dynamic blocks, if any. The value is wholly known unless there are errors.
func (e *evaluation) evaluate(expr hcl.Expression, scope *hcl.EvalContext) (value cty.Value, diags hcl.Diagnostics) {
	code := e.compile(expr)
	if code.diags.HasErrors() {
		return cty.DynamicVal, code.diags
	}
	ctx := scope.NewChild()
	ctx.Functions = e.functionsIn(filepath.Dir(expr.Range().Filename))
	if ctx.Variables, diags = e.bind(code.references, scope); !diags.HasErrors() {
		diags = e.bindGroups(code, ctx)
	}
	if diags.HasErrors() {
		return cty.DynamicVal, diags
	}

	defer func() {
		// cty panics on a few mixes of null, sensitive and mistyped values. Its message may quote them.
		if recover() != nil {
			value, diags = cty.DynamicVal, errorAt(expr.Range(), "Invalid expression", "These values cannot be combined in this way.")
		}
	}()
	e.meter.startExpression()
	value, diags = code.tree.Value(ctx)
	switch {
	case e.meter.overrun != nil:
		return cty.DynamicVal, e.meter.overrun
	case diags.HasErrors():
		return cty.DynamicVal, e.presentable(diags)
	case !value.IsWhollyKnown():
		return cty.DynamicVal, errorAt(expr.Range(), "Invalid expression", "This has no definite value. Is a part of it null?")
	}
	return value, nil
}

// evaluateConstant evaluates a variable's value, which may refer to nothing.
func (e *evaluation) evaluateConstant(expr hcl.Expression) (cty.Value, hcl.Diagnostics) {
	if hcljson.IsJSONExpression(expr) {
		return expr.Value(nil)
	}
	if references := e.compile(expr).references; len(references) > 0 {
		return cty.DynamicVal, errorAt(references[0].SourceRange(), "Invalid reference",
			"A variable's value cannot refer to other values. If this is text, put it in quotes.")
	}
	return e.evaluate(expr, nil)
}

const duplicateKey = "Duplicate object key"

// quotingSummaries are those of the diagnostics whose details may quote a value.
var quotingSummaries = []string{
	"Invalid function argument", "Error in function call", "Inconsistent conditional result types", duplicateKey,
}

// presentable puts a template file's errors in place of its call's, and withholds what may be secret.
func (e *evaluation) presentable(diags hcl.Diagnostics) (result hcl.Diagnostics) {
	for _, diag := range diags {
		if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok {
			if inner, ok := errors.AsType[hcl.Diagnostics](call.FunctionCallError()); ok {
				result = result.Extend(e.presentable(inner))
				continue
			}
			if _, ok := errors.AsType[function.PanicError](call.FunctionCallError()); ok {
				diag.Detail = "The function " + call.CalledFunctionName() + " has no result for these arguments."
			}
		}
		if e.meter.sawSensitive && slices.Contains(quotingSummaries, diag.Summary) {
			diag.Detail = withheld
		}
		if call, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](diag); ok {
			diag.Detail = e.unknownFunction(call.CalledFunctionName())
		}
		result = append(result, diag)
	}
	return result
}

const withheld = "The details are withheld, since they could show a sensitive value."

func (e *evaluation) unknownFunction(name string) string {
	if slices.Contains([]string{"timestamp", "plantimestamp", "uuid", "bcrypt", "abspath", "pathexpand", "env"}, name) {
		return "There is no function " + name + ": a result that differs between runs would replace instances. Pass a variable instead."
	}
	return "There is no function " + name + "." + didYouMean(name, slices.Collect(maps.Keys(e.functionsIn("."))))
}

// boundExpression runs through evaluate, whoever asks for its value.
type boundExpression struct {
	hcl.Expression
	evaluation *evaluation
}

func (b boundExpression) Value(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	return b.evaluation.evaluate(b.Expression, scope)
}

func (b boundExpression) UnwrapExpression() hcl.Expression { return b.Expression }

func (b boundExpression) ExprList() []hcl.Expression {
	elements, notList := hcl.ExprList(b.Expression)
	if notList != nil {
		return nil
	}
	return lo.Map(elements, func(element hcl.Expression, _ int) hcl.Expression { return boundExpression{element, b.evaluation} })
}

// boundBody hands out bound expressions, so that HCL's expansion of dynamic blocks uses them too.
type boundBody struct {
	hcl.Body
	evaluation *evaluation
}

func (b boundBody) Content(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Diagnostics) {
	content, diags := b.Body.Content(schema)
	return b.bind(content), diags
}

func (b boundBody) PartialContent(schema *hcl.BodySchema) (*hcl.BodyContent, hcl.Body, hcl.Diagnostics) {
	content, rest, diags := b.Body.PartialContent(schema)
	return b.bind(content), boundBody{rest, b.evaluation}, diags
}

// bind changes content in place, as both syntaxes build it afresh for each call.
func (b boundBody) bind(content *hcl.BodyContent) *hcl.BodyContent {
	for _, attribute := range content.Attributes {
		attribute.Expr = boundExpression{attribute.Expr, b.evaluation}
	}
	for _, block := range content.Blocks {
		block.Body = boundBody{block.Body, b.evaluation}
	}
	return content
}
