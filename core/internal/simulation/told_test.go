package simulation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/elector"
)

// told is what a user can learn only from status: whether a request that lost its answer was carried out,
// that a rollout has failed, and what size the autoscaler has chosen. The checks then ask whether each was right.
type told struct {
	// status is the leader's latest, as of lookedAt. It has no name while the leader lists no such group.
	status   fleet.GroupStatus
	lookedAt moment
	// generation and reverted are the latest that status has given, and stable is what a revert would go back to.
	generation, reverted int64
	stable               *revision
	// pending is the request whose outcome has yet to be learned, or nil.
	pending *request

	claims []claim
	// failures hold the wishes that failed, and returns those that a revert or a plain undo led to.
	failures, returns []turn
	// halts last from a failure until the user's next word on the rollout.
	halts spans
}

// claim is one core's status of a group at one moment.
type claim struct {
	at         moment
	core       string
	firstHand  bool
	phase      fleet.Phase
	generation int64
}

// turn is a change of course in a rollout, at some moment of the window.
type turn struct {
	window span
	wish   *wish
}

// request is a change that the user has asked for.
type request struct {
	term elector.Term
	// answeredAt is never while the request is in hand.
	answeredAt moment
	// receipt is nil unless it was acknowledged.
	receipt *fleet.Receipt
	// ends reports a request after which the group may be gone.
	ends bool
	// effect is what it does to the wish, if it is carried out.
	effect func(next *wish, status fleet.GroupStatus)
	// deed is nil for one that is not signed.
	deed *deed
}

// learn brings the wishes up to date with the leader's status, and holds that to G6.
func (g *group) learn(status fleet.GroupStatus, term elector.Term) {
	if status.Phase != g.status.Phase || status.Reason != g.status.Reason {
		g.note("status: %s is %s: %s", g.name, status.Phase, status.Reason)
	}
	// Whatever is new was done by one of the commits since the last look.
	window := span{g.decisions(span{g.lookedAt, g.now()})[0], g.now()}
	reverted := status.Reverted != nil && status.Reverted.Change > g.reverted
	changes := status.Generation - g.generation
	if reverted {
		g.reverted, changes = status.Reverted.Change, changes-1
	}
	// A rename is no change of its own. It came first if the failure still shows, since any apply clears that.
	renamedFirst := status.Name != g.status.Name && status.Failure != nil
	revertedFirst := reverted && status.Reverted.Change <= g.generation && !renamedFirst
	if revertedFirst {
		g.learnRevert(window, status, changes == 0)
	}
	if !g.learnOutcome(status, term, changes) && changes != 0 && status.Name != "" && !g.learnRelay(window, changes) {
		g.violate("G6", "%s went from generation %d to %d unasked", g.name, g.generation, status.Generation)
	}
	g.checkLabel(status)
	if reverted && !revertedFirst {
		g.learnRevert(window, status, true)
	}
	if status.Name == "" {
		g.learnAbsence(window)
	} else {
		g.learnSize(window, status)
		g.generation, g.wish().generation = status.Generation, status.Generation
		g.learnRevisions(status)
		g.learnLaunches(status)
		g.learnBalancers(status)
	}
	halted := strings.Contains(status.Reason, "has halted") || strings.Contains(status.Reason, "has no template")
	if halted && status.Phase == fleet.Blocked && !g.halts.cover(g.now()) {
		g.fail(instant(g.now())) // the leader that halted it did not live to say so
	}
	g.status, g.lookedAt = status, g.now()
}

// learnOutcome reports whether the pending request turns out to have been carried out.
func (g *group) learnOutcome(status fleet.GroupStatus, term elector.Term, changes int64) bool {
	r := g.pending
	switch {
	case r == nil:
		return false
	case r.receipt != nil && status.Name != "" && status.Generation < r.receipt.Generation:
		g.violate("G6", "%s lacks generation %d, which was acknowledged: %s", g.name, r.receipt.Generation, r.receipt.Message)
	case r.receipt != nil || changes > 0 || r.ends && status.Name == "":
		g.pending = nil
		r.deed.learn(g.wish(), status, changes)
		g.change(instant(min(r.answeredAt, g.now())), func(next *wish) { r.effect(next, status) })
		return true
	case term > r.term:
		g.note("user: finds that the request was not carried out")
		g.pending = nil
	}
	return false
}

