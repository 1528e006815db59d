// Package inventory follows what one provider reports about a cluster, for all of its groups at once, so
// that list calls do not grow with the number of groups. It lasts one term, and trusts nothing from before.
// It reports facts: whether an instance that lists lack is gone is for the planner to say.
package inventory

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// minRemembrance is the least time that an instance is remembered as gone, so that no stale word revives it.
const minRemembrance = time.Minute

// Source is an instance provider, as the configuration wires it.
type Source struct {
	instance.Provider[json.RawMessage]
	// Name is such as "process.local", and Type its first part.
	Name, Type   string
	PollInterval time.Duration
	// Secrets are scrubbed from what the provider says.
	Secrets []string
}

// Inventory is the latest knowledge of one provider's instances. It is safe for concurrent use.
type Inventory struct {
	Source  Source
	cluster string
	scrub   *fleet.Scrubber
	// poke wakes the lister.
	poke chan struct{}

	mu sync.Mutex
	// view is all that groups have in common.
	view    fleet.View
	records map[string]*record
	// groups has those with an instance or a subscriber.
	groups map[string]*group
	// round counts the lists that have begun.
	round int
	// wantedAt asks for a list that begins no earlier.
	wantedAt time.Time
	// watchedFrom is the first round that began with the watch running, or zero if it is not.
	watchedFrom int
	// listed is closed when a list next ends.
	listed chan struct{}
}

// record is what is known of one instance.
type record struct {
	*fleet.Instance
	// index is its place among its group's records.
	index int
	// listedIn and watchedIn are the latest rounds in which a list showed it and the watch spoke of it.
	listedIn, watchedIn int
	watchedAt           time.Time
	// runningAt is when it was last found to have become running.
	runningAt time.Time
	// goneAt is when it was found gone.
	goneAt time.Time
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
		Source: source, cluster: cluster, scrub: fleet.NewScrubber(source.Secrets),
		poke: make(chan struct{}, 1), listed: make(chan struct{}),
		view:    fleet.View{PollInterval: source.PollInterval},
		records: map[string]*record{}, groups: map[string]*group{},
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

// note takes in a provider's word on one instance, and returns its record, or nil if it is not this
// cluster's. The tags are checked here because nothing but they may make an instance Remuda's to change.
func (v *Inventory) note(reported instance.Instance, now time.Time) *record {
	r := v.records[reported.ID]
	next := fleet.InstanceFrom(v.view.Scope, reported)
	next.Detail = v.scrub.Scrub(next.Detail)
	starts := next.State == instance.Running && (r == nil || r.State != instance.Running)
	ours := reported.ID != "" && reported.Tags[instance.TagCluster] == v.cluster && next.Group != ""
	switch {
	case r != nil && r.State == instance.Gone:
	case r != nil && reported.State == instance.Gone:
		gone := *r.Instance // the word may come without what was known of it
		gone.State, gone.Absence, gone.Detail, r.goneAt = instance.Gone, nil, next.Detail, now
		v.update(r, gone)
	case !ours:
		return nil
	case r == nil || r.Group != next.Group:
		if r != nil {
			v.miss(r, now)
			v.drop(r)
		}
		g := v.group(next.Group)
		r = &record{index: len(g.records), goneAt: now}
		v.records[next.ID], g.records = r, append(g.records, r)
		v.update(r, next)
	case *r.Instance != next:
		v.update(r, next)
	}
	if starts {
		r.runningAt = now
	}
	return r
}

func (v *Inventory) update(r *record, next fleet.Instance) {
	r.Instance = &next
	if g := v.groups[r.Group]; g.wake != nil && !g.whole {
		g.changed = append(g.changed, r.Instance)
		g.wake()
	}
}

// miss notes that the latest list, which began at the given time, lacks an instance.
func (v *Inventory) miss(r *record, began time.Time) {
	absent := *r.Instance
	absent.Absence = &fleet.Absence{Since: began, List: v.view.Lists}
	v.update(r, absent)
}

func (v *Inventory) drop(r *record) {
	g := v.groups[r.Group]
	last := len(g.records) - 1
	g.records[r.index], g.records[last].index = g.records[last], r.index
	g.records[last], g.records = nil, g.records[:last]
	delete(v.records, r.ID)
	v.tidy(r.Group)
}

func (v *Inventory) wakeAll() {
	for _, g := range v.groups {
		if g.wake != nil {
			g.wake()
		}
	}
}
