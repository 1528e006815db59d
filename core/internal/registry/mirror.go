package registry

import (
	"maps"
	"sync"
	"time"
)

// mirror is this core's decoded copy of the statuses and heartbeats. Only the watch writes records to it, so
// it shows what the state holds and never what the leader hoped to write. Unreadable records keep their
// place, without data, so that the leader can replace or delete them.
type mirror struct {
	mu     sync.RWMutex
	groups map[string]*heldGroup
	cores  map[string]*heldCore
	// known holds the groups whose status has been seen and not seen deleted. It outlives a loss of the state.
	known map[string]bool
	// leaderHeardAt is when a leader's heartbeat last arrived.
	leaderHeardAt time.Time
	followers     []Follower
}

// maxKnown is twice the groups that a cluster may have. A group that is deleted while the watch is down
// looks like one that was lost, so without a limit its name would be known for ever.
const maxKnown = 20_000

type heldGroup struct {
	// since is when this core saw a group take the name.
	since  time.Time
	record *groupRecord
	// confirmedAt is when a leader last stood by this status, on this core's clock.
	confirmedAt time.Time
	// shownFresh is the freshness that readers were last told of.
	shownFresh bool
}

func (g *heldGroup) fresh(now time.Time) bool { return recent(g.confirmedAt, now) }

func newMirror() *mirror {
	return &mirror{
		groups: map[string]*heldGroup{},
		cores:  map[string]*heldCore{},
		known:  map[string]bool{},
	}
}

// apply returns the owners whose records the update touched, and whether readers would see a difference.
func (m *mirror) apply(u update, now time.Time) (touched map[owner]bool, changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	touched = map[owner]bool{}
	if u.complete {
		if len(m.known) > maxKnown {
			keepOnly(m.known, m.groups)
		}
		for name := range m.groups {
			if _, present := u.groups[name]; !present {
				m.dropGroup(name)
			}
		}
		keepOnly(m.cores, u.cores)
	}
	for name, record := range u.groups {
		m.putGroup(name, record)
		touched[groupOwner(name)] = true
	}
	for _, key := range u.deleted {
		switch k, name := parseKey(key); k {
		case kindGroup:
			m.dropGroup(name)
			delete(m.known, name)
			touched[groupOwner(name)] = true
		case kindCore:
			delete(m.cores, name)
		}
	}
	// Heartbeats come last because they speak of the statuses.
	for name, beat := range u.cores {
		changed = m.putHeartbeat(name, beat, u.first, now) || changed
	}
	return touched, changed || u.complete || len(touched) > 0
}

func keepOnly[V, W any](held map[string]V, present map[string]W) {
	maps.DeleteFunc(held, func(name string, _ V) bool {
		_, ok := present[name]
		return !ok
	})
}

func (m *mirror) follow(f Follower) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.followers = append(m.followers, f)
	for name, held := range m.groups {
		if f.SetGroup(name, true); held.record != nil {
			f.SetFormerNames(name, held.record.Status.FormerNames)
		}
	}
}

// tellFormerNames needs the lock.
func (m *mirror) tellFormerNames(name string, former []string) {
	for _, f := range m.followers {
		f.SetFormerNames(name, former)
	}
}

func (m *mirror) dropGroup(name string) {
	delete(m.groups, name)
	m.tellFormerNames(name, nil)
	for _, f := range m.followers {
		f.SetGroup(name, false)
	}
}

func (m *mirror) putGroup(name string, record *groupRecord) {
	m.known[name] = true
	if held := m.groups[name]; held != nil && held.record != nil && record != nil && held.record.Digest == record.Digest {
		return
	}
	if record != nil {
		record.Status.Name = name
		m.tellFormerNames(name, record.Status.FormerNames)
	}
	since := time.Now()
	if held := m.groups[name]; held != nil {
		since = held.since
	}
	// A new status is presumed to be the present leader's, until its heartbeats fail to confirm it.
	m.groups[name] = &heldGroup{since: since, record: record, confirmedAt: m.leaderHeardAt, shownFresh: true}
	for _, f := range m.followers {
		f.SetGroup(name, true)
	}
}

// namedSince returns when the present group took a name, or the zero time if none has it.
func (m *mirror) namedSince(name string) time.Time {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if held := m.groups[name]; held != nil {
		return held.since
	}
	return time.Time{}
}

func (m *mirror) forgetGroup(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.known, name)
}

// statusDigest returns the digest of a group's status, which is zero if it is unreadable.
func (m *mirror) statusDigest(name string) (digest uint64, held bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	group := m.groups[name]
	if group != nil && group.record != nil {
		digest = group.record.Digest
	}
	return digest, group != nil
}
