package supervisor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/health"
	"github.com/remuda/remuda/core/internal/plan"
)

// probeRoles start with that of the health check.
var probeRoles = append([]fleet.Role{""}, fleet.Roles[:]...)

// probes holds a group's probes, in a set for each role that it has used.
type probes struct {
	newSet func() *health.Set

	mu   sync.Mutex
	sets map[fleet.Role]*health.Set
}

func newProbes(ctx context.Context, prober *health.Prober, wake func()) *probes {
	return &probes{newSet: func() *health.Set { return prober.NewSet(ctx, wake) }}
}

func (p *probes) track(targets map[fleet.Role][]health.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, role := range slices.Sorted(maps.Keys(targets)) {
		if p.sets == nil {
			p.sets = map[fleet.Role]*health.Set{}
		}
		if p.sets[role] == nil {
			p.sets[role] = p.newSet()
		}
		p.sets[role].Track(targets[role]...)
	}
}

func (p *probes) each(do func(fleet.Role, *health.Set)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, role := range probeRoles {
		if set := p.sets[role]; set != nil {
			do(role, set)
		}
	}
}

func (p *probes) recheck(since time.Time, only ...fleet.Ref) {
	p.each(func(_ fleet.Role, set *health.Set) { set.Recheck(since, only...) })
}

func (p *probes) close() { p.each(func(_ fleet.Role, set *health.Set) { set.Close() }) }

// gather adds what the probes have found since it was last called.
func (p *probes) gather(changes *plan.Changes, scrubber *fleet.Scrubber) {
	changes.Probes = map[fleet.Role]map[fleet.Ref]fleet.Probe{}
	p.each(func(role fleet.Role, set *health.Set) {
		found := set.Changes()
		for ref, probe := range found {
			if probe.Detail != "" { // it may end up in a stored cause
				probe.Detail = scrubber.Scrub(probe.Detail)
				found[ref] = probe
			}
		}
		changes.Probes[role], changes.ProbeDelay = found, cause.First(changes.ProbeDelay, set.Delay())
	})
}
