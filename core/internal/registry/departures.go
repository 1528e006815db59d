package registry

import (
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// maxDepartures is how many of the nodes that have gone are remembered, in memory only.
const maxDepartures = 10_000

type departure struct {
	owner
	description
	at time.Time
}

// departures is a ring of the latest. The table's lock guards it.
type departures struct {
	ring  []departure
	added int
}

func (d *departures) add(gone departure) {
	if len(d.ring) < maxDepartures {
		d.ring = append(d.ring, gone)
	} else {
		d.ring[d.added%maxDepartures] = gone
	}
	d.added++
}

// Departed returns the last word on an instance that has left a group, if that is still remembered.
// What left an earlier group of that name is none of this one's business.
func (r *Registry) Departed(group, provider, id string) (fleet.InstanceStatus, bool) {
	since := r.mirror.namedSince(group)
	r.nodes.mu.RLock()
	defer r.nodes.mu.RUnlock()
	d := &r.nodes.departures
	for age := range d.ring {
		gone := &d.ring[(d.added-1-age)%maxDepartures]
		if gone.at.Before(since) {
			break
		}
		if gone.identity() == (identity{provider, id}) && gone.owner == groupOwner(group) {
			return gone.status(), true
		}
	}
	return fleet.InstanceStatus{}, false
}
