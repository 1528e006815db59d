package supervisor

import (
	"reflect"
	"slices"
	"sync"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/order"
)

// standings carries each group's standing to the supervisors that wait for it. It goes by tag, and starts
// empty in each term.
type standings struct {
	mu      sync.Mutex
	latest  map[string]order.Standing
	waiters map[string]map[*supervisor]bool
}

func newStandings() *standings {
	return &standings{latest: map[string]order.Standing{}, waiters: map[string]map[*supervisor]bool{}}
}

// post wakes a group's waiters if its standing has changed. The zero Standing says that nothing is known.
func (b *standings) post(tag string, standing order.Standing) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if standing.Generation == 0 {
		delete(b.latest, tag)
	} else if reflect.DeepEqual(b.latest[tag], standing) {
		return
	} else {
		b.latest[tag] = standing
	}
	for s := range b.waiters[tag] {
		s.wake()
	}
}

// follow has a supervisor woken for just these groups.
func (b *standings) follow(s *supervisor, tags []string) {
	if slices.Equal(tags, s.awaited) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tag := range s.awaited {
		if delete(b.waiters[tag], s); len(b.waiters[tag]) == 0 {
			delete(b.waiters, tag)
		}
	}
	for _, tag := range tags {
		if b.waiters[tag] == nil {
			b.waiters[tag] = map[*supervisor]bool{}
		}
		b.waiters[tag][s] = true
	}
	s.awaited = tags
}

func (b *standings) of(tag string) order.Standing {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latest[tag]
}

// others observes the groups that this one waits for. No apply can change their tags meanwhile.
func (s *supervisor) others(group *fleet.Group) map[string]order.Other {
	m := s.manager
	var names, tags []string
	for _, p := range group.Awaits {
		if other := m.Ledger.Group(p.Group); other != nil {
			names, tags = append(names, p.Group), append(tags, other.Tag())
		}
	}
	m.standings.follow(s, tags)
	others := make(map[string]order.Other, len(names))
	for i, name := range names {
		standing := m.standings.of(tags[i]) // first, so that it is never newer than the group
		others[name] = order.Other{Group: m.Ledger.Group(name), Standing: standing}
	}
	return others
}
