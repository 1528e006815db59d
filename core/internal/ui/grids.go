package ui

import (
	"cmp"
	"hash/maphash"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	// Grids are drawn again only after a rest, of restFactor times as long as they took and at least
	// minRest. That bounds their share of a processor, whatever the fleet and however many watch.
	minRest    = 250 * time.Millisecond
	restFactor = 20
	// maxCells is the largest group that has a cell for each instance.
	maxCells = 10_000
	// scaledOrder has every letter, trouble first.
	scaledOrder = "UuWwLlSsNnBbHh-P"
)

var digestSeed = maphash.MakeSeed()

// grid is an owner's instances at a byte each.
type grid struct {
	owner
	// Cells has a letter for each instance. Those of a large group are sorted by kind, and each stand for many.
	Cells string `json:"cells"`
	// Counts says how many instances have each letter, and Listed how many can be paged through.
	Counts map[string]int `json:"counts"`
	Listed int            `json:"listed"`
	// Leader names the instance that passes the leader check.
	Leader string `json:"leader,omitempty"`
	// Digest changes when an instance does, so that the page fetches them only then.
	Digest string `json:"digest"`
}

// grids holds the grid of every owner, for all viewers at once.
type grids struct {
	core Core

	mu         sync.Mutex
	drawn      []grid
	outdated   <-chan struct{}
	restsUntil time.Time
}

// current returns a slice that is never changed afterwards.
func (g *grids) current() []grid {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.outdated:
		g.outdated = nil
	default:
	}
	if g.outdated == nil && !time.Now().Before(g.restsUntil) {
		g.draw()
	}
	return g.drawn
}

func (g *grids) draw() {
	start := time.Now()
	g.outdated, g.drawn = g.core.Changed(), nil
	for _, o := range owners(g.core) {
		if group, instances, err := o.read(g.core, ""); err == nil { // otherwise it has just gone
			g.drawn = append(g.drawn, gridOf(o, group, instances))
		}
	}
	g.restsUntil = time.Now().Add(max(minRest, restFactor*time.Since(start)))
}

func gridOf(o owner, group fleet.GroupStatus, instances cells) grid {
	var (
		drawn   = grid{owner: o, Counts: map[string]int{}}
		working []byte
		counts  [128]int
		digest  maphash.Hash
	)
	digest.SetSeed(digestSeed)
	for i, cell := range instances {
		counts[cell]++
		if drawn.Listed++; drawn.Listed <= maxCells && cell != pooled {
			working = append(working, cell)
		}
		if i.Leader {
			drawn.Leader = cmp.Or(i.Member, i.Name, i.ID)
		}
		// Hashing all of every instance would be most of the cost of a large group.
		_, _ = digest.WriteString(i.ID)
		if _ = digest.WriteByte(cell); drawn.Listed <= maxCells || i.IsException() {
			maphash.WriteComparable(&digest, *i)
		}
	}
	drawn.Digest = strconv.FormatUint(digest.Sum64(), 36)

	present := drawn.Listed - counts[pooled]
	if counts[vacant] = max(group.Desired-present, 0); group.Pool != nil {
		counts[pooled] = max(counts[pooled], group.Warm+group.Pool.Warming)
	}
	total := present + counts[vacant] + counts[pooled]
	var scaled strings.Builder
	for _, cell := range scaledOrder {
		if n := counts[cell]; n > 0 {
			drawn.Counts[string(cell)] = n
			// Rounding up keeps a lone failure in sight.
			scaled.WriteString(strings.Repeat(string(cell), min(n, (n*maxCells+total-1)/total)))
		}
	}
	if drawn.Cells = scaled.String(); total <= maxCells {
		drawn.Cells = string(working) + strings.Repeat(string(vacant), counts[vacant]) + strings.Repeat(string(pooled), counts[pooled])
	}
	return drawn
}
