package ui

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
)

// fit is how well an instance matches a search.
type fit int

const (
	none fit = iota
	partial
	exact
)

// legend has the letters of each word in the page's legend. No instance has those of "missing".
var legend = map[string]string{
	"healthy": "HhWw", "starting": "Ss", "unhealthy": "Uu", "leaving": "Ll", "unknown": "Nn", "notice": "Ww", "standby": "Bb",
	"warm pool": "P", "pool": "P", "old revision": "hsulnwb", "outdated": "hsulnwb", "missing": "-",
}

// matcher returns the test for what a person has typed. A whole address or a word of the legend is never taken
// for part of something else.
func matcher(text string) func(i *fleet.InstanceStatus, cell byte) fit {
	text = strings.ToLower(strings.TrimSpace(text))
	if letters, known := legend[text]; known {
		return func(i *fleet.InstanceStatus, cell byte) fit {
			return exactIf(strings.IndexByte(letters, cell) >= 0 || text == "notice" && i.Notice != "")
		}
	}
	if address, port, whole := parseEndpoint(text); whole {
		return func(i *fleet.InstanceStatus, _ byte) fit {
			return exactIf(strings.EqualFold(i.Address, address) && (port == 0 || port == i.Port))
		}
	}
	port, _ := strconv.Atoi(strings.TrimPrefix(text, ":"))
	return func(i *fleet.InstanceStatus, _ byte) (best fit) {
		if text == "" || port > 0 && port == i.Port || text == "leader" && i.Leader || text == "protected" && i.Protected || text == "busy" && i.Busy {
			return exact
		}
		for _, field := range [...]string{i.ID, i.Name, i.Member, i.Address, i.Placement, i.Provider, i.State} {
			if len(field) >= len(text) && strings.Contains(strings.ToLower(field), text) {
				if best = partial; len(field) == len(text) {
					return exact
				}
			}
		}
		return best
	}
}

func exactIf(matches bool) fit {
	if matches {
		return exact
	}
	return none
}

// parseEndpoint reads an IP address, with or without a port.
func parseEndpoint(text string) (address string, port int, ok bool) {
	if endpoint, err := netip.ParseAddrPort(text); err == nil {
		return endpoint.Addr().String(), int(endpoint.Port()), true
	}
	ip, err := netip.ParseAddr(text)
	return ip.String(), 0, err == nil
}
