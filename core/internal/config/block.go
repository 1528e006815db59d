package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/dynblock"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

// bodySchema lists what a block may hold: "name" is an attribute, "name{}" a block, and
// "name{label}" a block with a label.
func bodySchema(items ...string) *hcl.BodySchema {
	body := &hcl.BodySchema{}
	for _, item := range items {
		if name, label, isBlock := strings.Cut(strings.TrimSuffix(item, "}"), "{"); isBlock {
			body.Blocks = append(body.Blocks, hcl.BlockHeaderSchema{Type: name, LabelNames: strings.Fields(label)})
		} else {
			body.Attributes = append(body.Attributes, hcl.AttributeSchema{Name: name})
		}
	}
	return body
}

// block reads typed values from one block, reporting what is wrong and noting where each was written.
// A getter leaves its target alone, and returns false, if the attribute is absent, null or wrong.
type block struct {
	*evaluation
	origins *origins
	place   place
	scope   *hcl.EvalContext
	header  hcl.Range
	content *hcl.BodyContent
	// wellFormed is unset if the block holds an unknown item, which may be a required one misspelt.
	wellFormed bool
}

// open reads a top-level block, whose every item must be in the schema.
func (e *evaluation) open(source *hcl.Block, o *origins, scope *hcl.EvalContext, items *hcl.BodySchema) block {
	content, diags := e.expand(source, scope).Content(items)
	return block{evaluation: e, origins: o, scope: scope, header: source.DefRange, content: content, wellFormed: e.report(diags)}
}

// peek reads some items of a top-level block, and leaves the rest for open.
func (e *evaluation) peek(source *hcl.Block, o *origins, scope *hcl.EvalContext, items *hcl.BodySchema) block {
	content, _, diags := e.expand(source, scope).PartialContent(items)
	return block{evaluation: e, origins: o, scope: scope, header: source.DefRange, content: content, wellFormed: e.report(diags)}
}

func (e *evaluation) expand(source *hcl.Block, scope *hcl.EvalContext) hcl.Body {
	check := func(collection cty.Value, expr hcl.Expression, _ *hcl.EvalContext) hcl.Diagnostics {
		if collection.IsMarked() {
			return errorAt(expr.Range(), "Sensitive for_each",
				"Plans show which blocks there are, so this cannot be sensitive. Loop over nonsensitive(keys(...)) instead.")
		}
		const blockWeight = 8 * iterationWeight
		e.meter.charge(blockWeight*length(collection), expr.Range())
		return e.meter.overrun
	}
	return dynblock.Expand(boundBody{source.Body, e}, scope, dynblock.OptCheckForEach(check))
}

// enter reads a nested block, known by the given path below this one.
func (b block) enter(source *hcl.Block, path string, items *hcl.BodySchema) block {
	b.meter.charge(2*iterationWeight, source.DefRange)
	content, diags := source.Body.Content(items)
	b.wellFormed = b.report(diags)
	b.place.path, b.header, b.content = joinPath(b.place.path, path), source.DefRange, content
	b.origins.note(b.place, b.header)
	return b
}

// single enters a nested block that may appear at most once.
func (b block) single(name string, items *hcl.BodySchema) (block, bool) {
	found := b.content.Blocks.OfType(name)
	if len(found) == 0 {
		return block{}, false
	}
	if len(found) > 1 {
		b.fail(found[1].DefRange, "Duplicate "+name+" block", "There is already one at %s. Merge them.", line(found[0].DefRange))
	}
	return b.enter(found[0], name, items), true
}

// nth enters one of the nested blocks that may repeat.
func (b block) nth(i int, source *hcl.Block, items *hcl.BodySchema) block {
	return b.enter(source, source.Type+"."+strconv.Itoa(i), items)
}

// knownLabel reports whether a nested block has one of the given labels, and is an error if not.
func (b block) knownLabel(source *hcl.Block, noun string, known []string) bool {
	label := source.Labels[0]
	if slices.Contains(known, label) {
		return true
	}
	hint := lo.CoalesceOrEmpty(didYouMean(label, known), " The "+noun+"s are "+strings.Join(known, ", ")+".")
	b.fail(source.LabelRanges[0], "Unknown "+source.Type+" "+noun, "There is no %s %q.%s", noun, label, hint)
	return false
}

func asStrings[T ~string](values []T) []string {
	return lo.Map(values, func(value T, _ int) string { return string(value) })
}

// at returns where an attribute's value is written, or else the block's header.
func (b block) at(name string) hcl.Range {
	if attribute := b.content.Attributes[name]; attribute != nil {
		return attribute.Expr.Range()
	}
	return b.header
}

func (b block) invalid(name string, err error) {
	b.fail(b.at(name), "Invalid "+name, "%s %v.", joinPath(b.place.path, name), err)
}

// raw evaluates an attribute, whatever its type.
func (b block) raw(name string) (cty.Value, bool) {
	attribute := b.content.Attributes[name]
	if attribute == nil {
		return cty.NilVal, false
	}
	value, diags := attribute.Expr.Value(b.scope)
	if !b.report(diags) || value.IsNull() {
		return cty.NilVal, false
	}
	b.origins.note(place{b.place.slot, joinPath(b.place.path, name)}, b.at(name))
	return value, true
}

