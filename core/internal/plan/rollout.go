package plan

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
)

// steerRollout fails, promotes or completes a rollout. It reports false if the target has changed,
// which leaves this pass's survey out of date.
func (p *pass) steerRollout() bool {
	if !p.group.Rolling() {
		return true
	}
	if p.group.Rollout.Failure == "" {
		if cause := p.rolloutFailure(); cause != "" {
			p.failRollout(cause)
			return false
		}
	}
	if p.allSound() && p.rolledOut() {
		if p.anyChanged() {
			p.event(fleet.Info, "rollout-complete", "", "revision %d is rolled out", p.group.Target)
		}
		p.group.Stable, p.group.Rollout = p.group.Target, fleet.Rollout{}
		return false
	}
	if cause := p.group.Rollout.Failure; cause != "" {
		p.block("the rollout of revision %d has halted: %s; apply a fix, `remuda rollout undo %s`, or `remuda resume %[3]s` to try again",
			p.group.Target, cause, p.group.Name)
	} else if p.atCanary() && p.canariesInService() {
		if p.group.Policy.Update.AutoPromote {
			p.group.Rollout.Promoted = true
			p.event(fleet.Info, "rollout-promoted", "", "the canary of revision %d is healthy, so the rollout goes on", p.group.Target)
		} else {
			p.notes.awaitingPromotion = true
		}
	}
	return true
}

func (p *pass) rolloutFailure() string {
	if cause := cmp.Or(p.notes.rolloutFailure, p.memory.rolloutCrashed); cause != "" {
		return cause
	}
	deadline := p.group.Policy.Update.Deadline
	if since := p.memory.rolloutRefusedAt; !since.IsZero() && p.reached(since.Add(deadline.Std())) {
		for _, slot := range p.target.Slots {
			if refused, ok := p.memory.refusals[slot.Name]; ok {
				return sentence("no instance could be launched within %s: %s", deadline, refused.Message)
			}
		}
	}
	return ""
}

func (p *pass) failRollout(cause string) {
	// The cause may quote a probe's output, and is about to be stored and shown.
	cause = fleet.NewScrubber(slices.Concat(p.target.Secrets, p.stable.Secrets)).Scrub(cause)
	failed := *p.target
	failed.Failure = cause
	p.group.Revisions = withRevision(p.group.Revisions, &failed)
	if !p.group.Policy.Update.AutoRevert {
		p.group.Rollout.Failure = cause
		p.event(fleet.Warning, "rollout-halted", "", "the rollout of revision %d has halted: %s", failed.Number, cause)
		return
	}
	p.group.Reverted = &fleet.Reversion{Change: p.group.Change, Cause: cause}
	supersede(&p.group)
	goBack(&p.group, p.stable, "reverted", p.now)
	p.group.Stable, p.group.Rollout = p.group.Target, fleet.Rollout{}
	p.event(fleet.Warning, "rollout-reverted", "", "revision %d is reverted to %d: %s", failed.Number, p.group.Target, cause)
}

// rolledOut reports that nothing outdated is left, and nothing new has yet to prove itself.
func (p *pass) rolledOut() bool {
	inService := map[string]bool{}
	living := 0
	for _, it := range p.items {
		retiring := p.group.Policy.Kind == fleet.Quorum && it.slot == nil
		switch {
		case it.gone() || retiring:
		case !it.current || p.onTrial(it):
			return false
		case !it.Dead() && it.removal == nil:
			living++
			inService[it.Member] = true
		}
	}
	for _, intent := range p.intents {
		if intent.Kind == fleet.Launch && intent.Stage != "" && (p.isNovel(intent) || !p.satisfiedBy(intent, p.target) && p.target.Slot(intent.Slot) != nil) {
			return false
		}
	}
	if p.group.Policy.Kind == fleet.Scaler {
		return living >= p.group.Size || !p.anyChanged()
	}
	return !slices.ContainsFunc(p.group.Seats, func(seat fleet.Seat) bool {
		slot := p.target.Slot(seat.Member)
		return slot != nil && p.changed(slot) && !inService[seat.Member]
	})
}

func (p *pass) atCanary() bool {
	return p.group.Rolling() && p.group.Policy.Update.Canary > 0 && !p.group.Rollout.Promoted && p.anyChanged()
}

// gated reports that only so many instances may have the target revision for now.
func (p *pass) gated() bool { return p.group.Rollout.Failure != "" || p.atCanary() }

func (p *pass) canariesInService() bool {
	count := 0
	for _, it := range p.items {
		if it.novel() && it.standing == available && it.removal == nil {
			count++
		}
	}
	return count > 0 && count >= min(p.group.Policy.Update.Canary, p.group.Desired())
}
