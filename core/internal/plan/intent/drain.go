package intent

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

func (d *Driver) drainOrRestore(intent *record.Intent, admitted map[*index.Instance]budget.Removal, b *budget.Budget) {
	var removals []budget.Removal
	var going, staying []string
	skip := false
	for _, id := range intent.Instances {
		it := d.Index.Named(intent, id)
		if r, goes := admitted[it]; goes {
			removals, going, skip = append(removals, r), append(going, id), skip || d.Store.Instance(it.Ref).SkipDrain
		} else {
			staying = append(staying, id)
		}
	}
	if len(staying) > 0 {
		if b.Unsure() || intent.Attempt(effect.Action(fleet.BeforeDestroy), staying[0]).Running || intent.Attempt(effect.Draining, "").Running {
			intent.Note(cause.Cause{Code: cause.DrainHeld})
			return
		}
		d.restore(intent, staying)
		if intent.Instances = going; len(going) == 0 {
			d.close(intent)
			return
		}
		d.save(intent)
	}
	if !intent.Busy() {
		if removals = d.redirect(intent, removals); intent.Stage == "" {
			return
		}
	}
	done, ended := true, time.Time{}
	if !skip {
		done, ended = d.drain(intent)
	}
	if !done || slices.ContainsFunc(removals, func(r budget.Removal) bool { return r.To != intent.To }) {
		return
	}
	cleared, waiting := b.Clear(removals, ended)
	if intent.Note(waiting); waiting.None() || len(cleared) > 0 {
		d.goAhead(intent, lo.Map(cleared, func(r budget.Removal, _ int) *index.Instance { return r.Instance }))
	}
}

// servesOn reports an instance that clients may go on using for a while after it has left discovery.
func (d *Driver) servesOn(it *index.Instance) bool {
	return d.Store.Policy.DrainTime > 0 && !it.Dead() && !it.New
}

// drain waits out drain_time, runs a removal's before_destroy hooks and then the provider's drain.
// Once all are done, it returns true and when they ended.
func (d *Driver) drain(intent *record.Intent) (done bool, ended time.Time) {
	if slices.ContainsFunc(intent.Instances, func(id string) bool { return d.servesOn(d.Index.Named(intent, id)) }) {
		// The leader that opened the intent may not have lived to take its instances out of discovery.
		if ended = step.Latest(intent.StageAt, d.TermAt).Add(d.Store.Policy.DrainTime.Std()); !d.Step.Reached(ended) {
			intent.Note(cause.Cause{Code: cause.ServesOn, At: ended})
			return false, ended
		}
	}
	if intent.Subject != nil {
		done, hooksEnded := d.runHooks(intent, fleet.BeforeDestroy, *intent.Subject)
		if ended = step.Latest(ended, hooksEnded); !done {
			return false, ended
		}
	}
	// A call that is still on its way could put them back in service.
	for _, id := range intent.Instances {
		switch it := d.Index.Named(intent, id); {
		case it.Reconfiguring:
			intent.Note(cause.Cause{Code: cause.AwaitsReconfiguration})
			return false, ended
		case it.Start != nil && it.Start.Attempt(effect.Finishing, "").Running && d.Providers.Named(intent.Provider).Abilities.Drain:
			intent.Note(cause.Cause{Code: cause.Calling, Other: string(effect.Finishing)})
			return false, ended
		}
	}
	if !d.Providers.Named(intent.Provider).Abilities.Drain || d.Store.Slot(intent) == nil {
		return true, ended
	}
	left := slices.DeleteFunc(slices.Clone(intent.Instances), func(id string) bool {
		return d.Index.Named(intent, id).Condition == index.Gone || intent.Did(effect.Draining, id)
	})
	if len(left) > 0 {
		d.callInForce(intent, effect.Draining, left)
	}
	return len(left) == 0, step.Latest(ended, intent.Attempt(effect.Draining, "").EndedAt)
}

// restore calls off the drain of some instances, and sees them back into service.
func (d *Driver) restore(removal *record.Intent, ids []string) {
	back := fleet.Intent{Kind: fleet.Restore, Stage: fleet.StageStart, Provider: removal.Provider, Revision: removal.Revision, Slot: removal.Slot, Reason: fleet.Replace}
	if removal.To == fleet.ToStandby || removal.To == fleet.ToReboot {
		back.Reason = removal.Reason
	}
	if member := d.Store.Members()[removal.Slot]; removal.Reason == fleet.Retire && member.Reason == fleet.Replace {
		// Its hooks may have taken it out of the cluster already.
		member.Reason, back.Reason = fleet.Join, fleet.Join
		d.Store.SaveMember(member)
	}
	for _, id := range ids {
		// One that was still starting starts again, since the drain has undone the provider's finish.
		earlier := d.Index.Named(removal, id).Start
		if earlier != nil && (earlier.Stage == fleet.StageStart || earlier.Stage == fleet.StageReboot) {
			earlier.Instances = slices.DeleteFunc(slices.Clone(earlier.Instances), func(other string) bool { return other == id })
			d.save(earlier)
		}
		if earlier == nil || earlier.Kind != fleet.Launch {
			back.Instances = append(back.Instances, id)
			continue
		}
		// It has never served, and must not pass for an instance that has.
		again := earlier.Intent
		again.Instances, again.Unseen, again.Count = []string{id}, nil, 1
		d.open(again)
	}
	if len(back.Instances) > 0 {
		d.open(back)
	}
	calledOff := removal.About(cause.CalledOff)
	calledOff.IDs = ids
	d.Step.Announce(fleet.Warning, "removal-called-off", calledOff)
}
