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
	// former has each group's former names, and heirs the groups that have left each. Both are in lower case.
	former, heirs map[string][]string
}

// newDirectory starts following the registry.
func newDirectory(registry Registry) *directory {
	d := &directory{groups: map[string][]*groupIndex{}, former: map[string][]string{}, heirs: map[string][]string{}}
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

// SetFormerNames implements registry.Follower.
func (d *directory) SetFormerNames(name string, former []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	name = strings.ToLower(name)
	for _, old := range d.former[name] {
		if d.heirs[old] = slices.DeleteFunc(d.heirs[old], func(heir string) bool { return heir == name }); len(d.heirs[old]) == 0 {
			delete(d.heirs, old)
		}
	}
	delete(d.former, name)
	for _, old := range former {
		old = strings.ToLower(old)
		d.former[name], d.heirs[old] = append(d.former[name], old), append(d.heirs[old], name)
	}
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

// view reads the group with the given lowercase name, and reports whether there is one. A renamed group answers to
// its old name too, since its clients and its own members learn the new one only as they are replaced.
func (d *directory) view(name string, read func(*groupIndex)) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	spellings := d.groups[name]
	for _, heir := range d.heirs[name] {
		// What was published under the old name takes a moment to go.
		if renamed := d.groups[heir]; len(renamed) > 0 && (len(spellings) == 0 || spellings[0].managed && renamed[0].byLabel.Len() > 0) {
			spellings = renamed
		}
	}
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
