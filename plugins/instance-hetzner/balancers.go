package hetzner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/samber/lo"
)

// balancers is the project's load balancers. One read of them all serves every group that is waiting on any.
type balancers struct {
	api     *api
	actions *actions
	poll    *shared[[]*hcloud.LoadBalancer]
	turns   sync.Map // ID -> turn
	// drainedAt holds when each server that has left its load balancers may go.
	drainedAt *expiring[int64, time.Time]
}

func newBalancers(api *api, actions *actions) *balancers {
	return &balancers{
		api: api, actions: actions, drainedAt: newExpiring[int64, time.Time](2 * maxDrainTimeout),
		poll: newShared(api.polls, func(ctx context.Context) ([]*hcloud.LoadBalancer, error) {
			all, err := everyPage(func(page hcloud.ListOpts) ([]*hcloud.LoadBalancer, *hcloud.Response, error) {
				return api.LoadBalancer.List(withPriority(ctx, ordinary), hcloud.LoadBalancerListOpts{ListOpts: page, Sort: byID})
			}, func(balancer *hcloud.LoadBalancer) int64 { return balancer.ID })
			return all, classify(err, "listing load balancers")
		}),
	}
}

// named returns the load balancers as they are now, with nil for a name that none has.
func (b *balancers) named(ctx context.Context, names []string) ([]*hcloud.LoadBalancer, error) {
	all, err := b.poll.after(ctx, time.Now())
	return lo.Map(names, func(name string, _ int) *hcloud.LoadBalancer {
		withID, _ := lo.Find(all, func(balancer *hcloud.LoadBalancer) bool { return formatID(balancer.ID) == name })
		return lo.FindOrElse(all, withID, func(balancer *hcloud.LoadBalancer) bool { return withID == nil && balancer.Name == name })
	}), err
}

// change runs one action at a time on a load balancer, since each locks it.
func (b *balancers) change(ctx context.Context, balancer *hcloud.LoadBalancer, start func() (*hcloud.Action, *hcloud.Response, error)) error {
	its, _ := b.turns.LoadOrStore(balancer.ID, newTurn())
	return its.(turn).take(ctx, func() error { return b.actions.run(ctx, start) })
}

func (b *balancers) add(ctx context.Context, balancer *hcloud.LoadBalancer, id int64, private bool) error {
	err := b.change(ctx, balancer, func() (*hcloud.Action, *hcloud.Response, error) {
		return b.api.LoadBalancer.AddServerTarget(ctx, balancer, hcloud.LoadBalancerAddServerTargetOpts{Server: &hcloud.Server{ID: id}, UsePrivateIP: &private})
	})
	// The next read shows what became of a server that was there already, or is gone.
	if hasCode(err, hcloud.ErrorCodeTargetAlreadyDefined) {
		return nil
	}
	return unlessAbsent(err, "adding server %d to load balancer %s", id, balancer.Name)
}

func (b *balancers) remove(ctx context.Context, balancer *hcloud.LoadBalancer, id int64) error {
	err := b.change(ctx, balancer, func() (*hcloud.Action, *hcloud.Response, error) {
		return b.api.LoadBalancer.RemoveServerTarget(ctx, balancer, &hcloud.Server{ID: id})
	})
	if hasCode(err, codeNoSuchTarget) {
		return nil
	}
	return unlessAbsent(err, "removing server %d from load balancer %s", id, balancer.Name)
}

// targetOf returns a server's entry among targets, if it has one.
func targetOf(targets []hcloud.LoadBalancerTarget, id int64) (hcloud.LoadBalancerTarget, bool) {
	return lo.Find(targets, func(target hcloud.LoadBalancerTarget) bool {
		return target.Server != nil && target.Server.Server.ID == id
	})
}

// healthyPorts counts the services whose check the target passes.
func healthyPorts(target hcloud.LoadBalancerTarget) int {
	return lo.CountBy(target.HealthStatus, func(health hcloud.LoadBalancerTargetHealthStatus) bool {
		return health.Status == hcloud.LoadBalancerTargetHealthStatusStatusHealthy
	})
}

// selectorOf returns the label selector by which a load balancer targets a server, if any does.
func selectorOf(balancer *hcloud.LoadBalancer, id int64) string {
	i := slices.IndexFunc(balancer.Targets, func(target hcloud.LoadBalancerTarget) bool {
		_, selected := targetOf(target.Targets, id)
		return selected && target.LabelSelector != nil
	})
	if i < 0 {
		return ""
	}
	return balancer.Targets[i].LabelSelector.Selector
}
