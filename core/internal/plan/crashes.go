package plan

import (
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
)

const (
	// youth is the age below which a death counts toward a crash loop.
	youth = time.Minute
	// freeCrashes is how many young deaths in a row are replaced without a pause.
	freeCrashes = 3
)

// mourn accounts for an instance that went away, unless Remuda removed it.
func (p *pass) mourn(lost *fleet.Instance) {
	if it := p.named[lost.Ref]; it != nil && it.removal != nil {
		return
	}
	it := &item{Instance: lost, lineage: new(p.lineageOf(lost.Scope, lost.Member+lost.Placement, lost.Revision))}
	if named := p.named[lost.Ref]; named != nil {
		it.starting = named.starting
	}
	p.event(fleet.Warning, "lost", lost.ID, "%s is %s", it.label(), p.ailment(it))
	p.countCrash(it)
}

// countCrash slows the launches of a slot whose instances keep dying young.
func (p *pass) countCrash(it *item) {
	if it.slot == nil || !it.current && !it.onStable {
		return
	}
	loop := p.memory.crashes[it.slot.Name]
	born := it.LaunchedAt
	if it.unproven() {
		born = it.starting.CreatedAt // the provider's clock may be coarse or wrong
	}
	if born.Before(loop.countedAt) || loop.streak > 0 && it.Launch == loop.launch {
		return
	}
	if p.now.Sub(born) > youth && !it.unproven() {
		delete(p.memory.crashes, it.slot.Name)
		return
	}
	if born.Sub(latest(loop.until, loop.countedAt)) > youth {
		loop.streak = 0
	}
	loop.streak++
	loop.countedAt, loop.launch, loop.detail = p.now, it.Launch, p.ailment(it)
	if loop.streak > freeCrashes {
		loop.until = p.now.Add(backoff(500*time.Millisecond, 5*time.Minute, loop.streak-freeCrashes, it.ID))
	}
	p.memory.crashes[it.slot.Name] = loop
	if it.novel() {
		if p.memory.rolloutCrashes++; p.memory.rolloutCrashes >= freeCrashes {
			p.memory.rolloutCrashed = sentence("new instances died %d times in a row; %s is %s", p.memory.rolloutCrashes, it.label(), loop.detail)
		}
	}
}
