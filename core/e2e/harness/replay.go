package harness

import (
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/instance"
)

// Judge replays the whole journal, and judges what was done from a time on.
func (j Journal) Judge(cluster string, since time.Time) Verdict {
	r := replay{
		cluster: cluster, machines: map[string]*Machine{}, present: map[place]map[string]*Machine{},
		members: map[memberKey][]*Machine{}, unchecked: map[*Machine]bool{},
	}
	verdict := Verdict{Calls: map[string]int{}, groups: map[string]*GroupVerdict{}}
	for _, entry := range j {
		r.reclaim(since, entry.Time, &verdict)
		if !entry.Time.Before(since) {
			r.judge(entry, &verdict)
		}
		r.apply(entry)
	}
	r.reclaim(since, time.Now(), &verdict)
	for _, m := range r.order {
		switch name := r.owner(m.Tags); {
		case name == "" || m.removed:
		case m.pooled:
			verdict.group(name).Pool = append(verdict.group(name).Pool, *m)
		default:
			verdict.group(name).Live = append(verdict.group(name).Live, *m)
		}
	}
	return verdict
}

type memberKey struct{ group, member string }

// place is a group, or its warm pool.
type place struct {
	group string
	pool  bool
}

// replay is the cloud as it was at some line of the journal.
type replay struct {
	cluster  string
	machines map[string]*Machine
	order    []*Machine
	// present holds those that are not removed, by ID.
	present map[place]map[string]*Machine
	members map[memberKey][]*Machine
	// unchecked holds those that have not been found healthy since they last changed.
	unchecked map[*Machine]bool
	// terminations are the notices that have yet to take effect, soonest first.
	terminations []Entry
}

// owner returns the group that tags name, or nothing for a foreign instance.
func (r *replay) owner(tags map[string]string) string {
	if tags[instance.TagCluster] != r.cluster {
		return ""
	}
	return tags[instance.TagGroup]
}

func (r *replay) placeOf(m *Machine) place { return place{r.owner(m.Tags), m.pooled} }

func warming(tags map[string]string) bool { return tags[instance.TagWarming] == "true" }

// judge weighs an entry against the cloud just before it.
func (r *replay) judge(entry Entry, verdict *Verdict) {
	switch m := r.machines[entry.ID]; entry.Op {
	case "call":
		verdict.Calls[entry.Method]++
	case "create":
		if entry.Token != "" {
			r.judgeLaunch(entry, verdict.group(r.owner(entry.Tags)))
		}
	case "tag":
		if r.owner(m.Tags) == "" {
			verdict.Claimed = append(verdict.Claimed, m.ID)
		}
	case "destroy", "power_off", "power_on", "reboot":
		if r.owner(m.Tags) == "" {
			verdict.Foreign = append(verdict.Foreign, m.ID)
		} else {
			r.judgeChange(entry, m, verdict.group(r.owner(m.Tags)))
		}
	}
}

func (r *replay) judgeLaunch(entry Entry, g *GroupVerdict) {
	to, member := place{r.owner(entry.Tags), warming(entry.Tags)}, entry.Tags[instance.TagMember]
	if g.Creates++; to.pool {
		g.PeakPool = max(g.PeakPool, len(r.present[to])+1)
	} else {
		g.PeakLive = max(g.PeakLive, len(r.present[to])+1)
	}
	if slices.ContainsFunc(r.members[memberKey{to.group, member}], func(other *Machine) bool { return other.exists(entry.Time) }) {
		g.Twins = append(g.Twins, member)
	}
}

func (r *replay) judgeChange(entry Entry, m *Machine, g *GroupVerdict) {
	name := r.owner(m.Tags)
	switch entry.Op {
	case "destroy":
		g.Destroys++
	case "power_off":
		g.Stops++
	case "reboot":
		g.Reboots++
	case "power_on":
		if g.Starts++; m.pooled {
			g.PeakLive = max(g.PeakLive, len(r.present[place{group: name}])+1)
		}
	}
	if !m.pooled && m.healthy(entry.Time) {
		g.LeastHealthy = min(g.LeastHealthy, r.countHealthy(name, entry.Time)-1)
	}
}

func (r *replay) countHealthy(group string, at time.Time) int {
	n := len(r.present[place{group: group}])
	for m := range r.unchecked {
		if m.removed || m.pooled || m.healthy(at) {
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

// reclaim ends the instances whose time has come, of which the journal has no line.
func (r *replay) reclaim(since, until time.Time, verdict *Verdict) {
	for ; len(r.terminations) > 0 && !r.terminations[0].At.After(until); r.terminations = r.terminations[1:] {
		m, at := r.machines[r.terminations[0].ID], r.terminations[0].At
		if g := verdict.group(r.owner(m.Tags)); !m.removed && !at.Before(since) {
			g.Reclaimed = append(g.Reclaimed, m.ID)
		}
		if m.exists(at) {
			r.remove(m, at)
		}
	}
}

func (r *replay) apply(entry Entry) {
	switch m := r.machines[entry.ID]; entry.Op {
	case "create":
		m = &Machine{Entry: entry, pooled: warming(entry.Tags)}
		r.machines[m.ID], r.order = m, append(r.order, m)
		m.Lasting, r.unchecked[m] = m.Impaired, true
		r.join(m)
	case "tag":
		r.leave(m)
		tags := map[string]string{}
		maps.Copy(tags, m.Tags)
		maps.Copy(tags, entry.Tags)
		m.Tags = tags
		r.join(m)
	case "destroy", "kill":
		r.remove(m, entry.GoneAt)
	case "stop":
		m.Stopped, r.unchecked[m] = true, true
	case "power_off", "power_on":
		r.leave(m)
		off := entry.Op == "power_off"
		m.pooled, m.Stopped, m.Suspended, m.RunningAt, r.unchecked[m] = off, off, entry.Suspended, entry.RunningAt, true
		r.join(m)
	case "reboot":
		m.Impaired, m.RunningAt, r.unchecked[m] = m.Lasting, entry.RunningAt, true
	case "impair":
		m.Impaired, m.Lasting, r.unchecked[m] = true, m.Lasting || entry.Lasting, true
	case "heal":
		m.Impaired, m.Lasting = false, false
	case "notice":
		if entry.Kind == instance.Termination {
			i, _ := slices.BinarySearchFunc(r.terminations, entry.At, func(other Entry, at time.Time) int { return other.At.Compare(at) })
			r.terminations = slices.Insert(r.terminations, i, entry)
		}
	}
}

func (r *replay) remove(m *Machine, goneAt time.Time) {
	m.removed, m.GoneAt = true, goneAt
	delete(r.present[r.placeOf(m)], m.ID)
}

func (r *replay) join(m *Machine) {
	at := r.placeOf(m)
	if r.present[at] == nil {
		r.present[at] = map[string]*Machine{}
	}
	if !m.removed {
		r.present[at][m.ID] = m
	}
	if s := (memberKey{at.group, m.Member()}); s.member != "" {
		r.members[s] = append(r.members[s], m)
	}
}

func (r *replay) leave(m *Machine) {
	s := memberKey{r.owner(m.Tags), m.Member()}
	delete(r.present[r.placeOf(m)], m.ID)
	r.members[s] = slices.DeleteFunc(r.members[s], func(other *Machine) bool { return other == m })
}

func (m Machine) exists(at time.Time) bool { return !m.removed || at.Before(m.GoneAt) }

func (m Machine) healthy(at time.Time) bool {
	return !m.removed && !m.Stopped && !m.Impaired && !at.Before(m.RunningAt)
}
