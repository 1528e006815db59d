package simulation

import (
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/sdk/state"
)

// fault harms the world in one way. It runs with the lock.
type fault func(*world, dice)

// longestFault bounds a fault that ends by itself.
const longestFault = 25 * time.Second

// injectFaults goes on until the storm is over.
func (w *world) injectFaults() {
	d := newDice(w.seed, "storm")
	faults := pickFaults(d)
	if w.selfHosted {
		w.after(d.upTo(15*time.Second), func() {
			for _, c := range w.cores {
				c.restart()
			}
		})
	}
	for over := w.faultPace == 0; !over && w.pass(d.upTo(w.faultPace)); {
		w.locked(func() {
			if over = w.stormOver; !over {
				pick(d, faults...)(w, d)
			}
		})
	}
}

// pickFaults leaves some kinds out of each seed, so that the rest come often enough to meet each other.
func pickFaults(d dice) []fault {
	faults := []fault{layAmbush}
	for _, f := range []fault{
		layAmbush, strikeAnyCore, cutOffLeader, stopElector, upsetCommits, loseState,
		upsetCalls, upsetCalls, failLists, failWatch, throttle, runOutOfCapacity,
		breakMachine, breakMachine, flap, flap, blackOutProbes, omitFromLists, upsetHooks,
	} {
		if d.chance(0.6) {
			faults = append(faults, f)
		}
	}
	if d.chance(0.02) { // seldom, since it takes ten minutes to clear up
		faults = append(faults, hideMachine)
	}
	return faults
}

// spell announces a fault, and returns when it ends.
func (w *world) spell(d dice, what string) moment {
	until := w.now() + d.upTo(longestFault)
	w.note("fault: %s, until %.3f", what, until.Seconds())
	return until
}

// ambush strikes a core at a step of an intent: just before or after a commit or a call to a provider.
type ambush struct{ steps int }

func layAmbush(w *world, d dice) { w.ambush = &ambush{steps: d.IntN(12)} }

// step is passed wherever an ambush may lie.
func (p *process) step() {
	if a := p.ambush; a != nil && !p.crashed {
		if a.steps--; a.steps < 0 {
			p.ambush = nil
			p.strike(p.dice("ambush"))
		}
	}
}

func (p *process) strike(d dice) {
	switch roll := d.IntN(5); {
	case roll < 2:
		p.crash(d.upTo(longestFault))
	case roll < 4:
		p.freeze(d.upTo(longestFault))
	case p.election.holder == p:
		// This is a leader whose clock stood still: it goes on believing in a lease that has run out.
		p.note("fault: %s loses its lease without knowing", p.name)
		p.election.endTerm()
		p.deafUntil = p.now() + lease/6
	}
}

func strikeAnyCore(w *world, d dice) {
	if p := pick(d, w.cores...).process; p != nil {
		p.strike(d)
	}
}

func cutOffLeader(w *world, d dice) {
	if p := w.election.holder; p != nil {
		p.cutOffUntil = w.spell(d, p.name+" cannot reach the elector")
		w.election.changed.ring()
	}
}

func stopElector(w *world, d dice) {
	w.election.downUntil = w.spell(d, "the elector is down")
	w.election.changed.ring()
}

func upsetCommits(w *world, d dice) {
	w.election.unreliableUntil = w.spell(d, "commits are unreliable")
}

func loseState(w *world, _ dice) {
	w.note("fault: the state is lost")
	w.state.change(state.Update{Deleted: slices.Sorted(maps.Keys(w.state.records))})
}

func upsetCalls(w *world, d dice) {
	until := w.spell(d, "calls are unreliable")
	rough := pick(d, []fate{replyLost}, []fate{late}, []fate{dropped, replyLost, late, repeated})
	for _, p := range w.providers {
		p.roughUntil, p.rough = p.trouble(until), rough
	}
}

func failLists(w *world, d dice) {
	p := pick(d, w.providers...)
	p.listsFailUntil = p.trouble(w.spell(d, "lists of "+p.name+" fail"))
	p.listFaults = append(p.listFaults, span{w.now(), p.listsFailUntil})
}

// trouble notes that something is wrong with the provider until the given moment, and returns that.
func (p *provider) trouble(until moment) moment {
	p.troubles = append(p.troubles, span{p.now(), until})
	return until
}

func omitFromLists(w *world, d dice) { pick(d, w.groups...).omit(d) }

