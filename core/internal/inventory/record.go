package inventory

import (
	"cmp"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// maxTraits bounds the traits that are kept for sharing. The instances of a launch mostly come together.
const maxTraits = 1024

// record is what is known of one instance. There may be a million, so it is kept small.
type record struct {
	*fleet.Instance
	// heardAt is when the watch last spoke of it, or it was found gone, and runningAt when it was last found to
	// have become running. Both count from the epoch.
	heardAt, runningAt time.Duration
	// index is its place among its group's records.
	index uint32
	// listedIn and watchedIn are the latest rounds in which a list showed it and the watch spoke of it.
	listedIn, watchedIn uint32
}

// Key implements idmap.Item.
func (r *record) Key() string { return r.ID }

// convert puts a provider's word into the core's terms, sharing what it can with the record, which may be nil.
// Nothing but the tags may make an instance Remuda's to change: one that is not this cluster's gets no group.
func (v *Inventory) convert(scope string, reported instance.Instance, r *record) fleet.Instance {
	traits := fleet.TraitsOf(reported)
	if traits.Detail != "" {
		traits.Detail = v.scrub.Scrub(traits.Detail)
	}
	if reported.ID == "" || reported.Tags[instance.TagCluster] != v.cluster {
		traits.Group = ""
	}
	if r == nil {
		return fleet.InstanceFrom(scope, reported, v.share(traits))
	}
	next := fleet.InstanceFrom(scope, reported, r.Traits)
	if next.ID = r.ID; traits != *r.Traits { // the record's ID is the copy that others hold
		next.Traits = v.share(traits)
	}
	return next
}

func (v *Inventory) share(traits fleet.Traits) *fleet.Traits {
	shared := v.traits[traits]
	if shared == nil {
		if len(v.traits) == maxTraits {
			clear(v.traits)
		}
		shared = new(traits)
		v.traits[traits] = shared
	}
	return shared
}

// note takes in a provider's word on one instance, and returns its record, or nil if it is not this cluster's.
func (v *Inventory) note(next *fleet.Instance, now time.Time) *record {
	r := v.records.Get(next.ID)
	starts := next.State == instance.Running && (r == nil || r.State != instance.Running)
	switch {
	case r != nil && r.State == instance.Gone:
	case r != nil && next.State == instance.Gone:
		gone, traits := *r.Instance, *r.Traits // the word may come without what was known of it
		traits.Detail, traits.Notice = next.Detail, cmp.Or(next.Notice, traits.Notice)
		gone.State, gone.Absence, gone.Traits, r.heardAt = instance.Gone, nil, v.share(traits), now.Sub(v.epoch)
		v.update(r, &gone)
	case next.Group == "":
		return nil
	case r == nil || r.Group != next.Group:
		if r != nil {
			v.miss(r, now)
			v.drop(r)
		}
		g := v.group(next.Group)
		r = &record{Instance: next, index: uint32(len(g.records)), heardAt: now.Sub(v.epoch)}
		g.records = append(g.records, r)
		v.records.Put(r)
		v.update(r, next)
	case *r.Instance != *next:
		v.update(r, next)
	}
	if starts {
		r.runningAt = now.Sub(v.epoch)
	}
	return r
}

func (v *Inventory) update(r *record, next *fleet.Instance) {
	r.Instance = next
	if g := v.groups[r.Group]; g.wake != nil && !g.whole {
		if g.changed = append(g.changed, next); len(g.changed) == 1 {
			g.wake()
		}
	}
}

// miss notes that the latest list, which began at the given time, lacks an instance.
func (v *Inventory) miss(r *record, began time.Time) {
	absent := *r.Instance
	absent.Absence = &fleet.Absence{Since: began, List: v.view.Lists}
	v.update(r, &absent)
}

func (v *Inventory) drop(r *record) {
	g := v.groups[r.Group]
	last := len(g.records) - 1
	g.records[r.index], g.records[last].index = g.records[last], r.index
	g.records[last], g.records = nil, g.records[:last]
	v.records.Delete(r.ID)
	v.tidy(r.Group)
}