// value evaluates an attribute as a field describes it. The result keeps its marks.
func (b block) value(field schema.Field) (cty.Value, bool) {
	given, ok := b.raw(field.Name)
	if !ok {
		return cty.NilVal, false
	}
	value, err := conform(given, field.Type)
	if _, quotesKey := errors.AsType[keyError](err); quotesKey && (field.Sensitive || given.ContainsMarked()) {
		err = errors.New("has an entry of the wrong type")
	}
	if err != nil {
		b.invalid(field.Name, err)
		return cty.NilVal, false
	}
	if field.Sensitive {
		value = value.Mark(sensitiveMark{})
	}
	b.keepSecrets(b.origins, value)
	return value, true
}

// secret evaluates an attribute that may be sensitive.
func (b block) secret(name string, want schema.Type) (cty.Value, bool) {
	value, ok := b.value(schema.Field{Name: name, Type: want})
	if ok {
		value, _ = value.UnmarkDeep()
	}
	return value, ok
}

var errSensitive = errors.New("is shown in plans and status, so it cannot be sensitive")

// public evaluates an attribute that will be shown.
func (b block) public(name string, kind schema.Kind) (cty.Value, bool) {
	value, ok := b.value(schema.Field{Name: name, Type: schema.Type{Kind: kind}})
	if ok && value.IsMarked() {
		b.invalid(name, errSensitive)
		return cty.NilVal, false
	}
	return value, ok
}

// required reports an attribute that a getter found absent or null.
func (b block) required(name string, get func() bool) {
	var found bool
	if b.succeeds(func() { found = get() }) && !found {
		b.missing(name)
	}
}

func (b block) missing(name string) {
	if b.wellFormed {
		b.fail(b.at(name), "Missing "+name, "%s is required.", joinPath(b.place.path, name))
	}
}

var (
	stringType = schema.Type{Kind: schema.String}
	stringList = schema.Type{Kind: schema.List, Elem: &stringType}
	stringMap  = schema.Type{Kind: schema.Map, Elem: &stringType}
)

func store[T any](target *T, value cty.Value, ok bool, unpack func(cty.Value) T) bool {
	if ok {
		*target = unpack(value)
	}
	return ok
}

func (b block) text(name string, target *string) bool {
	value, ok := b.public(name, schema.String)
	return store(target, value, ok, cty.Value.AsString)
}

func (b block) secretText(name string, target *string) bool {
	value, ok := b.secret(name, stringType)
	return store(target, value, ok, cty.Value.AsString)
}

func (b block) command(target *[]string) bool {
	value, ok := b.secret("command", stringList)
	return store(target, value, ok, func(list cty.Value) []string {
		return lo.Map(list.AsValueSlice(), func(word cty.Value, _ int) string { return word.AsString() })
	})
}

func (b block) flag(name string, target *bool) bool {
	value, ok := b.public(name, schema.Bool)
	return store(target, value, ok, cty.Value.True)
}

func (b block) integer(name string, target *int) bool {
	value, ok := b.public(name, schema.Int)
	return store(target, value, ok, func(number cty.Value) int {
		whole, _ := number.AsBigFloat().Int64()
		return int(whole)
	})
}

func (b block) number(name string, target *float64) bool {
	value, ok := b.public(name, schema.Float)
	return store(target, value, ok, func(number cty.Value) float64 {
		nearest, _ := number.AsBigFloat().Float64()
		return nearest
	})
}

func (b block) duration(name string, target *fleet.Duration) bool {
	value, ok := b.public(name, schema.Duration)
	return store(target, value, ok, func(text cty.Value) fleet.Duration {
		parsed, _ := time.ParseDuration(text.AsString()) // conform wrote it.
		return fleet.Duration(parsed)
	})
}

func (b block) amount(name string, target *fleet.Amount) bool {
	var text string
	given := b.text(name, &text)
	if given && target.UnmarshalText([]byte(strings.TrimSpace(text))) != nil {
		b.invalid(name, errors.New(`must be a whole number up to a million, or a whole percentage up to 100, such as "25%"`))
	}
	return given
}

func (b block) amounts(name string, target *[]fleet.Amount) {
	list, ok := b.value(schema.Field{Name: name, Type: stringList})
	if !ok {
		return
	}
	if list.ContainsMarked() {
		b.invalid(name, errSensitive)
		return
	}
	*target = make([]fleet.Amount, list.LengthInt())
	for i, text := range list.AsValueSlice() {
		if (*target)[i].UnmarshalText([]byte(strings.TrimSpace(text.AsString()))) != nil {
			b.invalid(name, errors.New(`must hold whole numbers up to a million, or whole percentages, as in [1, "25%"]`))
			return
		}
	}
}

// provider reads a reference to an instance block, which JSON syntax writes as a plain string.
func (b block) provider(target *string) bool {
	var key string
	if !b.text("provider", &key) {
		return false
	}
	if strings.Count(key, ".") > 1 {
		key = strings.TrimPrefix(key, "instance.")
	}
	*target = key
	return b.report(b.checkProvider(key, b.at("provider")))
}
