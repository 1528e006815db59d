package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"
)

var membersSchema = bodySchema("members")

// usage holds the groups that something refers to, each with the place of the first reference.
type usage map[string]hcl.Range

func (u usage) add(name string, at hcl.Range) {
	if _, known := u[name]; !known {
		u[name] = at
	}
}

// computedKeys finds each group.NAME[KEY] whose key is a plain reference, such as each.key, and returns the keys
// by the range of group.NAME. That is a reference to one group, and not to all of the block's.
func computedKeys(tree hclsyntax.Expression, references []hcl.Traversal) map[hcl.Range]hcl.Traversal {
	if !slices.ContainsFunc(references, isGroupReference) {
		return nil
	}
	// A loop's own variables are not among the references, and have no value before it runs.
	bound := lo.SliceToMap(references, func(reference hcl.Traversal) (hcl.Range, bool) {
		return reference.SourceRange(), !isGroupReference(reference)
	})
	keys := map[hcl.Range]hcl.Traversal{}
	_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics {
		if index, ok := node.(*hclsyntax.IndexExpr); ok {
			collection, _ := index.Collection.(*hclsyntax.ScopeTraversalExpr)
			key, _ := index.Key.(*hclsyntax.ScopeTraversalExpr)
			if collection != nil && key != nil && len(collection.Traversal) == 2 && bound[key.Traversal.SourceRange()] {
				keys[collection.Traversal.SourceRange()] = key.Traversal
			}
		}
		return nil
	})
	return keys
}

func isGroupReference(reference hcl.Traversal) bool { return reference.RootName() == "group" }

// bindGroups gives a context the groups that an expression refers to, once it has the other values.
func (e *evaluation) bindGroups(code compiled, ctx *hcl.EvalContext) hcl.Diagnostics {
	values, byKey := map[string]cty.Value{}, map[string]map[string]cty.Value{}
	for _, reference := range code.references {
		if !isGroupReference(reference) || inScope("group", ctx) {
			continue
		}
		steps, at := stepNames(reference), reference.SourceRange()
		if computed := code.keys[at]; computed != nil {
			if key, diags := computed.TraverseAbs(ctx); !diags.HasErrors() && !key.IsMarked() && !key.IsNull() && key.Type() == cty.String {
				steps = append(steps, key.AsString())
			}
		}
		f, diags := e.referredTo(steps, at)
		if diags.HasErrors() {
			return diags
		}
		label := steps[1]
		if f.repeats && byKey[label] == nil {
			byKey[label] = map[string]cty.Value{}
		}
		for _, g := range f.groups {
			value, diags := e.groupValue(g, steps[min(lo.Ternary(f.repeats, 3, 2), len(steps)):], at)
			if diags.HasErrors() {
				return diags
			}
			if f.repeats {
				byKey[label][g.key] = merged(byKey[label][g.key], value)
			} else {
				values[label] = merged(values[label], value)
			}
		}
	}
	for label, groups := range byKey {
		values[label] = cty.ObjectVal(groups)
	}
	if len(values) > 0 {
		ctx.Variables["group"] = cty.ObjectVal(values)
	}
	return nil
}

// merged returns an object with the attributes of both. The first may be NilVal.
func merged(a, b cty.Value) cty.Value {
	if a == cty.NilVal {
		return b
	}
	return cty.ObjectVal(lo.Assign(a.AsValueMap(), b.AsValueMap()))
}

