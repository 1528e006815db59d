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

	maxSize       = 6
	probeInterval = 3 * time.Second
)

var (
	zones   = []string{"a", "b"}
	members = []string{"m1", "m2", "m3", "m4", "m5"}
)

// block is a group block in the user's file.
type block struct {
	name   string
	policy fleet.Policy
	check  *fleet.HealthCheck
	// version and flaw make up the image.
	version int
	flaw    flaw
	// places holds the members or the placements, by name.
	places map[string]place
}

type place struct {
	provider, zone string
	priority       int
}

func newBlock(w *world, d dice, name string, kind fleet.Kind) *block {
	b := &block{name: name, policy: fleet.DefaultPolicy(kind), version: 1, places: map[string]place{}}
	if d.chance(0.75) {
		b.check = &fleet.HealthCheck{
			TCP: true, Interval: fleet.Duration(probeInterval), Timeout: fleet.Duration(maxLatency),
			Failures: pick(d, 2, 3), Grace: fleet.Duration(8 * time.Second),
		}
	}
	b.drawPolicy(d)
	if kind == fleet.Scaler {
		b.policy.Size = 1 + d.IntN(maxSize)
		b.drawPlacements(w, d)
		return b
	}
	home := pick(d, w.providers...).name
	for _, member := range members[:pick(d, 1, 2, 3, 3, 3, 4, 5)] {
		b.places[member] = place{provider: home, zone: pick(d, zones...)}
	}
	return b
}

func (b *block) drawPolicy(d dice) {
	update := fleet.Update{
		MaxUnavailable: fleet.Amount{Value: pick(d, 1, 1, 2, 3)},
		Canary:         pick(d, 0, 0, 1, 2), AutoPromote: d.chance(0.6), AutoRevert: d.chance(0.7),
		MinHealthyTime: fleet.Duration(pick(d, 0, 0, 4*time.Second)), Deadline: fleet.Duration(20 * time.Second),
	}
	if b.policy.Kind == fleet.Scaler {
		update.MaxSurge = pick(d, fleet.Amount{}, fleet.Amount{Value: 1}, fleet.Amount{Value: 2}, fleet.Amount{Value: 25, Percent: true})
		b.policy.RebalanceAfter = 0
		if update.MaxSurge.Value > 0 {
			update.MaxUnavailable.Value = pick(d, 0, 0, 1)
			b.policy.RebalanceAfter = fleet.Duration(pick(d, 0, 20*time.Second))
		}
	}
	b.policy.Update = update
}

func (b *block) drawPlacements(w *world, d dice) {
	clear(b.places)
	for _, name := range pick(d, []string{""}, []string{""}, []string{"p", "q"}, []string{"p", "q", "r"}) {
		b.places[name] = place{provider: pick(d, w.providers...).name, zone: pick(d, zones...)}
		if name != "" && d.chance(0.3) {
			b.places[name] = place{b.places[name].provider, b.places[name].zone, 1}
		}
	}
}

// toggleMember adds a member or removes one, though never the last.
func (b *block) toggleMember(w *world, d dice) {
	member := pick(d, members...)
	if _, present := b.places[member]; !present {
		b.places[member] = place{provider: pick(d, w.providers...).name, zone: pick(d, zones...)}
	} else if len(b.places) > 1 {
		delete(b.places, member)
	}
}

// spec evaluates the block. Reformatted, its templates have the same values in other text.
func (b *block) spec(reformatted bool) fleet.Spec {
	layout := `{"image":"v%[1]d","zone":%[2]q,"flaw":%[3]q}`
	if reformatted {
		layout = "{\n  \"flaw\": %[3]q,\n  \"zone\": %[2]q,\n  \"image\": \"v%[1]d\"\n}"
	}
	spec := fleet.Spec{Name: b.name, Policy: b.policy}
	for _, name := range slices.Sorted(maps.Keys(b.places)) {
		at := b.places[name]
		spec.Slots = append(spec.Slots, fleet.Slot{
			Name: name, Provider: at.provider, Priority: at.priority, Health: b.check,
			Template: json.RawMessage(fmt.Sprintf(layout, b.version, at.zone, b.flaw)),
		})
	}
	return spec
}

func (b *block) String() string {
	return fmt.Sprintf("%s v%d %s size %d %v %+v rebalance %s, probed %t",
		b.name, b.version, b.flaw, b.policy.Size, b.places, b.policy.Update, b.policy.RebalanceAfter, b.check != nil)
}

// healthCheck returns the group's check, which the user never changes.
func healthCheck(g *fleet.Group) *fleet.HealthCheck { return g.Revision(g.Target).Slots[0].Health }
