package replica

import (
	"maps"
	"slices"
	"time"
)

const (
	// maxOrigins is how long a vector may get. It is then halved, because each peer needs a complete copy afterwards.
	maxOrigins = 256
	// minSilence keeps a core that restarts in a loop from bringing the horizon near the present.
	minSilence = 24 * time.Hour
)

// Compact shortens a long vector, by moving the horizon past the origins that have been silent longest.
//
// Every write up to the horizon counts as seen from then on, so nothing that was deleted can return. The
// price is that a write that old which has not arrived yet is lost, as if it had been deleted.
func (r *Replica) Compact(now time.Time) {
	if len(r.seen) <= maxOrigins {
		return
	}
	times := slices.Sorted(maps.Values(r.seen))
	silent, _ := slices.BinarySearch(times, uint64(max(now.Add(-minSilence).UnixNano(), 0)))
	if n := min(silent, len(times)-maxOrigins/2); n > 0 {
		r.advanceHorizon(times[n-1])
	}
}

func (r *Replica) advanceHorizon(to uint64) {
	for _, v := range []Vector{r.seen, r.collected} {
		v.raise(horizon, to)
		v.compact()
	}
}

// namingOrigins adds the origin of each entry to Seen, without which a release that knows no horizon refuses it.
func (c Changes) namingOrigins() Changes {
	for _, entry := range c.Entries {
		c.Seen.raise(entry.Stamp.Origin, entry.Stamp.Time)
	}
	return c
}

// allFor returns a complete copy that spells the horizon out for each origin in a digest, so that a
// release that knows no horizon still drops what was deleted.
func (r *Replica) allFor(d Digest) Changes {
	c := r.All()
	for origin, time := range d.Seen {
		c.Seen.raise(origin, min(time, r.seen[horizon]))
	}
	return c
}

// WithoutHorizon is the digest for a release that knows no horizon. Such a peer cannot tell when the two differ
// only before it, and answers this with a complete copy.
func (d Digest) WithoutHorizon() Digest {
	d.Seen = maps.Clone(d.Seen)
	delete(d.Seen, horizon)
	return d
}
