package discovery

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/google/btree"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	treeDegree = 32
	// A name that ends in a hash keeps this much of its label.
	hashDigits = 16
	stemLength = fleet.MaxNameLength - len("-") - hashDigits
)

// groupIndex holds the names below one group or registry block.
type groupIndex struct {
	name    string
	managed bool
	// declared reports that it exists even if it has no nodes.
	declared bool

	// byLabel has all hosts. Among those that want one label, members come first.
	byLabel *btree.BTreeG[*host]
	// long holds, by hash, the hosts whose labels are longer than a stem.
	long map[uint64]*host
	// parents counts the dotted members below each name, which exists because of them.
	parents   map[string]int
	inService recordSet
}

// recordSet is the hosts that one name stands for, by family.
type recordSet [nowhere][]*host

func newGroupIndex(name string, managed bool) *groupIndex {
	return &groupIndex{
		name: name, managed: managed, long: map[uint64]*host{}, parents: map[string]int{},
		byLabel: btree.NewG(treeDegree, func(a, b *host) bool {
			if order := strings.Compare(a.label, b.label); order != 0 {
				return order < 0
			}
			return cmp.Or(trueFirst(a.member, b.member), cmp.Compare(a.hash, b.hash)) < 0
		}),
	}
}

func (g *groupIndex) add(node *fleet.Node) {
	h := newHost(node)
	if g.byLabel.ReplaceOrInsert(h); len(h.label) > stemLength && !h.member {
		g.long[h.hash] = h
	}
	if g.countParents(h, 1); node.InService && h.family != nowhere {
		hosts := &g.inService[h.family]
		h.at, *hosts = int32(len(*hosts)), append(*hosts, h)
	}
}

func (g *groupIndex) remove(node *fleet.Node) {
	h, found := g.byLabel.Delete(newHost(node))
	if !found {
		return
	}
	delete(g.long, h.hash)
	if g.countParents(h, -1); h.inService() {
		hosts := g.inService[h.family]
		last := len(hosts) - 1
		hosts[h.at], hosts[last].at = hosts[last], h.at
		g.inService[h.family] = slices.Delete(hosts, last, last+1)
	}
}

func (g *groupIndex) countParents(h *host, by int) {
	for _, parent, dotted := strings.Cut(h.label, "."); dotted && h.family != nowhere; _, parent, dotted = strings.Cut(parent, ".") {
		if g.parents[parent] += by; g.parents[parent] == 0 {
			delete(g.parents, parent)
		}
	}
}

// wanting returns the members that want a label, and at most two other hosts.
func (g *groupIndex) wanting(label string) (members, others []*host) {
	g.byLabel.AscendGreaterOrEqual(&host{label: label, member: true}, func(h *host) bool {
		switch {
		case h.label != label:
			return false
		case h.member:
			members = append(members, h)
		default:
			others = append(others, h)
		}
		return len(others) < 2
	})
	return members, others
}

// nameOf returns a host's name below the group's. Labels come from providers and may be long or shared, and
// then end in a hash, so that no name leads to another node's address.
func (g *groupIndex) nameOf(h *host) string {
	if h.member {
		return h.label
	}
	if members, others := g.wanting(h.label); len(members)+len(others) == 1 && len(h.label) <= fleet.MaxNameLength {
		return h.label
	}
	return fmt.Sprintf("%.*s-%0*x", stemLength, h.label, hashDigits, h.hash)
}

// named returns the hosts that have a name, and whether it exists. One in service hides a twin that is not.
func (g *groupIndex) named(name string) (hosts []*host, exists bool) {
	members, others := g.wanting(name)
	hosts = slices.DeleteFunc(slices.Concat(members, others, g.hashed(name)), func(h *host) bool {
		return h.family == nowhere || g.nameOf(h) != name
	})
	if slices.ContainsFunc(hosts, (*host).inService) {
		hosts = slices.DeleteFunc(hosts, func(h *host) bool { return !h.inService() })
	}
	return hosts, len(hosts) > 0 || g.parents[name] > 0
}

// hashed returns the host, if any, whose hash a name ends in.
func (g *groupIndex) hashed(name string) []*host {
	dash := strings.LastIndexByte(name, '-')
	hash, err := strconv.ParseUint(name[dash+1:], 16, 64)
	if err != nil || dash < 0 {
		return nil
	}
	h := g.long[hash]
	if h == nil {
		h, _ = g.byLabel.Get(&host{label: name[:dash], hash: hash})
	}
	if h == nil || h.label == name {
		return nil
	}
	return []*host{h}
}

func newRecordSet(hosts []*host) (set recordSet) {
	for _, h := range hosts {
		set[h.family] = append(set[h.family], h)
	}
	return set
}

// rotated yields the hosts from a random start, to spread the clients that take the first.
func rotated(families ...[]*host) iter.Seq[*host] {
	total := 0
	for _, hosts := range families {
		total += len(hosts)
	}
	return func(yield func(*host) bool) {
		start := rand.IntN(max(total, 1))
		for i := range total {
			at, f := (start+i)%total, 0
			for ; at >= len(families[f]); f++ {
				at -= len(families[f])
			}
			if !yield(families[f][at]) {
				return
			}
		}
	}
}
