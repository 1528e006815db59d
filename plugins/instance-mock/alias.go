package mock

import (
	"context"
	"strings"

	"github.com/remuda/remuda/sdk"
)

const aliasPrefix = "@"

func (p *provider) Resolve(ctx context.Context, template Template) (resolved Template, err error) {
	_, err = p.call(ctx, "Resolve", func() (_ []entry, err error) {
		resolved, err = p.cloud.resolve(template)
		return nil, err
	}, nil)
	return resolved, err
}

func (c *cloud) resolve(template Template) (Template, error) {
	name, aliased := strings.CutPrefix(template.Image, aliasPrefix)
	if !aliased {
		return template, nil
	}
	if template.Image = c.aliases[name]; template.Image == "" {
		return template, sdk.FieldErrorf("image", "there is no alias %q; set it with the plugin's alias command", name)
	}
	return template, nil
}
