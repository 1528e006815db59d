package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
)

var forEachSchema = bodySchema("for_each")

// declared is one of the groups that a block makes.
type declared struct {
	source *hcl.Block
	name   string
	// key and scope are set only with for_each.
	key   string
	scope *hcl.EvalContext
}

// family is the groups that one block makes, in the order of their keys.
type family struct {
	repeats bool
	groups  []declared
}

func (f family) keys() []string {
	return lo.Map(f.groups, func(g declared, _ int) string { return g.key })
}

func (f family) find(key string) (declared, bool) {
	i, found := slices.BinarySearchFunc(f.groups, key, func(g declared, key string) int { return cmp.Compare(g.key, key) })
	if !found {
		return declared{}, false
	}
	return f.groups[i], true
}

// attribute evaluates one attribute of a top-level block, and reports nothing itself. It is NilVal if absent.
func (e *evaluation) attribute(source *hcl.Block, items *hcl.BodySchema, scope *hcl.EvalContext) (cty.Value, hcl.Range, hcl.Diagnostics) {
	content, _, diags := source.Body.PartialContent(items)
	attribute := content.Attributes[items.Attributes[0].Name]
	if attribute == nil || diags.HasErrors() {
		return cty.NilVal, source.DefRange, diags
	}
	value, diags := e.evaluate(attribute.Expr, scope)
	return value, attribute.Expr.Range(), diags
}

// family works out what a group block makes. Whoever asks comes to depend on the groups that its for_each refers to.
func (e *evaluation) family(source *hcl.Block, at hcl.Range) (family, hcl.Diagnostics) {
	_, diags := e.once(blockID(source), at, func() (cty.Value, hcl.Diagnostics) {
		given, written, diags := e.attribute(source, forEachSchema, nil)
		if diags.HasErrors() {
			return cty.NilVal, diags
		}
		if given == cty.NilVal {
			e.families[source] = family{groups: []declared{{source: source, name: source.Labels[0]}}}
			return cty.NilVal, nil
		}
		groups, err := repeat(source, given)
		if err != nil {
			return cty.NilVal, errorAt(written, "Invalid for_each", "for_each %v.", err)
		}
		e.meter.charge(iterationWeight*len(groups), written)
		e.families[source] = family{repeats: true, groups: groups}
		return cty.NilVal, nil
	})
	return e.families[source], diags
}

func repeat(source *hcl.Block, given cty.Value) (groups []declared, err error) {
	switch {
	case given.IsMarked():
		return nil, errors.New("gives names, which are shown in plans and status, so it cannot be sensitive")
	case given.IsNull():
		return nil, errors.New("must be a map or a set, and not null; {} makes no groups")
	case given.Type().IsListType() || given.Type().IsTupleType():
		return nil, errors.New("must be a map or a set; write toset(...) around a list of names")
	case given.Type() == cty.String:
		return nil, errors.New("must be a map or a set, and this is a string; --var and the environment give a string unless the variable has a type, such as map(any)")
	case !isMapping(given) && !given.Type().IsSetType():
		return nil, errors.New("must be a map, or a set of strings")
	case length(given) > fleet.MaxGroups:
		return nil, fmt.Errorf("has %d keys, and a cluster has at most %d groups", length(given), fleet.MaxGroups)
	}
	for key, value := range given.Elements() {
		if key.IsNull() || key.Type() != cty.String {
			return nil, errors.New("must be a map, or a set of strings")
		}
		each := cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
		g := declared{
			source: source, name: source.Labels[0] + "-" + key.AsString(), key: key.AsString(),
			scope: &hcl.EvalContext{Variables: map[string]cty.Value{"each": each, "this": each}},
		}
		if err := fleet.CheckName(g.name); err != nil {
			return nil, fmt.Errorf("has the key %.80q, and %w", g.key, err)
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b declared) int { return cmp.Compare(a.key, b.key) })
	return groups, nil
}

// declaredGroups returns the groups of every block, in name order.
func (e *evaluation) declaredGroups() (groups []declared) {
	// Names become DNS names, which ignore case.
	taken := map[string]*hcl.Block{}
	for name, registry := range e.blocks["registry"] {
		taken[name] = registry
	}
	for _, source := range e.sorted("group") {
		e.used = usage{}
		f, diags := e.family(source, source.DefRange)
		e.report(diags)
		if len(groups)+len(f.groups) > fleet.MaxGroups {
			e.fail(source.DefRange, "Too many groups", "A cluster has at most %d.", fleet.MaxGroups)
			return nil
		}
		for _, g := range f.groups {
			if earlier := taken[strings.ToLower(g.name)]; earlier != nil {
				e.fail(source.DefRange, "Duplicate name", "This block makes the group %q, and the %s block at %s has that name already, in this case or another. Change a label or a key.",
					g.name, earlier.Type, line(earlier.DefRange))
				break
			}
			taken[strings.ToLower(g.name)], groups = source, append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b declared) int { return cmp.Compare(a.name, b.name) })
	return groups
}
