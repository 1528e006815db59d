package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// servedBy reports whether a machine launched from an image can have been in service by t.
func (g *group) servedBy(l *life, image int, t moment) bool {
	return image == l.firstImage || slices.ContainsFunc(g.machines, func(m *machine) bool {
		return m.template.Image == image && m.createdAt <= t && m.firstServedAt() <= t
	})
}

// pastCanary reports whether an image can have been let past its canary by t.
func (g *group) pastCanary(l *life, image int, t moment) bool {
	if at, promoted := l.promotedAt[image]; promoted && at <= t || image == l.firstImage {
		return true
	}
	return slices.ContainsFunc(g.wishesIn(span{l.began, t}), func(w *wish) bool {
		return w.hasImage(image) && (w.canary == 0 || w.autoPromote && g.servedBy(l, image, t) || g.quorum && g.onlyJoins(w, image))
	})
}

// onlyJoins reports an image that may replace no member's instance, and so has no canary.
func (g *group) onlyJoins(w *wish, image int) bool {
	for member, s := range w.slots {
		if s.template.Image == image && g.alwaysHad(w, member) {
			return false
		}
	}
	return true
}

// outOfTurn reports a machine of a member that has joined and never served. Such a member may need the others to
// have the new template too before it can, so it does not wait its turn.
func (m *machine) outOfTurn() bool {
	g, l := m.group, m.launch
	served := slices.ContainsFunc(g.machines, func(other *machine) bool {
		return other.member == m.member && other.establishedAt < l.at && other.launch.life == l.life && g.wantedSince(other, l.at)
	})
	triedBefore := slices.ContainsFunc(g.launchOrder, func(other *launch) bool { return other.member == m.member && other.at < l.at })
	founder := !slices.ContainsFunc(g.machinesIn(instant(l.at)), func(other *machine) bool { return other.establishedAt < l.at && other.launch.life == l.life })
	// It may have joined, and been kept from its launch, before the image was wanted.
	joinedEarlier := slices.ContainsFunc(g.wishesIn(span{l.life.began, l.at}), func(w *wish) bool { return w.slots[m.member] != slot{} && !w.hasImage(m.template.Image) })
	return !served && (triedBefore || founder || joinedEarlier)
}

// mayBeProven is G9's condition for an image to be the stable one.
func (g *group) mayBeProven(l *life, image int, t moment) bool {
	return g.servedBy(l, image, t) && g.pastCanary(l, image, t) && g.pastLastWave(l, image, t)
}

// joinedOn reports a member that joined in mid-rollout and had served on a template by t. It has no other,
// so for that member alone the template counts as proven once another change takes over.
func (g *group) joinedOn(w *wish, member string, on template, t moment) bool {
	return g.quorum && !g.alwaysHad(w, member) && slices.ContainsFunc(g.machines, func(m *machine) bool {
		return m.member == member && m.template == on && m.createdAt < t && m.firstServedAt() <= t
	})
}

// checkTemplate makes sure that a launch is of a proven image, or of one that is being tried.
func (g *group) checkTemplate(l *launch, at moment, w *wish) *offence {
	image := l.template.Image
	switch {
	case w.presence != active:
		return offend("G6", "%s is launched for, although it is %s", g.name, w.presence)
	case g.quorum && w.slots[l.member] == slot{}:
		return offend("G2", "%s is launched, although it is no member", l.member)
	case g.mayBeProven(w.life, image, at) || g.joinedOn(w, l.member, l.template, at):
		return nil
	case !w.hasImage(image):
		return offend("G9", "image %d is launched, although it is neither wanted nor proven", image)
	case g.halts.enclose(instant(at)):
		return offend("G9", "image %d is launched, although its rollout has failed", image)
	}
	return nil
}

// checkSpread bounds how many machines have an image that is not proven.
func (g *group) checkSpread(m *machine, live []*machine, window span) {
	image, t, wishes := m.template.Image, m.createdAt, g.wishesIn(window)
	w := wishes[0]
	if g.mayBeProven(w.life, image, t) || slices.ContainsFunc(wishes, func(other *wish) bool { return other.revision != w.revision }) {
		return
	}
	tried := filter(live, func(other *machine) bool {
		twinned := g.quorum && count(g.machinesIn(window), func(twin *machine) bool { return twin.member == other.member }) > 1
		return other.template.Image == image && !twinned && !g.joinedOn(w, other.member, other.template, w.triedSince) &&
			len(other.unseen) == 0 && other.needed(w, t) && !other.unwanted.touch(window) &&
			min(other.endedAt(), other.destroySentAt) > t && !other.draining.touch(window)
	})
	budget := highest(wishes, func(w *wish) int { return max(w.allowedSurge()+w.allowedDown(), w.canary) })
	outOfTurn := 0
	if g.quorum {
		// A stray takes the image to its member whether or not that has a turn.
		outOfTurn = count(tried, func(m *machine) bool {
			return m.outOfTurn() || slices.ContainsFunc(g.machines, func(other *machine) bool {
				return other.stray && other.member == m.member && other.template.Image == image && other.createdAt < m.createdAt
			})
		})
		budget = 1 + outOfTurn
	}
	if !g.servedBy(w.life, image, t) && len(tried) > budget {
		g.violateAt(t, "G9", "%v have image %d before any has served, and the budget is %d", tried, image, budget)
	}
	if canaries := highest(wishes, func(w *wish) int { return w.canary }) + outOfTurn; !g.pastCanary(w.life, image, t) && len(tried) > canaries {
		g.violateAt(t, "G9", "%v have image %d, and %d may until it is promoted", tried, image, canaries)
	}
	g.checkWave(m, tried, outOfTurn, wishes)
}

