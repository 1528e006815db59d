package fleet

import (
	"cmp"
	"time"
)

// Query picks nodes, or a group's instances. An empty field matches all.
type Query struct {
	// Group is the name of a group or of a registry block.
	Group       string
	ID, Address string
	// After, unless nil, starts the listing after that place, whether or not anything is still there.
	After *Cursor
}

// Cursor is a place in a listing. It means the same to every core.
type Cursor struct {
	// Group and Unmanaged are set for a node, and LaunchedAt for an instance.
	Group      string    `json:"g,omitempty"`
	Unmanaged  bool      `json:"u,omitempty"`
	Member     string    `json:"m,omitempty"`
	LaunchedAt time.Time `json:"t,omitzero"`
	ID         string    `json:"i"`
	Provider   string    `json:"p,omitempty"`
}

// Cursor returns the node's place among the nodes.
func (n Node) Cursor() Cursor {
	return Cursor{Group: n.Group, Unmanaged: !n.Managed, Member: n.Member, ID: n.ID, Provider: n.Provider}
}

// Cursor returns the instance's place among its group's.
func (i InstanceStatus) Cursor() Cursor {
	return Cursor{Member: i.Member, LaunchedAt: i.LaunchedAt, ID: i.ID, Provider: i.Provider}
}

// Compare orders two places in one listing.
func (c Cursor) Compare(other Cursor) int {
	if c.Group == other.Group && c.Unmanaged != other.Unmanaged {
		if c.Unmanaged {
			return 1
		}
		return -1
	}
	return cmp.Or(
		cmp.Compare(c.Group, other.Group), cmp.Compare(c.Member, other.Member), c.LaunchedAt.Compare(other.LaunchedAt),
		cmp.Compare(c.ID, other.ID), cmp.Compare(c.Provider, other.Provider),
	)
}

// Matches reports whether the query picks the node or instance that has the given place and address.
func (q Query) Matches(at Cursor, address string) bool {
	return (q.Group == "" || at.Group == "" || q.Group == at.Group) && (q.ID == "" || q.ID == at.ID) &&
		(q.Address == "" || q.Address == address) && (q.After == nil || q.After.Compare(at) < 0)
}
