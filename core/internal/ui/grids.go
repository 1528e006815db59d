package ui

import (
	"hash/maphash"
	"iter"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// Grids are drawn again only after a rest, of restFactor times as long as they took and at least
	// minRest. That bounds their share of a processor, whatever the fleet and however many watch.
	minRest    = 250 * time.Millisecond
	restFactor = 20
	// maxCells is the largest group that has a cell for each instance.
	maxCells = 10_000
	// vacant is the cell of an instance that the group lacks.
	vacant = '-'
)

var digestSeed = maphash.MakeSeed()

// grid is a group's instances at a byte each.
type grid struct {
	// Cells has a letter for each instance, as static/cells.js reads and writes them.
	Cells string `json:"cells"`
	// Scaled is set for a large group, whose cells are sorted by kind and each stand for many instances.
	Scaled bool `json:"scaled,omitempty"`
	// Counts says how many instances have each letter.
	Counts map[string]int `json:"counts"`
	// Digest changes when an instance that the page shows does, so that it fetches them only then.
	Digest string `json:"digest"`
}

// grids holds the grid of every group, for all viewers at once.
type grids struct {
	core Core

	mu         sync.Mutex
	drawn      map[string]grid
	outdated   <-chan struct{}
	restsUntil time.Time
}

// current returns a map that is never changed afterwards.
func (g *grids) current() map[string]grid {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.drawn == nil || !time.Now().Before(g.restsUntil) && closed(g.outdated) {
		g.draw()
	}
	return g.drawn
}

func (g *grids) draw() {
	start := time.Now()
	g.outdated, g.drawn = g.core.Changed(), map[string]grid{}
	for _, listed := range g.core.Status().Groups {
		if group, instances, err := g.core.SelectInstances(listed.Name, fleet.Query{}); err == nil { // otherwise it has just gone
			g.drawn[group.Name] = gridOf(group, instances)
		}
	}
	g.restsUntil = time.Now().Add(max(minRest, restFactor*time.Since(start)))
}

func gridOf(group fleet.GroupStatus, instances iter.Seq[fleet.InstanceStatus]) grid {
	var (
		cells  []byte
		counts [128]int
		total  int
		digest maphash.Hash
	)
	digest.SetSeed(digestSeed)
	for i := range instances {
		cell := cellOf(i)
		if i.Revision != group.Revision {
			cell += 'a' - 'A'
		}
		counts[cell]++
		if total++; total <= maxCells {
			cells = append(cells, cell)
		}
		if total <= maxCells || i.IsException() {
			maphash.WriteComparable(&digest, i)
		}
	}
	counts[vacant] = max(group.Desired-total, 0)
	total += counts[vacant]
	drawn := grid{Scaled: total > maxCells, Counts: map[string]int{}}
	var scaled strings.Builder
	for _, cell := range "UuLlSsNnHh" + string(vacant) {
		if n := counts[cell]; n > 0 {
			drawn.Counts[string(cell)] = n
			// Rounding up keeps a lone failure in sight.
			scaled.WriteString(strings.Repeat(string(cell), min(n, (n*maxCells+total-1)/total)))
		}
	}
	if drawn.Cells = scaled.String(); !drawn.Scaled {
		drawn.Cells = string(cells) + strings.Repeat(string(vacant), counts[vacant])
	}
	maphash.WriteComparable(&digest, group.Revision)
	maphash.WriteComparable(&digest, drawn.Scaled)
	drawn.Digest = strconv.FormatUint(digest.Sum64(), 36)
	return drawn
}

// cellOf returns the capital letter of an instance's condition.
func cellOf(i fleet.InstanceStatus) byte {
	switch state := instance.State(i.State); {
	case state != instance.Running && state != instance.Pending:
		return 'L'
	case i.Health == fleet.Healthy:
		return 'H'
	case i.Health == fleet.Unhealthy:
		return 'U'
	case i.Health == fleet.Starting:
		return 'S'
	default:
		return 'N'
	}
}
