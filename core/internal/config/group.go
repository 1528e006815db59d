package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/samber/lo"
	"github.com/zclconf/go-cty/cty"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/schema"
)

var (
	// A group is read once for what its slots share, and then for each member with each in scope.
	sharedItems = []string{
		"provider", "size", "members", "max_age", "rebalance_after", "drain_time", "for_each", "depends_on",
		"update{}", "repair{}", "autoscale{}", "warm_pool{}", "maintenance{}", "placement{name}",
	}
	sharedSchema    = bodySchema(sharedItems...)
	groupSchema     = bodySchema(slices.Concat(sharedItems, []string{"template{}", "health{}", "check{role}", "hook{point}"})...)
	placementSchema = bodySchema("provider", "priority", "template{}")
)

// Groups evaluates the group blocks, in name order, against each instance provider's template
// fields, keyed by such as "process.local".
func (c *Config) Groups(schemas map[string][]schema.Field) ([]fleet.Spec, error) {
	var specs []fleet.Spec
	err := c.run(schemas, func(e *evaluation) {
		faulty := map[*hcl.Block]bool{} // the first of a block's groups to fail speaks for all
		for _, g := range e.declaredGroups() {
			// Groups may share an error, so this goes on well past the number that is shown.
			if c.meter.overrun == nil && len(e.diags) < 5*maxDiagnostics && !faulty[g.source] {
				faulty[g.source] = !e.succeeds(func() { specs = append(specs, e.group(g)) })
			}
		}
		if !e.diags.HasErrors() && c.meter.overrun == nil {
			e.checkCycles(specs)
		}
	})
	if err != nil {
		return nil, err
	}
	return specs, nil
}

func (e *evaluation) group(g declared) fleet.Spec {
	source, spec, before := g.source, fleet.Spec{Name: g.name}, len(e.diags)
	o := e.originsOf("group."+g.name, source)
	o.label, e.used = source.Labels[0], usage{}
	f, _ := e.family(source, source.DefRange) // for what its for_each refers to
	var sized bool
	read := e.succeeds(func() {
		shared := e.peek(source, o, g.scope, sharedSchema)
		var provider string
		var members cty.Value
		var isQuorum bool
		if !e.succeeds(func() { shared.provider(&provider); members, isQuorum = shared.raw("members") }) {
			return
		}
		spec.Policy = fleet.DefaultPolicy(lo.Ternary(isQuorum, fleet.Quorum, fleet.Scaler))
		sized = shared.sizing(&spec.Policy)
		if isQuorum {
			spec.Slots = shared.memberSlots(source, provider, members)
		} else {
			spec.Slots = e.open(source, o, g.scope, groupSchema).placementSlots(provider)
		}
		shared.policy(&spec.Policy, spec.Slots)
		shared.dependsOn(g.name)
		spec.Policy.DependsOn = e.dependencies(g, o)
	})
	spec.Secrets = o.sortedSecrets()
	// What follows from an error above would only be noise.
	switch {
	case !read:
	case !sized:
		e.fail(source.DefRange, "Missing size", "A group needs size or an autoscale block to be a scaler, or members to be a quorum.")
	default:
		e.checkRules(spec, o)
	}
	if f.repeats && len(e.diags) > before {
		blame(fmt.Sprintf(" in group %q", g.name), e.diags[before:])
	}
	return spec
}

func (e *evaluation) checkRules(spec fleet.Spec, o *origins) {
	violations, _ := errors.AsType[fleet.Violations](spec.Validate())
	// Members mostly break a rule together, and the first speaks for all.
	violations = lo.UniqBy(violations, func(v fleet.Violation) place { return place{v.Message, v.Path} })
	for _, v := range violations {
		e.fail(o.find(v.Slot, v.Path), "Invalid "+cmp.Or(v.Path, "group"), "%s: %s.", subject(v.Group, v.Slot), v.Message)
	}
}

// sizing reads size and autoscale, and returns whether anything says how large the group is.
func (b block) sizing(policy *fleet.Policy) bool {
	hasSize := b.integer("size", &policy.Size)
	policy.Autoscale = b.autoscale()
	switch {
	case hasSize && policy.Kind == fleet.Quorum:
		b.fail(b.at("size"), "Both size and members", "size makes a scaler and members makes a quorum. Remove one of them.")
	case hasSize && policy.Autoscale != nil:
		b.fail(b.at("size"), "Both size and autoscale", "autoscale sets the size. Remove one of them.")
	}
	return hasSize || policy.Autoscale != nil || policy.Kind == fleet.Quorum
}

type member struct {
	name  string
	value cty.Value
}

