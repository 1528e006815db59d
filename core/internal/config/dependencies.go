package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
)

// dependsOn evaluates depends_on, which has only to refer to the groups.
func (b block) dependsOn(self string) {
	attribute := b.content.Attributes["depends_on"]
	if attribute == nil {
		return
	}
	others := b.used
	b.used = usage{}
	if given, ok := b.raw("depends_on"); ok && !b.listsGroups(given, attribute.Expr.Range()) {
		b.fail(b.at("depends_on"), "Invalid depends_on", "depends_on must be a list of groups, such as [group.db], with no quotes.")
	}
	if at, circular := b.used[self]; circular {
		b.fail(at, "Circular dependency", "Group %q depends on itself. Take it out of its depends_on.", self)
	}
	maps.Copy(others, b.used)
	b.used = others
}

func (e *evaluation) listsGroups(given cty.Value, at hcl.Range) bool {
	if given, _ = given.UnmarkDeep(); !isSequence(given) {
		return false
	}
	for _, element := range given.Elements() {
		switch {
		case element.IsNull():
			return false
		case element.Type() == cty.String && isJSON(at.Filename):
			// JSON syntax writes a reference as a plain string.
			reference, diags := hclsyntax.ParseTraversalAbs([]byte(element.AsString()), at.Filename, at.Start)
			if diags.HasErrors() || !isGroupReference(reference) {
				return false
			}
			e.report(e.bindGroups(compiled{references: []hcl.Traversal{reference}}, &hcl.EvalContext{Variables: map[string]cty.Value{}}))
		case !isMapping(element) || len(e.used) == 0 && length(element) > 0:
			return false
		}
	}
	return true
}

// dependencies returns the groups that a group has referred to. It may use its own name, members and dns.
func (e *evaluation) dependencies(g declared, o *origins) []string {
	delete(e.used, g.name)
	o.dependencies = e.used
	if e.dependencyCount += len(e.used); e.dependencyCount > fleet.MaxAllDependencies {
		e.meter.refuse(errorAt(g.source.DefRange, "Limit exceeded",
			"The groups are limited to %d dependencies in all. Refer to one group of a for_each, as in group.db[each.key], and not to all of them.", fleet.MaxAllDependencies))
	}
	return slices.Sorted(maps.Keys(e.used))
}

func (e *evaluation) checkCycles(specs []fleet.Spec) {
	dependencies := dependenciesOf(specs)
	if _, cycle := fleet.Depths(slices.Sorted(maps.Keys(dependencies)), func(name string) []string { return dependencies[name] }); cycle != nil {
		e.fail(e.origins["group."+cycle[0]].dependencies[cycle[1]], "Circular dependency",
			"%s depends on %.500s. To refer to a group is to depend on it, so take one of these out.", cycle[0], strings.Join(cycle[1:], ", which depends on "))
	}
}

func dependenciesOf(specs []fleet.Spec) map[string][]string {
	return lo.SliceToMap(specs, func(spec fleet.Spec) (string, []string) { return spec.Name, spec.Policy.DependsOn })
}

// referenceToName turns group.web["eu"] into web-eu.
var referenceToName = strings.NewReplacer("group.", "", "[", "-", "]", "", `"`, "")

// Select narrows what Groups returned to some targets and all that they depend on. A target is a group's name,
// or the label of a block with for_each. needed names the groups that are there only as dependencies.
func (c *Config) Select(specs []fleet.Spec, targets []string) (selected []fleet.Spec, needed []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	dependencies, byLabel := dependenciesOf(specs), map[string][]string{}
	for _, spec := range specs {
		label := c.origins["group."+spec.Name].label
		byLabel[label] = append(byLabel[label], spec.Name)
	}
	var names []string
	for _, target := range targets {
		if _, isGroup := dependencies[target]; isGroup {
			names = append(names, target)
		} else if names = append(names, byLabel[target]...); byLabel[target] == nil {
			return nil, nil, Diagnostics{{Summary: "Unknown target", Detail: "These files have no group named " + target + "." + didYouMean(referenceToName.Replace(target), lo.Keys(dependencies))}}
		}
	}
	reached, _ := fleet.Depths(names, func(name string) []string { return dependencies[name] })
	selected = lo.Filter(specs, func(spec fleet.Spec, _ int) bool { return lo.HasKey(reached, spec.Name) })
	return selected, lo.Without(slices.Sorted(maps.Keys(reached)), names...), nil
}
