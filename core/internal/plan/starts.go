package plan

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// minAppearance is the least time that a created instance gets to show up in a list.
const minAppearance = 10 * time.Minute

// advanceStarts sees new and restored instances into service.
func (p *pass) advanceStarts() {
	for _, s := range p.sources {
		for _, lost := range s.Lost {
			p.mourn(lost)
		}
	}
	before := p.memory.healthySince
	p.memory.healthySince = map[fleet.Ref]time.Time{}
	p.startLatecomers()
	p.each(fleet.StageStart, func(intent *fleet.Intent) { p.advanceStart(intent, before) })
}

// startLatecomers sees into service the instances of launches that were given up, which may have come
// after their intent closed and so never have been finished. Each term does so once for each.
func (p *pass) startLatecomers() {
	if p.frozen || len(p.group.FailedLaunches) == 0 {
		return
	}
	failed, before := setOf(p.group.FailedLaunches), p.memory.started
	p.memory.started = map[fleet.Ref]bool{}
	for _, it := range p.items {
		if !failed[it.Launch] || it.Dead() {
			continue
		}
		p.memory.started[it.Ref] = true
		if !before[it.Ref] && it.starting == nil && it.removal == nil && it.origin != nil && it.source.Abilities.Finish {
			it.starting = p.open(fleet.Intent{
				Kind: fleet.Restore, Stage: fleet.StageStart, Provider: it.source.name,
				Revision: it.revision, Slot: it.origin.Name, Instances: []string{it.ID}, Reason: fleet.Replace,
			})
			p.named[it.Ref] = it
		}
	}
}

func (p *pass) advanceStart(intent *fleet.Intent, healthySince map[fleet.Ref]time.Time) {
	var left, unseen, unfinished []string
	for _, id := range intent.Instances {
		it := p.find(intent, id)
		switch {
		case it == nil:
			left, unseen = append(left, id), append(unseen, id)
		case it.gone():
			// It is owed its destroy hooks, though no pass may have had the chance to enrol it.
			it.enrolled = true
			p.countCrash(it)
		case it.doomed():
		case p.enterService(it, healthySince[it.Ref]):
			it.starting = nil
		default:
			left = append(left, id)
			if it.State == instance.Running && !it.draining() && !p.finished(it) {
				unfinished = append(unfinished, id)
			}
		}
	}
	if len(unfinished) > 0 {
		p.callFor(intent, Finish, unfinished)
	}
	if len(unseen) > 0 && p.giveUpOn(intent, unseen) {
		ghosts := setOf(unseen)
		left, unseen = slices.DeleteFunc(left, func(id string) bool { return ghosts[id] }), nil
	}
	if len(left) < len(intent.Instances) {
		// No intent names those any more, and the next leader's lists may not show them yet.
		p.group.LastClosed = p.now
	}
	intent.Instances, intent.Unseen = left, unseen
	if len(left) == 0 {
		p.close(intent)
	}
}

func (p *pass) finished(it *item) bool {
	if !p.source(it.starting.Provider).Abilities.Finish || p.slotOf(it.starting) == nil {
		return true
	}
	_, done := p.attempt(it.starting, Finish).Done[it.ID]
	return done
}

// enterService reports whether a starting instance has done all that it must.
func (p *pass) enterService(it *item, since time.Time) bool {
	intent := it.starting
	if it.draining() {
		return false
	}
	if health, failing := p.verdict(it); health != fleet.Healthy || failing || !p.finished(it) {
		if intent.Kind == fleet.Restore && health == fleet.Unhealthy && p.finished(it) {
			return true // it is for repair to deal with
		}
		p.awaitHealth(it)
		return false
	}
	if since.IsZero() {
		since = p.now
	}
	p.memory.healthySince[it.Ref] = since
	if wait := p.group.Policy.Update.MinHealthyTime; it.unproven() && intent.Reason == fleet.Replace && !p.reached(since.Add(wait.Std())) {
		p.waitOn(intent, "%s must stay healthy for %s", it.label(), wait)
		return false
	}
	done, _ := p.runHooks(intent, fleet.AfterHealthy, it.known())
	return done
}

func (p *pass) awaitHealth(it *item) {
	intent := it.starting
	if !p.overdue(intent) {
		if !p.isNoted(intent) {
			p.waitOn(intent, "%s is %s", it.ID, p.ailment(it))
		}
		return
	}
	late := sentence("%s was not healthy within %s: it is %s", it.label(), p.group.Policy.Update.Deadline, p.ailment(it))
	if p.onTrial(it) {
		p.notes.rolloutFailure = late
	}
	p.troubleOn(intent, "%s", late)
}

// overdue reports whether the instances of a launch have had their time to become healthy.
func (p *pass) overdue(intent *fleet.Intent) bool {
	s := p.source(intent.Provider)
	from := latest(intent.StageAt, p.memory.changedAt)
	return intent.Stage == fleet.StageStart && s.sound && p.reached(from.Add(s.Info.ListLag+p.group.Policy.Update.Deadline.Std()))
}

// giveUpOn reports whether instances that were created but never listed have been handed to a removal.
// They keep their place in the group's size until the provider accepts their destroy.
func (p *pass) giveUpOn(intent *fleet.Intent, unseen []string) bool {
	s := p.source(intent.Provider)
	patience := max(minAppearance, 2*s.Info.ListLag)
	leaving := p.group.Life == fleet.Leaving
	if p.frozen || !p.allSound() || !leaving && !p.listedSince(s, intent.StageAt.Add(patience)) {
		p.expect(s, intent.StageAt)
		p.waitOn(intent, "%s created but not yet in the provider's lists; the deadline is %s",
			plural(len(unseen), "instance is", "instances are"), clock(intent.StageAt.Add(patience)))
		return false
	}
	removal := fleet.Intent{
		Kind: fleet.Removal, Stage: fleet.StageDestroy, Provider: intent.Provider, Slot: intent.Slot,
		Instances: unseen, Reason: fleet.Destroy, Why: "the group is being destroyed",
	}
	if !leaving {
		removal.Reason, removal.Why = fleet.Replace, sentence("created but in no list for %s", patience)
		p.refuse(intent, Failure{Message: sentence("%s %s", plural(len(unseen), "instance was", "instances were"), removal.Why)})
	}
	p.announceRemoval(p.open(removal))
	return true
}
