package simulation

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/schema"
)

// balancerSets are the values of the field that changes in place. None is the union of two others.
var balancerSets = []string{"a", "b", "c s", "d s", "e f"}

// balancing is what is known of a group's load balancers. They are no part of its machines' templates, so
// that every other check takes a change to them for no change.
type balancing struct {
	// attached holds those of each machine, by ID.
	attached map[string]map[string]bool
	// rebalanced counts the changes, and balancersWaived reports that the user has abandoned one.
	rebalanced      int
	balancersWaived bool
}

func (l cloudLink) Schema() schema.Plugin {
	return schema.Plugin{Template: []schema.Field{{Name: "balancers", InPlace: true}}}
}

func (g *group) addBalancers(slot *fleet.Slot) {
	if g.balanced {
		slot.Template = json.RawMessage(`{"balancers":` + strconv.Quote(g.file.balancers) + "," + string(slot.Template[1:]))
	}
}

func balancersOf(template json.RawMessage) []string {
	var fields struct{ Balancers string }
	lo.Must0(json.Unmarshal(template, &fields))
	return strings.Fields(fields.Balancers)
}

// attach and detach are what a call does to a machine's load balancers.
func (m *machine) attach(balancers []string) {
	if g := m.group; g != nil && len(balancers) > 0 {
		g.attached[m.id] = lo.Assign(g.attached[m.id], lo.SliceToMap(balancers, func(name string) (string, bool) { return name, true }))
		g.note("cloud: attaches %s to %v", m, balancers)
	}
}

func (m *machine) detach(balancers []string) {
	if g := m.group; g != nil && len(balancers) > 0 {
		maps.DeleteFunc(g.attached[m.id], func(name string, _ bool) bool { return slices.Contains(balancers, name) })
		g.note("cloud: detaches %s from %v", m, balancers)
	}
}

func (m *machine) balancers() string {
	return strings.Join(slices.Sorted(maps.Keys(m.group.attached[m.id])), " ")
}

// Reconfigure gives a call that outlives its intent no effect, since that is beyond any core.
func (l cloudLink) Reconfigure(ctx context.Context, from, to json.RawMessage, ids []string) error {
	removed, added := lo.Difference(balancersOf(from), balancersOf(to))
	return l.changeAll(ctx, reconfigure, ids, func(machines []*machine, call arrival) (err error) {
		for _, m := range machines {
			if call.overdue || call.echo {
				break
			}
			if m.accountable() && (m.inPool || m.unfinished.cover(l.now())) {
				l.violate("in place", "%s is attached to %v, although it is out of service", m, added)
			}
			if m.attach(added); l.dice("busy balancers").chance(3 * l.provider.busyChance()) {
				err = sdk.Errorf(sdk.Busy, "%s is being attached", m.id)
			} else {
				m.detach(removed)
			}
		}
		return err
	})
}

// accountable reports a machine whose load balancers the ledger has had every chance to keep track of.
func (m *machine) accountable() bool {
	g := m.group
	return g != nil && g.balanced && !g.balancersWaived && m.launch != nil && m.launch.life == g.wish().life && m.waivedAt == never &&
		len(m.unseen)+len(m.omitted) == 0 && m.absence == nil && !m.hidden && (m.predecessor == nil || m.predecessor.accountable())
}

// checkDetached holds a machine that is about to go to having left all its load balancers.
func (m *machine) checkDetached(v verb) {
	if m.accountable() && m.endedAt() > m.group.now() && m.balancers() != "" {
		m.group.violate("in place", "%s is sent for %s, which is still in %s", v, m, m.balancers())
	}
}

// learnBalancers finds out what an undo or a revert has gone back to, and holds a steady group to it.
func (g *group) learnBalancers(status fleet.GroupStatus) {
	w, now := g.wish(), g.now()
	if w.balancers == "" {
		w.balancers, w.wentBack = w.life.balancers[status.Revision], true
	}
	if w.life.balancers[status.Revision] = w.balancers; status.Phase != fleet.Steady || g.pending != nil {
		return
	}
	for _, m := range g.machinesIn(instant(now)) {
		has := m.balancers()
		// Going back leaves its template, load balancers and all, to a member that the earlier revision lacks.
		keeps := g.quorum && w.wentBack && slices.ContainsFunc(w.life.revisions, func(r *revision) bool { return r.slots[m.member] == slot{} })
		right := has == w.balancers || (w.balancers == "" || keeps) && slices.Contains(balancerSets, has)
		if m.accountable() && m.endedAt() > now && !m.unfinished.cover(now) && !m.mayStandBy(instant(now)) && !right {
			g.violate("G8", "%s is called steady, but %s is in %q and not %q", g.name, m, has, w.balancers)
		}
	}
}

var balancerEpisodes = []episode{
	{30, func(g *group) bool { return g.balanced }, (*user).changeBalancers},
	{30, func(g *group) bool { return g.balanced }, (*user).interruptBalancers},
}

func (u *user) changeBalancers(g *group) {
	g.file.balancers = pick(u.choice, balancerSets...)
	u.apply(g, false)
}

// interruptBalancers does something else while a change in place is under way.
func (u *user) interruptBalancers(g *group) {
	u.changeBalancers(g)
	u.linger(2)
	pick(u.choice, (*user).undo, (*user).changeBalancers, (*user).restart, func(u *user, g *group) { u.applyImage(g, "") },
		onMachine(func(u *user, m *machine) { u.replace(m, false) }))(u, g)
}
