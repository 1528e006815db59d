package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/order"
	"github.com/remuda/remuda/core/internal/plan/step"
)

// maxShownIntents bounds the intents in a status. The oldest, and so the likeliest to be stuck, are shown.
const maxShownIntents = 100

// report sums a finished step up as a status. G8 is read here.
type report struct {
	*Group
	// generation is the one that the step began with.
	generation int64
	// budget is nil while the instances are unknown, and held says why no intent could be opened.
	budget *budget.Budget
	held   cause.Cause
	// probeDelay is as in Changes.
	probeDelay cause.Cause
	verdict    order.Verdict
}

func (r report) say(c cause.Cause) string { return describe.Cause(r.store.Group, c) }

func (r report) summarise() fleet.GroupStatus {
	status := describe.Unobserved(r.store.Group, cause.Cause{})
	status.ObservedGeneration, status.SizeReason = r.generation, r.demand.Reason
	if r.store.Scaled {
		status.SizeReason = r.say(cause.Cause{Code: cause.ScaledByHand, Count: r.store.Policy.Size})
	}
	var gravest cause.Cause
	if status.Intents, gravest = r.intents(index.Working); r.step.Reason.Severity() < cause.Unobserved {
		r.step.Reason = cause.Graver(gravest, r.step.Reason)
	}
	rollout := r.rollout()
	if r.store.Rolling() && (r.budget == nil || r.store.Rollout.Halted != nil || rollout.UnderWay() && (r.index.Update || r.outdated())) {
		status.Rollout = rollout.Status()
	} else if r.index.Update && r.store.Life == fleet.Active {
		r.step.Warn(cause.Cause{Code: cause.Untried, Revision: r.store.Target})
	}
	if r.budget != nil {
		r.count(&status)
		status.Placements = r.placements()
		r.noteWait(&status)
		r.noteProblems()
		r.describePool(&status)
	}
	phase, reason := r.phase(status)
	if phase == fleet.Updating && r.idle() && rollout.AwaitsPromotion() && !r.store.Policy.Update.AutoPromote {
		status.Rollout.AwaitingPromotion, reason = true, cause.Cause{Code: cause.AwaitsPromotion}
	}
	status.AwaitingStandby = phase == fleet.Converging && reason.Code == cause.MemberOnStandby && r.whole(status.Desired-status.Standby)
	describe.Explain(&status, r.store.Group, phase, reason)
	r.noteTrouble(&status, reason)
	if !r.probeDelay.None() {
		status.ProbesLateSince = r.probeDelay.At
		describe.Warn(&status, r.store.Group, r.probeDelay)
	}
	for _, warning := range r.step.Warnings {
		describe.Warn(&status, r.store.Group, warning)
	}
	for _, warning := range r.demand.Warnings {
		describe.Warn(&status, r.store.Group, cause.Cause{Code: cause.AutoscaleTrouble, Detail: warning})
	}

	if phase == fleet.Blocked && !r.blocked {
		r.step.Announce(fleet.Warning, "blocked", reason)
	}
	r.blocked = phase == fleet.Blocked || r.blocked && phase != fleet.Steady
	return status
}

func (r report) count(status *fleet.GroupStatus) {
	status.Running = r.index.Count(func(c index.Class) bool { return c.Running && c.Phase < index.Terminating })
	status.Healthy = r.index.Count(func(c index.Class) bool { return c.Staying() && c.Health() == fleet.Healthy })
	status.Unprobed = r.index.Count(func(c index.Class) bool {
		return c.Staying() && c.Phase == index.Active && !c.New && c.Condition == index.Unprobed
	})
	status.UpToDate = r.index.Count(func(c index.Class) bool { return c.Staying() && c.Current })
	status.Standby = r.index.In(index.Standby).Count(anyClass)
	status.ObservedAt = r.index.OldestPass()
	for _, p := range r.providers.Listed {
		status.ObservedAt = step.Earliest(status.ObservedAt, p.ListedAt)
	}
}

