package simulation

import (
	"maps"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// Each command here comes with what the manual says that it does to the user's wishes.

func (u *user) applyImage(g *group, flaw flaw) {
	g.file.image, g.file.flaw = g.file.image+1, flaw
	u.apply(g, false)
}

// scale changes the load on a group that is autoscaled.
func (u *user) scale(g *group, size int) {
	if g.metric != noMetric {
		u.locked(func() {
			u.note("user: gives %s jobs for %d", g.name, size)
			g.demand = size
		})
		return
	}
	u.command(g, fleet.Command{Verb: fleet.VerbScale, Size: &size}, func(next *wish, _ fleet.GroupStatus) { next.size = size })
}

func (u *user) pause(g *group) {
	u.command(g, fleet.Command{Verb: fleet.VerbPause}, func(next *wish, _ fleet.GroupStatus) { next.paused = true })
}

func (u *user) resume(g *group) {
	u.command(g, fleet.Command{Verb: fleet.VerbResume}, func(next *wish, _ fleet.GroupStatus) {
		g.retry(next)
		next.paused = false
	})
}

func (u *user) promote(g *group) {
	u.command(g, fleet.Command{Verb: fleet.VerbPromote}, func(next *wish, _ fleet.GroupStatus) {
		g.promotions = append(g.promotions, next.lasted.from)
		if g.halts.cover(g.now()) {
			g.retry(next) // a gate with no data had halted it
		}
		for _, s := range next.slots {
			if _, promoted := next.life.promotedAt[s.template.Image]; !promoted {
				next.life.promotedAt[s.template.Image] = next.lasted.from
			}
		}
	})
}

func (u *user) restart(g *group) {
	u.command(g, fleet.Command{Verb: fleet.VerbRestart}, func(next *wish, _ fleet.GroupStatus) {
		next.revision = &revision{quorum: g.quorum, slots: next.slots, restartedAt: next.lasted.from, vague: next.vague}
		g.retry(next)
	})
}

// undo names a revision, or leaves the choice to Remuda where status will then show what it chose.
func (u *user) undo(g *group) {
	var number int
	var earlier *revision
	u.locked(func() {
		l := g.wish().life
		sameMembers := !slices.ContainsFunc(l.revisions, func(r *revision) bool {
			return !maps.EqualFunc(r.slots, g.wish().slots, func(slot, slot) bool { return true })
		})
		if numbers := slices.Sorted(maps.Keys(l.numbered)); len(numbers) > 0 && (u.choice.chance(0.3) || g.quorum && !sameMembers) {
			number = pick(u.choice, numbers...)
			earlier = l.numbered[number]
		}
	})
	u.command(g, fleet.Command{Verb: fleet.VerbUndo, Revision: number}, func(next *wish, status fleet.GroupStatus) {
		if earlier == nil {
			if earlier = next.life.numbered[status.Revision]; earlier == nil {
				u.violate("G6", "an undo takes %s to revision %d, which it never had", g.name, status.Revision)
				return
			}
			// The first revision is always there to go back to, unless it is the present one or has been dropped.
			if revisions := next.life.revisions; !next.equals(revisions[0]) && len(revisions)+g.rebalanced <= 10 && !next.life.pruned && len(g.failures) == 0 {
				g.returns = append(g.returns, turn{instant(next.lasted.from), next})
			}
		}
		next.revision, next.balancers, g.undos = next.backTo(earlier), "", append(g.undos, next.lasted.from)
		if g.balanced {
			next.triedSince = g.now() // it may have changed only the load balancers
		}
		g.retry(next)
	})
}

func (u *user) destroy(g *group) {
	u.command(g, fleet.Command{Verb: fleet.VerbDestroy}, func(next *wish, _ fleet.GroupStatus) {
		next.presence, next.paused = leaving, false
		for _, m := range g.machines {
			m.unshelter(next.lasted.from)
		}
	})
}

func (u *user) release(g *group) {
	u.command(g, fleet.Command{Verb: fleet.VerbRelease}, func(next *wish, _ fleet.GroupStatus) {
		next.presence = absent
		g.letGo(next.lasted.from)
	})
}

// letGo leaves the machines of a group that is forgotten as they are, in service or not.
func (g *group) letGo(at moment) {
	for _, m := range filter(g.everyMachine(), func(m *machine) bool { return at < m.goneAt }) {
		m.unshelter(at)
		m.protected.end(at)
		m.unwanted.end(at)
		if m.establishedAt == never || m.draining.cover(at) || m.unregistered.cover(at) || m.unfinished.cover(at) {
			m.draining.end(at)
			m.waivedAt = min(m.waivedAt, at)
		}
	}
}

func (u *user) replace(m *machine, force bool) {
	u.command(m.group, fleet.Command{Verb: fleet.VerbReplace, Instance: m.id, Force: force}, func(next *wish, _ fleet.GroupStatus) {
		m := m.latest()
		m.unwanted.begin(next.lasted.from)
		m.unshelter(next.lasted.from)
		if force {
			m.forcedAt = min(m.forcedAt, next.lasted.from)
		}
	})
}

func (u *user) protect(m *machine) {
	u.command(m.group, fleet.Command{Verb: fleet.VerbProtect, Instance: m.id}, func(next *wish, _ fleet.GroupStatus) {
		m := m.latest()
		m.protected.begin(next.lasted.from)
		m.unwanted.end(next.lasted.from)
	})
}

func (u *user) unprotect(m *machine) {
	u.command(m.group, fleet.Command{Verb: fleet.VerbUnprotect, Instance: m.id}, func(next *wish, _ fleet.GroupStatus) {
		m.protected.end(next.lasted.from)
	})
}

// abandon gives up an open intent. Status does not say which machines are an intent's, so the guarantees are
// waived for all that may be.
func (u *user) abandon(g *group) {
	p := u.leader()
	if p == nil {
		return
	}
	status, err := p.engine.Group(g.label)
	if err != nil || len(status.AllIntents()) == 0 {
		return
	}
	intent := pick(u.choice, status.AllIntents()...)
	u.command(g, fleet.Command{Verb: fleet.VerbAbandon, Intent: intent.ID}, func(next *wish, _ fleet.GroupStatus) {
		at := next.lasted.from
		g.abandoned[intent.ID], g.balancersWaived = at, g.balancersWaived || intent.Kind == "reconfigure"
		if l := g.launches[intent.ID]; l != nil {
			l.waivedAt = at
		}
		for _, m := range g.everyMachine() {
			if intent.Kind == "handover" {
				m.excused = m.excused || m.member == intent.Slot
				continue
			}
			serves := slices.ContainsFunc(status.Instances, func(i fleet.InstanceStatus) bool { return i.ID == m.id && i.InService })
			unnamed := intent.Kind != "launch" || g.upkept && g.launches[intent.ID] == nil // as is a start from the pool
			if m.launch != nil && m.launch.token == intent.ID || unnamed && !serves {
				m.waivedAt = min(m.waivedAt, at)
			}
		}
	})
}

// makeByHand starts a machine for the group, and either tags it or has Remuda adopt it.
func (u *user) makeByHand(g *group) {
	var m *machine
	var member string
	tagged := u.choice.chance(0.5)
	join := func(at moment) {
		m.group, m.member, m.adoptedAt, m.unseen = g, member, at, spans{{m.createdAt, never}}
		g.machines = append(g.machines, m)
	}
	u.locked(func() {
		slots := g.wish().slots
		name, tags := pick(u.choice, slices.Sorted(maps.Keys(slots))...), map[string]string{}
		if g.quorum {
			member = name
		}
		if tagged {
			tags = map[string]string{instance.TagCluster: cluster, instance.TagGroup: g.name, instance.TagMember: member}
		}
		m = slots[name].provider.add(template{}, tags)
		u.note("user: makes %s by hand, with %v", m.id, tags)
		if tagged {
			join(u.now())
		}
	})
	if !tagged && u.pass(m.provider.info.ListLag) {
		u.command(g, fleet.Command{Verb: fleet.VerbAdopt, Instance: m.id, Member: member}, func(next *wish, _ fleet.GroupStatus) { join(next.lasted.from) })
	}
}
