// Package inventory follows what one provider reports about a cluster, for all of its groups at once, so
// that list calls do not grow with the number of groups. It lasts one term, and trusts nothing from before.
// It reports facts: whether an instance that lists lack is gone is for the planner to say.
// It knows a group by its tag.
package inventory

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/idmap"
	"github.com/remuda/remuda/sdk/instance"
)

// Source is an instance provider, as the configuration wires it.
type Source struct {
	instance.Provider[json.RawMessage]
	// Name is such as "process.local", and Type its first part.
	Name, Type   string
	PollInterval time.Duration
	// RestPerInstance spaces the lists of a provider whose watch is live by their size, up to maxSpacing apart.
	// With zero they come at every poll.
	RestPerInstance time.Duration
	// Secrets are scrubbed from what the provider says.
	Secrets []string
}

// Inventory is the latest knowledge of one provider's instances. It is safe for concurrent use.
type Inventory struct {
	Source  Source
	cluster string
	scrub   *fleet.Scrubber
	// epoch is what the times of records count from.
	epoch time.Time
	// poke wakes the lister.
	poke chan struct{}

	mu sync.Mutex
	// view is all that groups have in common.
	view    fleet.View
	records idmap.Map[*record]
	// groups has those with an instance or a subscriber.
	groups map[string]*group
	// traits holds recent ones, for the next instances to share.
	traits map[fleet.Traits]*fleet.Traits
	// round counts the lists that have begun.
	round uint32
	// wantedAt asks for a list that begins no earlier.
	wantedAt time.Time
	// watched reports that the watch is running, and gap that no list has begun since it started.
	watched, gap bool
	// listed is closed when a list next ends.
	listed chan struct{}
}

// group holds one group's records.
type group struct {
	records []*record
	// wake is nil without a subscriber. That has yet to be told of changed, or with whole of everything.
	wake    func()
	changed []*fleet.Instance
	whole   bool
}

// New returns an inventory that knows nothing until it is Run.
func New(source Source, cluster string) *Inventory {
	return &Inventory{
		Source: source, cluster: cluster, scrub: fleet.NewScrubber(source.Secrets), epoch: time.Now(),
		poke: make(chan struct{}, 1), listed: make(chan struct{}),
		view:   fleet.View{PollInterval: source.PollInterval},
		groups: map[string]*group{}, traits: map[fleet.Traits]*fleet.Traits{},
	}
}

// Subscribe has wake called, under a lock, whenever there is something for Changes. Nil ends that.
func (v *Inventory) Subscribe(name string, wake func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	g := v.group(name)
	g.wake, g.changed, g.whole = wake, nil, true
	v.tidy(name)
}

// Changes returns what a group's subscriber has not been told yet. The first report after a list is whole.
func (v *Inventory) Changes(name string) fleet.Report {
	v.mu.Lock()
	defer v.mu.Unlock()
	g := v.groups[name]
	if g.whole {
		g.whole = v.view.Lists == 0
		return v.report(name)
	}
	report := fleet.Report{View: v.view, Instances: g.changed}
	g.changed = nil
	return report
}

// Report returns all that is known of a group.
func (v *Inventory) Report(name string) fleet.Report {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.report(name)
}

// Groups returns, in order, the group tags that have an instance or a subscriber.
func (v *Inventory) Groups() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Sorted(maps.Keys(v.groups))
}

// Has reports whether an instance has lately been shown as a group's.
func (v *Inventory) Has(group, id string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	r := v.records.Get(id)
	return r != nil && r.Group == group
}

func (v *Inventory) report(name string) fleet.Report {
	report := fleet.Report{View: v.view, Whole: v.view.Lists > 0}
	if g := v.groups[name]; g != nil {
		report.Instances = make([]*fleet.Instance, len(g.records))
		for i, r := range g.records {
			report.Instances[i] = r.Instance
		}
	}
	return report
}

func (v *Inventory) group(name string) *group {
	if v.groups[name] == nil {
		v.groups[name] = &group{}
	}
	return v.groups[name]
}

func (v *Inventory) tidy(name string) {
	if g := v.groups[name]; g.wake == nil && len(g.records) == 0 {
		delete(v.groups, name)
	}
}

func (v *Inventory) wakeAll() {
	for _, g := range v.groups {
		if g.wake != nil {
			g.wake()
		}
	}
}
