package intent

import (
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
)

func (d *Driver) drainOrRestore(intent *record.Intent, admitted map[*index.Instance]budget.Removal, b *budget.Budget) {
	var going, staying []string
	skip, conditional := false, false
	for _, id := range intent.Instances {
		it := d.Index.Named(intent, id)
		if r, goes := admitted[it]; goes {
			going, skip, conditional = append(going, id), skip || d.Store.Instance(it.Ref).SkipDrain, conditional || r.Conditional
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
	done, ended := true, time.Time{}
	if !skip {
		done, ended = d.drain(intent)
	}
	if done && conditional && !b.Confirmed(ended) {
		intent.Note(cause.Cause{Code: cause.ConfirmingDestroy})
	} else if done {
		d.next(intent)
	}
}

// drain runs a removal's before_destroy hooks and then the provider's drain.
// Once both are done, it returns true and when they ended.
func (d *Driver) drain(intent *record.Intent) (done bool, ended time.Time) {
	if intent.Subject != nil {
		if done, ended = d.runHooks(intent, fleet.BeforeDestroy, *intent.Subject); !done {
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
		d.callBatch(intent, effect.Draining, left)
	}
	return len(left) == 0, step.Latest(ended, intent.Attempt(effect.Draining, "").EndedAt)
}

// restore calls off the drain of some instances, and sees them back into service.
func (d *Driver) restore(removal *record.Intent, ids []string) {
	back := fleet.Intent{Kind: fleet.Restore, Stage: fleet.StageStart, Provider: removal.Provider, Revision: removal.Revision, Slot: removal.Slot, Reason: fleet.Replace}
	for _, id := range ids {
		// One that was still starting starts again, since the drain has undone the provider's finish.
		earlier := d.Index.Named(removal, id).Start
		if earlier != nil && earlier.Stage == fleet.StageStart {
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
