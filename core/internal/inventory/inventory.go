// Package inventory follows what one provider reports about a cluster, for all of its groups at once, so
// that list calls do not grow with the number of groups. It lasts one term, and trusts nothing from before.
package inventory

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan"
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
	view    plan.View
	records map[string]*record
	shelves map[string]*shelf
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
	// index is its place on its group's shelf.
	index int
	// listedIn and watchedIn are the latest rounds in which a list showed it and the watch spoke of it.
	listedIn, watchedIn int
	// since is when it went missing or was found gone.
	since time.Time
	// presumed reports that it is gone only by its absence, so that a list may yet show it again.
	presumed bool
}

// shelf holds one group's records.
type shelf struct {
	records []*record
	// instances is the copy that readers share. It is nil after a change.
	instances []*fleet.Instance
	lost      []*fleet.Instance
	wake      func()
}

// New returns an inventory that knows nothing until it is Run.
func New(source Source, cluster string) *Inventory {
	return &Inventory{
		Source: source, cluster: cluster, scrub: fleet.NewScrubber(source.Secrets),
		poke: make(chan struct{}, 1), listed: make(chan struct{}),
		view:    plan.View{PollInterval: source.PollInterval},
		records: map[string]*record{}, shelves: map[string]*shelf{},
	}
}

// Subscribe has wake called, under a lock, whenever the group's view changes. Nil ends that.
func (v *Inventory) Subscribe(group string, wake func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.shelf(group)
	s.wake, s.lost = wake, nil
}

// View returns what is known of a group.
func (v *Inventory) View(group string) plan.View {
	v.mu.Lock()
	defer v.mu.Unlock()
	view := v.view
	if s := v.shelves[group]; s != nil {
		if s.instances == nil {
			s.instances = make([]*fleet.Instance, len(s.records))
			for i, r := range s.records {
				s.instances[i] = r.Instance
			}
		}
		view.Instances, view.Lost = s.instances, slices.Clip(s.lost)
	}
	return view
}

// Acknowledge drops the first so many of a group's lost instances from later views.
func (v *Inventory) Acknowledge(group string, lost int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.shelf(group)
	s.lost = slices.Clone(s.lost[min(lost, len(s.lost)):])
}

func (v *Inventory) shelf(group string) *shelf {
	s := v.shelves[group]
	if s == nil {
		s = &shelf{}
		v.shelves[group] = s
	}
	return s
}

// note takes in a provider's word on one instance, and returns its record, or nil if it is not this
// cluster's. The tags are checked here because nothing but they may make an instance Remuda's to change.
func (v *Inventory) note(reported instance.Instance, now time.Time) *record {
	r := v.records[reported.ID]
	next := fleet.InstanceFrom(v.view.Scope, reported)
	next.Detail = v.scrub.Scrub(next.Detail)
	ours := reported.ID != "" && reported.Tags[instance.TagCluster] == v.cluster && next.Group != ""
	switch {
	case r != nil && r.State == instance.Gone && !r.presumed:
	case r != nil && reported.State == instance.Gone:
		v.bury(r, next.Detail, now)
		r.presumed = false
	case !ours:
		return nil
	case r == nil:
		r = &record{Instance: new(next), since: now}
		v.records[r.ID] = r
		v.shelve(r)
	case r.Group != next.Group:
		v.unshelve(r)
		r.Instance, r.presumed = new(next), false
		v.shelve(r)
	case *r.Instance != next:
		r.presumed = false
		v.replace(r, next)
	}
	return r
}

func (v *Inventory) replace(r *record, next fleet.Instance) {
	r.Instance = &next
	v.shelves[r.Group].changed()
}

// bury marks an instance gone, keeping what was known of it.
func (v *Inventory) bury(r *record, detail string, now time.Time) {
	if r.State == instance.Gone {
		return
	}
	gone := *r.Instance
	gone.State, gone.Missing, gone.Detail = instance.Gone, false, detail
	r.since = now
	v.replace(r, gone)
	if s := v.shelves[r.Group]; s.wake != nil {
		s.lost = append(s.lost, r.Instance)
	}
}

func (v *Inventory) shelve(r *record) {
	s := v.shelf(r.Group)
	r.index, s.records = len(s.records), append(s.records, r)
	s.changed()
}

func (v *Inventory) unshelve(r *record) {
	s := v.shelves[r.Group]
	last := len(s.records) - 1
	s.records[r.index], s.records[last].index = s.records[last], r.index
	s.records[last] = nil
	s.records = s.records[:last]
	s.changed()
}

func (s *shelf) changed() {
	s.instances = nil
	if s.wake != nil {
		s.wake()
	}
}

func (v *Inventory) wakeAll() {
	for _, s := range v.shelves {
		if s.wake != nil {
			s.wake()
		}
	}
}
