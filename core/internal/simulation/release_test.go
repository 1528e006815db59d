package simulation

import (
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

const gateInterval = 4 * time.Second

// These flaws show only in a group that has the gate, the check or the hook to find them.
const (
	regresses  flaw = "regresses"
	unmeasured flaw = "unmeasured"
	neverReady flaw = "never-ready"
	failsHook  flaw = "fails-hook"
)

// release is a group's waves, gate, checks and drain time. The zero value has none.
type release struct {
	waves []fleet.Amount
	bake  time.Duration
	// gateFailures is zero without a gate, and maxWait without a busy check.
	gateFailures int
	onNoData     fleet.NoDataPolicy
	// hooksRevert gives every hook on_failure = "revert".
	hooksRevert                    bool
	asksReady, asksLead, handsOver bool
	maxWait, drainTime             time.Duration
}

func (g *group) drawRelease(d dice) {
	n := func(value int) fleet.Amount { return fleet.Amount{Value: value} }
	percent := func(value int) fleet.Amount { return fleet.Amount{Value: value, Percent: true} }
	if d.chance(0.7) {
		g.waves = pick(d, [][]fleet.Amount{nil, {n(1)}, {n(2)}, {n(1), n(3)}, {n(1), percent(50)}, {percent(25), percent(75)}}...)
		g.bake, g.gateFailures = pick(d, 0, 6*time.Second, 15*time.Second), pick(d, 0, 1, 2, 3)
		g.onNoData = pick(d, fleet.NoDataWaits, fleet.NoDataPasses, fleet.NoDataFails)
	}
	g.hooksRevert, g.asksReady = d.chance(0.2) && g.maxSize < 100, d.chance(0.35)
	g.hooked, g.probed = g.hooked || g.hooksRevert, g.probed || g.asksReady
	g.asksLead = g.quorum && d.chance(0.5)
	g.handsOver = g.asksLead && d.chance(0.8)
	g.maxWait, g.drainTime = pick(d, 0, 0, 0, 12*time.Second, 40*time.Second), pick(d, 0, 0, 0, 6*time.Second)
}

func (r release) gated() bool { return r.gateFailures > 0 }

func (r release) staged() bool { return r.waves != nil || r.bake > 0 || r.gated() }

// flaws returns those that only these settings can find.
func (r release) flaws() (flaws []flaw) {
	if r.gated() {
		flaws = append(flaws, regresses, unmeasured)
	}
	if r.asksReady {
		flaws = append(flaws, neverReady)
	}
	if r.hooksRevert {
		flaws = append(flaws, failsHook)
	}
	return flaws
}

func (r release) addToPolicy(policy *fleet.Policy) {
	policy.DrainTime, policy.Update.Waves, policy.Update.BakeTime = fleet.Duration(r.drainTime), r.waves, fleet.Duration(r.bake)
	if r.gated() {
		policy.Update.Gates = []fleet.Gate{{
			Name: "score", Source: fleet.Source{Command: []string{gateCommand}}, Min: new(1.0), Max: new(2.0),
			Interval: fleet.Duration(gateInterval), Failures: r.gateFailures, OnNoData: r.onNoData,
		}}
	}
}

// addToSlot gives each check its role for a path, by which the probe knows what it is asked.
func (r release) addToSlot(slot *fleet.Slot) {
	add := func(role fleet.Role, failures int, maxWait time.Duration) {
		if slot.Checks == nil {
			slot.Checks = map[fleet.Role]*fleet.Check{}
		}
		slot.Checks[role] = &fleet.Check{MaxWait: fleet.Duration(maxWait), HealthCheck: fleet.HealthCheck{
			HTTP: "/" + string(role), Interval: fleet.Duration(probeInterval), Timeout: fleet.Duration(maxLatency), Failures: failures,
		}}
	}
	if r.asksReady {
		add(fleet.Ready, 2, 0)
	}
	if r.asksLead {
		add(fleet.Leader, 0, 0)
	}
	if r.maxWait > 0 {
		add(fleet.Busy, 0, r.maxWait)
	}
	if r.handsOver {
		slot.Hooks = append(slot.Hooks, fleet.Hook{Point: fleet.HandoverPoint, Command: []string{string(handover)}, Timeout: fleet.Duration(time.Minute)})
	}
	for i := range slot.Hooks {
		slot.Hooks[i].Revert = r.hooksRevert
	}
}

// upsetService goes on, beside the other faults, until the storm is over.
func (g *group) upsetService() {
	d := newDice(g.seed, "service storm "+g.name)
	var faults []func(dice)
	if g.gated() {
		faults = append(faults, g.upsetGate)
	}
	if g.asksReady {
		faults = append(faults, g.fallBehind)
	}
	if g.asksLead {
		faults = append(faults, g.moveLead, g.upsetHandovers)
	}
	for over, pace := faults == nil || d.chance(0.2), d.between(8*time.Second, 40*time.Second); !over && g.pass(d.upTo(pace)); {
		g.locked(func() {
			if over = g.stormOver; !over {
				pick(d, faults...)(d)
			}
		})
	}
}
