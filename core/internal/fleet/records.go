package fleet

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"
)

// Snapshot is all that the ledger holds about one group at one moment. Its holder owns the maps.
type Snapshot struct {
	*Group
	Records
}

// Records are the parts of a group that grow with it. The ledger stores only their changes.
type Records struct {
	Intents   map[string]Intent
	Members   map[string]Member
	Instances map[Ref]InstanceRecord
}

// Member is a name that has joined a quorum and not retired.
type Member struct {
	Name string `json:"name"`
	// Reason is what hooks are told of the member's next launch: Bootstrap or Join until it has once
	// been healthy, and Replace after that. It is Join again while a retirement is being taken back.
	Reason Reason `json:"reason"`
	// Turn is the ID of the latest rollout in which its turn came.
	Turn int64 `json:"turn,omitempty"`
}

// InstanceRecord is what the ledger knows about an instance beyond its tags. Most instances have none.
type InstanceRecord struct {
	Ref
	Protected bool `json:"protected,omitempty"`
	Replace   bool `json:"replace,omitempty"`
	// Force waives availability for the replacement.
	Force bool `json:"force,omitempty"`
	// SkipDrain follows an abandoned drain: the next removal goes straight to the destroy.
	SkipDrain bool `json:"skip_drain,omitempty"`
	// SkipHandover follows an abandoned handover: it may go although it leads.
	SkipHandover bool `json:"skip_handover,omitempty"`
	// AwaitedAt is when a removal began to wait for it to be idle.
	AwaitedAt time.Time `json:"awaited_at,omitzero"`
	// Abandoned follows an abandoned destroy: the group carries on as if the instance were gone.
	Abandoned bool `json:"abandoned,omitempty"`
	// Adopted stands in for the revision tag until the provider shows one.
	Adopted string `json:"adopted,omitempty"`
	// Inherited reports that its launch tag is from before it was adopted, so that it says nothing about a template.
	Inherited bool `json:"inherited,omitempty"`
	// Arrival is set once an instance of a failed launch has been started.
	Arrival Arrival `json:"arrival,omitempty"`
	// Seen is kept in a quorum, and in a scaler with destroy hooks, so that an instance that vanishes
	// while no core is looking is still accounted for.
	Seen Subject `json:"seen,omitzero"`
	// LostAt is when it was presumed gone. The record stays for a while, in case it comes back.
	LostAt time.Time `json:"lost_at,omitzero"`
	// Drained reports that it was taken out of service, as by destroy hooks while it was presumed gone, and
	// has not been put back. Unserved is the same for one that had never been in service.
	Drained  bool `json:"drained,omitempty"`
	Unserved bool `json:"unserved,omitempty"`
	// DrainedFor is what its hooks were told, if they are to be told the same when it is put back.
	DrainedFor Reason `json:"drained_for,omitempty"`
	// Pooled reports that it has been let into the warm pool, and not been seen to run since it was taken out.
	Pooled bool `json:"pooled,omitempty"`
	// StartedAt is when it was seen to run after a stop, for as long as a list may still show it stopped.
	StartedAt time.Time `json:"started_at,omitzero"`
	Standby   Standby   `json:"standby,omitempty"`
	// Reboot is a person's request. Reboots counts those that repair has tried, the last at RebootedAt.
	Reboot     bool      `json:"reboot,omitempty"`
	Reboots    int       `json:"reboots,omitempty"`
	RebootedAt time.Time `json:"rebooted_at,omitzero"`
}

// Standby is how far an instance has come toward standby.
type Standby string

// The steps to standby.
const (
	StandbyAsked   Standby = "asked"
	StandbyEntered Standby = "entered"
)

// Blank reports a record that says nothing, and so is not stored.
func (r InstanceRecord) Blank() bool { return r == InstanceRecord{Ref: r.Ref} }

// Arrival says whether an instance appeared before its launch was given up.
type Arrival string

// The arrivals.
const (
	OnTime Arrival = "on_time"
	Late   Arrival = "late"
)

// Mutation is one write to a group. A nil Group leaves that as it is, and a nil record is deleted.
type Mutation struct {
	Group     *Group
	Intents   map[string]*Intent
	Members   map[string]*Member
	Instances map[Ref]*InstanceRecord
}

// Empty reports a mutation that changes nothing.
func (m Mutation) Empty() bool {
	return m.Group == nil && len(m.Intents)+len(m.Members)+len(m.Instances) == 0
}

// NewSnapshot returns a group that has no records.
func NewSnapshot(g *Group) *Snapshot {
	return &Snapshot{g, Records{map[string]Intent{}, map[string]Member{}, map[Ref]InstanceRecord{}}}
}

// Clone returns a snapshot with maps of its own.
func (s *Snapshot) Clone() *Snapshot {
	return &Snapshot{s.Group, Records{maps.Clone(s.Intents), maps.Clone(s.Members), maps.Clone(s.Instances)}}
}

// Apply makes a mutation's changes.
func (s *Snapshot) Apply(m Mutation) {
	s.Group = cmp.Or(m.Group, s.Group)
	applyTo(s.Intents, m.Intents)
	applyTo(s.Members, m.Members)
	applyTo(s.Instances, m.Instances)
}

// Until returns the mutation that turns the snapshot into a later one.
func (s *Snapshot) Until(next *Snapshot) Mutation {
	m := Mutation{Intents: between(s.Intents, next.Intents), Members: between(s.Members, next.Members), Instances: between(s.Instances, next.Instances)}
	if next.Group != s.Group && !SameJSON(next.Group, s.Group) {
		m.Group = next.Group
	}
	return m
}

// OpenIntents returns the intents, oldest first.
func (r Records) OpenIntents() []Intent {
	return slices.SortedFunc(maps.Values(r.Intents), func(a, b Intent) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
}

func applyTo[K comparable, V any](records map[K]V, changes map[K]*V) {
	for key, record := range changes {
		if record == nil {
			delete(records, key)
		} else {
			records[key] = *record
		}
	}
}

func between[K comparable, V any](old, next map[K]V) map[K]*V {
	changes := map[K]*V{}
	for key, record := range next {
		if before, known := old[key]; !known || !reflect.DeepEqual(before, record) {
			changes[key] = &record
		}
	}
	for key := range old {
		if _, kept := next[key]; !kept {
			changes[key] = nil
		}
	}
	return changes
}
