package simulation

import (
	"slices"
	"time"
)

// episode is something that the user does to a group, whether or not it makes sense just now.
type episode struct {
	weight int
	// suits is nil for one that suits any group.
	suits func(*group) bool
	play  func(*user, *group)
}

func isScaler(g *group) bool { return !g.quorum }

// episodes are single commands, and then sequences that chance alone would seldom put together.
var episodes = []episode{
	{16, nil, func(u *user, g *group) { u.applyImage(g, "") }},
	{9, nil, func(u *user, g *group) { u.applyImage(g, u.anyFlaw()) }},
	{3, nil, func(u *user, g *group) { u.apply(g, true) }},
	{3, nil, func(u *user, g *group) { g.drawLimits(u.choice); u.apply(g, false) }},
	{18, func(g *group) bool { return g.quorum }, (*user).changeMembers},
	{6, isScaler, func(u *user, g *group) { g.drawPlacements(u.choice); u.apply(g, false) }},
	{3, isScaler, func(u *user, g *group) { g.file.size = g.drawSize(u.choice); u.apply(g, false) }},
	{10, isScaler, func(u *user, g *group) { u.scale(g, g.drawSize(u.choice)) }},
	{8, nil, onMachine(func(u *user, m *machine) { u.replace(m, u.choice.chance(0.2)) })},
	{4, nil, onMachine((*user).protect)},
	{2, nil, onMachine((*user).unprotect)},
	{2, nil, (*user).pause},
	{4, nil, (*user).resume},
	{3, nil, (*user).promote},
	{5, nil, (*user).undo},
	{4, nil, (*user).restart},
	{2, nil, (*user).destroy},
	{2, nil, (*user).abandon},
	{3, nil, (*user).makeByHand},

	{2, nil, (*user).releaseAndReturn},
	{2, nil, (*user).moveAndResume},
	{12, func(g *group) bool { return g.ignoresNote }, (*user).changeNotes},
	{3, isScaler, (*user).dipDuringCanary},
	{3, isScaler, (*user).changeWhileEmpty},
	{3, func(g *group) bool { return !g.quorum && g.probed }, (*user).growInTheDark},
	{2, nil, (*user).fidgetDuringRollout},
	{4, nil, (*user).loseSight},
	{5, nil, (*user).changeWhileWeakened},
	{60, func(g *group) bool { return g.large() }, (*user).rollWithLosses},
	{20, func(g *group) bool { return g.releases }, func(u *user, g *group) { u.seeImageThrough(g, "") }},
	{20, func(g *group) bool { return g.flaws() != nil }, func(u *user, g *group) { u.seeImageThrough(g, pick(u.choice, g.flaws()...)) }},
	{10, func(g *group) bool { return g.staged() && !g.quorum }, (*user).resizeDuringWaves},
}

// work plays episodes until the storm is over.
func (u *user) work() {
	d := u.choice
	pace := d.between(3*time.Second, 20*time.Second)
	u.await(patience, func() bool { return u.groups[0].status.Name != "" })
	for u.pass(d.upTo(pace)) && u.now() < u.storm {
		g := pick(d, u.groups...)
		var weighted []*episode
		for _, e := range slices.Concat(episodes, upkeepEpisodes, teamEpisodes, stackEpisodes, balancerEpisodes) {
			for range e.weight {
				if e.suits == nil || e.suits(g) {
					weighted = append(weighted, &e)
				}
			}
		}
		pick(d, weighted...).play(u, g)
		u.mayRename(g)
	}
}

func (u *user) anyFlaw() flaw { return pick(u.choice, impaired, crashes, refused, failsProbes) }

// linger lets up to so many seconds pass.
func (u *user) linger(seconds int) { u.pass(u.choice.upTo(time.Duration(seconds) * time.Second)) }

// awaitCalm gives what is under way in a group some time to end.
func (u *user) awaitCalm(g *group) {
	u.await(30*time.Second, func() bool { return observed(g.status) && len(g.status.Intents) == 0 })
}

func onMachine(play func(*user, *machine)) func(*user, *group) {
	return func(u *user, g *group) {
		var machines []*machine
		u.locked(func() { machines = g.machinesIn(instant(u.now())) })
		if roll := u.choice.IntN(1000); len(machines) > 0 {
			play(u, machines[roll%len(machines)])
		}
	}
}

func (u *user) changeMembers(g *group) {
	for range pick(u.choice, 1, 1, 2, 3) {
		g.toggleMember(u.choice)
	}
	if u.choice.chance(0.2) {
		u.applyImage(g, pick(u.choice, "", u.anyFlaw()))
	} else {
		u.apply(g, false)
	}
}

func (u *user) releaseAndReturn(g *group) {
	u.release(g)
	u.linger(10)
	u.apply(g, false)
}

func (u *user) moveAndResume(*group) {
	u.moveLedger(u.choice.chance(0.5))
	for _, g := range u.groups {
		u.linger(3)
		u.resume(g)
	}
}

// changeNotes may make more revisions than are kept, none of which replaces anything. A machine that is
// launched early on proves one of them, which leaves the others on a revision that is not the stable one.
func (u *user) changeNotes(g *group) {
	for i := range pick(u.choice, 1, 3, 14) {
		g.file.note++
		u.apply(g, false)
		u.linger(1)
		if i == 1 {
			onMachine(func(u *user, m *machine) { u.replace(m, false) })(u, g)
			u.linger(1)
			u.awaitCalm(g)
		}
	}
}

