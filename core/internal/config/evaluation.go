package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/remuda/remuda/sdk/schema"
)

// maxReferenceChain bounds locals that each refer to the next.
const maxReferenceChain = 1000

// evaluation is one call's pass over the blocks that it needs.
type evaluation struct {
	*Config
	// providers are those that instance.TYPE.NAME can name, with their template fields.
	providers map[string][]schema.Field
	diags     hcl.Diagnostics

	// named holds the variables and locals met so far, and resolving those still being evaluated.
	named     map[string]outcome
	resolving []string
	// variableSecrets holds the strings in each sensitive variable met so far.
	variableSecrets map[string][]string

	// families holds what each group block met so far makes.
	families map[*hcl.Block]family
	// used gathers the groups that are referred to. It is nil in wiring, which may refer to none.
	used            usage
	dependencyCount int

	functions     map[string]map[string]function.Function
	contents      map[string][]byte
	templates     map[string]hclsyntax.Expression
	templateDepth int
}

type outcome struct {
	value cty.Value
	diags hcl.Diagnostics
	used  usage
}

// run gives work a fresh evaluation, and returns what it reported.
func (c *Config) run(providers map[string][]schema.Field, work func(*evaluation)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter = meter{}
	e := &evaluation{
		Config:          c,
		providers:       providers,
		named:           map[string]outcome{},
		families:        map[*hcl.Block]family{},
		variableSecrets: map[string][]string{},
		functions:       map[string]map[string]function.Function{},
		contents:        map[string][]byte{},
		templates:       map[string]hclsyntax.Expression{},
	}
	work(e)
	if e.report(c.meter.overrun); e.diags.HasErrors() {
		return c.sources.explain(e.diags)
	}
	return nil
}

// report notes any errors, and returns whether there were none.
func (e *evaluation) report(diags hcl.Diagnostics) (ok bool) {
	e.diags = e.diags.Extend(diags)
	return !diags.HasErrors()
}

func (e *evaluation) fail(at hcl.Range, summary, format string, args ...any) {
	e.report(errorAt(at, summary, format, args...))
}

// succeeds runs a step, and returns whether it reported nothing.
func (e *evaluation) succeeds(step func()) bool {
	before := len(e.diags)
	step()
	return len(e.diags) == before && e.meter.overrun == nil
}

// bind returns the values that an expression's references need, and evaluates no others.
func (e *evaluation) bind(references []hcl.Traversal, scope *hcl.EvalContext) (map[string]cty.Value, hcl.Diagnostics) {
	var diags hcl.Diagnostics
	roots := map[string]map[string]cty.Value{}
	for _, reference := range references {
		root := reference.RootName()
		if inScope(root, scope) || isGroupReference(reference) {
			continue
		}
		name, value, referenceDiags := e.lookUp(reference)
		if diags = diags.Extend(referenceDiags); len(diags) > maxDiagnostics {
			break
		}
		if roots[root] == nil {
			roots[root] = map[string]cty.Value{}
		}
		roots[root][name] = value
	}
	return lo.MapValues(roots, func(names map[string]cty.Value, _ string) cty.Value { return cty.ObjectVal(names) }),
		lo.UniqBy(diags, diagnosticKey)
}

func inScope(name string, scope *hcl.EvalContext) bool {
	for ; scope != nil; scope = scope.Parent() {
		if _, ok := scope.Variables[name]; ok {
			return true
		}
	}
	return false
}

