package gce

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/remuda/remuda/sdk/instance"
)

const (
	// listingLife is how long a list counts as evidence. After a longer pause another core may have led.
	listingLife = 5 * time.Minute
	// goneLife is how long a deleted VM stays listed as gone.
	goneLife = time.Minute
	// maxInquiries bounds the missing VMs that one list asks after. The core waits out the list lag for the rest.
	maxInquiries = 100
)

// listing is what one filter selected. It is not changed once it is cached.
type listing map[vmID]sighting

type sighting struct {
	instance.Instance
	startedAt, goneAt time.Time
	spot              bool
	// explained is set for a VM that is down once its Notice says whether it was taken away.
	explained bool
}

func (p *provider) sight(ctx context.Context, a *api, vm *computepb.Instance) sighting {
	return sighting{Instance: p.describeWithShape(ctx, a, vm), startedAt: parseTime(vm.GetLastStartTimestamp()), spot: isSpot(vm.GetScheduling())}
}

func (l listing) instances() []instance.Instance {
	all := make([]instance.Instance, 0, len(l))
	for _, seen := range l {
		all = append(all, seen.Instance)
	}
	slices.SortFunc(all, func(a, b instance.Instance) int { return strings.Compare(a.ID, b.ID) })
	return all
}

// showsEmpty reports whether the listing is evidence that a zone holds none of the selected VMs.
func (l listing) showsEmpty(zone string) bool {
	for id, seen := range l {
		if id.zone == zone && seen.State != instance.Gone {
			return false
		}
	}
	return l != nil && zonePattern.MatchString(zone)
}

// accountForMissing asks after the VMs that have dropped out of the list, and adds each to it as gone
// or as it is. The core can then replace a deleted VM without waiting out the list lag.
func (p *provider) accountForMissing(ctx context.Context, a *api, previous, current listing) {
	var missing []vmID
	for id, seen := range previous {
		if _, listed := current[id]; seen.State == instance.Gone && time.Since(seen.goneAt) < goneLife {
			current[id] = seen
		} else if seen.State != instance.Gone && !listed && len(missing) < maxInquiries {
			missing = append(missing, id)
		}
	}
	var mu sync.Mutex
	err := inParallel(missing, func(_ int, id vmID) error {
		seen := previous[id]
		vm, err := a.get(ctx, id.zone, id.number)
		if err != nil {
			return err
		}
		if vm != nil {
			seen = p.sight(ctx, a, vm)
		} else {
			seen.State, seen.Impaired, seen.Detail, seen.goneAt = instance.Gone, false, "deleted", time.Now()
			seen.explained = false
		}
		mu.Lock()
		defer mu.Unlock()
		current[id] = seen
		return nil
	})
	if err != nil {
		p.log.Debug("could not confirm that an unlisted VM is deleted", "error", err)
	}
}

// listingCache holds the latest listing of each filter.
type listingCache struct {
	mu     sync.Mutex
	latest map[string]datedListing
}

type datedListing struct {
	listing listing
	at      time.Time
}

// get returns nil if there is no recent listing.
func (c *listingCache) get(filter string) listing {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.latest, func(_ string, l datedListing) bool { return time.Since(l.at) > listingLife })
	return c.latest[filter].listing
}

func (c *listingCache) put(filter string, l listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		c.latest = map[string]datedListing{}
	}
	c.latest[filter] = datedListing{l, time.Now()}
}
