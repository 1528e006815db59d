package simulation

import (
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// upkeep is what a group uses of warm pools, reboots, standby and notices. The zero value has none.
type upkeep struct {
	// pooled has a warm pool in most versions of its block, and suspends keeps that suspended.
	pooled, suspends bool
	reboots          int
	// tended has a user who asks for reboots and standby, and warned a cloud that gives notices.
	tended, warned bool
	// windowShut has a maintenance window that does not open within a run.
	windowShut bool
}

// pooling is a block's warm_pool.
type pooling struct {
	// poolPercent, unless zero, takes the place of poolSize.
	poolSize, poolPercent int
	reuse                 bool
}

func (g *group) drawUpkeep(d dice) {
	g.upkeep = upkeep{
		pooled: !g.quorum && d.chance(0.75), suspends: d.chance(0.3), reboots: pick(d, 0, 0, 1, 2), tended: d.chance(0.55), warned: d.chance(0.5),
	}
	g.windowShut, g.poolChoice = g.warned && d.chance(0.3), newDice(g.seed, "pool "+g.name)
}

func (g *group) drawPooling() (p pooling) {
	switch d := g.poolChoice; {
	case !g.pooled || d.chance(0.1):
		return pooling{}
	case g.large() || d.chance(0.25):
		p.poolPercent = 40
	default:
		p.poolSize = 1 + d.IntN(3)
	}
	p.reuse = g.poolChoice.chance(0.5)
	return p
}

// pool returns how many instances the warm pool is to hold. As the manual has it, a percentage rounds up.
func (w *wish) pool() int {
	size := w.poolSize
	for size*100 < w.size*w.poolPercent {
		size++
	}
	return size
}

func (g *group) addUpkeep(policy *fleet.Policy) {
	if p := g.file.pooling; p != (pooling{}) {
		policy.WarmPool = &fleet.WarmPool{Size: fleet.Amount{Value: p.poolSize + p.poolPercent, Percent: p.poolPercent > 0}, State: fleet.PoolStopped, Reuse: p.reuse}
		if g.suspends {
			policy.WarmPool.State = fleet.PoolSuspended
		}
	}
	if policy.Reboots = g.reboots; g.windowShut {
		policy.Maintenance = &fleet.Window{Cron: "0 0 1 7 *", Duration: fleet.Duration(time.Hour)} // fake time starts in January
	}
}

var upkeepEpisodes = []episode{
	{20, func(g *group) bool { return g.pooled }, (*user).drawOnPool},
	{10, func(g *group) bool { return g.pooled }, (*user).rollAndGrow},
	{12, func(g *group) bool { return g.tended }, onMachine((*user).reboot)},
	{6, func(g *group) bool { return g.tended }, (*user).rebootAll},
	{14, func(g *group) bool { return g.tended }, onMachine((*user).enterStandby)},
	{8, func(g *group) bool { return g.tended }, (*user).endStandby},
	{10, func(g *group) bool { return g.reboots > 0 }, (*user).impairAndFailOver},
	{12, func(g *group) bool { return g.warned }, (*user).loseSpots},
	{6, func(g *group) bool { return g.warned }, (*user).rollWithNotices},
}

func (u *user) awaitPool(g *group) {
	u.await(40*time.Second, func() bool { return g.status.Pool == nil || g.status.Warm >= g.status.Pool.Size })
}

// drawOnPool scales in and out again once the pool is ready, at times with no room to start its machines.
func (u *user) drawOnPool(g *group) {
	u.awaitPool(g)
	u.scale(g, u.choice.IntN(g.maxSize/2))
	if u.linger(20); u.choice.chance(0.3) {
		u.locked(func() {
			pick(u.choice, u.providers...).runShort(pick(u.choice, zones...), u.choice.IntN(2), u.now()+longestFault)
		})
	}
	u.scale(g, g.maxSize-u.choice.IntN(3))
	u.linger(10)
}

// rollAndGrow scales out just after a rollout, when the pool may still be of the last revision.
func (u *user) rollAndGrow(g *group) {
	u.scale(g, 1+u.choice.IntN(2))
	u.awaitPool(g)
	u.applyImage(g, "")
	u.linger(2)
	u.await(time.Minute, func() bool { return g.status.Phase == fleet.Steady })
	u.scale(g, g.maxSize)
}

func (u *user) reboot(m *machine) {
	u.command(m.group, fleet.Command{Verb: fleet.VerbReboot, Instance: m.id}, func(next *wish, _ fleet.GroupStatus) {
		m := m.latest()
		m.disturbedAt, m.harmed = min(m.disturbedAt, next.lasted.from), true
		m.rebootsAsked++
	})
}

func (u *user) rebootAll(g *group) {
	var machines []*machine
	u.locked(func() { machines = g.machinesIn(instant(u.now())) })
	for _, m := range machines[:min(len(machines), smallSize)] {
		u.reboot(m)
	}
}

func (u *user) enterStandby(m *machine) {
	u.command(m.group, fleet.Command{Verb: fleet.VerbEnterStandby, Instance: m.id}, func(next *wish, _ fleet.GroupStatus) {
		m, at := m.latest(), next.lasted.from
		m.disturbedAt, m.harmed = min(m.disturbedAt, at), true
		m.standby.begin(at)
		m.sheltered.begin(at)
		m.unwanted.end(at)
	})
}

func (u *user) exitStandby(m *machine) {
	u.command(m.group, fleet.Command{Verb: fleet.VerbExitStandby, Instance: m.id}, func(next *wish, _ fleet.GroupStatus) {
		m.standby.end(next.lasted.from)
		m.unshelter(next.lasted.from)
	})
}

// unshelter notes a command after which a machine may no longer be on standby.
func (m *machine) unshelter(at moment) {
	m.sheltered.end(at)
	m.resting.end(at)
}

func (u *user) endStandby(g *group) {
	var machines []*machine
	u.locked(func() { machines = filter(g.machines, func(m *machine) bool { return m.standby.cover(u.now()) }) })
	if len(machines) > 0 {
		u.exitStandby(pick(u.choice, machines...))
	}
}

// impairAndFailOver has the leader change while a machine that no reboot cures is being rebooted.
func (u *user) impairAndFailOver(g *group) {
	u.awaitCalm(g)
	onMachine(func(u *user, m *machine) {
		u.locked(func() { m.harm(isImpaired) })
		u.await(30*time.Second, func() bool { return len(m.reboots) > 0 })
	})(u, g)
	u.linger(10)
	if p := u.leader(); p != nil {
		_ = p.engine.StepDown(u.ctx) // if it fails, there is merely no failover
	}
}

// loseSpots has the cloud take back most of a group at rest, at times with no room for substitutes.
func (u *user) loseSpots(g *group) {
	u.awaitCalm(g)
	u.locked(func() {
		machines := filter(g.machines, (*machine).takesPart)
		lead, short := u.choice.between(20*time.Second, 80*time.Second), u.choice.chance(0.3)
		for _, i := range u.choice.Perm(len(machines))[:(2*len(machines)+2)/3] {
			if machines[i].terminate(u.choice, lead); short {
				machines[i].provider.runShort(machines[i].template.Zone, 0, u.now()+lead)
			}
		}
	})
	u.linger(60)
}

// rollWithNotices has the cloud take back new machines of a sound rollout, one after another and unannounced.
func (u *user) rollWithNotices(g *group) {
	u.awaitCalm(g)
	u.applyImage(g, "")
	for range 4 {
		var fresh []*machine
		if !u.await(20*time.Second, func() bool {
			fresh = filter(g.machines, func(m *machine) bool { return m.template.Image == g.file.image && m.takesPart() })
			return len(fresh) > 0
		}) {
			return
		}
		u.locked(func() { fresh[len(fresh)-1].terminate(u.choice, 0) })
	}
}
