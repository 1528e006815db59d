package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

const environPrefix = "REMUDA_VAR_"

// variable is a variable block, and the value that it was given.
type variable struct {
	name      string
	header    hcl.Range
	sensitive bool
	nullable  bool
	// valueType is cty.NilType if the block states none.
	valueType   cty.Type
	optionals   *typeexpr.Defaults
	fallback    hcl.Expression
	validations []hcl.Attributes

	// origin says where the value came from, if anywhere. It is given as an expression, or else as text.
	origin string
	given  hcl.Expression
	text   string
}

var (
	variableSchema   = bodySchema("type", "default", "description", "sensitive", "nullable", "validation{}")
	validationSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{
		{Name: "condition", Required: true}, {Name: "error_message", Required: true},
	}}
)

func (c *Config) declareVariable(block *hcl.Block) hcl.Diagnostics {
	v := &variable{name: block.Labels[0], header: block.DefRange}
	if !hclsyntax.ValidIdentifier(v.name) {
		return errorAt(block.LabelRanges[0], "Invalid name", "A variable's name is a letter, then letters, digits, underscores and hyphens.")
	}
	content, diags := block.Body.Content(variableSchema)
	flag := func(name string, fallback bool) bool {
		attribute := content.Attributes[name]
		if attribute == nil {
			return fallback
		}
		keyword := hcl.ExprAsKeyword(attribute.Expr)
		if tree, _ := native(attribute.Expr); keyword == "" && tree != nil {
			keyword = hcl.ExprAsKeyword(tree)
		}
		if keyword != "true" && keyword != "false" {
			diags = diags.Extend(errorAt(attribute.Expr.Range(), "Invalid "+name, "It must be true or false."))
		}
		return keyword != "false"
	}
	v.sensitive, v.nullable = flag("sensitive", false), flag("nullable", true)
	if fallback := content.Attributes["default"]; fallback != nil {
		v.fallback = fallback.Expr
		if v.sensitive {
			c.sources.secretRanges[fallback.Range] = true
		}
	}
	if constraint := content.Attributes["type"]; constraint != nil {
		diags = diags.Extend(c.constrain(v, constraint.Expr))
	}
	for _, validation := range content.Blocks {
		rule, ruleDiags := validation.Body.Content(validationSchema)
		diags = diags.Extend(ruleDiags)
		v.validations = append(v.validations, rule.Attributes)
	}
	if earlier := c.variables[v.name]; earlier != nil {
		return duplicate("variable", v.header, earlier.header)
	}
	c.variables[v.name] = v
	return diags
}

// constrain reads a variable's type. HCL evaluates the defaults of optional attributes as it does
// so, which is why they are metered here.
func (c *Config) constrain(v *variable, expr hcl.Expression) (diags hcl.Diagnostics) {
	tree, isNative := expr.(hclsyntax.Expression)
	if !isNative {
		text, _ := expr.Value(nil)
		if text.Type() != cty.String {
			return errorAt(expr.Range(), "Invalid type specification", `In JSON a type is a string, such as "list(string)".`)
		}
		if tree, diags = parseExpression([]byte(text.AsString()), ""); diags.HasErrors() {
			return relocated(diags, expr.Range())
		}
	}
	_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, ok := node.(*hclsyntax.FunctionCallExpr); ok && call.Name == "optional" && len(call.Args) > 1 {
			call.Args[1] = c.meter.instrument(call.Args[1])
		}
		return nil
	})
	v.valueType, v.optionals, diags = typeexpr.TypeConstraintWithDefaults(tree)
	return relocated(diags.Extend(c.meter.overrun), expr.Range())
}

// relocated moves the diagnostics of text that has no file of its own.
func relocated(diags hcl.Diagnostics, at hcl.Range) hcl.Diagnostics {
	for _, diag := range diags {
		if lo.FromPtr(diag.Subject).Filename != at.Filename {
			diag.Subject = &at
		}
	}
	return diags
}

// assignVariables notes each variable's value. Later ones win, and none is evaluated yet.
func (c *Config) assignVariables(options Options) (diags hcl.Diagnostics) {
	for _, entry := range options.Environ {
		key, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(key, environPrefix); ok && c.variables[name] != nil {
			c.variables[name].assign(key, nil, text)
		}
	}
	assign := func(name string, at hcl.Range, origin string, given hcl.Expression, text string) {
		if v := c.variables[name]; v != nil {
			v.assign(origin, given, text)
			return
		}
		diags = diags.Extend(errorAt(at, "Undeclared variable", "%s sets %q, but no variable block declares it.%s",
			origin, name, didYouMean(name, lo.Keys(c.variables))))
	}
	for _, file := range options.VarFiles {
		c.sources.secretFiles[file] = true
		body, parseDiags := c.sources.parse(file)
		if diags = diags.Extend(parseDiags); parseDiags.HasErrors() {
			continue
		}
		attributes, attributeDiags := body.JustAttributes()
		diags = diags.Extend(attributeDiags)
		for name, attribute := range attributes {
			assign(name, attribute.NameRange, line(attribute.Range), attribute.Expr, "")
		}
	}
	for _, flag := range options.Vars {
		if name, text, ok := strings.Cut(flag, "="); ok {
			assign(strings.TrimSpace(name), hcl.Range{}, "--var", nil, text)
		} else {
			diags = diags.Extend(errorAt(hcl.Range{}, "Invalid --var", "Write it as --var name=value."))
		}
	}
	return diags
}

