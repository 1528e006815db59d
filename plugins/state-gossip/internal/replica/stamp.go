package replica

import (
	"cmp"
	"maps"
)

// Origin names one run of one replica. A restart takes a new one, because the snapshot that it
// starts from may lack the last writes of the run before.
type Origin uint64

// Stamp names one write, and orders it among all others.
type Stamp struct {
	// Time is a hybrid logical clock: the writer's wall clock in nanoseconds, or just past the latest
	// write that it had seen if that is later.
	Time   uint64
	Origin Origin
}

func (s Stamp) after(other Stamp) bool {
	return cmp.Or(cmp.Compare(s.Time, other.Time), cmp.Compare(s.Origin, other.Origin)) > 0
}

// hash mixes well enough that a sum of hashes tells two sets of stamps apart.
func (s Stamp) hash() uint64 {
	const odd = 0x9e3779b97f4a7c15
	h := (s.Time ^ uint64(s.Origin)*odd) * odd
	h = (h ^ h>>32) * odd
	return h ^ h>>32
}

// Vector stands for a set of writes: each origin's up to a time, and everyone's up to the horizon.
type Vector map[Origin]uint64

// horizon is the origin under which a vector keeps the time that applies to every origin. It needs no
// new format: a release that knows no horizon stores it and passes it on like any other origin.
const horizon Origin = 0

func (v Vector) at(origin Origin) uint64 { return max(v[origin], v[horizon]) }

// Covers reports whether the write is in the set.
func (v Vector) Covers(s Stamp) bool { return s.Time <= v.at(s.Origin) }

func (v Vector) includes(other Vector) bool {
	for origin, time := range other {
		if v.at(origin) < time {
			return false
		}
	}
	return true
}

func (v Vector) raise(origin Origin, time uint64) {
	if time > v[origin] {
		v[origin] = time
	}
}

func (v Vector) join(other Vector) {
	for origin, time := range other {
		v.raise(origin, time)
	}
}

// compact removes the origins that the horizon speaks for.
func (v Vector) compact() {
	maps.DeleteFunc(v, func(origin Origin, time uint64) bool { return origin != horizon && time <= v[horizon] })
}