// omit has the next few lists leave out one, many or all of the group's machines.
func (g *group) omit(d dice) {
	machines := filter(g.everyMachine(), func(m *machine) bool { return m.shownIn > 0 && m.intact() })
	d.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	machines = machines[:min(pick(d, 1, len(machines)/2+1, len(machines), len(machines)), len(machines))]
	lists := pick(d, 1, 1, 2, 2, 3, 6)
	for _, p := range g.providers {
		p.omitted, p.omissions = map[*machine]bool{}, 0
		for _, m := range machines {
			if m.provider == p {
				p.omitted[m], p.omissions = true, lists
			}
		}
	}
}

func upsetHooks(w *world, d dice) {
	w.hookFaults = append(w.hookFaults, span{w.now(), w.spell(d, "hooks and metrics are slow, or fail")})
}

func failWatch(w *world, d dice) {
	p := pick(d, w.providers...)
	p.watchFailsUntil = w.spell(d, "the watch of "+p.name+" fails")
	p.watchFaults = append(p.watchFaults, span{w.now(), p.watchFailsUntil})
	p.changed.ring()
}

func throttle(w *world, d dice) {
	p := pick(d, w.providers...)
	p.throttledUntil = p.trouble(w.spell(d, p.name+" throttles"))
}

func runOutOfCapacity(w *world, d dice) {
	pick(d, w.providers...).runShort(pick(d, zones...), d.IntN(3), w.now()+d.upTo(longestFault))
}

func (p *provider) runShort(zone string, room int, until moment) {
	p.note("fault: zone %s of %s has room for %d, until %.3f", zone, p.name, room, until.Seconds())
	p.shortZone, p.room, p.shortUntil = zone, room, p.trouble(until)
}

// hideMachine needs tokens: without them, a machine whose launch lost its reply could never be found.
func hideMachine(w *world, d dice) {
	p := pick(d, w.providers...)
	p.hidesNext = p.info.Tokens
}

// intact reports a machine that has not ended, or that rests in the pool.
func (m *machine) intact() bool {
	now := m.provider.now()
	return m.endedAt() > now || m.inPool && min(m.destroyedAt, m.goneAt) > now
}

// victims returns one or a few of a group's machines that have not ended.
func (w *world) victims(d dice) []*machine {
	machines := filter(pick(d, w.groups...).everyMachine(), (*machine).intact)
	d.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	return machines[:min(pick(d, 1, 1, 1, 2, 3), len(machines))]
}

// harm is a lasting fault of one machine.
type harm string

const (
	vanishes    harm = "vanishes"
	isPreempted harm = "is preempted"
	isImpaired  harm = "is impaired"
	fallsSick   harm = "falls sick for good"
)

func breakMachine(w *world, d dice) {
	for _, m := range w.victims(d) {
		m.harm(pick(d, vanishes, isPreempted, isImpaired, fallsSick))
	}
}

func (m *machine) harm(h harm) {
	now := m.provider.now()
	m.provider.note("fault: %s %s", m, h)
	switch h {
	case vanishes:
		m.goneAt = now
		m.evict()
	case isPreempted:
		m.stoppedAt = min(m.stoppedAt, now)
		m.evict()
	case isImpaired:
		m.impairedAt, m.harmed = min(m.impairedAt, now), true
	case fallsSick:
		m.sick, m.harmed = append(m.sick, span{now, never}), true
	}
	m.provider.announce(now)
}

func flap(w *world, d dice) {
	for _, m := range w.victims(d) {
		from := w.now()
		m.harmed = true
		for range 1 + d.IntN(3) {
			to := from + d.upTo(4*probeInterval)
			w.note("fault: %s is sick from %.3f to %.3f", m, from.Seconds(), to.Seconds())
			m.sick, from = append(m.sick, span{from, to}), to+d.upTo(2*probeInterval)
		}
	}
}

func blackOutProbes(w *world, d dice) {
	w.blackouts = append(w.blackouts, span{w.now(), w.spell(d, "no probe gets through")})
}

// calm ends the faults of providers and commits, and lifts any ambush. The rest run their course.
func (w *world) calm() {
	w.note("the faults stop")
	w.stormOver, w.ambush, w.election.unreliableUntil = true, nil, 0
	for _, p := range w.providers {
		p.weather = weather{}
	}
}