func (g *group) fail(window span) {
	g.failures = append(g.failures, turn{window, g.wish()})
	g.halts.begin(window.to)
}

// learnRevert is told whether the revert is the last thing that the status shows.
func (g *group) learnRevert(window span, status fleet.GroupStatus, last bool) {
	if !g.wish().autoRevert {
		g.violate("G6", "%s is reverted without auto_revert", g.name)
	}
	failed := g.wish().revision
	g.witnessRevert(window)
	g.fail(window)
	g.change(window, func(next *wish) {
		next.balancers = ""
		if told := next.life.numbered[status.Revision]; told != nil && last && next.withTemplatesOf(told).equals(told) {
			next.revision = told
		} else {
			next.revision = next.backTo(g.stable)
			next.vague = next.vague || g.quorum && next.equals(failed)
		}
	})
	g.returns = append(g.returns, turn{window, g.wish()})
	g.stable = g.wish().revision
}

func (g *group) learnAbsence(window span) {
	switch g.wish().presence {
	case active:
		g.violate("G6", "%s is forgotten", g.name)
	case leaving:
		g.change(window, func(next *wish) { next.presence = absent })
		g.checkDestroyed()
		g.letGo(window.to)
	}
}

func (g *group) learnSize(window span, status fleet.GroupStatus) {
	w := g.wish()
	switch {
	case w.presence == absent:
		g.violate("G6", "%s is back, although it was destroyed or released", g.name)
	case w.presence == leaving || status.Desired == w.desired():
	case g.metric == noMetric:
		g.violate("G6", "%s wants %d instances, and was asked for %d", g.name, status.Desired, w.desired())
	default:
		g.checkResize(window, w, status.Desired)
		g.witnessResize(window, status.Desired)
		g.change(window, func(next *wish) { next.size = status.Desired })
	}
}

func (g *group) learnRevisions(status fleet.GroupStatus) {
	w := g.wish()
	if known := w.life.numbered[status.Revision]; known != nil && !w.vague && !w.revision.withTemplatesOf(known).equals(w.revision) {
		g.violate("G6", "%s is at revision %d, which is %v, and was asked for %v", g.name, status.Revision, known.slots, w.slots)
	}
	if status.Revision != g.status.Revision && g.status.Name != "" && w.life.numbered[g.status.Revision] == w.revision && g.lookedAt > w.triedSince && !w.vague {
		g.violate("G7", "%s went from revision %d to %d, with the same templates", g.name, g.status.Revision, status.Revision)
	}
	if !w.vague {
		w.life.numbered[status.Revision] = w.revision
	}
	if status.Rollout != nil {
		g.stable = cmp.Or(w.life.numbered[status.Rollout.From], &revision{quorum: g.quorum, vague: true})
	} else if status.Phase == fleet.Steady {
		g.stable = w.revision
	}
}

func observed(status fleet.GroupStatus) bool {
	return status.ObservedGeneration == status.Generation && !status.ObservedAt.IsZero()
}

// learnLaunches notes which launches status shows as answered, and which no longer.
func (g *group) learnLaunches(status fleet.GroupStatus) {
	const mostShown = 100
	if !observed(status) || len(status.Intents) >= mostShown {
		return
	}
	// An instance whose start is called off and begun again has a launch that the cloud has not heard of.
	open, reopened := map[*launch]bool{}, false
	for _, intent := range status.Intents {
		l := g.launches[intent.ID]
		if reopened = reopened || l == nil && intent.Kind == "launch" && intent.Stage == "start"; l != nil {
			if open[l] = true; intent.Stage == "start" {
				l.answeredAt = min(l.answeredAt, g.now())
			}
		}
	}
	g.starting = slices.DeleteFunc(g.starting, func(m *machine) bool {
		left := min(m.endedAt(), m.destroySentAt) <= g.now() || len(m.draining)+len(m.omitted) > 0
		if !open[m.launch] && !left && !reopened && m.firstServedAt() <= g.now() {
			m.establishedAt = g.now()
		}
		return !open[m.launch] && (left || !reopened)
	})
}