// members returns a list's names, or a map's entries, in name order.
func (b block) members(given cty.Value) (members []member) {
	var err error
	switch {
	case given.IsMarked(), isSequence(given) && given.ContainsMarked():
		err = errors.New("gives names, which are shown in plans and status, so it cannot be sensitive")
	case length(given) > fleet.MaxMembers:
		err = fmt.Errorf("has %d names, and the limit is %d", length(given), fleet.MaxMembers)
	case isSequence(given):
		given, err = conform(given, stringList)
	case !isMapping(given):
		err = errors.New("must be a list of names, or a map from name to any value")
	}
	if err != nil {
		b.invalid("members", err)
		return nil
	}
	written, _ := hcl.ExprList(b.content.Attributes["members"].Expr)
	for key, value := range given.Elements() {
		name := lo.Ternary(isMapping(given), key, value).AsString()
		at := b.at("members")
		if len(members) < len(written) {
			at = written[len(members)].Range()
		}
		if earlier, ok := b.origins.ranges[place{slot: name}]; ok {
			b.report(duplicate(fmt.Sprintf("member %q", name), at, earlier))
		}
		b.origins.ranges[place{slot: name}] = at
		members = append(members, member{name, value})
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.name, b.name) })
	return members
}

func (b block) memberSlots(source *hcl.Block, provider string, given cty.Value) (slots []fleet.Slot) {
	if placements := b.content.Blocks.OfType("placement"); len(placements) > 0 {
		b.fail(placements[0].DefRange, "Placement in a quorum", "Only a scaler has placements. Place each member with each.value in the template.")
	}
	if provider == "" {
		b.open(source, b.origins, b.scope, groupSchema).missing("provider")
		return nil
	}
	for _, m := range b.members(given) {
		scope := b.scope.NewChild()
		scope.Variables = map[string]cty.Value{"each": cty.ObjectVal(map[string]cty.Value{"key": cty.StringVal(m.name), "value": m.value})}
		before := len(b.diags)
		ok := b.succeeds(func() {
			group := b.open(source, b.origins, scope, groupSchema)
			group.place.slot = m.name
			slot := fleet.Slot{Name: m.name, Provider: provider, Health: group.health(), Checks: group.checks(), Hooks: group.hooks()}
			group.fillTemplate(&slot, cty.EmptyObjectVal)
			slots = append(slots, slot)
		})
		if !ok {
			// An error that earlier members did not meet is this member's own.
			if len(slots) > 1 {
				blame(fmt.Sprintf(" for member %q", m.name), b.diags[before:])
			}
			break
		}
	}
	return slots
}

func blame(culprit string, diags hcl.Diagnostics) {
	for i, diag := range diags {
		blamed := *diag
		blamed.Summary += culprit
		diags[i] = &blamed
	}
}

func (b block) placementSlots(provider string) (slots []fleet.Slot) {
	common := fleet.Slot{Provider: provider, Health: b.health(), Checks: b.checks(), Hooks: b.hooks()}
	placements := byLabel(b.content.Blocks.OfType("placement"))
	if provider == "" && (len(placements) == 0 || len(b.content.Blocks.OfType("template")) > 0) {
		b.missing("provider")
		return nil
	}
	if len(placements) == 0 {
		b.fillTemplate(&common, cty.EmptyObjectVal)
		return []fleet.Slot{common}
	}
	if len(placements) > fleet.MaxPlacements {
		b.fail(placements[fleet.MaxPlacements].DefRange, "Too many placements", "A group has at most %d.", fleet.MaxPlacements)
		return nil
	}
	var base cty.Value
	if !b.succeeds(func() { base = b.template(provider) }) {
		return nil
	}
	for _, source := range placements {
		slot := common
		slot.Name = source.Labels[0]
		if err := fleet.CheckName(slot.Name); err != nil {
			b.fail(source.LabelRanges[0], "Invalid name", "%v.", err)
			continue
		}
		b.place.slot, b.origins.inherits[slot.Name] = slot.Name, true
		placement := b.enter(source, "", placementSchema)
		placement.integer("priority", &slot.Priority)
		var standsAlone bool
		switch {
		case !b.succeeds(func() { standsAlone = placement.provider(&slot.Provider) }):
		case slot.Provider == "":
			placement.missing("provider")
		default:
			b.origins.inherits[slot.Name] = !standsAlone
			placement.fillTemplate(&slot, lo.Ternary(standsAlone, cty.EmptyObjectVal, base))
			slots = append(slots, slot)
		}
	}
	return slots
}

// byLabel sorts blocks, so that their order in the file changes nothing.
func byLabel(blocks hcl.Blocks) hcl.Blocks {
	slices.SortStableFunc(blocks, func(a, b *hcl.Block) int { return slices.Compare(a.Labels, b.Labels) })
	return blocks
}

// template decodes the template block inside this one. Having none is like having an empty one.
func (b block) template(provider string) cty.Value {
	fields := b.providers[provider]
	if template, ok := b.single("template", fieldSchema(fields)); ok {
		return template.fields(fields, decoding{})
	}
	return cty.EmptyObjectVal
}

// fillTemplate gives a slot this block's template, laid over base.
func (b block) fillTemplate(slot *fleet.Slot, base cty.Value) {
	var template cty.Value
	if !b.succeeds(func() { template = overlay(base, b.template(slot.Provider)) }) {
		return
	}
	b.checkRequired(template, b.providers[slot.Provider], b.origins, place{slot.Name, "template"})
	at := b.origins.find(slot.Name, "template")
	if slot.Template, slot.Sensitive = b.encode(template, at); len(slot.Template) > fleet.MaxTemplateBytes {
		b.report(overLimit(at, fmt.Errorf("a template is limited to %d MiB, as JSON", fleet.MaxTemplateBytes>>20)))
	}
}
