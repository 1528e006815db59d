package plan

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// maxRemovals bounds a group's open removals, so that a provider with small batches fills no ledger.
const maxRemovals = 256

// victim is an instance that a policy wants removed, and may remove as things stand. Policies choose
// their victims anew in every pass, and a drain goes on only while its instance keeps being chosen.
type victim struct {
	*item
	reason fleet.Reason
	why    string
	// unconditional is a removal that rests on no other instance's health.
	unconditional bool
}

// condemn chooses a victim whose removal is safe only as long as the group's health is as observed.
func (p *pass) condemn(it *item, reason fleet.Reason, why string) {
	p.choose(victim{item: it, reason: reason, why: why})
}

// discard chooses a victim whose removal takes nothing from the group, or that a person has overruled.
func (p *pass) discard(it *item, reason fleet.Reason, why string) {
	p.choose(victim{item: it, reason: reason, why: why, unconditional: true})
}

func (p *pass) choose(v victim) {
	if !v.condemned && !v.pinned() {
		v.condemned = true
		p.victims = append(p.victims, v)
	}
}

// buryDead discards an instance that is dead, and reports whether it was.
func (p *pass) buryDead(it *item, reason fleet.Reason) bool {
	switch {
	case !it.Dead():
		return false
	case it.gone() && !it.draining() && !p.owedHooks(it):
	case it.mark.Protected && !it.gone():
		p.block("%s is %s, but protected; `remuda unprotect %s %s` lets it be removed", it.label(), p.ailment(it), p.group.Name, it.ID)
	default:
		p.discard(it, reason, "it is "+p.ailment(it))
	}
	return true
}

// owedHooks reports an instance that went by itself and whose destroy hooks have yet to run.
func (p *pass) owedHooks(it *item) bool {
	return it.enrolled && it.removal == nil && p.hasDestroyHooks(it.Member)
}

func (p *pass) hasDestroyHooks(member string) bool {
	return len(p.hooksAt(fleet.BeforeDestroy, member))+len(p.hooksAt(fleet.AfterDestroy, member)) > 0
}

// commitRemovals opens removals for new victims, carries on the drains of old ones, and calls off the rest.
func (p *pass) commitRemovals() {
	if !p.allSound() {
		p.memory.wantedAt = time.Time{}
		return
	}
	p.spareSelf()
	conditional := map[*fleet.Intent]bool{}
	var fresh []victim
	for _, v := range p.victims {
		if v.draining() {
			conditional[v.removal] = conditional[v.removal] || !v.unconditional
		} else {
			fresh = append(fresh, v)
		}
	}
	p.each(fleet.StageDrain, func(intent *fleet.Intent) { p.advanceDrain(intent, conditional[intent]) })
	p.openRemovals(p.withEvidence(fresh))
}

// spareSelf leaves this core's own instance to the last, and then to another core.
func (p *pass) spareSelf() {
	i := slices.IndexFunc(p.victims, func(v victim) bool { return v.ID == p.in.Self && !v.Dead() })
	if i < 0 {
		return
	}
	p.victims[i].condemned = false
	p.victims = slices.Delete(p.victims, i, i+1)
	if len(p.victims) == 0 && !slices.ContainsFunc(p.intents, func(intent *fleet.Intent) bool { return intent.Stage != "" }) {
		p.out.StepDown = true
		p.trouble("this core runs on %s, which is next to go; another core must lead for that", p.in.Self)
	}
}

// withEvidence drops the conditional victims until the group has been observed again. Without a watch
// the last list may be a poll old, and a probe that has not failed yet may be about to.
func (p *pass) withEvidence(victims []victim) []victim {
	conditional := func(v victim) bool { return !v.unconditional }
	if !slices.ContainsFunc(victims, conditional) {
		p.memory.wantedAt = time.Time{}
		return victims
	}
	if p.memory.wantedAt.IsZero() {
		p.memory.wantedAt = p.now
	}
	probes := p.group.Policy.Kind == fleet.Quorum ||
		slices.ContainsFunc(victims, func(v victim) bool { return conditional(v) && v.health != fleet.Healthy })
	// A victim that was failing may have just recovered, or just finished booting.
	overdue := slices.ContainsFunc(victims, func(v victim) bool {
		probe, probed := p.in.Probes[v.Ref]
		return conditional(v) && probed && v.State == instance.Running && probe.Failures > 0 && probe.CheckedAt.Before(p.memory.wantedAt)
	})
	if overdue {
		p.out.Recheck = latest(p.out.Recheck, p.memory.wantedAt)
	}
	if p.confirmed(p.memory.wantedAt, probes) && !overdue {
		p.memory.wantedAt = time.Time{}
		return victims
	}
	p.wait("checking the group's health before a removal")
	return slices.DeleteFunc(victims, conditional)
}

