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
	// maxBatch bounds the instances in one intent, whatever the provider allows.
	maxBatch = 1000
	// maxUnanswered bounds a scaler's launches that await the provider's answer.
	maxUnanswered = 32
	// tokenMemory is how long a provider is trusted to remember a token.
	tokenMemory = time.Hour
	// callGrace allows for a call that was still on its way when its outcome was given up on.
	callGrace = 2 * time.Second
	// maxFailedLaunches bounds fleet.Group.FailedLaunches.
	maxFailedLaunches = 100
)

func (s *source) batch() int { return min(max(s.Info.MaxBatch, 1), maxBatch) }

// launch opens a launch of a revision's slot, which mayLaunch has allowed.
func (p *pass) launch(revision *fleet.Revision, slot *fleet.Slot, count int, reason fleet.Reason, why string) {
	intent := p.open(fleet.Intent{
		Kind: fleet.Launch, Stage: fleet.StagePrepare, Provider: slot.Provider,
		Revision: revision.Number, Slot: slot.Name, Count: count, Reason: reason, Why: why,
	})
	p.event(fleet.Info, "launch", "", "launching %s at revision %d: %s", p.describe(intent), revision.Number, why)
	p.prepare(intent)
}

// mayLaunch reports whether a slot can be launched now, and if not notes why.
func (p *pass) mayLaunch(slot *fleet.Slot) bool {
	if s := p.source(slot.Provider); s == nil || !s.sound {
		p.wait("instance.%s cannot be listed, so nothing is launched there", slot.Provider)
		return false
	}
	refused := p.memory.refusals[slot.Name]
	if !p.reached(refused.until) {
		if refused.needsPerson() {
			p.block("the provider refuses to launch%s: %s", p.inSlot(slot.Name), refused.Message)
		} else {
			p.trouble("a launch%s failed, and will be retried at %s: %s", p.inSlot(slot.Name), clock(refused.until), refused.Message)
		}
		return false
	}
	if loop := p.memory.crashes[slot.Name]; !p.reached(loop.until) {
		p.trouble("instances%s keep dying young, so the next launch waits until %s; the last was %s",
			p.inSlot(slot.Name), clock(loop.until), loop.detail)
		return false
	}
	return true
}

// prepare moves a launch on once its before_create hooks have run.
func (p *pass) prepare(intent *fleet.Intent) {
	if done, _ := p.runHooks(intent, fleet.BeforeCreate, p.subjectOf(intent, "")); done && !p.frozen {
		p.advance(intent, fleet.StageCreate)
		p.create(intent)
	}
}

// prepareOrCancel carries on a launch that has not reached the provider, if it is still wanted.
// It reports whether the launch remains open.
func (p *pass) prepareOrCancel(intent *fleet.Intent, wanted bool) bool {
	if wanted {
		p.prepare(intent)
	} else {
		p.close(intent)
	}
	return wanted
}

func (p *pass) create(intent *fleet.Intent) {
	revision := p.group.Revision(intent.Revision)
	tags := p.tags(intent.Slot, revision.Tag(revision.Slot(intent.Slot)))
	tags[instance.TagLaunch] = intent.ID
	p.call(intent, Create, Task{Count: intent.Count, Tags: tags})
}

func (p *pass) tags(slotName, revisionTag string) map[string]string {
	tags := map[string]string{
		instance.TagCluster:  p.in.Cluster,
		instance.TagGroup:    p.group.Name,
		instance.TagRevision: revisionTag,
	}
	if p.group.Policy.Kind == fleet.Quorum {
		tags[instance.TagMember] = slotName
	} else if slotName != "" {
		tags[instance.TagPlacement] = slotName
	}
	return tags
}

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

// fitLaunch is fit for the instances of a launch.
func (p *pass) fitLaunch(intent *fleet.Intent, revision *fleet.Revision) *fleet.Slot {
	own := p.group.Revision(intent.Revision)
	return p.fit(revision, p.group.Scopes[intent.Provider], intent.Slot, own.Tag(own.Slot(intent.Slot)))
}

// satisfiedBy reports whether the instances of a launch can stay in a revision.
func (p *pass) satisfiedBy(intent *fleet.Intent, revision *fleet.Revision) bool {
	return p.fitLaunch(intent, revision) != nil
}

// isNovel reports a launch of the revision that a rollout is trying out.
func (p *pass) isNovel(intent *fleet.Intent) bool {
	slot := p.fitLaunch(intent, p.target)
	return slot != nil && p.changed(slot)
}

// isSuperseded reports a launch of a template that is no longer in use.
func (p *pass) isSuperseded(intent *fleet.Intent) bool {
	return !p.satisfiedBy(intent, p.target) && !p.satisfiedBy(intent, p.stable)
}

// unlisted returns, for each intent, how many instances it may have made or spared that no list shows.
// They count toward the group's size as if they were there.
func (p *pass) unlisted() map[*fleet.Intent]int {
	counts := map[*fleet.Intent]int{}
	for _, intent := range p.intents {
		switch intent.Stage {
		case fleet.StagePrepare, fleet.StageCreate:
			counts[intent] = intent.Count
		case fleet.StageStart:
			counts[intent] = len(intent.Unseen)
		case fleet.StageTag, fleet.StageDestroy:
			accepted := p.attempt(intent, Destroy).Done
			for _, id := range intent.Instances {
				if _, done := accepted[id]; !done && p.find(intent, id) == nil {
					counts[intent]++
				}
			}
		}
	}
	for _, it := range p.items {
		if it.pinned() && !it.gone() && counts[it.starting] > 0 {
			counts[it.starting]--
		}
	}
	return counts
}