// checkRollouts makes sure that only proven images are gone back to, that sound ones do not fail, and that broken ones do.
func (g *group) checkRollouts() {
	for _, r := range g.returns {
		w, t := r.wish, r.window.to
		// A member that joined with the image has no other to go back to, and is then not launched.
		for name, s := range w.slots {
			if image := s.template.Image; !w.vague && !g.mayBeProven(w.life, image, t) && (!g.quorum || g.alwaysHad(w, name)) {
				g.violateAt(t, "G9", "%s goes back to image %d, which was never proven", g.name, image)
			}
		}
	}
	for _, f := range g.failures {
		if !g.mayFail(f.wish, f.window.to) {
			g.violateAt(f.window.to, "liveness", "the rollout of %v fails, although it is sound", f.wish.slots)
		}
	}
	for _, m := range g.machines {
		if m.launch != nil && m.firstServedAt() == never && (m.template.Flaw == impaired || m.template.Flaw == neverReady || m.template.Flaw == failsProbes && g.probed) {
			g.checkDeadline(m)
		}
	}
}

func (g *group) alwaysHad(w *wish, member string) bool {
	return !slices.ContainsFunc(w.life.revisions, func(r *revision) bool { return r.slots[member] == slot{} })
}

// broken reports a template that does not give a healthy machine that lasts.
func (g *group) broken(s slot) bool {
	t := s.template
	if t.Flaw == regresses || t.Flaw == unmeasured {
		t.Flaw = "" // only the readings of a gate speak against it
	}
	if g.probed {
		return t.Flaw != "" || !slices.Contains(zones, t.Zone)
	}
	return t.Flaw != "" && t.Flaw != failsProbes || !slices.Contains(zones, t.Zone) && t.Zone != sickZone
}

// mayFail reports whether anything happened by t that a rollout may be failed for.
func (g *group) mayFail(w *wish, t moment) bool {
	if w.vague || w.has(g.broken) || g.gateObjects(w, t) {
		return true
	}
	tried := filter(g.machinesIn(span{g.sight(w.triedSince).from, t}), func(m *machine) bool { return m.mayBeCurrent(w) })
	window := span{w.triedSince, t}
	for _, m := range tried {
		// One that dies unseen, before it has served, looks as if it had missed its deadline.
		if m.harmed || m.hidden || m.stray || m.endedAt() <= t && m.establishedAt > t && m.createdAt+deadline <= t && g.takeovers.touch(g.sight(t)) {
			return true
		}
		if m.establishedAt > w.triedSince && m.launch != nil {
			window.from = min(window.from, m.launch.at)
		}
	}
	window.from = g.sight(window.from).from
	if g.probed && g.blackouts.touch(window) || g.hooked && g.hookFaults.touch(window) || g.freezes.touch(window) ||
		slices.ContainsFunc(g.providers, func(p *provider) bool { return p.troubles.touch(window) }) {
		return true
	}
	// What is left is machines that died. A few among many are no fault of the image.
	died := count(tried, func(m *machine) bool {
		reclaimed := m.ending(m.stoppedAt) && m.stoppedAt < m.goneAt // lists then say why it stopped
		return min(m.stoppedAt, m.goneAt) <= min(t, m.destroyedAt-1) && m.successor == nil && !reclaimed
	})
	serving := count(tried, func(m *machine) bool { return m.establishedAt < t && m.endedAt() > t })
	return died > 0 && w.canary > 0 || died >= 3 && 4*died > serving
}

// checkDeadline makes sure that a rollout fails once a machine that can never be healthy has had its time.
func (g *group) checkDeadline(m *machine) {
	// A leader gets this long, undisturbed, to see that for itself.
	notice := g.longestLag() + m.provider.poll + probeInterval
	for _, c := range g.claims {
		w, seen := g.wishAt(c.at), span{c.at - notice, c.at}
		due := max(m.launch.answeredAt, w.triedSince) + m.provider.info.ListLag + deadline
		if c.at < due+time.Second || !c.firstHand || c.phase != fleet.Updating && c.phase != fleet.Converging {
			continue
		}
		onTrial := w.presence == active && !w.paused && m.launch.life == w.life && m.surelyCurrent(w) &&
			!g.servedBy(w.life, m.template.Image, c.at) && !g.halts.touch(seen)
		left := min(m.endedAt(), m.destroySentAt, m.waivedAt, m.disturbedAt) <= c.at || len(m.draining)+len(m.unseen)+len(m.unwanted) > 0 || m.hidden
		disturbed := g.takeovers.touch(seen) || g.freezes.touch(seen) ||
			slices.ContainsFunc(g.providers, func(p *provider) bool { return p.troubles.touch(span{seen.from - p.poll, seen.to}) })
		if onTrial && !left && !disturbed {
			g.violateAt(c.at, "liveness", "%s was to be healthy by %.3f, and its rollout has not failed", m, due.Seconds())
			return
		}
	}
}
