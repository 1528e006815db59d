package discovery

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
)

var (
	notInLabel = regexp.MustCompile(`[^a-z0-9-]+`)
	hostName   = regexp.MustCompile(`^([a-zA-Z0-9_-]{1,63}\.)*[a-zA-Z0-9_-]{1,63}\.?$`)
)

// directory finds groups by name in any case. It indexes a group when that is asked for and has
// changed, so a query costs as much as its answer, however large the fleet.
type directory struct {
	registry Registry

	mu sync.Mutex
	// groups is keyed by lowercase name, and holds until outdated is closed.
	groups   map[string]*entry
	outdated <-chan struct{}
}

type entry struct {
	name string

	mu      sync.Mutex
	indexed []fleet.Node
	index   *groupIndex
}

// group returns the index of the group with the given lowercase name, or nil.
func (d *directory) group(name string) *groupIndex {
	e := d.entry(name)
	if e == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	nodes, _ := d.registry.GroupNodes(e.name)
	same := len(nodes) == len(e.indexed) && (len(nodes) == 0 || &nodes[0] == &e.indexed[0])
	if e.index == nil || !same {
		e.indexed, e.index = nodes, indexGroup(nodes)
	}
	return e.index
}

func (d *directory) entry(name string) *entry {
	d.mu.Lock()
	defer d.mu.Unlock()
	select {
	case <-d.outdated:
		d.refresh()
	default:
		if d.groups == nil {
			d.refresh()
		}
	}
	return d.groups[name]
}

// refresh gives a name that several spell, in different cases, to the last in order: the lowercase one, if any.
func (d *directory) refresh() {
	d.outdated = d.registry.Changed()
	groups := make(map[string]*entry, len(d.groups))
	for _, name := range d.registry.GroupNames() {
		folded := strings.ToLower(name)
		if groups[folded] = d.groups[folded]; groups[folded] == nil || groups[folded].name != name {
			groups[folded] = &entry{name: name}
		}
	}
	d.groups = groups
}

// host is a node that has an address.
type host struct {
	// label is its name below the group's. A member's may hold dots.
	label string
	// Either address is valid, or alias is the host name that the provider gave in its place.
	address   netip.Addr
	alias     string
	port      uint16
	inService bool
}

// recordSet is what one name stands for. It repeats no record.
type recordSet struct {
	v4, v6 []netip.Addr
	hosts  []*host
}

// groupIndex is never changed once made.
type groupIndex struct {
	inService recordSet
	// byLabel has a key with no hosts for each name that exists only because a dotted member lies below it.
	byLabel map[string][]*host
}

func indexGroup(nodes []fleet.Node) *groupIndex {
	index := &groupIndex{byLabel: make(map[string][]*host, len(nodes))}
	var inService []*host
	for i, label := range labels(nodes) {
		h, ok := newHost(label, nodes[i])
		if !ok {
			continue
		}
		if h.inService {
			inService = append(inService, h)
		}
		index.add(h)
	}
	index.inService = newRecordSet(inService)
	return index
}

// add lets a member's instance that is in service hide a twin that is not.
func (g *groupIndex) add(h *host) {
	switch twins := g.byLabel[h.label]; {
	case len(twins) == 0 || twins[0].inService == h.inService:
		g.byLabel[h.label] = append(twins, h)
	case h.inService:
		g.byLabel[h.label] = []*host{h}
	}
	for _, parent, dotted := strings.Cut(h.label, "."); dotted; _, parent, dotted = strings.Cut(parent, ".") {
		if _, exists := g.byLabel[parent]; !exists {
			g.byLabel[parent] = nil
		}
	}
}

func newHost(label string, node fleet.Node) (*host, bool) {
	h := &host{label: label, inService: node.InService}
	if node.Port > 0 && node.Port <= maxPort {
		h.port = uint16(node.Port)
	}
	if address, err := netip.ParseAddr(node.Address); err == nil {
		h.address = address.Unmap().WithZone("")
		return h, true
	}
	h.alias = strings.TrimSuffix(node.Address, ".") + "."
	return h, isHostName(node.Address)
}

func isHostName(address string) bool {
	const longest = 253
	return len(address) <= longest && hostName.MatchString(address)
}

func newRecordSet(hosts []*host) recordSet {
	set := recordSet{hosts: hosts}
	seen := make(map[netip.Addr]bool, len(hosts))
	for _, h := range hosts {
		switch {
		case seen[h.address]:
		case h.address.Is4():
			set.v4 = append(set.v4, h.address)
		case h.address.Is6():
			set.v6 = append(set.v6, h.address)
		}
		seen[h.address] = true
	}
	return set
}

// labels names each node after its member, or else its instance's name. Those come from providers and
// may be long or shared, and then end in a hash, so that no name leads to another node's address.
func labels(nodes []fleet.Node) []string {
	labels := make([]string, len(nodes))
	wanted := make(map[string]int, len(nodes))
	for i, node := range nodes {
		if isMember(node) {
			labels[i] = strings.ToLower(node.Member)
		} else {
			labels[i] = cmp.Or(tame(node.Name), tame(node.ID), "node")
		}
		wanted[labels[i]]++
	}
	for i, node := range nodes {
		if label := labels[i]; !isMember(node) && (wanted[label] > 1 || len(label) > fleet.MaxNameLength) {
			hash := sha256.Sum256([]byte(node.Provider + "/" + node.ID))
			labels[i] = fmt.Sprintf("%.46s-%x", label, hash[:8])
		}
	}
	return labels
}

// isMember checks the name, since anyone who can tag an instance can choose it.
func isMember(node fleet.Node) bool {
	return node.Member != "" && fleet.CheckMemberName(node.Member) == nil
}

func tame(name string) string {
	return strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
}