// referredTo returns the groups that a reference's steps name: a block's one, one of its keys', or all of them.
func (e *evaluation) referredTo(steps []string, at hcl.Range) (family, hcl.Diagnostics) {
	switch {
	case e.used == nil:
		return family{}, errorAt(at, "Invalid reference", "Only a group block can refer to a group. Wiring is read before there are any.")
	case len(steps) < 2:
		return family{}, errorAt(at, "Invalid reference", "A group is named as group.NAME.")
	}
	label := steps[1]
	source := e.groupBlock(label)
	if source == nil {
		return family{}, errorAt(at, "Unknown group", "There is no group block named %q in these files.%s", label, e.groupHint(label))
	}
	// What a block's for_each refers to is that block's own dependency.
	user := e.used
	e.used = usage{}
	f, diags := e.family(source, at)
	if e.used = user; diags.HasErrors() || !f.repeats || len(steps) == 2 {
		return f, diags
	}
	g, found := f.find(steps[2])
	if !found {
		return f, errorAt(at, "Unknown group", "group.%s has for_each, and no key %.80q. One of its groups is named as group.%[1]s[KEY].%[3]s", label, steps[2], didYouMean(steps[2], f.keys()))
	}
	return family{repeats: true, groups: []declared{g}}, nil
}

// groupBlock returns the block with just that label, or nil.
func (c *Config) groupBlock(label string) *hcl.Block {
	if source := c.blocks["group"][strings.ToLower(label)]; source != nil && source.Labels[0] == label {
		return source
	}
	return nil
}

func (e *evaluation) groupHint(label string) string {
	labels := lo.Map(e.sorted("group"), func(source *hcl.Block, _ int) string { return source.Labels[0] })
	for _, other := range labels {
		if key, ok := strings.CutPrefix(label, other+"-"); ok {
			return " A group that for_each makes is named as group." + other + "[" + strconv.Quote(key) + "]."
		}
	}
	return didYouMean(label, labels)
}

// groupValue returns a group with the attribute that the steps begin with, or with all that it has.
func (e *evaluation) groupValue(g declared, steps []string, at hcl.Range) (cty.Value, hcl.Diagnostics) {
	if e.meter.charge(iterationWeight, at); e.meter.overrun != nil {
		return cty.NilVal, e.meter.overrun
	}
	e.used.add(g.name, at)
	attributes := map[string]cty.Value{"name": cty.StringVal(g.name)}
	if source := e.blocks["cluster"][""]; source != nil && (len(steps) == 0 || steps[0] == "dns") {
		cluster, diags := e.once("the cluster's name", at, func() (cty.Value, hcl.Diagnostics) { return e.nameOf(source) })
		if diags.HasErrors() {
			return cty.NilVal, diags
		}
		attributes["dns"] = cty.StringVal(g.name + "." + cluster.AsString() + ".remuda")
	}
	if len(steps) == 0 || steps[0] == "members" {
		user := e.used
		e.used = usage{}
		members, diags := e.once("the members of group "+g.name, at, func() (cty.Value, hcl.Diagnostics) {
			members, _, diags := e.attribute(g.source, membersSchema, g.scope)
			return members, diags
		})
		if e.used = user; diags.HasErrors() {
			return cty.NilVal, diags
		}
		if members != cty.NilVal && !members.IsNull() {
			attributes["members"] = members
		}
	}
	if len(steps) == 0 || lo.HasKey(attributes, steps[0]) {
		return cty.ObjectVal(attributes), nil
	}
	switch steps[0] {
	case "members":
		return cty.NilVal, errorAt(at, "Invalid reference", "Group %q is a scaler, and has no members. Its instances are found through its dns.", g.name)
	case "dns":
		return cty.NilVal, errorAt(at, "Invalid reference", "A group's dns holds the cluster's name, so these files need the cluster block.")
	default:
		return cty.NilVal, errorAt(at, "Invalid reference", "A group has no attribute %.80q. It has name, members and dns.", steps[0])
	}
}

// nameOf returns a cluster block's name, or else its label.
func (e *evaluation) nameOf(cluster *hcl.Block) (cty.Value, hcl.Diagnostics) {
	reported := e.diags
	e.diags, e.used = nil, nil // it is wiring
	name := e.peek(cluster, e.newOrigins(cluster), nil, clusterSchema).clusterName()
	diags := e.diags
	e.diags = reported
	return cty.StringVal(cmp.Or(name, cluster.Labels[0])), diags
}
