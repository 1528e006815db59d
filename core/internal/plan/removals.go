package plan

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/sdk/instance"
)

// destroyEffect is how long, beyond the list lag, an accepted destroy may show no effect before it is repeated.
const destroyEffect = 30 * time.Second

// advanceRemovals carries on the removals that can no longer be called off.
func (p *pass) advanceRemovals() {
	p.each(fleet.StageDestroy, p.advanceDestroy)
	p.each(fleet.StageCleanup, p.advanceCleanup)
}

func (p *pass) advanceDestroy(intent *fleet.Intent) {
	s, attempt := p.source(intent.Provider), p.attempt(intent, Destroy)
	var due, lingering []string
	for _, id := range intent.Instances {
		it := p.find(intent, id)
		acceptedAt, accepted := attempt.Done[id]
		switch {
		case it != nil && it.gone():
		case !accepted:
			due = append(due, id)
		case it == nil:
			// It may only have been slow to appear, so its absence proves nothing until the lag has passed.
			if !p.listedSince(s, acceptedAt.Add(s.Info.ListLag)) {
				lingering = append(lingering, id)
			}
		case it.State != instance.Stopping && !it.Missing && p.listedSince(s, acceptedAt.Add(s.Info.ListLag+destroyEffect)):
			due = append(due, id)
		default:
			p.expect(s, acceptedAt)
			lingering = append(lingering, id)
		}
	}
	switch {
	case len(due) > 0 && p.allSound():
		p.call(intent, Destroy, Task{IDs: due})
	case len(due) > 0:
		p.waitOn(intent, "nothing is destroyed while a provider cannot be listed")
	case len(lingering) > 0:
		p.waitOn(intent, "waiting for %s to terminate", some(lingering))
	default:
		p.advance(intent, fleet.StageCleanup)
	}
}

func (p *pass) advanceCleanup(intent *fleet.Intent) {
	if subject := intent.Subject; subject != nil {
		if done, _ := p.runHooks(intent, fleet.AfterDestroy, *subject); !done {
			return
		}
		if intent.Reason != fleet.Replace && subject.Member != "" && !p.vacate(intent, subject.Member) {
			return
		}
	}
	p.close(intent)
}

// vacate ends a member's time in the quorum, and reports whether that is done.
func (p *pass) vacate(intent *fleet.Intent, member string) bool {
	// A twin that is still there will have its own removal, and the last one vacates the seat.
	if slices.ContainsFunc(p.items, func(it *item) bool { return it.Member == member && !it.gone() && it.removal != intent }) {
		return true
	}
	if p.source(intent.Provider).Abilities.Retire && !p.attempt(intent, Retire).succeeded() {
		p.call(intent, Retire, Task{Subject: *intent.Subject})
		return false
	}
	p.group.Seats = withoutSeat(p.group.Seats, member)
	return true
}

func withoutSeat(seats []fleet.Seat, member string) []fleet.Seat {
	return slices.DeleteFunc(slices.Clone(seats), func(seat fleet.Seat) bool { return seat.Member == member })
}

// drain runs a removal's before_destroy hooks and then the provider's drain.
// Once both are done, it returns true and when they ended.
func (p *pass) drain(intent *fleet.Intent) (bool, time.Time) {
	var ended time.Time
	if intent.Subject != nil {
		var done bool
		if done, ended = p.runHooks(intent, fleet.BeforeDestroy, *intent.Subject); !done {
			return false, ended
		}
	}
	if !p.source(intent.Provider).Abilities.Drain || p.slotOf(intent) == nil {
		return true, ended
	}
	present := slices.DeleteFunc(slices.Clone(intent.Instances), func(id string) bool { return p.find(intent, id).gone() })
	done, drained := p.callFor(intent, Drain, present)
	return done, latest(ended, drained)
}

// restore calls off the drain of some instances, and sees them back into service.
func (p *pass) restore(removal *fleet.Intent, ids []string) {
	for _, id := range ids {
		// One that was still starting starts again, since the drain has undone the provider's finish.
		if earlier := p.find(removal, id).starting; earlier != nil && earlier.Stage == fleet.StageStart {
			earlier.Instances = slices.DeleteFunc(slices.Clone(earlier.Instances), func(other string) bool { return other == id })
		}
	}
	intent := p.open(fleet.Intent{
		Kind: fleet.Restore, Stage: fleet.StageStart, Provider: removal.Provider,
		Revision: removal.Revision, Slot: removal.Slot, Instances: ids, Reason: fleet.Replace,
	})
	p.event(fleet.Warning, "removal-called-off", "", "the removal of %s is called off: it is no longer safe or no longer needed", p.describe(intent))
}

func (p *pass) announceRemoval(intent *fleet.Intent) {
	id := ""
	if len(intent.Instances) == 1 {
		id = intent.Instances[0]
	}
	p.event(fleet.Info, "remove", id, "removing %s: %s", p.describe(intent), intent.Why)
}
