package simulation

import (
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// totals returns how many instances are new by the end of the canary, of each wave, and of the last.
func (g *group) totals(w *wish) []int {
	totals := []int{w.canary}
	for _, wave := range g.waves {
		total := wave.Value
		if wave.Percent {
			for total = 0; total*100 < w.desired()*wave.Value; {
				total++
			}
		}
		totals = append(totals, total)
	}
	return append(totals, w.desired())
}

// reach returns the total of the wave that is due at t, given when the waves passed.
func (g *group) reach(w *wish, passed []moment, t moment) int {
	totals, done := g.totals(w), 0
	for i, at := range passed {
		if at <= t {
			done = max(done, totals[i])
		}
	}
	if i := slices.IndexFunc(totals, func(total int) bool { return total > done }); i >= 0 {
		return totals[i]
	}
	return done
}

// wavesPassed returns the earliest that an image can have passed each of the totals.
func (g *group) wavesPassed(l *life, image int) []moment {
	if passed, known := l.passed[image]; known {
		return passed
	}
	var passed []moment
	for i := range len(g.waves) + 2 {
		at := never
		for _, w := range g.wishes {
			if w.life != l || !w.hasImage(image) {
				continue
			}
			complete := g.completeAt(w, image, i, passed)
			if vouched := g.vouchedAt(image, complete); !g.emptiedIn(span{complete, vouched}) {
				at = min(at, vouched)
			}
		}
		if promoted, ok := l.promotedAt[image]; ok && i == 0 {
			at = min(at, promoted) // a canary need not be complete for that
		}
		passed = append(passed, at)
	}
	if g.ctx.Err() != nil { // the record is final
		l.passed[image] = passed
	}
	return passed
}

// completeAt returns the earliest that a wave can have been due and had its instances in service, under one wish.
func (g *group) completeAt(w *wish, image, wave int, passed []moment) moment {
	var served []moment
	for _, m := range g.machines {
		if m.template.Image == image && (m.destroyedAt >= w.lasted.from || m.waivedAt != never) {
			served = append(served, m.firstServedAt())
		}
	}
	slices.Sort(served)
	total := min(g.totals(w)[wave], w.desired())
	// A wave does without those that are not to be replaced.
	exempt := count(g.machinesIn(w.lasted), func(m *machine) bool { return len(m.protected)+len(m.standby) > 0 || m.launch == nil })
	for member := range w.slots {
		if g.quorum && !g.alwaysHad(w, member) {
			exempt++
		}
	}
	needed := max(total-exempt, 1)
	if total == 0 || len(served) < needed {
		return never
	}
	for _, t := range slices.Sorted(slices.Values(append([]moment{0}, passed...))) {
		if t = max(t, w.lasted.from, served[needed-1]); t <= w.lasted.to && g.reach(w, passed, t) >= total-exempt {
			return t
		}
	}
	return never
}

// emptiedIn reports that the group came to rest at size 0 within the window, which starts a bake again.
func (g *group) emptiedIn(window span) bool {
	return slices.ContainsFunc(g.claims, func(c claim) bool {
		return window.from < c.at && c.at < window.to && c.firstHand && c.phase == fleet.Steady && g.wishAt(c.at).desired() == 0
	})
}

// vouchedAt returns when a complete wave has baked and then had a passing reading, or has been promoted.
func (g *group) vouchedAt(image int, complete moment) moment {
	at := min(complete+g.bake, never)
	if g.gated() {
		baked := at
		at = never
		for _, s := range g.scorings {
			if s.from >= baked && s.mayBeOf(image) && g.passing(s) {
				at = min(at, s.to)
			}
		}
	}
	for _, promoted := range g.promotions {
		if promoted >= complete {
			at = min(at, promoted)
		}
	}
	return at
}

// unstaged reports an image that can have been rolled out with no waves by t.
func (g *group) unstaged(l *life, image int, t moment) bool {
	return !g.staged() || image == l.firstImage || g.quorum && slices.ContainsFunc(g.wishesIn(span{l.began, t}), func(w *wish) bool {
		return w.hasImage(image) && g.onlyJoins(w, image)
	})
}

func (g *group) pastLastWave(l *life, image int, t moment) bool {
	return g.unstaged(l, image, t) || g.wavesPassed(l, image)[len(g.waves)+1] <= t
}

// checkWave holds the machines that have an unproven image to the wave that it can have come to.
func (g *group) checkWave(m *machine, tried []*machine, outOfTurn int, wishes []*wish) {
	image, t, l := m.template.Image, m.createdAt, wishes[0].life
	if g.unstaged(l, image, t) {
		return
	}
	passed := g.wavesPassed(l, image)
	most := highest(wishes, func(w *wish) int {
		if reach := g.reach(w, passed, t); reach < w.desired() {
			return max(reach, w.canary) + outOfTurn
		}
		return len(tried)
	})
	if len(tried) > most {
		g.violateAt(t, "waves", "%v have image %d, and its wave has room for %d; the waves can have passed at %v", tried, image, most, passed)
	}
}

// gateObjects reports whether the readings up to t can have failed a rollout, or halted it for want of data.
func (g *group) gateObjects(w *wish, t moment) bool {
	scorings := filter(g.scorings, func(s scoring) bool {
		return s.to <= t && (s.revision == nil || w.has(func(of slot) bool { return s.mayBeOf(of.template.Image) }))
	})
	failures, silentSince := 0, never
	for i, s := range scorings {
		// A leader's last reading may never have reached the ledger.
		kept := i+1 < len(scorings) && scorings[i+1].term == s.term
		switch {
		case g.passing(s) && kept:
			failures, silentSince = 0, never
		case g.passing(s):
		case s.score != bad:
			silentSince = min(silentSince, s.from)
		}
		if !g.passing(s) && g.failing(s) && (i > 0 || s.score == bad) {
			failures++
		}
	}
	return g.gated() && failures >= g.gateFailures || silentSince+deadline <= t
}

// checkGate makes sure that a rollout is over, and so no longer read, once enough readings in a row have failed.
func (g *group) checkGate() {
	var run []scoring
	for _, s := range g.scorings {
		if len(run) > 0 && (run[0].term != s.term || run[0].revision != s.revision) {
			run = nil
		}
		// The first may not count, and all are forgotten if no new instance stays in service.
		failures := count(run, func(other scoring) bool { return other.score == bad || g.failing(other) && other != run[0] })
		if failures >= g.gateFailures && s.revision != nil {
			window := span{g.sight(run[0].from).from, s.from}
			w := g.wishAt(s.from)
			if w.lasted.from < window.from && !g.blackouts.touch(window) && slices.ContainsFunc(g.machines, func(m *machine) bool {
				return m.needed(w, s.from) && m.launch != nil && m.launch.at > w.triedSince && m.establishedAt <= run[0].from &&
					m.healthyAll(window) && m.known(window) && len(m.omitted) == 0 && g.drainTime == 0 && len(m.draining) == 0 && m.destroySentAt > s.from
			}) {
				g.violateAt(s.from, "gates", "the rollout of %v goes on after %d failed readings", w.slots, failures)
			}
		}
		if run = append(run, s); g.passing(s) {
			run = nil
		}
	}
}
