package intent

import (
	"cmp"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/sdk/instance"
)

// callEffect is how long, beyond the list lag, an accepted destroy or start may show no effect.
const callEffect = 30 * time.Second

// Remove carries on the drains and the handover that the budget has admitted again, calls off the others, and opens the new
// removals. It returns those.
func (d *Driver) Remove(b *budget.Budget) (opened []*record.Intent) {
	removals, ok := b.Removals()
	if !ok {
		return nil
	}
	for _, it := range b.Reprieved() {
		d.Index.Record(it, func(known *fleet.InstanceRecord) { known.AwaitedAt = time.Time{} })
	}
	again := map[*index.Instance]budget.Removal{}
	removals = slices.DeleteFunc(removals, func(r budget.Removal) bool {
		if r.Instance != nil && r.Instance.Phase == index.Draining {
			again[r.Instance] = r
			return true
		}
		return r.Instance == nil && r.Member.Removal != nil
	})
	open := 0
	for _, intent := range d.Store.Intents() {
		if !d.Owns(intent) {
			continue
		}
		if intent.Stage == fleet.StageDrain {
			d.drainOrRestore(intent, again, b)
		} else if intent.Stage == fleet.StageHandover && d.handOver(intent, b) {
			d.close(intent)
		}
		if intent.Kind == fleet.Removal {
			open++
		}
	}
	for _, intent := range d.batch(removals, budget.MaxRemovals-open) {
		opened = append(opened, d.open(*intent))
		d.begin(opened[len(opened)-1])
	}
	if b.Handover != nil {
		d.handOver(d.openHandover(*b.Handover), b)
	}
	for _, it := range b.ToAwait {
		d.Index.Record(it, func(known *fleet.InstanceRecord) { known.AwaitedAt = d.Step.Now })
	}
	return opened
}

// batch puts removals that are alike into one intent, except where each needs steps of its own.
func (d *Driver) batch(removals []budget.Removal, room int) (intents []*fleet.Intent) {
	type likeness struct {
		origin       *index.Origin
		why, ailment cause.Code
		detail       string
		stage        fleet.Stage
		to           fleet.Destination
		ailing       bool
	}
	batches := map[likeness]*fleet.Intent{}
	for _, r := range removals {
		intent := d.removalOf(r)
		it, key := r.Instance, likeness{why: r.Cause.Code, stage: intent.Stage, to: r.To, ailing: intent.Ailing}
		if because := r.Cause.Because; because != nil {
			key.ailment, key.detail = because.Code, because.Detail
		}
		if it != nil {
			key.origin = it.Origin
		}
		if batch := batches[key]; intent.Subject == nil && batch != nil && len(batch.Instances) < d.Providers.Named(batch.Provider).Batch() {
			batch.Instances = append(batch.Instances, it.ID)
		} else if len(intents) < room {
			batches[key], intents = intent, append(intents, intent)
		} else {
			continue
		}
		if it == nil || r.Reason != fleet.Replace && r.Reason != fleet.ForPool || r.To != fleet.ToDestroy {
			continue
		}
		if d.Backoff.Lost(); it.Condition == index.Stopped || r.Cause.Code == cause.Unhealthy && (it.Condition == index.Unhealthy || it.Section == index.Pool) {
			d.Failed(it)
		}
	}
	return intents
}

func (d *Driver) removalOf(r budget.Removal) *fleet.Intent {
	intent := &fleet.Intent{Kind: fleet.Removal, Stage: fleet.StageDrain, Reason: cmp.Or(destinations[r.To].reason, r.Reason), Cause: r.Cause, To: r.To}
	it := r.Instance
	if it == nil {
		intent.Provider, intent.Slot, intent.Subject = d.Providers.OfMember(d.Store.Revisions, r.Member.Name).Name, r.Member.Name, &fleet.Subject{Member: r.Member.Name}
		return intent
	}
	p, hooked := d.Providers.Of(it.Scope), d.Store.HasDestroyHooks(it.Member)
	ailing := it.Health() != fleet.Healthy && !it.Undecided() || it.Condition == index.Unready
	intent.Provider, intent.Slot, intent.Instances, intent.Ailing = p.Name, it.Member, []string{it.ID}, ailing
	needsDrain := it.Section == index.Working && !d.Store.Instance(it.Ref).SkipDrain && (hooked || p.Abilities.Drain || d.servesOn(it))
	if r.To == fleet.ToDestroy && !needsDrain {
		intent.Stage = fleet.StageDestroy
	}
	if r.To == fleet.ToDestroy && it.Condition != index.Gone && d.hasConsoleToSave(it) {
		intent.Console = it.ID
	}
	// The provider drains by the instance's own template or, failing that, the one that replaces it.
	if made := it.Origin; made.Template != nil {
		intent.Revision, intent.Slot = made.Revision, made.Template.Name
	} else if made.Slot != nil && d.Store.Scopes[made.Slot.Provider] == it.Scope {
		intent.Revision, intent.Slot = d.Store.Target, made.Slot.Name
	}
	if hooked || d.Store.Policy.Kind == fleet.Quorum {
		intent.Subject = new(it.Subject())
	}
	return intent
}

