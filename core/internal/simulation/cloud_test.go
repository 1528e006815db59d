package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/sdk/instance"
)

// cloudLink is one process's instance plugin for one provider.
type cloudLink struct {
	*process
	provider *provider
}

func (l cloudLink) Info() instance.Info           { return l.provider.info }
func (l cloudLink) Abilities() instance.Abilities { return l.provider.abilities }
func (l cloudLink) Declared() instance.Abilities  { return l.provider.abilities }

func (l cloudLink) ValidateTemplate(context.Context, json.RawMessage, instance.Use) ([]pluginhost.Problem, error) {
	return nil, nil
}

func (l cloudLink) Create(ctx context.Context, request instance.Launch[json.RawMessage]) ([]instance.Instance, error) {
	var sent *launch
	l.locked(func() { sent = l.recordLaunch(l.provider, request) })
	if sent == nil {
		return nil, errTimeout
	}
	return mutate(ctx, l, "create in "+sent.group.name, func(call arrival) ([]instance.Instance, error) {
		return l.provider.create(request, sent, call)
	})
}

func (l cloudLink) Destroy(ctx context.Context, ids []string) error {
	return l.change(ctx, destroy, ids, l.provider.destroy)
}

func (l cloudLink) Drain(ctx context.Context, template json.RawMessage, ids []string) error {
	return l.changeEach(ctx, drain, ids, func(m *machine, call arrival) error {
		if !call.abandoned {
			m.detach(balancersOf(template))
		}
		return l.provider.drain(m)
	})
}

func (l cloudLink) Finish(ctx context.Context, template json.RawMessage, ids []string) error {
	return l.changeEach(ctx, finish, ids, func(m *machine, call arrival) error {
		if !call.abandoned {
			m.attach(balancersOf(template))
		}
		return l.provider.finish(m)
	})
}

func (l cloudLink) Tag(ctx context.Context, id string, tags map[string]string) error {
	return l.change(ctx, tag, []string{id}, func(m *machine) error { return l.provider.tag(m, tags) })
}

func (l cloudLink) Retire(ctx context.Context, _, group, member string) error {
	_, err := mutate(ctx, l, "retire "+member, func(call arrival) (struct{}, error) {
		if g := l.group(group); g == nil {
			l.violate("G1", "%s is retired from %s, which the cloud has never known", member, group)
		} else if !call.abandoned {
			g.retirements = append(g.retirements, retirement{l.now(), member})
		}
		return struct{}{}, nil
	})
	return err
}

func (l cloudLink) change(ctx context.Context, verb verb, ids []string, effect func(*machine) error) error {
	return l.changeEach(ctx, verb, ids, func(m *machine, _ arrival) error { return effect(m) })
}

func (l cloudLink) changeEach(ctx context.Context, verb verb, ids []string, effect func(*machine, arrival) error) error {
	return l.changeAll(ctx, verb, ids, func(machines []*machine, call arrival) (err error) {
		for _, m := range machines {
			err = cmp.Or(effect(m, call), err)
		}
		return err
	})
}

func (l cloudLink) changeAll(ctx context.Context, verb verb, ids []string, effect func([]*machine, arrival) error) error {
	var machines []*machine
	l.locked(func() {
		for _, id := range ids {
			if m := l.machines[id]; m == nil || m.provider != l.provider {
				l.violate("G1", "%s is asked to %s %s, which it never had", l.provider.name, verb, id)
			} else {
				machines = append(machines, m)
			}
		}
		l.recordStep(verb, machines)
	})
	_, err := mutate(ctx, l, string(verb)+" "+ids[0], func(call arrival) (struct{}, error) {
		return struct{}{}, effect(lo.Map(machines, func(m *machine, _ int) *machine { return m.latest() }), call)
	})
	if err == nil {
		l.locked(func() { l.recordSuccess(verb, machines) })
	}
	return err
}

// probe stands in for every health check, and every other. A frozen process's probes wait for it.
func (p *process) probe(ctx context.Context, target health.Target) error {
	began := p.now()
	p.locked(func() {
		// No machine is probed from the drain before its reboot until that is over.
		if m := p.machines[target.Ref.ID]; m != nil && p.election.holder == p && len(m.reboots) > 0 && m.reboots[len(m.reboots)-1] < began {
			m.rebootOver = true
		}
	})
	if err := p.travel(ctx, target.Ref.ID+target.Check.HTTP); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m, now := p.machines[target.Ref.ID], p.now(); {
	case m != nil && target.Check.HTTP != "":
		return m.answer(fleet.Role(target.Check.HTTP[1:]), p, began, m.stateAt(now) == instance.Running && !p.blackouts.cover(now))
	case p.blackouts.cover(now):
		return errors.New("no route to host")
	case m == nil || m.stateAt(now) != instance.Running || m.sick.cover(now):
		return errors.New("connection refused")
	default:
		m.passedIn = p.term
		return nil
	}
}

func (p *process) stagger(target health.Target, interval time.Duration) time.Duration {
	return newDice(p.seed, target.Ref.ID+target.Check.HTTP).upTo(interval)
}