func (v *variable) assign(origin string, given hcl.Expression, text string) {
	v.origin, v.given, v.text = origin, given, text
}

func (e *evaluation) variableValue(v *variable) (cty.Value, hcl.Diagnostics) {
	value, origin, diags := e.givenValue(v)
	if diags.HasErrors() {
		return cty.DynamicVal, v.discreet(diags)
	}
	if v.valueType != cty.NilType {
		e.meter.startExpression()
		if value = e.meter.readyToUnify(value, v.header); e.meter.overrun != nil {
			return cty.DynamicVal, e.meter.overrun
		}
		if v.optionals != nil {
			value = v.optionals.Apply(value)
		}
		if diags := e.meter.admitAs(value, v.valueType, v.header).Extend(e.meter.overrun); diags.HasErrors() {
			return cty.DynamicVal, diags
		}
		var err error
		if value, err = convert.Convert(value, v.valueType); err != nil {
			return cty.DynamicVal, errorAt(v.header, "Invalid value for var."+v.name, "The value from %s is not a valid %s%s.",
				origin, typeexpr.TypeString(v.valueType), lo.Ternary(v.sensitive, "", ": "+err.Error()))
		}
	}
	if _, diags := e.meter.admit(value, v.header); diags.HasErrors() {
		return cty.DynamicVal, diags
	}
	if v.sensitive {
		e.variableSecrets[v.name] = stringsIn(value)
		value = value.Mark(sensitiveMark{variable: v.name})
	}
	e.named["var."+v.name] = outcome{value: value} // Its validations refer to it.
	for _, rule := range v.validations {
		diags = diags.Extend(e.validate(v, origin, rule))
	}
	return value, diags
}

func (e *evaluation) givenValue(v *variable) (value cty.Value, origin string, diags hcl.Diagnostics) {
	switch {
	case v.origin == "":
	case v.given != nil:
		value, diags = e.evaluateConstant(v.given)
	case v.valueType == cty.NilType || v.valueType.IsPrimitiveType():
		value = cty.StringVal(v.text)
	default:
		var expr hcl.Expression
		if expr, diags = parseExpression([]byte(v.text+"\n"), "var."+v.name); !diags.HasErrors() {
			value, diags = e.evaluateConstant(expr)
		}
		if diags.HasErrors() {
			diags = errorAt(v.header, "Invalid value for var."+v.name, "The value from %s must be a %s, written as in a file. %s",
				v.origin, typeexpr.TypeString(v.valueType), diags[0].Detail)
		}
	}
	switch {
	case diags.HasErrors(), v.origin != "" && (v.nullable || !value.IsNull()):
		return value, v.origin, diags
	case v.fallback != nil:
		value, diags = e.evaluateConstant(v.fallback)
		return value, "its default", diags
	}
	return value, "", errorAt(v.header, "No value for var."+v.name,
		"Give it one with --var %s=..., --var-file or %s%s.", v.name, environPrefix, v.name)
}

// discreet withholds details that could quote a sensitive variable's value.
func (v *variable) discreet(diags hcl.Diagnostics) hcl.Diagnostics {
	if v.sensitive && (v.origin != "" || v.fallback != nil) {
		for _, diag := range diags {
			diag.Detail = withheld
		}
	}
	return diags
}

func (e *evaluation) validate(v *variable, origin string, rule hcl.Attributes) hcl.Diagnostics {
	condition := rule["condition"].Expr
	holds, diags := e.evaluate(condition, nil)
	if holds, _ = holds.Unmark(); diags.HasErrors() || holds.RawEquals(cty.True) {
		return diags
	}
	if !holds.RawEquals(cty.False) {
		return errorAt(condition.Range(), "Invalid condition", "It must be true or false.")
	}
	message, diags := e.evaluate(rule["error_message"].Expr, nil)
	detail := withheld
	if !message.IsMarked() && message.Type() == cty.String && !message.IsNull() {
		detail = message.AsString()
	}
	return diags.Extend(errorAt(condition.Range(), "Invalid value for var."+v.name, "%s (The value is from %s.)", detail, origin))
}
