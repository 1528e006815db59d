package conformance

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

// skipIfRefused skips a check whose calls the core would never make for this template.
func (l lab[Template]) skipIfRefused(use instance.Use) {
	refusal := l.refusal(l.template, use)
	l.skipIf(refusal != "", "the template rules it out: "+refusal)
}

// refusal says why a template does not suit a use, if it doesn't.
func (l lab[Template]) refusal(template Template, use instance.Use) (reason string) {
	if proxy, ok := l.provider.(interface {
		Refusal(context.Context, Template, instance.Use) (string, error)
	}); ok {
		l.must("ValidateTemplate", func() (err error) {
			reason, err = proxy.Refusal(l.ctx, template, use)
			return err
		})
	} else if validator, ok := any(&template).(instance.Validator); ok {
		if err := validator.Validate(use); err != nil {
			reason = err.Error()
		}
	}
	return reason
}

func (l lab[Template]) checkDeclared() {
	has, declared := instance.AbilitiesOf(l.provider), instance.Declared[Template]()
	if proxy, ok := l.provider.(interface{ Declared() instance.Abilities }); ok {
		declared = proxy.Declared()
	}
	agree := func(ability string, has, declared bool) {
		l.require(declared || !has, "the provider offers %s, but its template does not declare that", ability)
		l.require(has || !declared, "the template declares %s, but its provider does not offer that", ability)
	}
	agree("PowerOff", has.PowerOff, declared.PowerOff)
	agree("Suspend", has.Suspend, declared.Suspend)
	agree("Reboot", has.Reboot, declared.Reboot)
	agree("Reconfigure", has.Reconfigure, declared.Reconfigure)
	marked := slices.ContainsFunc(l.fields(), func(field schema.Field) bool { return field.InPlace })
	l.require(has.Reconfigure || !marked, "the template marks a field in_place, but its provider does not offer Reconfigure")
	_, aliased := any(&l.template).(instance.Aliased)
	l.require(has.Resolve || !aliased && !declared.Resolve, "the template can hold an alias, but its provider does not offer Resolve")
	l.require(has.PowerOff || !has.Suspend, "the provider offers Suspend without PowerOff, and so without PowerOn")
}

// fields describes the template. A type that is not tagged, as a suite may be given, has none.
func (l lab[Template]) fields() []schema.Field {
	if proxy, ok := l.provider.(interface{ Schema() schema.Plugin }); ok {
		return proxy.Schema().Template
	}
	fields, _ := schema.Of[Template]()
	return fields
}

// holdsAlias asks the template, or the plugin that the provider stands in for.
func (l lab[Template]) holdsAlias(template Template) (holds bool) {
	if proxy, ok := l.provider.(interface {
		HasAlias(context.Context, Template) (bool, error)
	}); ok {
		l.must("ValidateTemplate", func() (err error) {
			holds, err = proxy.HasAlias(l.ctx, template)
			return err
		})
		return holds
	}
	aliased, ok := any(&template).(instance.Aliased)
	l.require(ok, "the provider is a Resolver, but its template has no method HasAlias, so Resolve would never be called")
	return aliased.HasAlias()
}

func (l lab[Template]) checkResolve() {
	resolver, ok := l.provider.(instance.Resolver[Template])
	l.skipIf(!ok || !instance.AbilitiesOf(l.provider).Resolve, "the provider is not a Resolver")
	resolve := func(template Template) (resolved Template) {
		l.must("Resolve", func() (err error) {
			resolved, err = resolver.Resolve(l.ctx, template)
			return err
		})
		return resolved
	}
	given, aliased := l.text(l.template), l.holdsAlias(l.template)
	resolved := resolve(l.template)
	first := l.text(resolved)
	l.require(aliased || first == given, "Resolve changed a template that said it held no alias")
	l.require(!l.holdsAlias(resolved), "Resolve returned a template that still holds an alias")
	refusal := l.refusal(resolved, instance.Use{})
	l.require(refusal == "", "Resolve returned a template that is not valid: %s", refusal)
	l.require(l.text(resolve(resolved)) == first, "Resolve changed a template that it had itself returned")
	l.require(l.text(resolve(l.template)) == first, "Resolve gave one template two meanings in a row")

	if aliased { // every other check launches the template as it was given
		l.template = resolved
		l.awaitRunning(l.start("web", 1))
	}
}

// text is the same for templates that say the same. It may hold secrets, so it is never shown.
func (l lab[Template]) text(template Template) string {
	var tree any
	data, err := json.Marshal(template)
	if err == nil {
		err = json.Unmarshal(data, &tree)
	}
	l.require(err == nil, "the template is not JSON: %w", err)
	data, _ = json.Marshal(tree) // puts the keys in order
	return string(data)
}

func (l lab[Template]) checkReconfigure() {
	reconfigurer, ok := l.provider.(instance.Reconfigurer[Template])
	has := instance.AbilitiesOf(l.provider)
	l.skipIf(!ok || !has.Reconfigure, "the provider is not a Reconfigurer")
	full, bare := l.template, l.withoutInPlace()
	l.skipIf(l.text(bare) == l.text(full) || l.refusal(bare, instance.Use{}) != "", "the template must set a field that is marked in_place, and be valid without it")
	reconfigure := func(from, to Template, ids ...string) {
		l.inBatches("Reconfigure", func(ctx context.Context, batch []string) error { return reconfigurer.Reconfigure(ctx, from, to, batch) }, ids)
	}
	id := l.start("web", 1)[0]
	l.awaitRunning([]string{id})
	if has.Finish {
		l.must("Finish", func() error { return l.provider.(instance.Finisher[Template]).Finish(l.ctx, full, []string{id}) })
	}
	tags := lo.PickByKeys(l.find(id).Tags, coreTags)

	reconfigure(full, bare, absentID, id)
	reconfigure(full, bare, id)
	reconfigure(bare, full, id, absentID)
	reconfigure(bare, full, id)
	l.requireStill(id, instance.Running, tags)
	l.destroy(id)
	l.awaitGone(id)
	reconfigure(bare, full, id)
}

// withoutInPlace returns the template with those fields unset that are marked in_place and can be.
func (l lab[Template]) withoutInPlace() Template {
	var names []string
	for _, field := range l.fields() {
		if field.InPlace && !field.Required {
			names = append(names, field.Name)
		}
	}
	bare := l.template
	if raw, ok := any(&bare).(*json.RawMessage); ok {
		var values map[string]json.RawMessage
		l.must("reading the template", func() error { return json.Unmarshal(*raw, &values) })
		*raw, _ = json.Marshal(lo.OmitByKeys(values, names)) // each value is JSON already
	} else if len(names) > 0 {
		value := reflect.ValueOf(&bare).Elem()
		for _, field := range reflect.VisibleFields(value.Type()) {
			if name, _, _ := strings.Cut(field.Tag.Get("remuda"), ","); slices.Contains(names, name) {
				value.FieldByIndex(field.Index).SetZero()
			}
		}
	}
	return bare
}
