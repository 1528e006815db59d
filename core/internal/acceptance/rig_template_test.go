package acceptance

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/e2e/harness"
	mock "github.com/remuda/remuda/plugins/instance-mock"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

// missingBalancer is one that no cloud has.
const missingBalancer = "missing"

func (c *cloud) point(alias, image string) { c.locked(func() { c.aliases[alias] = image }) }

func (p *provider) HasAlias(_ context.Context, template json.RawMessage) (bool, error) {
	return lo.Must(schema.Decode[mock.Template](template)).HasAlias(), nil
}

func (p *provider) Resolve(ctx context.Context, data json.RawMessage) (json.RawMessage, error) {
	template := lo.Must(schema.Decode[mock.Template](data))
	if _, err := p.call(ctx, "Resolve", func() ([]instance.Instance, error) {
		if p.aliases[template.Image] == "" {
			return nil, sdk.FieldErrorf("image", "%s names nothing", template.Image)
		}
		template.Image = p.aliases[template.Image]
		return nil, nil
	}); err != nil {
		return nil, err
	}
	return schema.Amend(data, template)
}

func balancersOf(template json.RawMessage) []string {
	return lo.Must(schema.Decode[mock.Template](template)).Balancers
}

func (p *provider) Reconfigure(ctx context.Context, from, to json.RawMessage, ids []string) error {
	removed, added := lo.Difference(balancersOf(from), balancersOf(to))
	_, err := p.call(ctx, "Reconfigure", func() (_ []instance.Instance, busy error) {
		if len(ids) > p.settings.MaxBatch || slices.Contains(added, missingBalancer) {
			return nil, sdk.Errorf(sdk.Invalid, "%d instances cannot join %s", len(ids), added)
		}
		for _, id := range ids {
			m := p.byID[id]
			if p.attach(m, added); slices.ContainsFunc(added, func(name string) bool { return time.Since(m.balancers[name]) < p.faults.reconfigureTime }) {
				busy = sdk.Errorf(sdk.Busy, "%s is being attached", id)
			} else {
				p.detach(m, removed)
			}
		}
		return nil, busy
	})
	return err
}

// attach and detach need the lock.
func (c *cloud) attach(m *machine, balancers []string) {
	for _, name := range balancers {
		if m.balancers[name].IsZero() {
			m.balancers[name] = time.Now()
			c.record(harness.Entry{Op: "attach", ID: m.now().ID})
		}
	}
}

func (c *cloud) detach(m *machine, balancers []string) {
	for _, name := range balancers {
		if delete(m.balancers, name); len(m.balancers) == 0 {
			c.record(harness.Entry{Op: "unbalanced", ID: m.now().ID})
		}
	}
}

// balancers returns those that an instance is in, joined by plus signs.
func (c *cloud) balancers(id string) (names string) {
	c.locked(func() { names = strings.Join(slices.Sorted(maps.Keys(c.byID[id].balancers)), "+") })
	return names
}

// balanced counts the live instances by their load balancers.
func (g group) balanced() map[string]int {
	return g.countBy(func(m harness.Machine) string { return g.cloud.balancers(m.ID) })
}