// noteProblems adds what no part of the step had a reason to look at.
func (r report) noteProblems() {
	queue := r.index.Queue(ignored, index.OlderFirst, false)
	for it := queue.Pop(); it != nil && r.step.MayWarn(); it = queue.Pop() {
		if r.store.Instance(it.Ref).Abandoned {
			r.step.Warn(it.About(cause.StillExists))
		} else {
			r.step.Warn(it.About(cause.NoMemberTag))
		}
	}
	if r.store.Life != fleet.Active {
		return
	}
	r.warnOfChecks()
	r.noteStandby()
	if it := r.index.Oldest(func(c index.Class) bool { return c.Living() && c.Ends() }); it != nil && r.step.Frozen {
		r.step.Warn(cause.Cause{Code: cause.EndsWhileFrozen, ID: it.ID, Member: it.Member, At: it.Notice.At})
	}
	if halt := r.rollout().Halt(); !halt.None() {
		r.step.Reason = cause.Graver(halt, r.step.Reason)
	}
	if failure := r.store.Rollout.Failure; failure != nil {
		r.step.Warn(cause.Cause{Code: cause.FailedMeanwhile, Revision: r.store.Target}.For(*failure))
	}
	if (r.budget.Pending > 0 || r.outdated()) && r.stalled(r.budget) {
		if it := r.rollout().LongUnready(index.Class.Staying); it != nil {
			r.step.Note(r.index.Ailment(it, cause.HeldByUnready))
		}
	}
	if r.store.Desired() == 0 || r.index.Any(func(c index.Class) bool {
		return c.Living() && (c.Health() == fleet.Healthy || c.Trial || !c.New)
	}) {
		return
	}
	last := r.working.backoff.NeverHealthy(r.index.Target.Slots)
	if it := r.index.Oldest(func(c index.Class) bool { return c.MissedDeadline() && c.Current }); it != nil {
		last = r.index.Ailment(it, cause.Ails)
	} else if breaker := r.budget.Breaker; !breaker.None() {
		// Only new instances opened it, so its advice to replace them would not help.
		last = *breaker.Because
	}
	if !last.None() && !r.rollout().UnderWay() {
		r.step.Note(cause.Cause{Code: cause.NeverHealthy}.For(last))
	}
}

// noteStandby keeps an instance on standby from being forgotten. A quorum is short of a member meanwhile.
func (r report) noteStandby() {
	it := r.index.In(index.Standby).Oldest(anyClass)
	switch {
	case it == nil:
	case it.Member == "":
		r.step.Warn(it.About(cause.OnStandby))
	case r.idle() && r.step.Reason.Code == cause.AwaitsOthers && !r.index.Any(func(c index.Class) bool { return c.Exists() && !c.Serving() }):
		r.step.Note(it.About(cause.HeldByStandby))
	case r.idle() && r.step.Reason.Code != cause.Bakes && r.step.Reason.Code != cause.AwaitsGate:
		r.step.Reason = cause.Graver(it.About(cause.MemberOnStandby), r.step.Reason)
	}
}

