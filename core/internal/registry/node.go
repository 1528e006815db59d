package registry

import (
	"math"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// node is an instance's status in 80 bytes, and how that stands with the state.
type node struct {
	description
	// stored is the digest of its record in the state, or zero if there is none.
	stored uint64
}

type description struct {
	id, name, address string
	// launchedAt is in Unix nanoseconds, or noTime.
	launchedAt int64
	*traits
	port int32
	// listing numbers the last whole publication that had the node.
	listing uint32
}

// traits are what many nodes have in common. They share one copy, which is never changed.
type traits struct {
	provider, member, placement string
	state, detail, notice       string
	health                      fleet.Health
	revision, cpus, memoryMB    int
	protected, inService        bool
	leader, busy                bool
}

// noTime stands for the zero time, and for any other that is centuries away.
const noTime = math.MinInt64

func nanosOf(t time.Time) int64 {
	if nanos := t.UnixNano(); time.Unix(0, nanos).Equal(t) {
		return nanos
	}
	return noTime
}

// maxTraits bounds the traits that are remembered for sharing. Forgetting them only leads to second copies.
const maxTraits = 1024

// traitsCache hands out shared traits. The zero cache is ready to use.
type traitsCache struct {
	last *traits
	all  map[traits]*traits
}

func (c *traitsCache) share(t traits) *traits {
	if c.last != nil && *c.last == t {
		return c.last
	}
	if c.last = c.all[t]; c.last == nil {
		if c.all == nil || len(c.all) == maxTraits {
			c.all = map[traits]*traits{}
		}
		c.last = new(t)
		c.all[t] = c.last
	}
	return c.last
}

func (c *traitsCache) describe(i *fleet.InstanceStatus) description {
	return description{
		id: i.ID, name: i.Name, address: i.Address, launchedAt: nanosOf(i.LaunchedAt), port: int32(i.Port),
		traits: c.share(traits{
			provider: i.Provider, member: i.Member, placement: i.Placement, state: i.State, detail: i.Detail, health: i.Health,
			revision: i.Revision, cpus: i.CPUs, memoryMB: i.MemoryMB, protected: i.Protected, inService: i.InService,
			leader: i.Leader, busy: i.Busy, notice: i.Notice,
		}),
	}
}

func (d *description) same(other *description) bool {
	return d.id == other.id && d.name == other.name && d.address == other.address && d.launchedAt == other.launchedAt &&
		d.port == other.port && (d.traits == other.traits || *d.traits == *other.traits)
}

func (d *description) status() fleet.InstanceStatus {
	status := fleet.InstanceStatus{
		ID: d.id, Member: d.member, Address: d.address, Port: int(d.port), State: d.state, Health: d.health,
		Revision: d.revision, Name: d.name, Provider: d.provider, Placement: d.placement, Protected: d.protected,
		Detail: d.detail, CPUs: d.cpus, MemoryMB: d.memoryMB, InService: d.inService, Leader: d.leader, Busy: d.busy, Notice: d.notice,
	}
	if d.launchedAt != noTime {
		status.LaunchedAt = time.Unix(0, d.launchedAt).UTC()
	}
	return status
}

// asNode reports false for an instance that is stopped, stopping or being destroyed.
func (d *description) asNode(o owner) (fleet.Node, bool) {
	return fleet.Node{
		ID: d.id, Name: d.name, Group: o.name, Member: d.member, Address: d.address, Port: int(d.port),
		Health: d.health, CPUs: d.cpus, MemoryMB: d.memoryMB, Provider: d.provider,
		Revision: d.revision, InService: d.inService, Managed: o.kind == kindNode,
	}, !departed(instance.State(d.state))
}

func departed(s instance.State) bool {
	return s == instance.Stopping || s == instance.Stopped || s == instance.Gone || s == "destroying"
}

// byName is the order of a listing of nodes: by member, ID and provider.
func byName(a, b *node) bool {
	if a.traits != b.traits && a.member != b.member {
		return a.member < b.member
	}
	if order := strings.Compare(a.id, b.id); order != 0 {
		return order < 0
	}
	return a.provider < b.provider
}

// byAge is the order of a listing of instances: by member, then oldest first.
func byAge(a, b *node) bool {
	if a.launchedAt == b.launchedAt || a.traits != b.traits && a.member != b.member {
		return byName(a, b)
	}
	return a.launchedAt < b.launchedAt
}
