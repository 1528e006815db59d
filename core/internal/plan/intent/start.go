package intent

import (
	"cmp"
	"slices"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/backoff"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// awaitService sees new and restored instances into service.
func (d *Driver) awaitService(intent *record.Intent) bool {
	becameOverdue := d.checkDeadline(intent)
	var left, unseen, unfinished, returned []string
	if intent.Kind == fleet.Launch && !intent.Pool {
		returned = d.powerOn(intent)
	}
	for _, id := range intent.Instances {
		switch it := d.Index.Named(intent, id); {
		case it == nil:
			left, unseen = append(left, id), append(unseen, id)
		case it.Condition == index.Gone && it.Removal == nil:
			// It is owed its destroy hooks, though no step may have had the chance to record it. If it comes back
			// after all, it is owed the rest of its start.
			d.Index.Record(it, func(known *fleet.InstanceRecord) {
				known.Seen, known.Drained = it.Subject(), it.Presumed() && !intent.Pool && !it.Pooled
				known.Unserved = known.Drained && it.New
			})
		case it.Pooled && slices.Contains(returned, id):
		case it.Condition == index.Gone || it.Phase > index.Draining:
			// Until its destroy is accepted it may yet stay, and must not then pass for one that has served.
			d.Index.Record(it, func(known *fleet.InstanceRecord) {
				known.Unserved = known.Unserved || it.New && !intent.Pool && !it.Pooled
			})
		case it.Phase == index.Draining || !d.enterService(it):
			left = append(left, id)
			if it.State == instance.Running && it.Phase != index.Draining && !it.Pooled && !d.Index.Finished(it) {
				unfinished = append(unfinished, id)
			}
		}
	}
	if becameOverdue && intent.Waiting.Code == cause.Overdue && (intent.Kind != fleet.Launch || !d.Index.OfLaunch(&intent.Intent).Trial) {
		d.Step.Announce(fleet.Warning, "overdue", intent.Waiting)
	}
	if len(unfinished) > 0 {
		d.callInForce(intent, effect.Finishing, unfinished)
	}
	if len(unseen) > 0 && d.giveUpOn(intent, unseen) {
		left, unseen = slices.DeleteFunc(left, func(id string) bool { return d.Index.Named(intent, id) == nil }), nil
	}
	if len(left) < len(intent.Instances) {
		// No intent names those any more, and the next leader's lists may not show them yet.
		d.Store.Edit().LastClosed = d.Step.Now
	}
	if len(left) < len(intent.Instances) || len(unseen) != len(intent.Unseen) {
		intent.Instances, intent.Unseen = left, unseen
		d.save(intent)
	}
	return len(left) == 0
}

// checkDeadline notes whether a start has had its time, and reports if that is news. The deadline is the
// ledger's, so that no command or failover puts it off. Only a leader can have an instance finished,
// though, so a new one gives the provider its time again for that.
func (d *Driver) checkDeadline(intent *record.Intent) bool {
	p, deadline := d.Providers.Named(intent.Provider), d.Store.Policy.Update.Deadline.Std()
	due := step.Latest(intent.StageAt, d.Store.ResumedAt).Add(p.Info.ListLag + deadline)
	if due.Before(d.TermAt.Add(deadline)) && slices.ContainsFunc(intent.Instances, func(id string) bool {
		it := d.Index.Named(intent, id)
		return it != nil && it.State == instance.Running && !d.Index.Finished(it)
	}) {
		due = d.TermAt.Add(deadline)
	}
	overdue := p.Sound && d.Step.Reached(due) && p.Polled(due)
	if overdue == intent.Overdue {
		return false
	}
	intent.Overdue = overdue
	d.Index.Link(intent)
	return overdue
}

// enterService reports whether a starting instance has done all that it must.
func (d *Driver) enterService(it *index.Instance) bool {
	intent, finished := it.Start, d.Index.Finished(it)
	switch {
	case intent.Pool:
		return d.enterPool(it)
	case !it.New && finished && it.Condition == index.Unhealthy:
		// It is for repair to deal with. If it recovers instead, it is still owed its hooks.
		owed := len(d.Store.Hooks(it.Member, fleet.AfterHealthy)) > 0
		d.Index.Record(it, func(known *fleet.InstanceRecord) { known.Drained = owed })
		return true
	case it.Condition < index.Unready || !finished:
		d.noteUnfit(it)
		return false
	case it.Vetoed:
		intent.Note(it.About(cause.Vetoed))
		return false
	case (it.New && (intent.Reason == fleet.Replace || it.Trial) || it.Rebooting) && !d.stayedHealthy(it):
		return false
	}
	// The hooks come before readiness, since they may be what brings it about.
	done, _ := d.runHooks(intent, fleet.AfterHealthy, it.Subject())
	switch {
	case !done || !it.New:
		return done
	case it.Condition == index.Unready:
		d.noteUnfit(it)
		return false
	}
	d.Backoff.Served(intent.Slot)
	return true
}

// stayedHealthy reports whether a healthy instance has been so for min_healthy_time, and if not has its start wait.
func (d *Driver) stayedHealthy(it *index.Instance) bool {
	warming := it.About(cause.Warming)
	if warming.Wait = d.Store.Policy.Update.MinHealthyTime.Std(); d.Step.Reached(it.HealthySince.Add(warming.Wait)) {
		return true
	}
	it.Start.Note(warming)
	return false
}

// noteUnfit has a start wait for an instance to be healthy, or ready.
func (d *Driver) noteUnfit(it *index.Instance) {
	switch intent := it.Start; {
	case intent.Waiting.Code == cause.Overdue:
	case intent.Overdue && (it.MissedDeadline() || !it.New && it.Failing()):
		late := d.Index.Ailment(it, cause.Overdue)
		late.Wait = d.Store.Policy.Update.Deadline.Std()
		intent.Note(late)
	case intent.Waiting.None():
		intent.Note(d.Index.Ailment(it, cause.NotYet))
	}
}

// giveUpOn reports whether instances that were created but never listed have been handed to a removal.
// They keep their place in the group's size until the provider accepts their destroy.
func (d *Driver) giveUpOn(intent *record.Intent, unseen []string) bool {
	admitted, deadline := budget.GivesUp(d.Input, intent)
	if !admitted {
		d.Providers.Named(intent.Provider).Expect(intent.StageAt)
		intent.Note(cause.Cause{Code: cause.Unseen, Count: len(unseen), At: deadline})
		return false
	}
	removal := fleet.Intent{
		Kind: fleet.Removal, Stage: fleet.StageDestroy, Provider: intent.Provider, Slot: intent.Slot,
		Instances: unseen, Reason: fleet.Destroy, Cause: cause.Cause{Code: cause.Teardown},
	}
	if d.Store.Life != fleet.Leaving {
		removal.Reason, removal.Cause = fleet.Replace, cause.Cause{Code: cause.NeverAppeared, Wait: deadline.Sub(intent.StageAt)}
		message := describe.Cause(d.Store.Group, cause.Cause{Code: cause.NoneAppeared, Count: len(unseen)}.For(removal.Cause))
		d.refuse(intent, fleet.Failure{Class: sdk.Unknown, Message: message}, backoff.UnknownTries)
	}
	d.begin(d.open(removal))
	return true
}

// TakeIn gives instances that came to the group by no launch of this ledger's what they need to be like any other.
func (d *Driver) TakeIn() {
	for _, it := range d.Index.All(func(c index.Class) bool { return c.Task != index.NoTask }) {
		p := d.Providers.Of(it.Scope)
		if !p.Sound {
			continue
		}
		intent := fleet.Intent{Stage: fleet.StageStart, Provider: p.Name, Slot: it.Member, Instances: []string{it.ID}, Reason: fleet.Replace}
		if made := it.Origin; made.Template != nil {
			intent.Revision, intent.Slot = made.Revision, made.Template.Name
		}
		switch it.Task {
		case index.Adopt:
			d.Index.Record(it, func(known *fleet.InstanceRecord) { known.Adopted = d.Index.Target.Tag(it.Origin.Slot) })
			event := it.About(cause.Adopts)
			event.Revision = intent.Revision
			d.Step.Announce(fleet.Info, "adopt", event)
			if intent.Kind, intent.Stage, intent.Reason = fleet.Adoption, fleet.StageTag, ""; !p.Abilities.Tag {
				continue
			}
		case index.Start:
			d.Index.Record(it, func(known *fleet.InstanceRecord) {
				known.Arrival, known.Unserved, known.Pooled, known.Drained, known.DrainedFor = fleet.Late, false, false, false, ""
			})
			intent.Kind, intent.Count = fleet.Launch, 1
		case index.Restore:
			if !d.Store.Instance(it.Ref).LostAt.IsZero() && d.Store.HasDestroyHooks(it.Member) {
				d.Step.Announce(fleet.Warning, "returned", it.About(cause.Returned))
			}
			intent.Reason = cmp.Or(d.Store.Instance(it.Ref).DrainedFor, intent.Reason)
			d.Index.Record(it, func(known *fleet.InstanceRecord) { known.Drained, known.DrainedFor = false, "" })
			if intent.Kind = fleet.Restore; d.Store.Members()[it.Member].Reason == fleet.Join {
				intent.Reason = fleet.Join
			}
		}
		d.carryOn(d.open(intent))
	}
}

// awaitTags has an adopted instance tagged.
func (d *Driver) awaitTags(intent *record.Intent) bool {
	it, attempt, tags := d.Index.Named(intent, intent.Instances[0]), intent.Attempt(effect.Tagging, ""), d.tags(intent)
	if it != nil && it.Launch != "" && !d.Store.Instance(it.Ref).Inherited {
		d.Index.Record(it, func(known *fleet.InstanceRecord) { known.Inherited = true })
	}
	switch {
	case it != nil && (it.Revision == tags[instance.TagRevision] && it.Member == tags[instance.TagMember] || it.Condition == index.Gone || it.Removal != nil && !it.Living()):
		return true
	case !attempt.Succeeded():
		d.call(intent, effect.Tagging, func(call effect.Call) effect.Effect {
			return effect.Tag{Call: call, ID: intent.Instances[0], Tags: tags}
		})
		return false
	default:
		intent.Note(cause.Cause{Code: cause.AwaitsTags})
		return d.Providers.Named(intent.Provider).Shows(attempt.EndedAt) // it has vanished, or its record stands in for the tag
	}
}
