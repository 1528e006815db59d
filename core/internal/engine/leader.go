package engine

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/leadership"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/registry"
	"github.com/remuda/remuda/core/internal/supervisor"
)

// selfStepDownGap spaces out the step-downs of a core that wants its own instance replaced.
const selfStepDownGap = 30 * time.Second

// service is the engine's side of leadership.
type service struct {
	engine *Engine
	// validated is the ledger that Validate read for the Start that follows.
	validated *ledger.Ledger
	// steppedDownAt outlasts the term that it ended.
	mu            sync.Mutex
	steppedDownAt time.Time
}

// leader is the engine during one term.
type leader struct {
	*Engine
	*registry.Publisher
	service     *service
	term        leadership.Term
	ledger      *ledger.Ledger
	supervisors *supervisor.Manager
	running     sync.WaitGroup
	// inClear reports secrets in a shared ledger that is not encrypted.
	inClear atomic.Bool
}

// Validate makes sure that this core can read the ledger.
func (s *service) Validate(_ context.Context, term leadership.Term) (err error) {
	s.validated, err = s.engine.openLedger(term)
	s.engine.giveUpOn(err)
	return err
}

// Start takes the ledger over, and sets the supervisors to work.
func (s *service) Start(ctx context.Context, term leadership.Term) error {
	e := s.engine
	l := &leader{Engine: e, service: s, term: term, ledger: s.validated}
	s.validated = nil
	if err := l.encrypt(ctx); err != nil {
		return err
	}
	if e.watcher == nil && !l.ledger.HandedOff() {
		if err := l.takeOver(ctx); err != nil {
			return err
		}
	}
	l.Publisher = e.registry.Lead(ctx)
	l.supervisors = supervisor.Start(supervisor.Config{
		Cluster: e.parts.Wiring.Cluster, Commands: e.parts.Commands, Self: e.parts.Self,
		Term: term, Ledger: l.ledger, Sources: e.parts.Sources, Prober: e.parts.Prober, Reporter: reporter{l}, Log: e.log, Audit: e.parts.Audit,
	})
	l.publishUnsupervised()
	l.mirrorUnmanaged(ctx)
	l.reviewSecrets()
	l.running.Go(func() { e.notifier.Run(ctx, l.ledger) })
	e.record(fleet.Event{Type: "leader", Message: fmt.Sprintf("%s leads, in term %d", e.parts.Name, term.Number())})
	if e.watcher != nil {
		e.watcher.start(ctx, l)
	}
	e.relay.Report(nil)
	e.leader.Store(l)
	return nil
}

// Stop waits for the term's work to end.
func (s *service) Stop() {
	l := s.engine.leader.Swap(nil)
	l.supervisors.Wait()
	l.running.Wait()
	l.Publisher.Close()
}

// unsupervised returns the status of groups that are known but that nothing may act on.
func (l *leader) unsupervised() []fleet.GroupStatus {
	var statuses []fleet.GroupStatus
	for _, name := range l.registry.GroupNames() {
		if l.ledger.Group(name) != nil {
			continue
		}
		if status, err := l.registry.Group(name); err == nil {
			status.Phase, status.Reason, status.ReasonCode = fleet.Blocked, lostReason, cause.LedgerLost
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// publishUnsupervised tells the other cores about the groups that have no supervisor to speak for them.
func (l *leader) publishUnsupervised() {
	var names []string
	for _, group := range l.groups() {
		names = append(names, group.Name)
		if l.ledger.HandedOff() {
			status, _ := l.status(group)
			l.PublishGroup(status)
		}
	}
	for _, status := range l.unsupervised() {
		names = append(names, status.Name)
		l.PublishGroup(status)
	}
	l.Retain(names)
}

// groups returns the ledger's groups, less those that were removed.
func (l *leader) groups() []*fleet.Group {
	var groups []*fleet.Group
	for _, group := range l.ledger.Groups() {
		if group.Life != fleet.Removed {
			groups = append(groups, group)
		}
	}
	return groups
}

func (l *leader) group(name string) (*fleet.Group, error) {
	if group := l.ledger.Group(name); group != nil && group.Life != fleet.Removed {
		return group, nil
	}
	return nil, noSuchGroup(name)
}

func noSuchGroup(name string) error {
	return fleet.Refuse(fleet.ErrNotFound, "there is no group %q; `remuda status` lists them", name)
}

func (l *leader) status(group *fleet.Group) (status fleet.GroupStatus, surveyed bool) {
	status, surveyed = l.supervisors.Status(group)
	if l.ledger.HandedOff() {
		status.Phase, status.Reason, status.ObservedGeneration = fleet.Blocked, ledger.HandedOffReason, group.Generation
	}
	return status, surveyed
}

// pruneTombstones spares the groups of this core's file, which it would commit again if the ledger forgot them.
func (l *leader) pruneTombstones() {
	inFile := lo.SliceToMap(l.parts.Groups, func(spec fleet.Spec) (string, bool) { return spec.Name, true })
	if err := l.ledger.Prune(func(name string) bool { return inFile[name] }); err != nil {
		l.log.Debug("old tombstones are kept for now", "error", err)
	}
}

// reporter is the leader as its supervisors see it.
type reporter struct{ *leader }

func (r reporter) PublishGroup(status fleet.GroupStatus) {
	r.Publisher.PublishGroup(status)
	r.changed.send()
}

func (r reporter) Instances(group string) iter.Seq[fleet.InstanceStatus] {
	return r.registry.Instances(group, fleet.Query{})
}

func (r reporter) RemoveGroup(name string) {
	r.Publisher.RemoveGroup(name)
	r.changed.send()
	r.running.Go(r.pruneTombstones)
}

func (r reporter) Address(events []fleet.Event) []fleet.Notification { return r.address(events) }

func (r reporter) Record(events ...fleet.Event) { r.record(events...) }

func (r reporter) StepDown() {
	s := r.service
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.parts.Wiring.Elector == nil || !s.steppedDownAt.IsZero() && time.Since(s.steppedDownAt) < selfStepDownGap {
		return
	}
	s.steppedDownAt = time.Now()
	r.record(fleet.Event{Type: "step-down", Instance: r.parts.Self, Message: r.parts.Name + " steps down, so that another core can replace the instance that it runs on"})
	r.running.Go(func() { _ = r.election.StepDown(r.term.Context()) }) // it ends the term, which is all the answer there is
}
