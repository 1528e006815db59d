package supervisor

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk"
)

// Bounds on what is in flight. A group's share is well below a provider's, so that one whose calls hang
// starves no other.
const (
	maxGroupCalls    = 8
	maxGroupHooks    = 16
	maxProviderCalls = 128
)

var (
	errPanicked  = errors.New("it has hit a fault in Remuda, which the core's log shows")
	errPaused    = errors.New("the group is paused")
	errWithdrawn = errors.New("it has been changed, or is no longer needed")
)

// executor carries out a group's effects. The slow ones run beside its steps, and end in a result.
type executor struct {
	ctx     context.Context
	manager *Manager
	tag     string
	// group is as of the latest step.
	group   atomic.Pointer[fleet.Group]
	probes  *probes
	deliver func(put func(inbox *plan.Changes))
	backlog backlog

	callSlots map[string]chan struct{} // by provider
	hookSlots chan struct{}
	running   sync.WaitGroup

	mu      sync.Mutex
	cancels map[effect.Key]context.CancelCauseFunc
}

func newExecutor(ctx context.Context, m *Manager, tag string, probes *probes, deliver func(func(*plan.Changes))) *executor {
	x := &executor{
		ctx: ctx, manager: m, tag: tag, probes: probes, deliver: deliver,
		callSlots: map[string]chan struct{}{}, hookSlots: make(chan struct{}, maxGroupHooks), cancels: map[effect.Key]context.CancelCauseFunc{},
	}
	x.backlog.deliver = x.report
	return x
}

func (x *executor) report(results ...effect.Result) {
	x.deliver(func(inbox *plan.Changes) { inbox.Results = append(inbox.Results, results...) })
}

func (x *executor) name() string { return x.group.Load().Name }

func (x *executor) wait() { x.running.Wait() }

// execute starts the effects of a step that has been committed.
func (x *executor) execute(effects []effect.Effect, group *fleet.Group, instances func() []fleet.InstanceStatus, scrubber *fleet.Scrubber) {
	if last := x.group.Swap(group); last != nil && last.Name != group.Name {
		x.probes.each(func(_ fleet.Role, set *health.Set) { set.Rename(group.Name) })
	}
	peers := func() []fleet.InstanceStatus { return nil }
	if group.Policy.Kind == fleet.Quorum {
		peers = sync.OnceValue(instances)
	}
	targets := map[fleet.Role][]health.Target{}
	for _, e := range effects {
		switch e := e.(type) {
		case effect.Create:
			x.start(e.Key, scrubber, x.caller(e.Call).create(e))
		case effect.Batch:
			x.start(e.Key, scrubber, x.caller(e.Call).batch(e))
		case effect.Tag:
			x.start(e.Key, scrubber, x.caller(e.Call).tag(e))
		case effect.Retire:
			x.start(e.Key, scrubber, x.caller(e.Call).retire(e, x.manager.Cluster, x.tag))
		case effect.SaveConsole:
			x.start(e.Key, scrubber, x.saveConsole(e, group, scrubber))
		case effect.Hooks:
			x.backlog.add()
			x.startThen(e.Key, scrubber, x.runHooks(e, peers, scrubber), x.backlog.finish)
		case effect.Cancel:
			x.forget(e.Key)
		case effect.Relist:
			x.manager.inventories[e.Provider].Refresh(e.Since)
		case effect.Probe:
			of := e.Instance
			targets[e.Role] = append(targets[e.Role], health.Target{Ref: of.Ref, Group: x.name(), Member: of.Member, Address: of.Address, Port: of.Port, Check: e.Check})
		case effect.Recheck:
			x.probes.recheck(e.Since, e.Only...)
		case effect.Read:
			x.running.Go(func() {
				reading := x.read(e, scrubber)
				x.deliver(func(inbox *plan.Changes) { inbox.Readings = append(inbox.Readings, reading) })
			})
		case effect.StepDown:
			x.manager.Reporter.StepDown()
		}
	}
	x.probes.track(targets)
}

// try is one try at a slow effect. It puts what it has achieved in the result, even beside an error.
type try func(context.Context, *effect.Result) error

func (x *executor) start(key effect.Key, scrubber *fleet.Scrubber, run try) {
	x.startThen(key, scrubber, run, func(result effect.Result) { x.report(result) })
}

func (x *executor) startThen(key effect.Key, scrubber *fleet.Scrubber, run try, then func(effect.Result)) {
	ctx, cancel := context.WithCancelCause(x.ctx)
	x.mu.Lock()
	x.cancels[key] = cancel
	x.mu.Unlock()
	x.running.Go(func() {
		result := effect.Result{Key: key}
		if err := x.attempt(ctx, run, &result); err != nil {
			result.Failure = &fleet.Failure{Class: sdk.ClassOf(err), Message: scrubber.Scrub(err.Error())}
			x.manager.Log.Debug("an effect failed", "group", x.name(), "intent", key.Intent, "action", key.Action, "error", result.Failure.Message)
		}
		result.EndedAt = time.Now()
		x.forget(key)
		then(result)
	})
}

// attempt turns a panic into a failure of no class, which leaves open whether a call took effect.
func (x *executor) attempt(ctx context.Context, run try, result *effect.Result) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			x.manager.Log.Error("an effect panicked", "group", x.name(), "panic", fault, "stack", string(debug.Stack()))
			err = errPanicked
		}
	}()
	return run(ctx, result)
}

func (x *executor) forget(key effect.Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if cancel := x.cancels[key]; cancel != nil {
		cancel(errWithdrawn)
		delete(x.cancels, key)
	}
}

func (x *executor) caller(call effect.Call) caller {
	if x.callSlots[call.Provider] == nil {
		x.callSlots[call.Provider] = make(chan struct{}, maxGroupCalls)
	}
	groupSlots := x.callSlots[call.Provider]
	return caller{
		provider: x.manager.inventories[call.Provider].Source.Provider,
		send: func(ctx context.Context, send func() error) error {
			return x.admitted(ctx, send, groupSlots, x.manager.calls[call.Provider])
		},
	}
}

// admitted waits for a place in each of the queues, and runs act if the core may still act.
// If it may not, the error is Throttled, because nothing was sent.
func (x *executor) admitted(ctx context.Context, act func() error, queues ...chan struct{}) error {
	for _, queue := range queues {
		select {
		case queue <- struct{}{}:
			defer func() { <-queue }()
		case <-ctx.Done():
		}
	}
	err := x.manager.Term.Check()
	switch group := x.manager.Ledger.Tagged(x.tag); {
	case err != nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case group == nil || group.Paused || x.manager.Ledger.HandedOff():
		err = errPaused
	default:
		return act()
	}
	return sdk.Errorf(sdk.Throttled, "not sent: %w", err)
}

// record files an event under the name that the group has by now.
func (x *executor) record(event fleet.Event) {
	if event.Group = x.name(); event.Group != x.tag {
		event.Tag = x.tag
	}
	x.manager.Reporter.Record(event)
}
