package ui

import (
	"hash/maphash"
	"strconv"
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
)

var digestSeed = maphash.MakeSeed()

// grid is a group's instances at a byte each.
type grid struct {
	// Cells has a letter for each instance, as static/cells.js reads and writes them.
	Cells string `json:"cells"`
	// Digest changes when any instance does, so that the page fetches them only then.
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
	if g.drawn == nil {
		g.draw()
	} else if !time.Now().Before(g.restsUntil) {
		select {
		case <-g.outdated:
			g.draw()
		default:
		}
	}
	return g.drawn
}

func (g *grids) draw() {
	start := time.Now()
	g.outdated, g.drawn = g.core.Changed(), map[string]grid{}
	for _, listed := range g.core.Status().Groups {
		if group, err := g.core.Group(listed.Name); err == nil { // otherwise it has just gone
			g.drawn[group.Name] = gridOf(group)
		}
	}
	g.restsUntil = time.Now().Add(max(minRest, restFactor*time.Since(start)))
}

func gridOf(group fleet.GroupStatus) grid {
	cells := make([]byte, len(group.Instances))
	var digest maphash.Hash
	digest.SetSeed(digestSeed)
	for n, i := range group.Instances {
		cells[n] = cellOf(i)
		if i.Revision != group.Revision {
			cells[n] += 'a' - 'A'
		}
		maphash.WriteComparable(&digest, i)
	}
	maphash.WriteComparable(&digest, group.Revision)
	return grid{Cells: string(cells), Digest: strconv.FormatUint(digest.Sum64(), 36)}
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
