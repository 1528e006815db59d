package history

import (
	"cmp"
	"slices"
	"sort"
)

// Size is how things stood from one moment until the next Size.
type Size struct {
	// At is in Unix milliseconds.
	At      int64 `json:"at"`
	Desired int   `json:"desired"`
	Healthy int   `json:"healthy"`
	// Unknown marks a gap, whose counts are zero.
	Unknown bool `json:"unknown,omitempty"`
}

// series is one group's sizes, oldest first. Before the first it had no instances.
type series struct {
	// Name is its latest.
	Name  string `json:"name"`
	Gone  bool   `json:"gone,omitempty"`
	Sizes []Size `json:"sizes"`
}

func (s *series) add(next Size) {
	if len(s.Sizes) > 0 || !next.Unknown && !s.Gone { // a new group's first moments would put a gap in the total
		s.Sizes = extend(s.Sizes, next)
	}
}

func (s *series) changedAt() int64 {
	if len(s.Sizes) == 0 {
		return 0
	}
	return s.Sizes[len(s.Sizes)-1].At
}

// byRelevance puts groups that have gone first, and among either sort those that changed longest ago.
func byRelevance(a, b *series) int {
	switch {
	case a.Gone == b.Gone:
		return cmp.Compare(a.changedAt(), b.changedAt())
	case a.Gone:
		return -1
	default:
		return 1
	}
}

// extend appends a size, unless it is no change. It replaces one of the same moment.
func extend(sizes []Size, next Size) []Size {
	if n := len(sizes); n > 0 && sizes[n-1].At == next.At {
		sizes = sizes[:n-1]
	}
	if n := len(sizes); n > 0 && next == (Size{next.At, sizes[n-1].Desired, sizes[n-1].Healthy, sizes[n-1].Unknown}) {
		return sizes
	}
	return append(sizes, next)
}

// inForce returns the index of the size that holds at a time, or zero if none does yet.
func inForce(sizes []Size, at int64) int {
	return max(sort.Search(len(sizes), func(i int) bool { return sizes[i].At > at })-1, 0)
}

// sum adds series up, from a time on.
func sum(parts [][]Size, since int64) (total []Size) {
	type change struct {
		at       int64
		from, to Size
	}
	var changes []change
	for _, sizes := range parts {
		var last Size
		for _, size := range sizes {
			changes, last = append(changes, change{max(size.At, since), last, size}), size
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var desired, healthy, unknown int
	for _, c := range changes {
		desired, healthy = desired+c.to.Desired-c.from.Desired, healthy+c.to.Healthy-c.from.Healthy
		if c.from.Unknown {
			unknown--
		}
		if c.to.Unknown {
			unknown++
		}
		if unknown > 0 {
			total = extend(total, Size{At: c.at, Unknown: true})
		} else {
			total = extend(total, Size{At: c.at, Desired: desired, Healthy: healthy})
		}
	}
	return total
}

// thin brings sizes that are over a limit well under it. The latest stay as they are, and the rest grow coarser.
func thin(sizes []Size, limit int) []Size {
	if len(sizes) <= limit {
		return sizes
	}
	older, latest := sizes[:len(sizes)-limit/4], sizes[len(sizes)-limit/4:]
	for width := sampleInterval.Milliseconds(); len(older) > limit/2; width *= 2 {
		older = coarsen(older, width)
	}
	return slices.Concat(older, latest)
}

// coarsen keeps the first size, and the worst and the last of each stretch of time, so that no outage is smoothed
// away and none is drawn beyond its stretch.
func coarsen(sizes []Size, width int64) []Size {
	kept := []Size{sizes[0]}
	worst := 0
	for i, size := range sizes {
		if worse(size, sizes[worst]) {
			worst = i
		}
		if i == len(sizes)-1 || sizes[i+1].At/width != size.At/width {
			kept, worst = extend(extend(kept, sizes[worst]), size), i+1
		}
	}
	return kept
}

func worse(a, b Size) bool { return !b.Unknown && (a.Unknown || a.Healthy < b.Healthy) }
