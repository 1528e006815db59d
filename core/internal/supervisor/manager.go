// Package supervisor runs the loop that keeps each group as the ledger wants it: gather what has changed,
// step, commit, execute and publish. Every decision is package plan's. Every group has a goroutine of its
// own, so none delays another.
package supervisor

import (
	"context"
	"crypto/rand"
	"iter"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan"
)

// Reporter is told what supervisors see and do. Its methods must not block.
type Reporter interface {
	PublishGroup(status fleet.GroupStatus)
	// PublishInstances reads the changes before it returns. A supervisor's first are whole.
	PublishInstances(group string, changes fleet.InstanceChanges)
	// Instances yields what the changes add up to, for an audit.
	Instances(group string) iter.Seq[fleet.InstanceStatus]
	RemoveGroup(name string)
	// Address returns the notifications to commit with the change that events tell of. It may fill the events in.
	Address(events []fleet.Event) []fleet.Notification
	Record(events ...fleet.Event)
	// StepDown is called when this core's own instance is next to go.
	StepDown()
}

// Config is what one term's supervisors share.
type Config struct {
	Cluster string
	// Commands runs hooks and metric commands.
	Commands command.Runner
	// Self is the ID of the instance that this core runs on, if any.
	Self     string
	Term     ledger.Term
	Ledger   *ledger.Ledger
	Sources  []inventory.Source
	Prober   *health.Prober
	Reporter Reporter
	Log      hclog.Logger
	// Audit has the planner and its published instances checked against rebuilt ones after each step, at the cost of the whole group.
	Audit bool
}

// Manager holds the supervisors of one term. They work until the term's context ends.
type Manager struct {
	Config
	inventories map[string]*inventory.Inventory
	// calls bounds, by provider, the calls in flight.
	calls     map[string]chan struct{}
	standings *standings
	running   sync.WaitGroup

	mu sync.Mutex
	// supervisors is by tag, and holders by the name that each publishes under.
	supervisors, holders map[string]*supervisor
}

// Start begins to observe the providers and to supervise the ledger's groups.
func Start(config Config) *Manager {
	m := &Manager{
		Config: config, standings: newStandings(),
		inventories: map[string]*inventory.Inventory{}, calls: map[string]chan struct{}{},
		supervisors: map[string]*supervisor{}, holders: map[string]*supervisor{},
	}
	for _, source := range config.Sources {
		v := inventory.New(source, config.Cluster)
		m.inventories[source.Name], m.calls[source.Name] = v, make(chan struct{}, maxProviderCalls)
		m.running.Go(func() { v.Run(config.Term.Context()) })
	}
	for _, group := range config.Ledger.Groups() {
		m.Notify(group.Name)
	}
	return m
}

// Wait returns once the term has ended and every call, hook and probe with it.
func (m *Manager) Wait() {
	<-m.Term.Context().Done()
	m.mu.Lock() // lets a Notify that saw the term alive finish starting its supervisor
	m.supervisors = map[string]*supervisor{}
	m.mu.Unlock()
	m.running.Wait()
}

// Notify says that a group has changed in the ledger.
func (m *Manager) Notify(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.holders[name]; s != nil {
		s.wake()
	}
	group := m.Ledger.Group(name)
	if group == nil {
		return
	}
	if s := m.supervisors[group.Tag()]; s != nil {
		s.wake()
	} else if group.Life != fleet.Removed && !m.Ledger.HandedOff() && m.Term.Context().Err() == nil {
		if s = newSupervisor(m, group.Tag()); m.claim(name, s) {
			s.held = name
		}
		m.supervisors[s.tag] = s
		m.running.Go(s.run)
	}
}

// dismiss forgets a supervisor that has stopped, and starts another if its group is still wanted.
func (m *Manager) dismiss(tag string) {
	m.mu.Lock()
	delete(m.supervisors, tag)
	m.mu.Unlock()
	if group := m.Ledger.Tagged(tag); group != nil {
		m.Notify(group.Name)
	}
}

func (m *Manager) supervisor(tag string) *supervisor {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.supervisors[tag]
}

func (m *Manager) newPlanner() *plan.Group {
	config := plan.Config{Cluster: m.Cluster, Self: m.Self}
	rand.Read(config.Seed[:])
	return plan.New(config)
}

// Status returns a group's status, and whether its instances are known.
func (m *Manager) Status(group *fleet.Group) (status fleet.GroupStatus, surveyed bool) {
	var last report
	if s := m.supervisor(group.Tag()); s != nil {
		last = s.lastReport()
	}
	if last.status.Name == "" {
		return describe.Unobserved(group, cause.Cause{Code: cause.FirstLook}), last.surveyed
	}
	return describe.Overtaken(last.status, group), last.surveyed && last.status.Name == group.Name
}

// Reports returns all that a group's providers have said about it. The group need not be in the ledger.
func (m *Manager) Reports(group *fleet.Group) map[string]fleet.Report {
	reports := map[string]fleet.Report{}
	for _, name := range group.Providers() {
		if v := m.inventories[name]; v != nil {
			reports[name] = v.Report(group.Tag())
		}
	}
	return reports
}

// Preview says what would happen if next took the place of old, which is nil for a new group.
func (m *Manager) Preview(old, next *fleet.Group) fleet.GroupPreview {
	changes := plan.Changes{Stored: fleet.NewSnapshot(next), Reports: m.Reports(next)}
	if old == nil || old.Life == fleet.Removed {
		changes.Lookalike = m.lookalike(next)
	} else if stored := m.Ledger.Snapshot(old.Name); stored != nil && stored.Life != fleet.Removed && stored.Tag() == next.Tag() {
		// Steps may have been committed since next was worked out, and the records go with those.
		changes.Stored.Records = stored.Records
		changes.Stored.Intents = lo.PickBy(stored.Intents, func(_ string, intent fleet.Intent) bool {
			return next.Scopes[intent.Provider] != "" && (intent.Revision == 0 || next.Revision(intent.Revision) != nil)
		})
	}
	planner := m.newPlanner()
	if s := m.supervisor(next.Tag()); s != nil {
		s.planning.Lock()
		defer s.planning.Unlock()
		planner = s.planner
	}
	return newSecrets(m.Sources, next).cleanPreview(planner.Preview(time.Now(), old, changes))
}

// Observe has groups listed and probed afresh, and returns the time from which that is so.
func (m *Manager) Observe(groups []*fleet.Group) time.Time {
	since := m.relist(groups)
	for _, group := range groups {
		if s := m.supervisor(group.Tag()); s != nil {
			s.probes.recheck(since)
			s.wake()
		}
	}
	return since
}

func (m *Manager) relist(groups []*fleet.Group) time.Time {
	since := time.Now()
	for _, group := range groups {
		for _, name := range group.Providers() {
			if v := m.inventories[name]; v != nil {
				v.Refresh(since)
			}
		}
	}
	return since
}

// AwaitLists has groups listed afresh, and waits until their providers have answered or ctx ends.
func (m *Manager) AwaitLists(ctx context.Context, groups []*fleet.Group) {
	since := m.relist(groups)
	for _, group := range groups {
		for _, name := range group.Providers() {
			if v := m.inventories[name]; v != nil {
				v.AwaitList(ctx, since)
			}
		}
	}
}
