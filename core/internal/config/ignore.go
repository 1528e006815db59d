package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// writtenPath is one entry of ignore_changes.
type writtenPath struct {
	steps []string
	at    hcl.Range
}

// ignoredPaths reads ignore_changes. Each entry must be in the template of one of the slots' providers.
func (b block) ignoredPaths(slots []fleet.Slot) (paths [][]string) {
	providers := lo.Uniq(lo.Map(slots, func(slot fleet.Slot, _ int) string { return slot.Provider }))
	for _, written := range b.writtenPaths() {
		var complaint string
		for _, provider := range providers {
			var path []string
			if path, complaint = fieldPath(written.steps, schema.Type{Kind: schema.Block, Fields: b.providers[provider]}); complaint == "" {
				paths = append(paths, path)
				break
			}
		}
		if complaint != "" {
			b.fail(written.at, "Invalid ignore_changes", "%s", complaint)
		}
	}
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

func (b block) writtenPaths() (paths []writtenPath) {
	const name = "ignore_changes"
	attribute := b.content.Attributes[name]
	if attribute == nil {
		return nil
	}
	addStrings := func(list cty.Value, at hcl.Range) {
		list, err := conform(list, stringList)
		if err == nil && list.ContainsMarked() {
			err = errSensitive
		}
		if err != nil {
			b.invalid(name, err)
			return
		}
		for _, text := range list.AsValueSlice() {
			paths = append(paths, writtenPath{strings.Split(text.AsString(), "."), at})
		}
	}
	entries, notList := hcl.ExprList(attribute.Expr)
	if notList != nil {
		if list, ok := b.raw(name); ok {
			addStrings(list, b.at(name))
		}
	}
	for _, entry := range entries {
		if reference, ok := bareReference(entry); ok {
			steps := stepNames(reference)
			// A step that is no name is an index, which fieldPath refuses.
			paths = append(paths, writtenPath{append(steps, make([]string, len(reference)-len(steps))...), entry.Range()})
		} else if text, diags := entry.Value(b.scope); b.report(diags) {
			addStrings(cty.TupleVal([]cty.Value{text}), entry.Range())
		}
	}
	return paths
}

// bareReference returns an entry such as env.VERSION, which names a field and is not evaluated.
func bareReference(entry hcl.Expression) (hcl.Traversal, bool) {
	if bound, ok := entry.(boundExpression); ok && hcljson.IsJSONExpression(bound.Expression) {
		return nil, false
	}
	reference, diags := hcl.AbsTraversalForExpr(entry)
	return reference, !diags.HasErrors() && reference.RootName() != "var" && reference.RootName() != "local"
}

// fieldPath checks steps against a type. The rest of a path into a map of plain values is one key,
// since keys such as "kubernetes.io/role" hold dots.
func fieldPath(steps []string, within schema.Type) (path []string, complaint string) {
	for i, step := range steps {
		if within.Kind == schema.Map && within.Elem.Kind != schema.Map && within.Elem.Kind != schema.Block && step != "" {
			return append(path, strings.Join(steps[i:], ".")), ""
		}
		if within.Kind != schema.Map && within.Kind != schema.Block {
			return nil, fmt.Sprintf("The field %s can only be ignored whole.", strings.Join(path, "."))
		}
		inner, ok := typeWithin(within, step)
		if !ok || step == "" {
			names := lo.Map(within.Fields, func(field schema.Field, _ int) string { return field.Name })
			return nil, fmt.Sprintf("The template has no field %q.%s", strings.Join(steps[:i+1], "."), didYouMean(step, names))
		}
		path, within = append(path, step), inner
	}
	return path, ""
}
