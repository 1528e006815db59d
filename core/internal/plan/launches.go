package plan

import (
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// maxBatch bounds the instances in one intent, whatever the provider allows.
	maxBatch = 1000
	// maxUnanswered bounds a scaler's launches that await the provider's answer.
	maxUnanswered = 32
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
