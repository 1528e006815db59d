// Package supervisor runs the loop that keeps each group as the ledger wants it: observe, plan, record,
// act. Every decision is package plan's. Every group has a goroutine of its own, so none delays another.
package supervisor

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/remuda/remuda/core/internal/command"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/ledger"
	"github.com/remuda/remuda/core/internal/plan"
)

// Reporter is told what supervisors see and do. Its methods must not block.
type Reporter interface {
	// PublishGroup is given a nil function while the instances are unknown.
	PublishGroup(status fleet.GroupStatus, instances func() []fleet.InstanceStatus)
	RemoveGroup(name string)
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
}

// Crew is the supervisors of one term. They work until the term's context ends.
type Crew struct {
	Config
	inventories map[string]*inventory.Inventory
	// calls bounds, by provider, the calls in flight.
	calls   map[string]chan struct{}
	running sync.WaitGroup

	mu          sync.Mutex
	supervisors map[string]*supervisor
}

// Start begins to observe the providers and to supervise the ledger's groups.
func Start(config Config) *Crew {
	c := &Crew{
		Config:      config,
		inventories: map[string]*inventory.Inventory{}, calls: map[string]chan struct{}{}, supervisors: map[string]*supervisor{},
	}
	for _, source := range config.Sources {
		v := inventory.New(source, config.Cluster)
		c.inventories[source.Name], c.calls[source.Name] = v, make(chan struct{}, maxProviderCalls)
		c.running.Go(func() { v.Run(config.Term.Context()) })
	}
	for _, group := range config.Ledger.Groups() {
		c.Notify(group.Name)
	}
	return c
}

// Wait returns once the term has ended and every call, hook and probe with it.
func (c *Crew) Wait() {
	<-c.Term.Context().Done()
	c.mu.Lock() // lets a Notify that saw the term alive finish starting its supervisor
	c.supervisors = map[string]*supervisor{}
	c.mu.Unlock()
	c.running.Wait()
}

// Notify tells the crew that a group has changed in the ledger.
func (c *Crew) Notify(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.supervisors[name]; s != nil {
		s.wake()
	} else if c.wanted(name) && c.Term.Context().Err() == nil {
		s = newSupervisor(c, name)
		c.supervisors[name] = s
		c.running.Go(s.run)
	}
}

func (c *Crew) wanted(name string) bool {
	group := c.Ledger.Group(name)
	return group != nil && group.Life != fleet.Removed && !c.Ledger.HandedOff()
}

// dismiss forgets a supervisor that has stopped, and starts another if its group has come back meanwhile.
func (c *Crew) dismiss(name string) {
	c.mu.Lock()
	delete(c.supervisors, name)
	c.mu.Unlock()
	c.Notify(name)
}

func (c *Crew) supervisor(name string) *supervisor {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.supervisors[name]
}

// Status returns a group's status, and a function that describes its instances.
func (c *Crew) Status(group *fleet.Group) (fleet.GroupStatus, func() []fleet.InstanceStatus) {
	var last report
	if s := c.supervisor(group.Name); s != nil {
		last = s.lastReport()
	}
	if last.instances == nil {
		last.instances = func() []fleet.InstanceStatus { return []fleet.InstanceStatus{} }
	}
	if last.status.Name == "" {
		return plan.Unobserved(group, "waiting for the first look at it"), last.instances
	}
	return plan.Overtaken(last.status, group), last.instances
}

// Input returns what a pass would be told about a group now. The group need not be in the ledger.
func (c *Crew) Input(group *fleet.Group) plan.Input {
	in := plan.Input{Cluster: c.Cluster, Group: group, Self: c.Self, Views: map[string]plan.View{}}
	if s := c.supervisor(group.Name); s != nil {
		in.Memory, in.Attempts, in.Probes = s.lastMemory(), s.tasks.snapshot(), s.probes.Probes()
	}
	for _, name := range group.Providers() {
		if v := c.inventories[name]; v != nil {
			in.Views[name] = v.View(group.Name)
		}
	}
	in.Now = time.Now()
	rand.Read(in.Seed[:])
	return in
}

// Observe has groups listed and probed afresh, and returns the time from which that is so.
func (c *Crew) Observe(groups []*fleet.Group) time.Time {
	since := time.Now()
	for _, group := range groups {
		for _, name := range group.Providers() {
			if v := c.inventories[name]; v != nil {
				v.Refresh(since)
			}
		}
		if s := c.supervisor(group.Name); s != nil {
			s.probes.Recheck(since)
			s.wake()
		}
	}
	return since
}

// AwaitLists is Observe that waits until the groups' providers have answered, or ctx ends.
func (c *Crew) AwaitLists(ctx context.Context, groups []*fleet.Group) {
	since := c.Observe(groups)
	for _, group := range groups {
		for _, name := range group.Providers() {
			if v := c.inventories[name]; v != nil {
				v.AwaitList(ctx, since)
			}
		}
	}
}
