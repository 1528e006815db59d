package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	scalerName = "web"
	quorumName = "db"

	smallSize = 6

	probeInterval = 3 * time.Second
	probeGrace    = 8 * time.Second
	deadline      = 20 * time.Second

	jobsPerInstance   = 10
	targetUtilisation = 60
	scaleInAfter      = 10 * time.Second
)

var (
	zones   = []string{"a", "b"}
	members = []string{"m1", "m2", "m3", "m4", "m5"}
)

// metric is what sizes a scaler, if the user does not.
type metric int

const (
	noMetric metric = iota
	// jobs follows group.demand.
	jobs
	// utilisation is always just under its target, so it never asks for more.
	utilisation
)

// traits are what the user never changes in a group's block.
type traits struct {
	name                        string
	quorum                      bool
	probed, hooked, ignoresNote bool
	probeFailures               int
	metric                      metric
	minSize                     int
	release
	upkeep
}

// limits are the rest of the block, apart from its size and templates.
type limits struct {
	// surgePercent, unless zero, takes the place of surge.
	surge, surgePercent, unavailable, canary int
	autoPromote, autoRevert                  bool
	minHealthyTime, rebalanceAfter, maxAge   time.Duration
	pooling
}

// block is a group's block as the user's file has it now.
type block struct {
	limits
	size, image, note int
	flaw              flaw
	balancers         string
	// places holds the members or the placements, by name.
	places map[string]place
}

type place struct {
	provider *provider
	zone     string
	priority int
}

func newTraits(w *world, d dice, name string) traits {
	t := traits{
		name: name, quorum: name == quorumName, probed: d.chance(0.75), probeFailures: pick(d, 2, 3),
		hooked: d.chance(0.3) && w.maxSize < 100, ignoresNote: d.chance(0.15),
	}
	if !t.quorum && !w.large() && d.chance(0.15) {
		t.metric, t.minSize = jobs, d.IntN(3)
		if d.chance(0.3) {
			t.metric, t.minSize = utilisation, 2+d.IntN(3)
		}
	}
	return t
}

func (g *group) drawBlock(d dice) {
	g.file = block{image: 1, balancers: balancerSets[0], places: map[string]place{}}
	g.drawLimits(d)
	if !g.quorum {
		g.file.size = max(g.drawSize(d), 1)
		g.drawPlacements(d)
		return
	}
	home := pick(d, g.providers...)
	for _, member := range members[:pick(d, 1, 2, 3, 3, 3, 4, 5)] {
		g.file.places[member] = place{provider: home, zone: pick(d, zones...)}
	}
}

func (g *group) drawSize(d dice) int {
	if g.large() && d.chance(0.8) {
		return g.maxSize - d.IntN(g.maxSize/4)
	}
	return d.IntN(g.maxSize + 1)
}

func (g *group) drawLimits(d dice) {
	l := limits{
		unavailable: pick(d, 1, 1, 2, 3), canary: pick(d, 0, 0, 1, 2), autoPromote: d.chance(0.5), autoRevert: d.chance(0.7),
		minHealthyTime: pick(d, 0, 0, 4*time.Second),
	}
	if !g.large() && d.chance(0.1) {
		l.maxAge = d.between(30*time.Second, time.Minute)
	}
	switch {
	case g.quorum:
	case g.large() || d.chance(0.25):
		l.surgePercent = 25
	default:
		l.surge = d.IntN(3)
	}
	if l.surge+l.surgePercent > 0 {
		l.unavailable, l.rebalanceAfter = pick(d, 0, 0, 1), pick(d, 0, 20*time.Second)
	}
	if l.pooling = g.drawPooling(); g.windowShut {
		l.maxAge = 0
	}
	g.file.limits = l
}

func (g *group) drawPlacements(d dice) {
	places := map[string]place{}
	names := pick(d, []string{""}, []string{""}, []string{"p", "q"}, []string{"p", "q", "r"})
	for _, name := range names {
		at := place{provider: pick(d, g.providers...), zone: pick(d, zones...)}
		if name != "" && d.chance(0.3) {
			at.priority = 1
		}
		places[name] = at
	}
	if name := pick(d, names...); name != "" && !g.large() && d.chance(0.12) {
		places[name] = place{provider: places[name].provider, zone: pick(d, sickZone, deadlyZone, erringZone, fullZone)}
	}
	g.file.places = places
}