// Failed holds an instance that died or turned unhealthy against its slot and its revision.
func (d *Driver) Failed(it *index.Instance) {
	d.Backoff.Lost()
	if !it.Current && !it.OnStable || cmp.Or(it.Origin.Slot, it.Origin.Template) == nil {
		return
	}
	ailment := d.Index.Ailment(it, cause.Ails)
	if !it.Ends() {
		d.Rollout.Failed(it, ailment)
	}
	if it.New && it.Launch != it.Start.ID && it.Stock != nil && d.Store.PoolSize() > 0 && !it.Ends() {
		// It came from the pool, and the others there may not survive a second boot either.
		d.Backoff.NotStarted(it.Stock.Name)
		d.Step.Announce(fleet.Warning, "pool-start-failed", cause.Cause{Code: cause.StartFailed, IDs: []string{it.ID}}.For(ailment))
	}
	// Substitutes that are ended before they serve are paced like any that die young.
	if !it.Ends() || it.New {
		d.Backoff.Failed(it, ailment, !d.Index.Any(func(c index.Class) bool { return c.Placement == it.Placement && c.Serving() }))
	}
}

// begin announces a removal that has just been opened, and takes its first step.
func (d *Driver) begin(intent *record.Intent) {
	level := fleet.Info
	if code := intent.Cause.Code; code == cause.Dead || code == cause.Unhealthy || code == cause.NeverAppeared {
		level = fleet.Warning
	}
	to, why := destinations[intent.To], intent.Cause
	if intent.Pool && why.Code != cause.PoolSurplus && why.Code != cause.Unvetted {
		why = cause.Cause{Code: cause.InPool}.For(why)
	}
	d.Step.Announce(level, cmp.Or(to.event, "remove"), intent.About(cmp.Or(to.code, cause.Removes)).For(why))
	if d.carryOn(intent); intent.Stage == fleet.StageDrain {
		d.drain(intent)
	}
}

// awaitGone has a removal's instances destroyed.
func (d *Driver) awaitGone(intent *record.Intent) bool {
	p, done := d.Providers.Named(intent.Provider), intent.Attempt(effect.Destroying, "").Done
	var due, lingering []string
	for _, id := range intent.Instances {
		it := d.Index.Named(intent, id)
		switch acceptedAt, accepted := done[id]; {
		case it != nil && it.Condition == index.Gone:
			mayReturn := it.Presumed() && !accepted
			d.Index.Record(it, func(known *fleet.InstanceRecord) {
				known.Seen, known.Unserved, known.Pooled = fleet.Subject{}, mayReturn && known.Unserved, mayReturn && known.Pooled
				known.Drained = mayReturn && (d.Store.HasDestroyHooks(it.Member) || p.Abilities.Drain)
			})
		case !accepted:
			due = append(due, id)
		case it == nil:
			// It may only have been slow to appear, so its absence proves nothing until the lag has passed.
			if !p.Shows(acceptedAt) {
				lingering = append(lingering, id)
			} else {
				d.Store.SaveInstance(fleet.InstanceRecord{Ref: d.Store.Ref(intent, id)})
			}
		case it.State != instance.Stopping && it.Absence == nil && p.Shows(acceptedAt.Add(callEffect)):
			due = append(due, id)
		default:
			p.Expect(acceptedAt)
			lingering = append(lingering, id)
		}
	}
	switch {
	case len(due) > 0 && len(done) == 0 && !d.consoleSaved(intent):
	case len(due) > 0 && d.Providers.AllSound():
		d.callBatch(intent, effect.Destroying, due)
	case len(due) > 0:
		intent.Note(cause.Cause{Code: cause.DestroyAwaitsList})
	case len(lingering) > 0:
		intent.Note(cause.Cause{Code: cause.Terminating, IDs: lingering})
	}
	return len(due)+len(lingering) == 0
}

// cleanUp runs a removal's after_destroy hooks, and ends the time in the quorum of a member that leaves.
func (d *Driver) cleanUp(intent *record.Intent) bool {
	subject := intent.Subject
	if subject == nil {
		return true
	}
	if done, _ := d.runHooks(intent, fleet.AfterDestroy, *subject); !done || intent.Reason == fleet.Replace || subject.Member == "" {
		return done
	}
	// A twin that is still there will have its own removal, and the last one retires the member.
	if slices.ContainsFunc(d.Index.OfMember(subject.Member), func(it *index.Instance) bool { return it.Exists() && it.Removal != intent }) {
		return true
	}
	if d.Providers.Named(intent.Provider).Abilities.Retire && !intent.Attempt(effect.Retiring, "").Succeeded() {
		d.call(intent, effect.Retiring, func(call effect.Call) effect.Effect { return effect.Retire{Call: call, Member: subject.Member} })
		return false
	}
	d.Store.SaveMember(fleet.Member{Name: subject.Member})
	return true
}