// lookUp returns the name and value of a reference's second step, such as the x of var.x.y.
func (e *evaluation) lookUp(reference hcl.Traversal) (name string, value cty.Value, diags hcl.Diagnostics) {
	steps, at := stepNames(reference), reference.SourceRange()
	root := steps[0]
	if len(steps) > 1 {
		name = steps[1]
	}
	invalid := func(format string, args ...any) (string, cty.Value, hcl.Diagnostics) {
		return name, cty.DynamicVal, errorAt(at, "Invalid reference", format, args...)
	}
	switch {
	case root == "var" && e.variables[name] != nil:
		value, diags = e.once("var."+name, at, func() (cty.Value, hcl.Diagnostics) { return e.variableValue(e.variables[name]) })
	case root == "local" && e.locals[name] != nil:
		value, diags = e.once("local."+name, at, func() (cty.Value, hcl.Diagnostics) { return e.evaluate(e.locals[name].Expr, nil) })
	case root == "instance" && len(steps) > 2:
		value, diags = e.providersOfType(name), e.checkProvider(name+"."+steps[2], at)
	case root == "path" && name == "module":
		// Paths start from the file, so this is right, and the same wherever the checkout lies.
		value = cty.StringVal(".")
	case root == "var":
		return invalid("There is no variable block named %q.%s", name, didYouMean(name, lo.Keys(e.variables)))
	case root == "local":
		return invalid("There is no local value named %q.%s", name, didYouMean(name, lo.Keys(e.locals)))
	case root == "instance":
		return invalid("A provider is named as instance.TYPE.NAME.")
	case root == "each":
		return invalid("Only a group with for_each, and the template, health, check and hook blocks of a group with members, can use each.")
	case root == "this" && e.variables[root] == nil && e.locals[root] == nil:
		return invalid("Only a group with for_each can use this.")
	case e.variables[root] != nil:
		return invalid("Did you mean var.%s?", root)
	case e.locals[root] != nil:
		return invalid("Did you mean local.%s?", root)
	default:
		return invalid("Nothing is named %q. Put text in quotes, and write $${...} for a shell's ${...}.%s",
			strings.Join(steps, "."), didYouMean(root, []string{"var", "local", "each", "instance", "group"}))
	}
	return name, value, diags
}

// stepNames returns the names in a reference, up to any step that is not one.
func stepNames(reference hcl.Traversal) []string {
	names := []string{reference.RootName()}
	for _, step := range reference[1:] {
		attribute, isAttribute := step.(hcl.TraverseAttr)
		index, isIndex := step.(hcl.TraverseIndex)
		switch {
		case isAttribute:
			names = append(names, attribute.Name)
		case isIndex && index.Key.Type() == cty.String:
			names = append(names, index.Key.AsString())
		default:
			return names
		}
	}
	return names
}

// once evaluates a variable or local the first time that it is needed.
func (e *evaluation) once(name string, at hcl.Range, compute func() (cty.Value, hcl.Diagnostics)) (cty.Value, hcl.Diagnostics) {
	if known, ok := e.named[name]; ok {
		return e.reuse(known, at)
	}
	if start := slices.Index(e.resolving, name); start >= 0 {
		return cty.DynamicVal, errorAt(at, "Circular reference", "%s refers to %s.", strings.Join(e.resolving[start:], " refers to "), name)
	}
	if len(e.resolving) >= maxReferenceChain {
		return cty.DynamicVal, overLimit(at, fmt.Errorf("a chain of references is limited to %d", maxReferenceChain))
	}
	e.resolving = append(e.resolving, name)
	user := e.used
	if user != nil {
		e.used = usage{}
	}
	value, diags := compute()
	e.resolving = e.resolving[:len(e.resolving)-1]
	e.named[name], e.used = outcome{value, diags, e.used}, user
	return e.reuse(e.named[name], at)
}

// reuse has whoever takes a value refer to the groups that it was made from.
func (e *evaluation) reuse(known outcome, at hcl.Range) (cty.Value, hcl.Diagnostics) {
	e.meter.charge(valueWeight*len(known.used), at)
	for name, written := range known.used {
		e.used.add(name, written)
	}
	return known.value, known.diags
}

// providersOfType is the value of instance.TYPE: each name stands for its provider's key.
func (e *evaluation) providersOfType(providerType string) cty.Value {
	keys := map[string]cty.Value{}
	for key := range e.providers {
		if name, ok := strings.CutPrefix(key, providerType+"."); ok {
			keys[name] = cty.StringVal(key)
		}
	}
	return cty.ObjectVal(keys)
}

func (e *evaluation) checkProvider(key string, at hcl.Range) hcl.Diagnostics {
	if _, ok := e.providers[key]; ok {
		return nil
	}
	if declared := e.blocks["instance"][key]; declared != nil {
		return errorAt(at, "Unknown provider",
			"instance.%s is declared at %s, but the core does not have it. A core reads its wiring at start, so restart it.", key, line(declared.DefRange))
	}
	known := lo.Map(slices.Sorted(maps.Keys(e.providers)), func(key string, _ int) string { return "instance." + key })
	hint := didYouMean("instance."+key, known)
	switch {
	case len(known) == 0:
		hint = " Declare it with an instance block."
	case hint == "":
		hint = " There are: " + strings.Join(known, ", ") + "."
	}
	return errorAt(at, "Unknown provider", "There is no provider instance.%s.%s", key, hint)
}
