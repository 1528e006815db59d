package harness

import (
	"fmt"
	"math"
	"testing"

	"github.com/remuda/remuda/sdk/instance"
)

// Verdict is what a journal says that Remuda did.
type Verdict struct {
	// Calls counts by method, failed calls included. A call belongs to no one group.
	Calls map[string]int
	// Foreign are destroyed, stopped, started or rebooted instances that lacked the cluster's tag or a group's (G1).
	Foreign []string
	// Claimed are such instances that were tagged, as only the adopt command may have done (G1).
	Claimed []string

	groups map[string]*GroupVerdict
}

// GroupVerdict is what Remuda did to one group.
type GroupVerdict struct {
	// Creates and Destroys count instances. Those added or killed by hand are left out.
	Creates, Destroys int
	// Stops, Starts and Reboots count instances too. A suspension is a stop.
	Stops, Starts, Reboots int
	// PeakLive is the most that were live just after a launch or a start, and PeakPool the most that were in
	// the warm pool just after a launch for it (G2).
	PeakLive, PeakPool int
	// Twins are members that were launched while another instance of theirs existed, even a stopping one (G3).
	Twins []string
	// LeastHealthy is the fewest healthy instances that the destroy, stop or reboot of a healthy one left (G4),
	// or math.MaxInt if there was none such.
	LeastHealthy int
	// Reclaimed are the instances that the cloud ended at their notice's time, since no destroy had come.
	Reclaimed []string
	// Live and Pool are the instances that are not killed, destroyed or reclaimed by now, oldest first.
	// Those in Pool were launched as warming or powered off, and have not been powered on since.
	Live, Pool []Machine
}

// Machine is a mock instance: its create entry, with its tags, impairment and power brought up to date.
type Machine struct {
	Entry
	Stopped bool

	removed, pooled bool
}

// Member returns the instance's member, if it has one.
func (m Machine) Member() string { return m.Tags[instance.TagMember] }

// IDs returns the IDs of the live instances, oldest first.
func (g GroupVerdict) IDs() []string { return idsOf(g.Live) }

// PoolIDs is IDs for the warm pool.
func (g GroupVerdict) PoolIDs() []string { return idsOf(g.Pool) }

func idsOf(machines []Machine) (ids []string) {
	for _, m := range machines {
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
	// MaxPool is the size of the warm pool.
	MaxPool int
}

// Breaches describes each way in which G1 to G4 were broken.
func (v Verdict) Breaches(group string, limits Limits) []string {
	var breaches []string
	g := v.Group(group)
	if len(v.Foreign) > 0 {
		breaches = append(breaches, fmt.Sprintf("G1: changed %v, which the cluster did not own", v.Foreign))
	}
	if g.PeakLive > limits.MaxLive {
		breaches = append(breaches, fmt.Sprintf("G2: a launch took %s to %d instances, past %d", group, g.PeakLive, limits.MaxLive))
	}
	if g.PeakPool > limits.MaxPool {
		breaches = append(breaches, fmt.Sprintf("G2: a launch took the pool of %s to %d instances, past %d", group, g.PeakPool, limits.MaxPool))
	}
	if len(g.Twins) > 0 {
		breaches = append(breaches, fmt.Sprintf("G3: members %v of %s had two instances at once", g.Twins, group))
	}
	if g.LeastHealthy < limits.MinHealthy {
		breaches = append(breaches, fmt.Sprintf("G4: a destroy, stop or reboot left %s with %d healthy, under %d", group, g.LeastHealthy, limits.MinHealthy))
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