func (p *pass) advanceDrain(intent *fleet.Intent, conditional bool) {
	var chosen, spared []string
	skip := false
	for _, id := range intent.Instances {
		if it := p.find(intent, id); it.condemned {
			chosen, skip = append(chosen, id), skip || it.mark.SkipDrain
		} else {
			spared = append(spared, id)
		}
	}
	if len(spared) > 0 {
		hookRunning := p.in.Attempts[TaskKey{Intent: intent.ID, Step: Step(fleet.BeforeDestroy), Instance: spared[0]}].Running
		if p.unsure || hookRunning || p.attempt(intent, Drain).Running {
			p.troubleOn(intent, "held, since the group's health no longer allows it")
			return
		}
		p.restore(intent, spared)
		if intent.Instances = chosen; len(chosen) == 0 {
			p.close(intent)
			return
		}
	}
	done, ended := true, time.Time{}
	if !skip {
		done, ended = p.drain(intent)
	}
	switch {
	case !done:
	case conditional && !p.confirmed(ended, true):
		p.waitOn(intent, "checking the group's health before the destroy")
	default:
		p.advance(intent, fleet.StageDestroy)
		p.advanceDestroy(intent)
	}
}

// openRemovals puts victims that are alike into one intent, except where each needs steps of its own.
func (p *pass) openRemovals(victims []victim) {
	type likeness struct {
		source   *source
		origin   *fleet.Slot
		why      string
		drainful bool
	}
	room := maxRemovals
	for _, intent := range p.intents {
		if intent.Kind == fleet.Removal && intent.Stage != "" {
			room--
		}
	}
	batches := map[likeness]*fleet.Intent{}
	var opened []*fleet.Intent
	for _, v := range victims {
		alone := p.group.Policy.Kind == fleet.Quorum || p.hasDestroyHooks("")
		drainful := !v.mark.SkipDrain && (p.hasDestroyHooks(v.Member) || v.source.Abilities.Drain)
		key := likeness{v.source, v.origin, v.why, drainful}
		intent := batches[key]
		if alone || intent == nil || len(intent.Instances) == v.source.batch() {
			if room--; room < 0 {
				continue
			}
			intent = p.openRemoval(v, alone, drainful)
			batches[key], opened = intent, append(opened, intent)
		}
		intent.Instances = append(intent.Instances, v.ID)
		v.removal, p.named[v.Ref] = intent, v.item
		if !v.gone() && v.health == fleet.Unhealthy {
			p.countCrash(v.item)
		}
	}
	for _, intent := range opened {
		p.announceRemoval(intent)
		if intent.Stage == fleet.StageDrain {
			p.drain(intent)
		} else {
			p.advanceDestroy(intent)
		}
	}
}

func (p *pass) openRemoval(v victim, alone, drainful bool) *fleet.Intent {
	intent := fleet.Intent{Kind: fleet.Removal, Stage: fleet.StageDestroy, Provider: v.source.name, Slot: v.Member, Reason: v.reason, Why: v.why}
	if drainful {
		intent.Stage = fleet.StageDrain
	}
	// The provider drains by the instance's own template or, failing that, the one that replaces it.
	if v.origin != nil {
		intent.Revision, intent.Slot = v.revision, v.origin.Name
	} else if v.slot != nil && p.scopeOf(v.slot) == v.Scope {
		intent.Revision, intent.Slot = p.target.Number, v.slot.Name
	}
	if alone {
		intent.Subject, intent.Ailing = new(v.known()), v.health != fleet.Healthy
	}
	return p.open(intent)
}
