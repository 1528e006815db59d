package discovery

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"regexp"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
)

var (
	notInLabel = regexp.MustCompile(`[^a-z0-9-]+`)
	hostName   = regexp.MustCompile(`^([a-zA-Z0-9_-]{1,63}\.)*[a-zA-Z0-9_-]{1,63}\.?$`)
)

// family is the kind of a host's address.
type family uint8

const (
	v4 family = iota
	v6
	// alias is a host name that the provider gave in place of an address.
	alias
	// nowhere is no address, or one that cannot be used.
	nowhere
)

// host is a node as DNS needs it, in 48 bytes. Its strings are mostly the registry's own.
type host struct {
	// label is the name that it wants below the group's. A member's may hold dots.
	label   string
	address string
	// hash tells it from others that want the same label.
	hash uint64
	// at is its place among its family's hosts in service, or -1.
	at     int32
	port   uint16
	family family
	member bool
}

// newHost names a node after its member, or else its instance.
func newHost(node *fleet.Node) *host {
	sum := sha256.Sum256([]byte(node.Provider + "/" + node.ID))
	h := &host{address: node.Address, hash: binary.BigEndian.Uint64(sum[:]), at: -1, family: nowhere}
	// The member's name is checked, since anyone who can tag an instance can choose it.
	if h.member = node.Member != "" && fleet.CheckMemberName(node.Member) == nil; h.member {
		h.label = strings.ToLower(node.Member)
	} else if h.label = tame(node.Name); h.label == "" {
		h.label = cmp.Or(tame(node.ID), "node")
	}
	if node.Port > 0 && node.Port <= maxPort {
		h.port = uint16(node.Port)
	}
	switch ip := h.ip(); {
	case ip.Is4():
		h.family = v4
	case ip.Is6():
		h.family = v6
	case isHostName(node.Address):
		h.family = alias
	}
	return h
}

func (h *host) inService() bool { return h.at >= 0 }

func (h *host) ip() netip.Addr {
	ip, _ := netip.ParseAddr(h.address) // any other address gives the zero value
	return ip.Unmap().WithZone("")
}

func (h *host) alias() string { return strings.TrimSuffix(h.address, ".") + "." }

func isHostName(address string) bool {
	const longest = 253
	return len(address) <= longest && hostName.MatchString(address)
}

func tame(name string) string {
	if strings.ContainsFunc(name, func(c rune) bool { return c != '-' && (c < 'a' || c > 'z') && (c < '0' || c > '9') }) {
		name = notInLabel.ReplaceAllString(strings.ToLower(name), "-")
	}
	return strings.Trim(name, "-")
}