func (r report) phase(status fleet.GroupStatus) (fleet.Phase, cause.Cause) {
	reason, b := r.step.Reason, r.budget
	switch {
	case r.store.Hold != nil:
		return fleet.Blocked, *r.store.Hold
	case reason.Severity() == cause.Unobserved:
		return fleet.Unknown, reason
	case r.store.Paused && b != nil:
		return fleet.Paused, cause.Cause{Code: cause.Paused}
	case reason.Severity() == cause.Stuck || b == nil:
		return fleet.Blocked, reason
	case r.store.Life != fleet.Active:
		return fleet.Destroying, cause.First(reason, r.held, cause.Cause{Code: cause.LastLook})
	case !b.Breaker.None() && (r.stalled(b) || !r.outdated()):
		return fleet.Blocked, b.Breaker
	case !b.Protection.None() && r.stalled(b) && (b.Pending == 0 || b.ProtectsAiling):
		return fleet.Blocked, b.Protection
	}

	if r.whole(status.Desired) && reason.None() {
		return fleet.Steady, cause.Cause{}
	}
	if it := r.index.Oldest(func(c index.Class) bool { return c.Staying() && c.Phase == index.Active && !c.Serving() }); it != nil && reason.Severity() <= cause.Waiting && r.idle() {
		reason = r.index.Ailment(it, cause.Ails)
	}
	if r.store.Reconfiguring() {
		reason = cause.First(reason, r.held, cause.Cause{Code: cause.AwaitsReconfiguration})
	}
	if status.Rollout != nil || r.outdated() || r.store.Reconfiguring() {
		return fleet.Updating, cause.First(reason, r.held, cause.Cause{Code: cause.UpToDate, Count: status.UpToDate, Of: status.Desired})
	}
	return fleet.Converging, cause.First(reason, r.held, cause.Cause{Code: cause.Deciding})
}

// whole reports that the group has just so many instances, each as it should be, and nothing left to do.
func (r report) whole(size int) bool {
	// While a new leader holds back, nothing has been proposed, so Pending does not count those that are due.
	due := func(c index.Class) bool {
		return !r.held.None() && !c.Protected && budget.WhyReplace(c, r.inMaintenance()) != ""
	}
	perfect := r.index.Count(func(c index.Class) bool {
		return c.Serving() && c.Current && !c.Replace && !c.Reboot && !c.StandbyAsked && !due(c)
	})
	twins := slices.ContainsFunc(r.budget.Members, func(m *index.Member) bool { return len(m.Instances) > 1 })
	return perfect == size && r.index.Count(index.Class.Exists) == size && !twins && r.takeover.unnamed() == 0 &&
		r.idle() && r.held.Code != cause.Deciding && !r.rollout().UnderWay() && r.budget.Pending == 0 && !r.store.Reconfiguring()
}

func (r report) outdated() bool {
	return r.index.Any(func(c index.Class) bool { return c.Staying() && c.Outdated() })
}

func (r report) idle() bool { return len(r.intentsOf(index.Working)) == 0 && !r.budget.Removing() }

// intents describes a section's open intents, and returns the gravest thing that they wait on.
func (r report) intents(section index.Section) (statuses []fleet.IntentStatus, gravest cause.Cause) {
	statuses = []fleet.IntentStatus{}
	for _, intent := range r.intentsOf(section) {
		if intent.Waiting.Severity() > gravest.Severity() {
			gravest = intent.About(cause.Doing).For(intent.Waiting)
			gravest.Other = string(intent.Kind)
			if intent.To != fleet.ToDestroy {
				gravest.Other = string(fleet.StageDrain)
			}
		}
		if len(statuses) < maxShownIntents {
			statuses = append(statuses, fleet.IntentStatus{
				ID: intent.ID, Kind: string(intent.Kind), Stage: string(intent.Stage), Slot: intent.Slot, CreatedAt: intent.CreatedAt,
				Count: cmp.Or(len(intent.Instances), intent.Count), Waiting: r.say(cause.First(intent.Waiting, cause.Cause{Code: cause.Queued})),
			})
		}
	}
	return statuses, gravest
}

func (r report) placements() []fleet.PlacementStatus {
	slots := r.index.Target.Slots
	if r.store.Policy.Kind == fleet.Quorum || slots[0].Name == "" {
		return nil
	}
	held := map[*fleet.Slot]int{}
	for c, count := range r.index.Classes() {
		if c.Living() {
			held[c.Placement] += count
		}
	}
	placements := make([]fleet.PlacementStatus, len(slots))
	for i, slot := range slots {
		problem, until := r.working.backoff.Avoided(slot.Name)
		placements[i] = fleet.PlacementStatus{
			Name: slot.Name, Provider: slot.Provider, Priority: slot.Priority, Instances: held[&slots[i]], Problem: r.say(problem), RestsUntil: until,
		}
	}
	return placements
}
