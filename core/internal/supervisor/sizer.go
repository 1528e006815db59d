package supervisor

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/autoscale"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
)

// sizer runs a group's autoscaling beside its passes, and puts each new size in the ledger.
type sizer struct {
	*supervisor
	policy  *fleet.Autoscale
	halt    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	decision autoscale.Decision
}

// follow starts, restarts or ends the autoscaling, as the group now asks.
func (z *sizer) follow(group *fleet.Group, scrubber *fleet.Scrubber) {
	policy := group.Policy.Autoscale
	if group.Life != fleet.Active || group.Provisional || len(group.Scopes) == 0 {
		policy = nil
	}
	if reflect.DeepEqual(policy, z.policy) {
		return
	}
	z.stop()
	if z.policy = policy; policy == nil {
		return
	}
	var ctx context.Context
	ctx, z.halt = context.WithCancel(z.ctx)
	z.running.Go(func() {
		autoscale.Run(ctx, autoscale.Options{
			Group: z.name, Policy: *policy, Commands: z.crew.Commands, Current: z.current,
			Decided: func(decision autoscale.Decision) { z.decided(policy, decision, scrubber) },
		})
	})
}

func (z *sizer) stop() {
	if z.halt != nil {
		z.halt()
		z.running.Wait()
	}
	z.remember(autoscale.Decision{})
}

func (z *sizer) current() (size, healthy int, ok bool) {
	group, status := z.crew.Ledger.Group(z.name), z.lastReport().status
	return group.Size, status.Healthy, !group.Paused && group.Hold == "" && !status.ObservedAt.IsZero() && status.Phase != fleet.Unknown
}

func (z *sizer) decided(policy *fleet.Autoscale, decision autoscale.Decision, scrubber *fleet.Scrubber) {
	defer z.wake()
	for i, warning := range decision.Warnings {
		decision.Warnings[i] = scrubber.Scrub(warning)
	}
	old, next, err := z.crew.Ledger.Edit(z.name, func(old *fleet.Group) (*fleet.Group, error) {
		if !reflect.DeepEqual(old.Policy.Autoscale, policy) {
			return old, nil
		}
		return plan.Resize(old, decision.Size), nil
	})
	if err != nil {
		return
	}
	z.remember(decision)
	if next != old {
		z.crew.Reporter.Record(fleet.Event{
			Time: time.Now(), Level: fleet.Info, Type: "autoscale", Group: z.name,
			Message: fmt.Sprintf("the size goes from %d to %d: %s", old.Size, next.Size, decision.Reason),
		})
	}
}

func (z *sizer) remember(decision autoscale.Decision) {
	z.mu.Lock()
	defer z.mu.Unlock()
	z.decision = decision
}

// explain adds why the size is what it is.
func (z *sizer) explain(status fleet.GroupStatus) fleet.GroupStatus {
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.policy != nil {
		status.SizeReason, status.Warnings = z.decision.Reason, slices.Concat(status.Warnings, z.decision.Warnings)
	}
	return status
}
