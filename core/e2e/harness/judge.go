package harness

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// Verdict is what a journal says that Remuda did.
type Verdict struct {
	// Calls counts by method, failed calls included. A call belongs to no one group.
	Calls map[string]int
	// Foreign are destroyed instances that lacked the cluster's tag or a group's (G1).
	Foreign []string
	// Claimed are such instances that were tagged, as only the adopt command may have done (G1).
	Claimed []string

	groups map[string]*GroupVerdict
}

// GroupVerdict is what Remuda did to one group.
type GroupVerdict struct {
	// Creates and Destroys count instances. Those added or killed by hand are left out.
	Creates, Destroys int
	// PeakLive is the most that were live just after a launch (G2).
	PeakLive int
	// Twins are members that were launched while another instance of theirs existed, even a stopping one (G3).
	Twins []string
	// LeastHealthy is the fewest healthy instances that the destroy of a healthy one left (G4),
	// or math.MaxInt if there was no such destroy.
	LeastHealthy int
	// Live are the instances that are neither killed nor destroyed at the journal's end, oldest first.
	Live []Machine
}

// Machine is a mock instance: its create entry, with its tags and impairment brought up to date.
type Machine struct {
	Entry
	Stopped bool

	removed bool
}

// Member returns the instance's member, if it has one.
func (m Machine) Member() string { return m.Tags[instance.TagMember] }

// IDs returns the IDs of the live instances, oldest first.
func (g GroupVerdict) IDs() []string {
	var ids []string
	for _, m := range g.Live {
		ids = append(ids, m.ID)
	}
	return ids
}

// Group returns the verdict on a group, even one that the journal never mentions.
func (v Verdict) Group(name string) GroupVerdict { return *v.group(name) }

func (v Verdict) group(name string) *GroupVerdict {
	if v.groups[name] == nil {
		v.groups[name] = &GroupVerdict{LeastHealthy: math.MaxInt}
	}
	return v.groups[name]
}

// Limits are what the guarantees come to for one group.
type Limits struct {
	// MaxLive is the size, plus any surge.
	MaxLive int
	// MinHealthy is a quorum's majority, or a scaler's size less max_unavailable.
	MinHealthy int
}

// Breaches describes each way in which G1 to G4 were broken.
func (v Verdict) Breaches(group string, limits Limits) []string {
	var breaches []string
	g := v.Group(group)
	if len(v.Foreign) > 0 {
		breaches = append(breaches, fmt.Sprintf("G1: destroyed %v, which the cluster did not own", v.Foreign))
	}
	if g.PeakLive > limits.MaxLive {
		breaches = append(breaches, fmt.Sprintf("G2: a launch took %s to %d instances, past %d", group, g.PeakLive, limits.MaxLive))
	}
	if len(g.Twins) > 0 {
		breaches = append(breaches, fmt.Sprintf("G3: members %v of %s had two instances at once", g.Twins, group))
	}
	if g.LeastHealthy < limits.MinHealthy {
		breaches = append(breaches, fmt.Sprintf("G4: a destroy left %s with %d healthy, under %d", group, g.LeastHealthy, limits.MinHealthy))
	}
	return breaches
}

// Check fails the test for each of Breaches, and returns the group's verdict.
func (v Verdict) Check(t testing.TB, group string, limits Limits) GroupVerdict {
	t.Helper()
	for _, breach := range v.Breaches(group, limits) {
		t.Error(breach)
	}
	return v.Group(group)
}

// Judge replays the whole journal, and judges what was done from a time on.
func (j Journal) Judge(cluster string, since time.Time) Verdict {
	r := replay{
		cluster: cluster, machines: map[string]*Machine{}, live: map[string]map[string]*Machine{},
		members: map[memberKey][]*Machine{}, unchecked: map[*Machine]bool{},
	}
	verdict := Verdict{Calls: map[string]int{}, groups: map[string]*GroupVerdict{}}
	for _, entry := range j {
		if !entry.Time.Before(since) {
			r.judge(entry, &verdict)
		}
		r.apply(entry)
	}
	for _, m := range r.order {
		if name := r.owner(m.Tags); name != "" && !m.removed {
			verdict.group(name).Live = append(verdict.group(name).Live, *m)
		}
	}
	return verdict
}

