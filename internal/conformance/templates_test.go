package conformance_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/remuda/remuda/internal/conformance"
	"github.com/remuda/remuda/sdk/instance"
)

// server is a template with an alias, and a field that can change in place.
type server struct {
	Image     string   `remuda:"image,required"`
	Balancers []string `remuda:"balancers,in_place"`
}

func (server) Abilities() instance.Abilities { return instance.Abilities{Reconfigure: true} }

func (s server) HasAlias() bool { return strings.HasPrefix(s.Image, "family/") }

func (s server) Validate(instance.Use) error {
	if s.Image == "" {
		return errors.New("no image")
	}
	return nil
}

// catalogue is a cloud that resolves and reconfigures.
type catalogue struct {
	*cloud
	attached map[string][]string // guarded by mu
}

func (c catalogue) Create(ctx context.Context, launch instance.Launch[server]) ([]instance.Instance, error) {
	if launch.Template.Image == "deleted" || c.flaw == "cannot launch an alias" && launch.Template.HasAlias() {
		return nil, errors.New("no such image")
	}
	created, err := c.cloud.Create(ctx, instance.Launch[struct{}]{Token: launch.Token, Count: launch.Count, Tags: launch.Tags})
	c.locked(func() {
		for _, m := range created {
			c.attached[m.ID] = launch.Template.Balancers
		}
	})
	return created, err
}

func (c catalogue) Resolve(_ context.Context, template server) (server, error) {
	switch {
	case c.flaw == "leaves an alias":
	case c.flaw == "resolves to nothing":
		template.Image = ""
	case c.flaw == "resolves to what cannot be launched":
		template.Image = "deleted"
	case c.flaw == "resolves by chance" && template.HasAlias():
		template.Image = rand.Text()
	case c.flaw == "resolves again and again" || template.Image == "latest" || template.HasAlias():
		template.Image = strings.TrimPrefix(template.Image, "family/") + "-v7"
	}
	return template, nil
}

func (c catalogue) Reconfigure(_ context.Context, from, to server, ids []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		switch at := c.find(id); {
		case c.flaw == "cannot reconfigure the absent" && at < 0, c.flaw == "cannot reconfigure the gone" && at >= 0 && c.machines[at].State == instance.Gone:
			return errors.New("no such machine")
		case at < 0:
		case c.flaw == "trusts the old template" && !slices.Equal(c.attached[id], from.Balancers):
			return errors.New("not attached")
		case c.flaw == "stops to reconfigure" && c.machines[at].State == instance.Running:
			c.machines[at].State = instance.Stopped
		default:
			c.attached[id] = to.Balancers
		}
	}
	return nil
}

var templateFlaws = map[string]verdict{
	"none":                                {},
	"leaves an alias":                     {"resolve", "still holds an alias"},
	"resolves to nothing":                 {"resolve", "not valid: no image"},
	"resolves to what cannot be launched": {"resolve", "no such image"},
	"resolves again and again":            {"resolve", "had itself returned"},
	"resolves by chance":                  {"resolve", "two meanings"},
	"hides an alias":                      {"resolve", "said it held no alias"},
	"cannot launch an alias":              {"create", "no such image"},
	"cannot reconfigure the absent":       {"reconfigure", "no such machine"},
	"cannot reconfigure the gone":         {"reconfigure", "no such machine"},
	"trusts the old template":             {"reconfigure", "not attached"},
	"stops to reconfigure":                {"reconfigure", "should have stayed running"},
	"cannot resolve":                      {"declared", "does not offer Resolve"},
	"declares what it lacks":              {"declared", "declares Reconfigure, but"},
}

func TestTemplateFlawsAreExplained(t *testing.T) {
	eachFlaw(t, templateFlaws, func(t *testing.T, flaw string, verdict verdict) {
		c := catalogue{newCloud(flaw, 0), map[string][]string{}}
		var provider instance.Provider[server] = c
		template := server{Image: "family/debian", Balancers: []string{"web"}}
		switch flaw {
		case "hides an alias":
			template.Image = "latest"
		case "declares what it lacks":
			provider = struct{ instance.Provider[server] }{c}
		case "cannot resolve":
			provider = struct {
				instance.Provider[server]
				instance.Reconfigurer[server]
			}{c, c}
		}
		verdict.expect(t, conformance.InstanceSuite(provider, template))
		assert.Equal(t, []string{bystander}, c.living())
	})
}

// unasked is a Resolver whose template cannot say that it holds an alias.
type unasked struct{ *cloud }

func (unasked) Resolve(context.Context, struct{}) (struct{}, error) { return struct{}{}, nil }

func TestAResolversTemplateMustBeAliased(t *testing.T) {
	eachFlaw(t, map[string]verdict{"none": {"resolve", "no method HasAlias"}}, func(t *testing.T, flaw string, verdict verdict) {
		verdict.expect(t, conformance.InstanceSuite(unasked{newCloud(flaw, 0)}, struct{}{}))
	})
}

// marked has a field that could change in place, and rigid is a provider that cannot change it.
type (
	marked struct {
		Balancers []string `remuda:"balancers,in_place"`
	}
	rigid struct{ *cloud }
)

func (r rigid) Create(ctx context.Context, launch instance.Launch[marked]) ([]instance.Instance, error) {
	return r.cloud.Create(ctx, instance.Launch[struct{}]{Token: launch.Token, Count: launch.Count, Tags: launch.Tags})
}

func TestOnlyAReconfigurersTemplateMarksAField(t *testing.T) {
	eachFlaw(t, map[string]verdict{"none": {"declared", "marks a field in_place"}}, func(t *testing.T, flaw string, verdict verdict) {
		verdict.expect(t, conformance.InstanceSuite(rigid{newCloud(flaw, 0)}, marked{}))
	})
}
