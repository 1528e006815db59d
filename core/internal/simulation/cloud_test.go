package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/pluginhost"
	"github.com/remuda/remuda/sdk/instance"
	"github.com/remuda/remuda/sdk/schema"
)

// cloudLink is one process's instance plugin for one provider.
type cloudLink struct {
	*process
	provider *provider
}

func (l cloudLink) Info() instance.Info           { return l.provider.info }
func (l cloudLink) Abilities() instance.Abilities { return l.provider.abilities }
func (l cloudLink) Schema() schema.Plugin         { return schema.Plugin{} }

func (l cloudLink) ValidateTemplate(context.Context, json.RawMessage, instance.Use) ([]pluginhost.Problem, error) {
	return nil, nil
}

func (l cloudLink) List(ctx context.Context, filter instance.Filter) (listed []instance.Instance, err error) {
	p := l.provider
	if err := l.awaitThaw(ctx); err != nil {
		return nil, err
	}
	asOf := l.now() - p.info.ListLag
	l.locked(func() { listed, err = p.list(filter) })
	if err := l.travel(ctx, p.name); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		if _, failing := l.listFailedAt[p]; !failing {
			l.listFailedAt[p] = l.now()
		}
		return listed, err
	}
	delete(l.listFailedAt, p)
	for _, m := range p.own {
		if l.election.holder == l.process && m.createdAt <= asOf {
			m.listedAt = min(m.listedAt, l.now())
		}
	}
	return listed, nil
}

func (l cloudLink) Watch(ctx context.Context, filter instance.Filter, emit func([]instance.Instance)) error {
	type condition struct {
		state    instance.State
		impaired bool
	}
	p, told := l.provider, map[*machine]condition{}
	for first := true; ; first = false {
		if err := l.awaitThaw(ctx); err != nil {
			return err
		}
		l.mu.Lock()
		var news []instance.Instance
		asOf, failing, changed := l.now()-p.info.ListLag, l.now() < p.watchFailsUntil, p.changed.wait()
		for _, m := range p.own {
			if m.hidden || m.createdAt > asOf || told[m].state == instance.Gone {
				continue
			}
			report := m.reportAt(asOf)
			now := condition{report.State, report.Impaired}
			if !first && now != told[m] && filter.Matches(report) {
				news = append(news, report)
			}
			told[m] = now
		}
		l.mu.Unlock()
		if failing {
			return errors.New("the watch broke off")
		}
		if first || len(news) > 0 {
			emit(news)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (l cloudLink) Create(ctx context.Context, launch instance.Launch[json.RawMessage]) ([]instance.Instance, error) {
	return mutate(ctx, l, "create in "+launch.Tags[instance.TagGroup], func(call arrival) ([]instance.Instance, error) {
		return l.provider.create(launch, call)
	})
}

func (l cloudLink) Destroy(ctx context.Context, ids []string) error {
	return l.change(ctx, "destroy", ids, l.provider.destroy)
}

func (l cloudLink) Drain(ctx context.Context, _ json.RawMessage, ids []string) error {
	return l.change(ctx, "drain", ids, l.provider.drain)
}

func (l cloudLink) Finish(ctx context.Context, _ json.RawMessage, ids []string) error {
	err := l.change(ctx, "finish", ids, l.provider.finish)
	if err == nil {
		l.locked(func() {
			for _, id := range ids {
				if m := l.machine(id); m != nil {
					m.finishedAt, m.finishedIn = l.now(), l.term
				}
			}
		})
	}
	return err
}

func (l cloudLink) Retire(ctx context.Context, _, group, member string) error {
	_, err := mutate(ctx, l, "retire "+member, func(call arrival) (struct{}, error) {
		l.checkRetirement(group, member, call)
		return struct{}{}, nil
	})
	return err
}

func (l cloudLink) change(ctx context.Context, verb string, ids []string, effect func(*machine) error) error {
	_, err := mutate(ctx, l, verb+" "+ids[0], func(arrival) (_ struct{}, err error) {
		for _, id := range ids {
			if m := l.machine(id); m == nil || m.provider != l.provider || m.group == "" {
				l.violate("G1", "%s is asked to %s %s, which is no instance of a group there", l.provider.name, verb, id)
			} else {
				err = errors.Join(err, effect(m))
			}
		}
		return struct{}{}, err
	})
	return err
}

// probe stands in for every health check. A frozen process's probes wait for it.
func (p *process) probe(ctx context.Context, target health.Target) error {
	if err := p.travel(ctx, target.Ref.ID); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m, now := p.machine(target.Ref.ID), p.now(); {
	case p.blackouts.cover(now):
		return errors.New("no route to host")
	case m == nil || m.stateAt(now) != instance.Running || m.sick.cover(now):
		return errors.New("connection refused")
	}
	return nil
}

func (p *process) stagger(target health.Target, interval time.Duration) time.Duration {
	return newDice(p.seed, target.Ref.ID).upTo(interval)
}