func (u *user) dipDuringCanary(g *group) {
	g.file.canary, g.file.autoPromote = 1+u.choice.IntN(2), false
	u.awaitCalm(g)
	u.applyImage(g, "")
	u.linger(15)
	u.scale(g, u.choice.IntN(g.file.canary+1))
	u.linger(3)
	u.awaitCalm(g)
	u.scale(g, g.maxSize-u.choice.IntN(3))
	if u.choice.chance(0.4) { // going back and forth is no way past the canary either
		u.linger(5)
		u.undo(g)
		u.awaitCalm(g)
		u.undo(g)
		u.linger(15)
	}
}

func (u *user) changeWhileEmpty(g *group) {
	u.awaitCalm(g)
	u.scale(g, 0)
	u.linger(20)
	u.applyImage(g, pick(u.choice, "", u.anyFlaw(), u.anyFlaw()))
	u.linger(5)
	u.scale(g, 1+u.choice.IntN(g.maxSize))
}

// growInTheDark scales up while no probe gets through, at times with no room for the new machines.
func (u *user) growInTheDark(g *group) {
	u.scale(g, g.maxSize/2-u.choice.IntN(2))
	u.linger(2)
	u.awaitCalm(g)
	u.locked(func() {
		until := u.now() + u.choice.between(20*time.Second, 35*time.Second)
		u.note("fault: no probe gets through, until %.3f", until.Seconds())
		u.blackouts = append(u.blackouts, span{u.now(), until})
		for _, p := range u.providers {
			if u.choice.chance(0.6) {
				p.runShort(pick(u.choice, zones...), 0, until)
			}
		}
	})
	u.linger(10)
	u.scale(g, g.maxSize)
	u.linger(20)
}

// fidgetDuringRollout keeps giving commands and changing leaders while a broken image is tried.
func (u *user) fidgetDuringRollout(g *group) {
	u.awaitCalm(g)
	u.applyImage(g, pick(u.choice, impaired, failsProbes))
	stepsDown := u.choice.chance(0.4)
	for range 3 {
		u.pass(u.choice.between(12*time.Second, 19*time.Second))
		if p := u.leader(); p != nil && stepsDown {
			_ = p.engine.StepDown(u.ctx) // if it fails, the rollout is merely left in peace
		} else if g.quorum || g.metric != noMetric {
			onMachine((*user).protect)(u, g)
		} else {
			u.scale(g, g.maxSize-u.choice.IntN(3))
		}
	}
}

// loseSight has lists omit a group that is at rest, at times just as another core takes over.
func (u *user) loseSight(g *group) {
	u.awaitCalm(g)
	u.locked(func() {
		if p := u.election.holder; p != nil && u.choice.chance(0.4) {
			p.crash(time.Second)
		}
		g.omit(u.choice)
	})
	u.linger(15)
}

// changeWhileWeakened harms a few machines of a group at rest, and asks for a change before that need be known.
func (u *user) changeWhileWeakened(g *group) {
	u.awaitCalm(g)
	u.locked(func() {
		running := filter(g.machines, func(m *machine) bool { return m.endedAt() > u.now() })
		for i, at := range u.choice.Perm(len(running))[:min(1+u.choice.IntN(2), len(running))] {
			m := running[at]
			m.harm(pick(u.choice, [][]harm{{vanishes, isPreempted, fallsSick}, {isImpaired, fallsSick}}[i]...))
			if u.choice.chance(0.5) {
				m.provider.runShort(m.template.Zone, 0, u.now()+longestFault)
			}
		}
	})
	u.linger(8)
	switch u.choice.IntN(3) {
	case 0:
		u.applyImage(g, "")
	case 1:
		onMachine(func(u *user, m *machine) { u.replace(m, false) })(u, g)
	}
}

// rollWithLosses kills a few new machines of a sound rollout, each after many have come into service.
func (u *user) rollWithLosses(g *group) {
	g.file.limits = limits{surgePercent: 10, autoRevert: true, pooling: g.file.pooling}
	u.awaitCalm(g)
	u.applyImage(g, "")
	for kills := range 3 {
		var fresh []*machine
		enough := u.await(time.Minute, func() bool {
			fresh = filter(g.machines, func(m *machine) bool { return m.template.Image == g.file.image && m.endedAt() == never })
			return len(fresh) > g.wish().size/2+2*kills
		})
		if !enough {
			return
		}
		u.locked(func() { fresh[len(fresh)-1].harm(pick(u.choice, vanishes, isPreempted)) })
	}
}

// seeImageThrough leaves a rollout time to get somewhere, and at times urges it on.
func (u *user) seeImageThrough(g *group, flaw flaw) {
	u.awaitCalm(g)
	u.applyImage(g, flaw)
	for range 3 {
		if u.linger(20); u.choice.chance(0.2) {
			pick(u.choice, u.promote, u.resume)(g)
		}
	}
}

func (u *user) resizeDuringWaves(g *group) {
	u.awaitCalm(g)
	u.applyImage(g, pick(u.choice, append(g.flaws(), "", "")...))
	u.linger(25)
	u.scale(g, u.choice.IntN(3))
	u.linger(20)
	u.scale(g, g.maxSize-u.choice.IntN(3))
}
