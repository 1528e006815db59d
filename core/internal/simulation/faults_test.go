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

// pickFaults leaves some kinds out of each seed, so that the rest come often enough to meet each other.
func pickFaults(d dice) []fault {
	faults := []fault{layAmbush}
	for _, f := range []fault{
		layAmbush, strikeAnyCore, cutOffLeader, stopElector, upsetCommits, loseState,
		upsetCalls, upsetCalls, failLists, failWatch, throttle, runOutOfCapacity,
		breakMachine, breakMachine, flap, flap, blackOutProbes,
	} {
		if d.chance(0.6) {
			faults = append(faults, f)
		}
	}
	if d.chance(0.05) { // seldom, since it takes ten minutes to clear up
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
		p.roughUntil, p.rough = until, rough
	}
}

func failLists(w *world, d dice) {
	p := pick(d, w.providers...)
	p.listsFailUntil = w.spell(d, "lists of "+p.name+" fail")
}

func failWatch(w *world, d dice) {
	p := pick(d, w.providers...)
	p.watchFailsUntil = w.spell(d, "the watch of "+p.name+" fails")
	p.changed.ring()
}

func throttle(w *world, d dice) {
	p := pick(d, w.providers...)
	p.throttledUntil = w.spell(d, p.name+" throttles")
}

func runOutOfCapacity(w *world, d dice) {
	p := pick(d, w.providers...)
	p.shortZone, p.room = pick(d, zones...), d.IntN(3)
	p.shortUntil = w.spell(d, "zone "+p.shortZone+" of "+p.name+" is short of capacity")
}

// hideMachine needs tokens: without them, a machine whose launch lost its reply could never be found.
func hideMachine(w *world, d dice) {
	p := pick(d, w.providers...)
	p.hidesNext = p.info.Tokens
}

// victims returns one or a few of a group's machines that have not ended.
func (w *world) victims(d dice) []*machine {
	machines := slices.DeleteFunc(w.machinesOf(pick(d, scalerName, quorumName), w.now()), func(m *machine) bool { return m.endedAt() <= w.now() })
	d.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	return machines[:min(pick(d, 1, 1, 1, 2, 3), len(machines))]
}

func breakMachine(w *world, d dice) {
	for _, m := range w.victims(d) {
		now, harm := w.now(), pick(d, "vanishes", "is preempted", "is impaired", "falls sick for good")
		w.note("fault: %s %s", m, harm)
		switch harm {
		case "vanishes":
			m.goneAt = now
		case "is preempted":
			m.stoppedAt = now
		case "is impaired":
			m.impairedAt = min(m.impairedAt, now)
		default:
			m.sick = append(m.sick, span{now, never})
		}
		m.provider.announce(now)
	}
}

func flap(w *world, d dice) {
	for _, m := range w.victims(d) {
		from := w.now()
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
	w.ambush, w.election.unreliableUntil = nil, 0
	for _, p := range w.providers {
		p.weather = weather{}
	}
}
