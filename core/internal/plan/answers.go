package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// tokenMemory is how long a provider is trusted to remember a token.
	tokenMemory = time.Hour
	// callGrace allows for a call that was still on its way when its outcome was given up on.
	callGrace = 2 * time.Second
	// maxFailedLaunches bounds fleet.Group.FailedLaunches.
	maxFailedLaunches = 100
)

// readAnswers works out what became of each launch that was sent to a provider.
func (p *pass) readAnswers() {
	listed := map[string][]string{}
	p.each(fleet.StageCreate, func(intent *fleet.Intent) { listed[intent.ID] = nil })
	if len(listed) == 0 {
		return
	}
	for _, s := range p.sources {
		for _, i := range s.Instances {
			if ids, open := listed[i.Launch]; open {
				listed[i.Launch] = append(ids, i.ID)
			}
		}
	}
	p.each(fleet.StageCreate, func(intent *fleet.Intent) { p.readAnswer(intent, setOf(listed[intent.ID])) })
}

func (p *pass) readAnswer(intent *fleet.Intent, listed map[string]bool) {
	s, attempt := p.source(intent.Provider), p.attempt(intent, Create)
	doubtedAt := latest(attempt.DoubtedAt, p.memory.inherited[intent.ID])
	// Only a doubt stands between a definite error and closing the launch: an earlier call may have worked.
	refused := attempt.Failure != nil && attempt.Failure.Class != sdk.Unknown
	replayable := s.Info.Tokens && p.now.Sub(intent.StageAt) < tokenMemory

	switch {
	case attempt.Running:
		p.create(intent)
	case attempt.succeeded() || len(listed) >= intent.Count || refused && doubtedAt.IsZero():
		p.answer(intent, attempt, listed)
	case doubtedAt.IsZero() || replayable && !attempt.Failure.refusesToken():
		p.create(intent)
	case s.sound && p.listedSince(s, doubtedAt.Add(s.Info.ListLag+callGrace)):
		p.group.FailedLaunches = withFailedLaunch(p.group.FailedLaunches, intent.ID)
		p.answer(intent, attempt, listed)
	default:
		p.troubleOn(intent, "its outcome is unknown, so waiting until lists must show whatever it made")
	}
}

func withFailedLaunch(tokens []string, token string) []string {
	return slices.Concat(tokens[max(len(tokens)+1-maxFailedLaunches, 0):], []string{token})
}

// answer fixes which instances a launch made. Any shortfall is left to a new launch, with a new token.
func (p *pass) answer(intent *fleet.Intent, attempt Attempt, listed map[string]bool) {
	made, returned := map[string]bool{}, map[string]bool{}
	maps.Copy(made, listed)
	for _, created := range attempt.Created {
		returned[created.ID] = true
		if !made[created.ID] && created.State != instance.Gone {
			made[created.ID] = true
			intent.Unseen = append(intent.Unseen, created.ID)
		}
	}
	intent.Instances = slices.Sorted(maps.Keys(made))
	// A cloud may list an instance and then fail to make it, so a list does not overrule a refusal.
	if !attempt.Failure.refusesToken() {
		maps.Copy(returned, listed)
	}

	switch got := len(returned); {
	case got >= intent.Count:
		delete(p.memory.refusals, intent.Slot)
		if p.isNovel(intent) {
			p.memory.rolloutRefusedAt = time.Time{}
		}
	case attempt.Failure != nil:
		p.refuse(intent, *attempt.Failure)
	case attempt.succeeded():
		p.refuse(intent, Failure{Class: sdk.NoCapacity, Message: sentence("there was capacity for only %d of %d", got, intent.Count)})
	}
	if len(made) == 0 {
		p.close(intent)
	} else {
		p.advance(intent, fleet.StageStart)
	}
}

// refuse rests the slot of a launch that fell short.
func (p *pass) refuse(intent *fleet.Intent, failure Failure) {
	switch {
	case failure.Class != sdk.NoCapacity || p.group.Policy.Kind == fleet.Quorum || len(p.target.Slots) == 1:
		p.event(fleet.Warning, "launch-failed", "", "the launch of %s failed: %s", p.describe(intent), failure.Message)
	case intent.Why == whyRebalance:
		p.event(fleet.Info, "placement-rests", "", "placement %s is still full: %s", intent.Slot, failure.Message)
	default:
		p.event(fleet.Warning, "placement-rests", "", "placement %s is full, so its share goes to the others for now: %s", intent.Slot, failure.Message)
	}
	if p.isNovel(intent) {
		if p.memory.rolloutRefusedAt.IsZero() {
			p.memory.rolloutRefusedAt = p.now
		}
		if failure.Class == sdk.Invalid {
			p.notes.rolloutFailure = "the provider refuses the template: " + failure.Message
		}
	} else if p.isSuperseded(intent) {
		return
	}
	refused := p.memory.refusals[intent.Slot]
	// Launches that were sent together fail together, and count once.
	if refused.streak == 0 || !intent.CreatedAt.Before(refused.until) {
		refused.streak++
	}
	base, limit := retryPace(&failure)
	if rebalance := p.group.Policy.RebalanceAfter.Std(); failure.Class == sdk.NoCapacity && rebalance > 0 {
		limit = min(limit, max(rebalance, base))
	}
	refused.Failure, refused.until = failure, p.now.Add(backoff(base, limit, refused.streak, intent.ID))
	p.memory.refusals[intent.Slot] = refused
}