// toggleMember adds a member or removes one, though never the last.
func (g *group) toggleMember(d dice) {
	member, places := pick(d, members...), g.file.places
	if _, present := places[member]; !present {
		places[member] = place{provider: pick(d, g.providers...), zone: pick(d, zones...)}
	} else if len(places) > 1 {
		delete(places, member)
	}
}

func (b block) slots() map[string]slot {
	slots := map[string]slot{}
	for name, at := range b.places {
		slots[name] = slot{at.provider, template{Image: b.image, Zone: at.zone, Flaw: b.flaw, Note: b.note}}
	}
	return slots
}

// spec evaluates the block. Reformatted, its templates have the same values in other text.
func (g *group) spec(reformatted bool) fleet.Spec {
	layout := `{"image":%[1]d,"zone":%[2]q,"flaw":%[3]q,"note":%[4]d}`
	if reformatted {
		layout = "{\n  \"note\": %[4]d,\n  \"flaw\": %[3]q,\n  \"zone\": %[2]q,\n  \"image\": %[1]d\n}"
	}
	b, spec := g.file, fleet.Spec{Name: g.label, Policy: g.policy()}
	for _, name := range slices.Sorted(maps.Keys(b.places)) {
		at := b.places[name]
		slot := fleet.Slot{
			Name: name, Provider: at.provider.name, Priority: at.priority,
			Template: json.RawMessage(fmt.Sprintf(layout, b.image, at.zone, b.flaw, b.note)),
		}
		if g.probed {
			slot.Health = &fleet.HealthCheck{
				TCP: true, Interval: fleet.Duration(probeInterval), Timeout: fleet.Duration(maxLatency),
				Failures: g.probeFailures, Grace: fleet.Duration(probeGrace),
			}
		}
		for _, point := range []verb{beforeCreate, afterHealthy, beforeDestroy, afterDestroy} {
			if g.hooked {
				slot.Hooks = append(slot.Hooks, fleet.Hook{Point: fleet.HookPoint(point), Command: []string{string(point)}, Timeout: fleet.Duration(time.Minute)})
			}
		}
		g.addToSlot(&slot)
		g.addBalancers(&slot)
		g.addAlias(&slot)
		spec.Slots = append(spec.Slots, slot)
	}
	return g.withSecret(spec)
}

func (g *group) policy() fleet.Policy {
	b := g.file
	policy := fleet.Policy{
		Kind: fleet.Scaler, Size: b.size, MaxUnhealthy: fleet.Amount{Value: 50, Percent: true},
		MaxAge: fleet.Duration(b.maxAge), RebalanceAfter: fleet.Duration(b.rebalanceAfter),
		Update: fleet.Update{
			MaxSurge: fleet.Amount{Value: b.surge + b.surgePercent, Percent: b.surgePercent > 0}, MaxUnavailable: fleet.Amount{Value: b.unavailable},
			Canary: b.canary, AutoPromote: b.autoPromote, AutoRevert: b.autoRevert,
			MinHealthyTime: fleet.Duration(b.minHealthyTime), Deadline: fleet.Duration(deadline),
		},
	}
	if g.quorum {
		policy.Kind = fleet.Quorum
	}
	if g.ignoresNote {
		policy.Update.IgnoreChanges = [][]string{{"note"}}
	}
	if g.metric != noMetric {
		source := fleet.Metric{Name: "load", Source: fleet.Source{Command: []string{metricCommand}}, PerInstance: jobsPerInstance}
		if g.metric == utilisation {
			source.PerInstance, source.Target = 0, targetUtilisation
		}
		policy.Size, policy.Autoscale = 0, &fleet.Autoscale{
			Min: g.minSize, Max: g.maxSize, Interval: fleet.Duration(4 * time.Second), ScaleInAfter: fleet.Duration(scaleInAfter),
			Metrics: []fleet.Metric{source},
		}
	}
	g.addToPolicy(&policy)
	g.addUpkeep(&policy)
	if g.needs != nil {
		policy.DependsOn = []string{g.needs.label}
	}
	return policy
}
