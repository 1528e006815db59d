package supervisor

import (
	"fmt"
	"iter"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
)

// report is the last status, and whether the instances were known when it was made.
type report struct {
	status   fleet.GroupStatus
	surveyed bool
}

func (s *supervisor) lastReport() report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report
}

// publishStep leaves the nodes as the last leader left them, until they have all been seen once.
func (s *supervisor) publishStep(ready plan.Ready) {
	s.surveyed = s.surveyed || ready.Surveyed
	s.publish(ready.Status, ready.Surveyed, s.surveyed)
}

// publish gives the instances before the status, so that whoever reads "steady" finds the nodes that make it so.
func (s *supervisor) publish(status fleet.GroupStatus, surveyed, withInstances bool) {
	if s.secrets != nil {
		status = s.secrets.clean(status)
	}
	status.FormerNames = s.manager.Ledger.FormerNames(s.tag)
	s.publishAs(status.Name, func() {
		if withInstances {
			s.publishInstances()
		}
		s.mu.Lock()
		s.report = report{status, surveyed}
		s.mu.Unlock()
		s.manager.Reporter.PublishGroup(status)
	})
}

func (s *supervisor) publishInstances() {
	s.planning.Lock()
	defer s.planning.Unlock()
	s.manager.Reporter.PublishInstances(s.held, s.secrets.cleanInstances(s.planner.InstanceChanges(s.whole)))
	if s.whole = false; !s.manager.Audit {
		return
	}
	// What a term publishes as it ends is dropped.
	if err := s.auditInstances(s.manager.Reporter.Instances(s.held)); err != nil && s.ctx.Err() == nil {
		s.manager.Log.Error("the published instances have drifted", "group", s.held, "error", err)
	}
}

// auditInstances checks what the changes have added up to against a description of every instance afresh.
func (s *supervisor) auditInstances(published iter.Seq[fleet.InstanceStatus]) error {
	missing := map[fleet.InstanceStatus]bool{}
	for _, want := range s.planner.Instances() {
		want.Detail, want.LaunchedAt = s.secrets.Scrub(want.Detail), want.LaunchedAt.UTC()
		missing[want] = true
	}
	var surplus []fleet.InstanceStatus
	for got := range published {
		if !missing[got] {
			surplus = append(surplus, got)
		}
		delete(missing, got)
	}
	if len(missing)+len(surplus) > 0 {
		return fmt.Errorf("%+v should be %+v", surplus, missing)
	}
	return nil
}
