package simulation

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

// patience is how long the fleet may take to settle. It is well above the longest backoff.
const patience = 30 * time.Minute

// settle stops the faults, and requires every group to end up as the user wants it. The user steps in only
// where the record shows that a person is needed, so a group that blocks for no good reason, or that cannot
// be got going again, fails.
func (u *user) settle() {
	u.locked(u.calm)
	for calmSince := u.now(); u.pass(2 * time.Second); {
		unsettled := ""
		for _, g := range u.groups {
			var remedy func()
			failed := u.rolloutFailed(g)
			u.locked(func() {
				if why := g.unsettled(); why != "" {
					unsettled, remedy = g.name+" "+why, u.remedy(g, failed, u.now()-calmSince)
				}
			})
			if remedy != nil {
				remedy()
			}
		}
		u.locked(func() {
			if unsettled == "" {
				for _, g := range u.groups {
					g.checkCleanedUp()
				}
			} else if u.now() > calmSince+patience {
				u.violate("liveness", "%s after the faults stopped, %s", patience, unsettled)
			}
		})
		if unsettled == "" {
			return
		}
	}
}

func (g *group) unsettled() string {
	w, now := g.wish(), g.now()
	switch {
	case now-g.lookedAt > 2*time.Second || g.election.holder == nil:
		return "has no leader"
	case g.inTransit > 0:
		return "has a call on its way"
	case w.presence == absent:
		return ""
	case g.status.Phase != fleet.Steady:
		return "is " + string(g.status.Phase) + ": " + g.status.Reason
	case g.metric == jobs && w.size != max(g.demand, g.minSize):
		return "is not sized for its jobs"
	}
	if flaw := g.unsteady(w, instant(now)); flaw != "" {
		return "is called steady, but " + flaw
	}
	if g.status.Standby > 0 {
		return "has an instance on standby"
	}
	return g.unpooled(w)
}

// rolloutFailed asks the leader whether a blocked group's revision has failed.
func (u *user) rolloutFailed(g *group) bool {
	var blocked bool
	if u.locked(func() { blocked = g.status.Phase == fleet.Blocked }); !blocked {
		return false
	}
	p := u.leader()
	if p == nil {
		return false
	}
	history, _ := p.engine.History(g.label) // without it, the user waits and asks again
	return slices.ContainsFunc(history, func(r fleet.RevisionSummary) bool { return r.Current && r.Failure != "" })
}

// remedy returns what a person would have to do for a group, or nil if Remuda should manage alone.
func (u *user) remedy(g *group, failed bool, calmFor time.Duration) func() {
	w, now, blocked := g.wish(), u.now(), g.status.Phase == fleet.Blocked
	mend := func() {
		for name, at := range g.file.places {
			if (failed || calmFor > patience/2) && !slices.Contains(zones, at.zone) {
				g.file.places[name] = place{at.provider, zones[0], at.priority}
			}
		}
		g.file.maxAge = 0
		u.applyImage(g, "")
	}
	// No revert is rid of a broken image that may have been proven.
	entrenched := func(s slot) bool {
		return s.template.Flaw != "" && g.broken(s) && g.mayBeProven(w.life, s.template.Image, now)
	}
	// A member may have gone back to a broken template that it once served on.
	relapses := slices.ContainsFunc(g.machines, func(m *machine) bool {
		return now-m.createdAt < time.Minute && calmFor > 5*time.Minute && m.template.Flaw != "" && g.joinedOn(w, m.member, m.template, now)
	})
	switch endStandby := u.standbyRemedy(g); {
	case w.paused:
		return func() { u.resume(g) }
	case w.presence != active:
		return nil
	case u.stackRemedy(g) != nil:
		return u.stackRemedy(g)
	case endStandby != nil:
		return endStandby
	case g.status.Rollout != nil && g.status.Rollout.AwaitingPromotion:
		return func() { u.promote(g) }
	case blocked && !failed && g.gated() && g.halts.cover(now) && u.choice.chance(0.8):
		return func() { pick(u.choice, u.promote, u.resume)(g) } // the gate may have had no data
	case w.has(entrenched) || w.vague && (w.has(g.broken) || relapses) || blocked && (failed || g.quorum && g.halts.cover(now)):
		return mend
	case w.canary > 0 && g.status.Rollout != nil && !w.has(g.broken) && u.choice.chance(0.3) &&
		slices.ContainsFunc(w.life.revisions, func(r *revision) bool { return r.has(entrenched) }):
		return func() { u.promote(g) } // all but the canaries are kept on the broken image
	case w.maxAge > 0 && calmFor > 20*time.Second:
		return func() { g.file.maxAge = 0; u.apply(g, false) } // they may expire faster than they can be replaced
	case !blocked:
		return nil
	}
	machines := g.machinesIn(instant(now))
	if i := slices.IndexFunc(machines, func(m *machine) bool { return m.protected.cover(now) && m.known(instant(now)) }); i >= 0 {
		return func() { u.unprotect(machines[i]) }
	}
	// Remuda may yet know of a protected machine that it was told to forget.
	if i := slices.IndexFunc(machines, func(m *machine) bool { return m.protected.cover(now) }); i >= 0 && calmFor > 5*time.Minute && u.choice.chance(0.5) {
		return func() { u.unprotect(machines[i]) }
	}
	// A quorum cannot hand over to a member that the user has told Remuda to forget.
	if lead := g.lead; g.handsOver && lead != nil && lead.takesPart() && lead.forcedAt == never && len(g.handovers) > 0 &&
		!slices.ContainsFunc(machines, func(m *machine) bool { return m != lead && m.takesPart() }) {
		return func() { u.replace(lead, true) }
	}
	if g.handsOver && len(g.handovers) > 0 && len(machines) > 0 && !slices.ContainsFunc(machines, (*machine).takesPart) {
		return func() { u.abandon(g) } // nor can one that has only such members elect a leader
	}
	// Repair stops while too many are unhealthy, and one that will never recover then needs a person.
	machines = filter(machines, func(m *machine) bool {
		onTrial := m.template.Flaw != "" && w.hasImage(m.template.Image) && now < m.createdAt+4*deadline
		return m.protected.cover(now) || m.endedAt() > now && m.incurable() && !onTrial && (!m.unwanted.cover(now) || m.forcedAt == never || len(m.unseen) > 0)
	})
	if len(machines) == 0 {
		return nil
	}
	m := pick(u.choice, machines...)
	if m.protected.cover(now) {
		return func() { u.unprotect(m) }
	}
	return func() { u.replace(m, true) }
}
