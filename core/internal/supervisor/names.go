package supervisor

import (
	"github.com/remuda/remuda/core/internal/fleet"
)

// A supervisor follows its group's tag, so that a rename interrupts none of its work. What it publishes goes by
// name, and one supervisor at a time holds a name: a new group may take one before the last has noticed its rename.

// claim reports whether a supervisor holds a name now. The caller holds the lock.
func (m *Manager) claim(name string, s *supervisor) bool {
	if m.holders[name] == nil {
		m.holders[name] = s
	}
	return m.holders[name] == s
}

// publishAs runs publish if the supervisor may speak under its group's name, and then withdraws what it said under another.
func (s *supervisor) publishAs(name string, publish func()) {
	former := s.held
	if former != name {
		s.manager.mu.Lock()
		claimed := s.manager.claim(name, s)
		s.manager.mu.Unlock()
		if s.held, s.whole = "", true; claimed {
			s.held = name
		}
		defer s.vacate(former, true)
	}
	if s.held == name {
		publish()
	}
}

// vacate hands a name to the supervisor that may be waiting for it.
func (s *supervisor) vacate(name string, withdraw bool) {
	if name == "" {
		return
	}
	if withdraw {
		s.manager.Reporter.RemoveGroup(name)
	}
	s.manager.mu.Lock()
	delete(s.manager.holders, name)
	s.manager.mu.Unlock()
	s.manager.Notify(name)
}

// lookalike returns a tag that the ledger does not know, and that instances of a new group's very templates have.
// That is what a renamed group looks like once the ledger is lost.
func (m *Manager) lookalike(group *fleet.Group) (tag string) {
	hashes := map[string]bool{}
	for _, slot := range group.Revision(group.Target).Slots {
		hashes[slot.Hash] = true
	}
	for _, name := range group.Providers() {
		v := m.inventories[name]
		if v == nil {
			continue
		}
		for _, tag := range v.Groups() {
			if tag == group.Tag() || m.Ledger.Tagged(tag) != nil || m.Ledger.Group(tag) != nil {
				continue
			}
			for _, i := range v.Report(tag).Instances {
				if !i.Dead() && i.Absence == nil && hashes[fleet.HashOf(i.Revision)] {
					return tag
				}
			}
		}
	}
	return ""
}
