package replica

import (
	"cmp"
	"math"

	"github.com/google/btree"
)

const treeDegree = 32

type stamped struct {
	Stamp
	key string
}

// stampIndex orders the entries' keys by origin, and then by time.
type stampIndex struct{ *btree.BTreeG[stamped] }

func newStampIndex() stampIndex {
	return stampIndex{btree.NewG(treeDegree, func(a, b stamped) bool {
		if a.Stamp == b.Stamp {
			return a.key < b.key
		}
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Time, b.Time)) < 0
	})}
}

// outside returns the entries that a vector does not cover, which are the last of each origin.
func (x stampIndex) outside(v Vector) (found []stamped) {
	for last, more := x.Max(); more; {
		more = false
		x.DescendLessOrEqual(last, func(s stamped) bool {
			if !v.Covers(s.Stamp) {
				found = append(found, s)
				return true
			}
			last, more = stamped{Stamp: Stamp{Time: math.MaxUint64, Origin: s.Origin - 1}}, s.Origin > 0
			return false
		})
	}
	return found
}