type memberKey struct{ group, member string }

// replay is the cloud as it was at some line of the journal.
type replay struct {
	cluster  string
	machines map[string]*Machine
	order    []*Machine
	// live is by group, then ID.
	live    map[string]map[string]*Machine
	members map[memberKey][]*Machine
	// unchecked holds those that have not been found healthy since they last changed.
	unchecked map[*Machine]bool
}

// owner returns the group that tags name, or nothing for a foreign instance.
func (r *replay) owner(tags map[string]string) string {
	if tags[instance.TagCluster] != r.cluster {
		return ""
	}
	return tags[instance.TagGroup]
}

// judge weighs an entry against the cloud just before it.
func (r *replay) judge(entry Entry, verdict *Verdict) {
	switch m := r.machines[entry.ID]; {
	case entry.Op == "call":
		verdict.Calls[entry.Method]++
	case entry.Op == "create" && entry.Token != "":
		name, member := r.owner(entry.Tags), entry.Tags[instance.TagMember]
		g := verdict.group(name)
		g.Creates++
		g.PeakLive = max(g.PeakLive, len(r.live[name])+1)
		if slices.ContainsFunc(r.members[memberKey{name, member}], func(other *Machine) bool { return other.exists(entry.Time) }) {
			g.Twins = append(g.Twins, member)
		}
	case entry.Op == "tag" && r.owner(m.Tags) == "":
		verdict.Claimed = append(verdict.Claimed, m.ID)
	case entry.Op == "destroy" && r.owner(m.Tags) == "":
		verdict.Foreign = append(verdict.Foreign, m.ID)
	case entry.Op == "destroy":
		name := r.owner(m.Tags)
		g := verdict.group(name)
		g.Destroys++
		if m.healthy(entry.Time) {
			g.LeastHealthy = min(g.LeastHealthy, r.countHealthy(name, entry.Time)-1)
		}
	}
}

func (r *replay) countHealthy(group string, at time.Time) int {
	n := len(r.live[group])
	for m := range r.unchecked {
		if m.removed || m.healthy(at) {
			delete(r.unchecked, m)
		} else if r.owner(m.Tags) == group {
			n--
		}
	}
	if len(r.unchecked) == 0 {
		r.unchecked = map[*Machine]bool{} // an emptied map takes as long to go through as it did when full
	}
	return n
}

func (r *replay) apply(entry Entry) {
	switch m := r.machines[entry.ID]; entry.Op {
	case "create":
		m = &Machine{Entry: entry}
		r.machines[m.ID], r.order = m, append(r.order, m)
		r.unchecked[m] = true
		r.join(m)
	case "tag":
		r.leave(m)
		tags := map[string]string{}
		maps.Copy(tags, m.Tags)
		maps.Copy(tags, entry.Tags)
		m.Tags = tags
		r.join(m)
	case "destroy", "kill":
		m.removed, m.GoneAt = true, entry.GoneAt
		delete(r.live[r.owner(m.Tags)], m.ID)
	case "stop":
		m.Stopped, r.unchecked[m] = true, true
	case "impair", "heal":
		m.Impaired, r.unchecked[m] = entry.Op == "impair", true
	}
}

func (r *replay) join(m *Machine) {
	name := r.owner(m.Tags)
	if r.live[name] == nil {
		r.live[name] = map[string]*Machine{}
	}
	if !m.removed {
		r.live[name][m.ID] = m
	}
	if s := (memberKey{name, m.Member()}); s.member != "" {
		r.members[s] = append(r.members[s], m)
	}
}

func (r *replay) leave(m *Machine) {
	s := memberKey{r.owner(m.Tags), m.Member()}
	delete(r.live[s.group], m.ID)
	r.members[s] = slices.DeleteFunc(r.members[s], func(other *Machine) bool { return other == m })
}

func (m Machine) exists(at time.Time) bool { return !m.removed || at.Before(m.GoneAt) }

func (m Machine) healthy(at time.Time) bool {
	return !m.removed && !m.Stopped && !m.Impaired && !at.Before(m.RunningAt)
}
