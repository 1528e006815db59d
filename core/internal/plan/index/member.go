package index

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/record"
)

// Member is one name in a quorum, with its instances and intents.
type Member struct {
	// Member has no Reason until the name has joined.
	fleet.Member
	// Slot is nil for a member that is to retire.
	Slot *fleet.Slot
	// Instances are those that exist or have hooks to run, the best claim to the name first.
	Instances []*Instance
	// Holder is the living instance that is the member, if there is one.
	Holder *Instance
	// Standby is an instance of it that is on standby, if there is one.
	Standby *Instance
	// Start is an open launch, restore, reboot or adoption.
	Start, Removal *record.Intent
}

// Joined reports a member that counts toward the majority.
func (m *Member) Joined() bool { return m.Reason != "" }

// Staying reports a member that has joined and is not to retire.
func (m *Member) Staying() bool { return m.Joined() && m.Slot != nil }

// Up reports a member that is healthy and in service, or was until a drain that can still be called off.
func (m *Member) Up() bool {
	return m.Holder != nil && m.Holder.Condition == Healthy && m.Holder.Start == nil && m.Holder.Phase != Restoring
}

// Serving reports a member that is healthy and in service.
func (m *Member) Serving() bool { return m.Holder != nil && m.Holder.Serving() }

// NeverWorked reports a member that is outdated, and whose template has never made it healthy. It may
// need the others to have their new one before it can be, as they may need its own.
func (m *Member) NeverWorked() bool {
	it := m.Holder
	return it != nil && it.New && (it.Condition == Booting || it.Condition == Unhealthy || it.Vetoed || it.Condition == Unready) && !it.Current && (!it.OnStable || m.Reason != fleet.Replace)
}

// Members arranges a quorum by member, in name order, with those that are to join and to retire.
// The next call overwrites them.
func (x *Index) Members() []*Member {
	if x.wanted == nil {
		x.wanted = make([]Member, len(x.Target.Slots))
	}
	members, records := make([]*Member, len(x.wanted)), x.store.Members()
	recorded, carried := 0, 0
	arrange := func(m *Member, name string, slot *fleet.Slot) *Member {
		known, joined := records[name]
		*m = Member{Member: known, Slot: slot, Instances: m.Instances[:0]}
		m.Name = name
		instances := x.byMember[name]
		m.claim(instances)
		if joined {
			recorded++
		}
		carried += min(len(instances), 1)
		return m
	}
	for i := range x.wanted {
		members[i] = arrange(&x.wanted[i], x.Target.Slots[i].Name, &x.Target.Slots[i])
	}

	others := map[string]*Member{}
	named := func(name string) *Member {
		if i, found := slices.BinarySearchFunc(x.Target.Slots, name, func(slot fleet.Slot, name string) int { return cmp.Compare(slot.Name, name) }); found {
			return &x.wanted[i]
		}
		if others[name] == nil {
			others[name] = arrange(&Member{}, name, nil)
			members = append(members, others[name])
		}
		return others[name]
	}
	for _, intent := range x.store.Intents() {
		if intent.Kind == fleet.Removal {
			named(intent.Slot).Removal = intent
		} else if intent.Kind != fleet.Handover && intent.Kind != fleet.Reconfiguration {
			named(intent.Slot).Start = intent
		}
	}
	// The counts spare most steps the search for names that the target lacks.
	if recorded < len(records) || carried < len(x.byMember) {
		for name := range records {
			named(name)
		}
		for name, instances := range x.byMember {
			if slices.ContainsFunc(instances, claims) {
				named(name)
			}
		}
	}
	if len(others) > 0 {
		slices.SortFunc(members, func(a, b *Member) int { return cmp.Compare(a.Name, b.Name) })
	}
	return members
}

// claim settles which of the instances that carry the member's name is the member.
func (m *Member) claim(instances []*Instance) {
	for _, it := range instances {
		if claims(it) {
			m.Instances = append(m.Instances, it)
		}
		if it.Section == Standby {
			m.Standby = it
		}
	}
	slices.SortFunc(m.Instances, betterClaim)
	if i := slices.IndexFunc(m.Instances, func(it *Instance) bool { return it.Living() && !it.Force && it.Section == Working }); i >= 0 {
		m.Holder = m.Instances[i]
	}
}

func claims(it *Instance) bool { return it.Exists() || it.NeedsRemoval() }

// OfMember returns the instances that carry a member's name.
func (x *Index) OfMember(name string) []*Instance { return x.byMember[name] }

func (x *Index) joinMember(it *Instance) {
	if it.Member != "" {
		x.byMember[it.Member] = append(x.byMember[it.Member], it)
	}
}

func (x *Index) leaveMember(it *Instance) {
	if it.Member == "" {
		return
	}
	if x.byMember[it.Member] = slices.DeleteFunc(x.byMember[it.Member], func(other *Instance) bool { return other == it }); len(x.byMember[it.Member]) == 0 {
		delete(x.byMember, it.Member)
	}
}

// betterClaim orders twins. The older stays unless it is known to be unhealthy: it holds the data.
func betterClaim(a, b *Instance) int {
	return cmp.Or(
		TrueFirst(a.Protected, b.Protected),
		TrueFirst(b.Broken(), a.Broken()),
		TrueFirst(a.Removal == nil, b.Removal == nil),
		TrueFirst(b.Late, a.Late),
		OlderFirst(a, b),
	)
}
