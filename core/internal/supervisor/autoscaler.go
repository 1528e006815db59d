package supervisor

import (
	"context"
	"reflect"
	"sync"

	"github.com/remuda/remuda/core/internal/autoscale"
	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
)

// autoscaler reads a group's metrics beside its steps. What they ask for is one more observation.
type autoscaler struct {
	commands command.Runner
	current  func() (size, healthy int, ok bool)
	decided  func(plan.Demand)

	name    string
	policy  *fleet.Autoscale
	halt    context.CancelFunc
	running sync.WaitGroup
}

// follow starts, restarts or ends the autoscaling, as the group now asks.
func (a *autoscaler) follow(ctx context.Context, group *fleet.Group, scrubber *fleet.Scrubber) {
	policy := group.Policy.Autoscale
	if group.Life != fleet.Active || group.Provisional || len(group.Scopes) == 0 {
		policy = nil
	}
	if reflect.DeepEqual(policy, a.policy) && a.name == group.Name {
		return
	}
	a.stop()
	if a.name, a.policy = group.Name, policy; policy == nil {
		return
	}
	ctx, a.halt = context.WithCancel(ctx)
	a.running.Go(func() {
		autoscale.Run(ctx, autoscale.Options{
			Group: group.Name, Policy: *policy, Commands: a.commands, Current: a.current,
			Decided: func(decision autoscale.Decision) {
				for i, warning := range decision.Warnings {
					decision.Warnings[i] = scrubber.Scrub(warning)
				}
				a.decided(plan.Demand{Policy: policy, Size: decision.Size, Reason: decision.Reason, Warnings: decision.Warnings})
			},
		})
	})
}

func (a *autoscaler) stop() {
	if a.halt != nil {
		a.halt()
		a.running.Wait()
	}
}
