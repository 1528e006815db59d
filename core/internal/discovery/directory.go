package discovery

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
)

// directory finds groups by name in any case. It follows the registry node by node, so a change costs the same
// however large the fleet, and a query costs as much as its answer.
type directory struct {
	mu sync.RWMutex
	// groups is keyed by lowercase name. Of several that spell one name, the first has it: a group before a
	// registry block, and then the lowercase one, if any.
	groups map[string][]*groupIndex
}

// newDirectory starts following the registry.
func newDirectory(registry Registry) *directory {
	d := &directory{groups: map[string][]*groupIndex{}}
	for _, name := range registry.BlockNames() {
		d.edit(name, false, func(g *groupIndex) { g.declared = true })
	}
	registry.Follow(d)
	return d
}

// SetGroup implements registry.Follower.
func (d *directory) SetGroup(name string, exists bool) {
	d.edit(name, true, func(g *groupIndex) { g.declared = exists })
}

// ReplaceNode implements registry.Follower.
func (d *directory) ReplaceNode(old, next *fleet.Node) {
	node := cmp.Or(old, next)
	d.edit(node.Group, node.Managed, func(g *groupIndex) {
		if old != nil {
			g.remove(old)
		}
		if next != nil {
			g.add(next)
		}
	})
}

// edit keeps a group for as long as it is declared or has nodes.
func (d *directory) edit(name string, managed bool, change func(*groupIndex)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	folded := strings.ToLower(name)
	spellings := d.groups[folded]
	at, found := slices.BinarySearchFunc(spellings, name, func(g *groupIndex, name string) int {
		return cmp.Or(trueFirst(g.managed, managed), cmp.Compare(name, g.name))
	})
	if !found {
		spellings = slices.Insert(spellings, at, newGroupIndex(name, managed))
		d.groups[folded] = spellings
	}
	g := spellings[at]
	if change(g); g.declared || g.byLabel.Len() > 0 {
		return
	}
	if d.groups[folded] = slices.Delete(spellings, at, at+1); len(spellings) == 1 {
		delete(d.groups, folded)
	}
}

// view reads the group with the given lowercase name, and reports whether there is one.
func (d *directory) view(name string, read func(*groupIndex)) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	spellings := d.groups[name]
	if len(spellings) > 0 {
		read(spellings[0])
	}
	return len(spellings) > 0
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
