package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/pause"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/core/internal/plan/order"
)

// failedStepRetry is the pause after a step that could not be committed. A fresh supervisor then takes
// over, and rebuilds from the ledger and a list as it would after a failover.
const failedStepRetry = 5 * time.Second

// supervisor keeps one group.
type supervisor struct {
	manager *Manager
	tag     string
	ctx     context.Context
	cancel  context.CancelFunc
	woken   chan struct{}
	probes  *probes

	// These belong to the goroutine in run.
	writer     *ledger.Writer
	executor   *executor
	autoscaler autoscaler
	subscribed []string
	awaited    []string
	secrets    *secrets
	surveyed   bool
	// held is the name that it publishes under, if any, and whole says that the next instances must be all of them.
	held  string
	whole bool

	// planning guards the planner, which previews and hooks read between its steps.
	planning sync.Mutex
	planner  *plan.Group

	mu sync.Mutex
	// inbox holds the changes other than those that the ledger, the inventories and the probes keep.
	inbox  plan.Changes
	report report
}

func newSupervisor(m *Manager, tag string) *supervisor {
	s := &supervisor{manager: m, tag: tag, woken: make(chan struct{}, 1), writer: m.Ledger.Writer(tag), planner: m.newPlanner()}
	s.ctx, s.cancel = context.WithCancel(m.Term.Context())
	s.probes = newProbes(s.ctx, m.Prober, s.wake)
	s.executor = newExecutor(s.ctx, m, tag, s.probes, s.deliver)
	s.autoscaler = autoscaler{commands: m.Commands, current: s.load, decided: func(demand plan.Demand) {
		s.deliver(func(inbox *plan.Changes) { inbox.Demand = &demand })
	}}
	return s
}

func (s *supervisor) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// deliver puts something in the inbox.
func (s *supervisor) deliver(put func(inbox *plan.Changes)) {
	s.mu.Lock()
	put(&s.inbox)
	s.mu.Unlock()
	s.wake()
}

// load tells the autoscaler what carries the group's load, if that is known and its size may change.
func (s *supervisor) load() (size, healthy int, ok bool) {
	status := s.lastReport().status
	group := s.manager.Ledger.Tagged(s.tag)
	return status.Desired, status.Healthy, group != nil && !group.Frozen() && !status.ObservedAt.IsZero() && status.Phase != fleet.Unknown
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
		group := s.manager.Ledger.Tagged(s.tag)
		if s.ctx.Err() != nil || group == nil || s.manager.Ledger.HandedOff() {
			return
		}
		wakeAt, err := s.step()
		switch {
		case err != nil:
			s.publish(describe.Unobserved(group, cause.Cause{Code: cause.Quoted, Detail: err.Error()}), false, false)
			s.manager.standings.post(s.tag, order.Standing{})
			pause.For(s.ctx, failedStepRetry)
			return
		case wakeAt.IsZero():
			timer.Stop()
		default:
			timer.Reset(time.Until(wakeAt))
		}
	}
}

func (s *supervisor) stop() {
	s.cancel()
	s.subscribe(nil)
	s.manager.standings.follow(s, nil)
	s.manager.standings.post(s.tag, order.Standing{})
	s.autoscaler.stop()
	s.probes.close()
	s.executor.wait()
	group := s.manager.Ledger.Tagged(s.tag)
	s.vacate(s.held, group == nil || group.Name != s.held)
	s.manager.dismiss(s.tag)
}

// step gathers, plans, commits, executes and publishes once, and returns when to do so again.
func (s *supervisor) step() (wakeAt time.Time, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			s.manager.Log.Error("a step panicked", "group", cmp.Or(s.held, s.tag), "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("the supervisor has hit a fault in Remuda, which the core's log shows: %v", fault)
		}
	}()
	var ready plan.Ready
	var group *fleet.Group
	err = s.writer.Write(func(edited *fleet.Snapshot, notes *fleet.Notes) fleet.Mutation {
		group = s.manager.Ledger.Tagged(s.tag)
		changes := s.gather(group, edited)
		s.planning.Lock()
		defer s.planning.Unlock()
		ready = s.planner.Step(time.Now(), changes)
		*notes = s.notesOn(group, ready)
		return ready.Writes
	}, func() {
		if group = s.manager.Ledger.Tagged(s.tag); s.manager.Audit && group != nil {
			s.audit(group.Name)
		}
	})
	if errors.Is(err, fleet.ErrNotFound) {
		return time.Now(), nil // it has just been removed
	}
	if err != nil {
		return time.Time{}, err
	}

	if len(ready.Events) > 0 {
		s.manager.Reporter.Record(ready.Events...)
	}
	if group == nil {
		return time.Now(), nil
	}
	s.executor.execute(ready.Effects, group, s.instances, s.secrets.Scrubber)
	s.publishStep(ready)
	s.manager.standings.post(s.tag, ready.Standing)
	s.autoscaler.follow(s.ctx, group, s.secrets.Scrubber)
	return ready.WakeAt, nil
}

// gather empties the inbox.
func (s *supervisor) gather(group *fleet.Group, edited *fleet.Snapshot) plan.Changes {
	if s.secrets == nil || !slices.Equal(s.secrets.revisions, group.Revisions) {
		s.secrets = newSecrets(s.manager.Sources, group)
	}
	s.subscribe(group.Providers())
	// Results come first, so that no report is older than a call that the planner knows to have ended.
	s.mu.Lock()
	changes := s.inbox
	s.inbox = plan.Changes{}
	s.mu.Unlock()
	changes.Stored, changes.Reports, changes.Others = edited, map[string]fleet.Report{}, s.others(group)
	s.probes.gather(&changes, s.secrets.Scrubber)
	for _, name := range s.subscribed {
		if v := s.manager.inventories[name]; v != nil {
			changes.Reports[name] = v.Changes(s.tag)
		}
	}
	if group.Provisional {
		changes.Lookalike = s.manager.lookalike(group)
	}
	return changes
}

// subscribe has the supervisor told of just these providers. When they change, each reports afresh, since
// another may now speak for a scope that two of them see.
func (s *supervisor) subscribe(providers []string) {
	if slices.Equal(providers, s.subscribed) {
		return
	}
	for name, v := range s.manager.inventories {
		if slices.Contains(providers, name) {
			v.Subscribe(s.tag, s.wake)
		} else {
			v.Subscribe(s.tag, nil)
		}
	}
	s.subscribed = providers
}

func (s *supervisor) audit(name string) {
	s.planning.Lock()
	defer s.planning.Unlock()
	if err := s.planner.Audit(s.manager.Ledger.Snapshot(name)); err != nil {
		s.manager.Log.Error("the planner's state has drifted", "group", name, "error", err)
	}
}

func (s *supervisor) instances() []fleet.InstanceStatus {
	s.planning.Lock()
	defer s.planning.Unlock()
	return s.planner.Instances()
}
