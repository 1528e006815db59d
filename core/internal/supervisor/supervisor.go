package supervisor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan"
)

// failedPassRetry is the pause after a pass that could not be recorded.
const failedPassRetry = 5 * time.Second

// supervisor keeps one group.
type supervisor struct {
	crew   *Crew
	name   string
	ctx    context.Context
	cancel context.CancelFunc
	woken  chan struct{}
	probes *health.Set
	tasks  *tasks
	sizer  *sizer

	// These belong to the goroutine in run.
	subscribed []string
	secrets    secrets
	// recorded is the group as the last pass left it.
	recorded *fleet.Group

	mu     sync.Mutex
	memory plan.Memory
	report report
}

type report struct {
	status    fleet.GroupStatus
	instances func() []fleet.InstanceStatus
}

func newSupervisor(crew *Crew, name string) *supervisor {
	s := &supervisor{crew: crew, name: name, woken: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(crew.Term.Context())
	s.probes = crew.Prober.NewSet(s.ctx, s.wake)
	s.tasks, s.sizer = newTasks(s), &sizer{supervisor: s}
	return s
}

// wake asks for a pass. It carries no event: the pass looks at how things are.
func (s *supervisor) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s *supervisor) lastMemory() plan.Memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.memory
}

func (s *supervisor) lastReport() report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report
}

func (s *supervisor) run() {
	defer s.stop()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-s.woken:
		case <-timer.C:
		case <-s.ctx.Done():
		}
		group := s.crew.Ledger.Group(s.name)
		if s.ctx.Err() != nil || group.Life == fleet.Removed || s.crew.Ledger.HandedOff() || s.overtaken(group) {
			return
		}
		wakeAt, err := s.pass(group)
		switch {
		case errors.Is(err, ledger.ErrMoved):
			s.wake()
		case err != nil:
			s.publish(plan.Unobserved(group, err.Error()), nil)
			timer.Reset(failedPassRetry)
		case wakeAt.IsZero():
			timer.Stop()
		default:
			timer.Reset(time.Until(wakeAt))
		}
	}
}

// overtaken reports intents that were closed behind this supervisor's back, as an import or a release
// brings. A fresh supervisor then takes over, and waits for lists to show them as it would after a failover.
func (s *supervisor) overtaken(group *fleet.Group) bool {
	return s.recorded != nil && !group.LastClosed.Equal(s.recorded.LastClosed)
}

func (s *supervisor) stop() {
	s.cancel()
	s.subscribe(nil)
	s.sizer.stop()
	s.probes.Close()
	s.tasks.wait()
	if s.crew.Ledger.Group(s.name).Life == fleet.Removed {
		s.crew.Reporter.RemoveGroup(s.name)
	}
	s.crew.dismiss(s.name)
}

// pass observes, plans, records and acts once, and returns when to do so again.
func (s *supervisor) pass(group *fleet.Group) (wakeAt time.Time, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.crew.Log.Error("a pass panicked", "group", s.name, "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the supervisor has hit a fault in Remuda, which the core's log shows: %v", cause)
		}
	}()
	s.subscribe(group.Providers())
	s.secrets.update(s.crew, group)
	in := s.crew.Input(group)
	out := plan.Pass(in)
	if err := s.crew.Ledger.Swap(group, out.Group); err != nil {
		return time.Time{}, err
	}
	s.recorded = out.Group
	s.mu.Lock()
	s.memory = out.Memory
	s.mu.Unlock()

	s.tasks.start(out, s.secrets.Scrubber)
	s.observe(in, out)
	s.record(out.Events...)
	if out.Group.Life != fleet.Removed {
		s.publish(s.sizer.explain(out.Status), out.Instances)
	}
	s.sizer.follow(out.Group, s.secrets.Scrubber)
	if out.StepDown {
		s.crew.Reporter.StepDown()
	}
	return out.WakeAt, nil
}

// observe arranges for the observations that a pass asked for.
func (s *supervisor) observe(in plan.Input, out plan.Output) {
	for name, since := range out.Relist {
		s.crew.inventories[name].Refresh(since)
	}
	if out.Instances == nil {
		return
	}
	for name, view := range in.Views {
		if len(view.Lost) > 0 {
			s.crew.inventories[name].Acknowledge(s.name, len(view.Lost))
		}
	}
	targets := make([]health.Target, len(out.Checks))
	for i, check := range out.Checks {
		of := check.Instance
		targets[i] = health.Target{Ref: of.Ref, Group: s.name, Member: of.Member, Address: of.Address, Port: of.Port, Check: check.Health}
	}
	s.probes.Track(targets)
	if !out.Recheck.IsZero() {
		s.probes.Recheck(out.Recheck)
	}
}

// subscribe has the supervisor woken by just these providers.
func (s *supervisor) subscribe(providers []string) {
	for name, v := range s.crew.inventories {
		switch was, is := slices.Contains(s.subscribed, name), slices.Contains(providers, name); {
		case is && !was:
			v.Subscribe(s.name, s.wake)
		case was && !is:
			v.Subscribe(s.name, nil)
		}
	}
	s.subscribed = providers
}

func (s *supervisor) record(events ...fleet.Event) {
	for i := range events {
		events[i].Message = s.secrets.Scrub(events[i].Message)
	}
	if len(events) > 0 {
		s.crew.Reporter.Record(events...)
	}
}

func (s *supervisor) publish(status fleet.GroupStatus, instances func() []fleet.InstanceStatus) {
	status, instances = s.secrets.clean(status, instances)
	s.mu.Lock()
	s.report = report{status, instances}
	s.mu.Unlock()
	s.crew.Reporter.PublishGroup(status, instances)
}
