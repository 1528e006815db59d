package intent

import (
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
)

// maxReconfigurations bounds those that are open, so that a large group's are not all written at once.
const maxReconfigurations = 32

// Reconfigure opens the intents that give instances in service the in-place fields of their templates.
// Any other is left until it is in service, or drained by all that it may have.
func (d *Driver) Reconfigure() {
	due := func(c index.Class) bool { return c.Stale && c.Attached() && !c.Reconfiguring }
	// An earlier leader's last call may still be attaching an instance by its old template.
	if !d.Index.Any(due) || !d.Step.Reached(d.TermAt.Add(callGrace)) {
		return
	}
	room := maxReconfigurations - lo.CountBy(d.Store.Intents(), func(intent *record.Intent) bool { return intent.Kind == fleet.Reconfiguration })
	var intents []*fleet.Intent
	batches := map[*index.Origin]*fleet.Intent{}
	queue := d.Index.Queue(due, index.OlderFirst, false)
	for it := queue.Pop(); it != nil; it = queue.Pop() {
		switch p, batch := d.Providers.Of(it.Scope), batches[it.Origin]; {
		case batch != nil && len(batch.Instances) < p.Batch():
			batch.Instances = append(batch.Instances, it.ID)
		case len(intents) < room && p.Sound:
			batches[it.Origin] = &fleet.Intent{
				Kind: fleet.Reconfiguration, Stage: fleet.StageReconfigure, Provider: p.Name, Revision: it.Origin.Revision, Slot: it.Origin.Template.Name,
				Generation: d.Index.Target.Generation, Instances: []string{it.ID}, Cause: it.Origin.Change(),
			}
			intents = append(intents, batches[it.Origin])
		default:
			queue.Skip(it)
		}
	}
	for _, intent := range intents {
		opened := d.open(*intent)
		opened.Sent = true
		d.Step.Announce(fleet.Info, "reconfigure", opened.About(cause.Reconfigures).For(opened.Cause))
		d.carryOn(opened)
	}
}

// awaitReconfigured has instances changed in place. It lets go of one that is done, is leaving service or is
// now to have other values, but only once no call can be on its way that would undo what is done to it next.
func (d *Driver) awaitReconfigured(intent *record.Intent) bool {
	intent.Overdue = d.Step.Reached(intent.StageAt.Add(d.Store.Policy.Update.Deadline.Std()))
	attempt, current := intent.Attempt(effect.Reconfiguring, ""), intent.Generation == d.Index.Target.Generation
	due, rest := lo.FilterReject(intent.Instances, func(id string, _ int) bool {
		it := d.Index.Named(intent, id)
		return current && it != nil && it.Stale && it.Attached() && !intent.Did(effect.Reconfiguring, id)
	})
	if len(rest) > 0 {
		if attempt.Running || !d.Step.Reached(doubtsEnd(intent, attempt)) {
			intent.Note(cause.Cause{Code: cause.Calling, Other: string(effect.Reconfiguring)})
			return false
		}
		for _, id := range rest {
			if it := d.Index.Named(intent, id); it != nil && current && intent.Did(effect.Reconfiguring, id) {
				d.Index.Reconfigured(it)
			}
		}
		if len(due) == 0 {
			return true
		}
		intent.Instances = due
		d.save(intent)
	}
	d.callInForce(intent, effect.Reconfiguring, due)
	return false
}

// callInForce is callBatch for a call that goes by in-place fields, which an intent does not freeze. Instances
// whose fields differ from the first one's are left for the next call.
func (d *Driver) callInForce(intent *record.Intent, action effect.Action, ids []string) {
	made := d.Index.Named(intent, ids[0]).Origin
	if made.Template == nil || len(d.Store.InPlace[made.Template.Provider]) == 0 {
		d.callBatch(intent, action, ids)
		return
	}
	d.call(intent, action, func(call effect.Call) effect.Effect {
		call.Template = made.Template.Template
		alike := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return d.Index.Named(intent, id).Origin.Template != made.Template })
		return effect.Batch{Call: call, IDs: alike, Former: made.Former}
	})
}
