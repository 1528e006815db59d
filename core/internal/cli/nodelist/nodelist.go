// Package nodelist writes the node registry in the formats that other tools read. Names come from
// providers and may hold anything, so each is cut down to characters that have no meaning in the format.
package nodelist

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
)

var (
	notInLabel      = regexp.MustCompile(`[^A-Za-z0-9-]+`)
	notInWord       = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
	notInValue      = regexp.MustCompile(`[^A-Za-z0-9_.:/-]+`)
	notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9_]|^\d`)
)

// Listing is a file's text.
type Listing struct {
	Text []byte
	// Omitted holds the IDs of nodes with no address that the format can take.
	Omitted []string
}

// Hosts returns lines for /etc/hosts: address, NAME.GROUP.CLUSTER.remuda, NAME.
func Hosts(cluster string, nodes []fleet.Node) Listing {
	var listing Listing
	var text bytes.Buffer
	for i, name := range hostNames(nodes, notInLabel) {
		node := nodes[i]
		if !isIP(node.Address) {
			listing.Omitted = append(listing.Omitted, node.ID)
			continue
		}
		fmt.Fprintf(&text, "%s\t%s.%s.%s.remuda %s\n", node.Address, name, tame(node.Group, notInLabel), tame(cluster, notInLabel), name)
	}
	listing.Text = text.Bytes()
	return listing
}

// Ansible returns an INI inventory with a section for each group.
func Ansible(nodes []fleet.Node) Listing {
	var listing Listing
	sections := map[string][]string{}
	for i, name := range hostNames(nodes, notInWord) {
		node := nodes[i]
		if !isIP(node.Address) && (node.Address == "" || node.Address != tame(node.Address, notInWord)) {
			listing.Omitted = append(listing.Omitted, node.ID)
			continue
		}
		section := notInIdentifier.ReplaceAllStringFunc(node.Group, func(match string) string {
			return "_" + strings.TrimFunc(match, func(r rune) bool { return r < '0' || r > '9' })
		})
		sections[section] = append(sections[section], ansibleLine(name, node))
	}
	var text bytes.Buffer
	for _, section := range slices.Sorted(maps.Keys(sections)) {
		fmt.Fprintf(&text, "[%s]\n%s\n\n", section, strings.Join(sections[section], "\n"))
	}
	listing.Text = text.Bytes()
	return listing
}

func ansibleLine(name string, node fleet.Node) string {
	line := name + " ansible_host=" + node.Address
	text := func(variable, value string) {
		if value != "" {
			line += " " + variable + "=" + notInValue.ReplaceAllString(value, "-")
		}
	}
	number := func(variable string, value int) {
		if value != 0 {
			line += fmt.Sprintf(" %s=%d", variable, value)
		}
	}
	text("remuda_id", node.ID)
	text("remuda_member", node.Member)
	text("remuda_health", string(node.Health))
	number("remuda_port", node.Port)
	number("remuda_cpus", node.CPUs)
	number("remuda_memory_mb", node.MemoryMB)
	return line
}

// hostNames names each node after its member, or else its name, adding the ID where two would share one.
func hostNames(nodes []fleet.Node, unwanted *regexp.Regexp) []string {
	names := make([]string, len(nodes))
	wanted := map[string]int{"localhost": 1}
	for i, node := range nodes {
		names[i] = cmp.Or(tame(node.Member, unwanted), tame(node.Name, unwanted), tame(node.ID, unwanted), "node")
		wanted[strings.ToLower(names[i])]++
	}
	for i, node := range nodes {
		if wanted[strings.ToLower(names[i])] == 1 {
			continue
		}
		names[i] = tame(names[i]+"-"+node.ID, unwanted)
		for wanted[strings.ToLower(names[i])] > 0 { // providers may share IDs, too
			names[i] += fmt.Sprintf("-%d", i)
		}
		wanted[strings.ToLower(names[i])] = 2
	}
	return names
}

// tame also trims the ends, since ssh would read a leading dash as an option.
func tame(name string, unwanted *regexp.Regexp) string {
	return strings.Trim(unwanted.ReplaceAllString(name, "-"), "-.")
}

// isIP refuses a zone, which may be any text.
func isIP(address string) bool {
	parsed, err := netip.ParseAddr(address)
	return err == nil && parsed.Zone() == ""
}
