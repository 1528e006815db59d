package hetzner

import (
	"context"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Finish makes servers targets of the template's load balancers, and is Busy until they pass all their checks.
func (p *provider) Finish(ctx context.Context, t Template, ids []string) error {
	if len(t.LoadBalancers) == 0 {
		return nil
	}
	servers := parseIDs(ids)
	for _, id := range servers {
		p.balancers.drainedAt.forget(id)
	}
	balancers, err := p.balancers.named(ctx, t.LoadBalancers)
	if err != nil {
		return err
	}
	return gravest(inParallel(balancers, func(i int, balancer *hcloud.LoadBalancer) error {
		return p.join(ctx, t, i, balancer, servers)
	})...)
}

func (p *provider) join(ctx context.Context, t Template, index int, balancer *hcloud.LoadBalancer, ids []int64) error {
	field := element("load_balancers", index)
	if balancer == nil {
		return sdk.FieldErrorf(field, "the project has no load balancer %q", t.LoadBalancers[index])
	}
	var waiting error
	for _, id := range ids {
		if selector := selectorOf(balancer, id); selector != "" {
			return sdk.FieldErrorf(field, "load balancer %s also targets server %d by the selector %q, so it could not be drained; remove that target",
				balancer.Name, id, selector)
		}
		target, joined := targetOf(balancer.Targets, id)
		if !joined {
			if err := p.addTarget(ctx, t, balancer, id); err != nil {
				return err
			}
		}
		if !joined || healthyPorts(target) < len(balancer.Services) {
			waiting = sdk.Errorf(sdk.Busy, "waiting for server %d to pass the health checks of load balancer %s", id, balancer.Name)
		}
	}
	return waiting
}

// addTarget has a load balancer reach a server privately if they share a network.
func (p *provider) addTarget(ctx context.Context, t Template, balancer *hcloud.LoadBalancer, id int64) error {
	networks, err := p.catalog.networks.all(ctx, "networks", t.Networks)
	if err != nil {
		return err
	}
	private := slices.ContainsFunc(networks, func(network *hcloud.Network) bool { return balancer.PrivateNetFor(network) != nil })
	return p.balancers.add(ctx, balancer, id, private)
}

// Drain takes servers out of the template's load balancers. Hetzner does not say when their connections have
// ended, so it is then Busy for drain_timeout. A plugin that does not know when they left waits all of that again.
func (p *provider) Drain(ctx context.Context, t Template, ids []string) error {
	if len(t.LoadBalancers) == 0 {
		return nil
	}
	servers := parseIDs(ids)
	if id, waiting := lo.Find(servers, p.draining); waiting && lo.EveryBy(servers, p.hasLeft) {
		return stillDraining(id)
	}
	balancers, err := p.balancers.named(ctx, t.LoadBalancers)
	if err != nil {
		return err
	}
	return gravest(inParallel(servers, func(_ int, id int64) error {
		if err := p.leave(ctx, lo.Compact(balancers), id, t.DrainTimeout); err != nil || !p.draining(id) {
			return err
		}
		return stillDraining(id)
	})...)
}

func (p *provider) leave(ctx context.Context, balancers []*hcloud.LoadBalancer, id int64, timeout time.Duration) error {
	serving := false
	for _, balancer := range balancers {
		if target, joined := targetOf(balancer.Targets, id); joined {
			p.balancers.drainedAt.forget(id)
			if err := p.balancers.remove(ctx, balancer, id); err != nil {
				return err
			}
			serving = serving || healthyPorts(target) > 0
		}
	}
	if p.hasLeft(id) {
		return nil
	}
	if !serving && timeout > 0 {
		server, err := p.api.server(ctx, formatID(id))
		if err != nil {
			return err
		}
		if server == nil || stateOf(server.Status) != instance.Running {
			timeout = 0 // it has no connections
		}
	}
	p.balancers.drainedAt.put(id, time.Now().Add(timeout))
	return nil
}

func (p *provider) hasLeft(id int64) bool {
	_, timed := p.balancers.drainedAt.get(id)
	return timed
}

func (p *provider) draining(id int64) bool {
	drainedAt, _ := p.balancers.drainedAt.get(id)
	return time.Now().Before(drainedAt)
}

func stillDraining(id int64) error {
	return sdk.Errorf(sdk.Busy, "giving the connections of server %d drain_timeout to end", id)
}
