package intent

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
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

// enterPool reports whether an instance that was launched for the pool has been healthy for long enough.
func (d *Driver) enterPool(it *index.Instance) bool {
	if it.Condition != index.Healthy {
		d.noteUnfit(it)
		return false
	}
	if !d.stayedHealthy(it) {
		return false
	}
	d.Backoff.Served(it.Start.Slot)
	d.Index.Record(it, func(known *fleet.InstanceRecord) { known.Pooled = true })
	return true
}

// StopPool opens the stops of the pool's instances that run.
func (d *Driver) StopPool() {
	running := d.Index.In(index.Pool).All(func(c index.Class) bool { return c.Task == index.Stop })
	for _, together := range lo.PartitionBy(running, func(it *index.Instance) string { return it.Scope }) {
		if p := d.Providers.Of(together[0].Scope); p.Sound {
			for batch := range slices.Chunk(together, p.Batch()) {
				d.openStop(p.Name, idsOf(batch))
			}
		}
	}
}

func (d *Driver) openStop(provider string, ids []string) {
	d.Step.Announce(fleet.Info, "pool-stop", cause.Cause{Code: cause.Stops, IDs: ids})
	stop := d.open(fleet.Intent{Kind: fleet.Stop, Stage: fleet.StageStop, Pool: true, Provider: provider, Instances: ids, Reason: fleet.ForPool})
	stop.Sent = true
	d.carryOn(stop)
}

// awaitStopped has instances stopped. It lasts until no list can still show them running and no call can still
// be on its way, since either would be taken for news once they are started again.
func (d *Driver) awaitStopped(intent *record.Intent) bool {
	d.checkDeadline(intent)
	action := effect.Stopping
	if pool := d.Store.Policy.WarmPool; pool != nil && pool.State == fleet.PoolSuspended {
		action = effect.Suspending
	}
	p, attempt := d.Providers.Named(intent.Provider), intent.Attempt(action, "")
	left := slices.DeleteFunc(slices.Clone(intent.Instances), func(id string) bool {
		it := d.Index.Named(intent, id)
		return it == nil || it.Condition == index.Off || it.Condition == index.Gone || it.Removal != nil
	})
	due := slices.DeleteFunc(slices.Clone(left), func(id string) bool { return intent.Did(action, id) })
	switch {
	case len(due) > 0:
		d.callBatch(intent, action, due)
	case len(left) > 0:
		p.Expect(attempt.EndedAt)
		intent.Note(cause.Cause{Code: cause.AwaitsStop, IDs: left})
	case !intent.Busy():
		intent.StoppedAt = cmp.Or(intent.StoppedAt, d.Step.Now)
		intent.Note(cause.Cause{Code: cause.AwaitsStop, IDs: intent.Instances})
		return p.Shows(step.Latest(intent.StoppedAt, doubtsEnd(intent, attempt)))
	}
	intent.StoppedAt = time.Time{}
	return false
}

// take opens a launch whose instances come from the pool.
func (d *Driver) take(l budget.Launch) {
	queue := d.Index.In(index.Pool).Queue(func(c index.Class) bool { return c.Warm() && c.Stock == l.Stock }, index.OlderFirst, false)
	taken := lo.Times(l.Count, func(int) *index.Instance { return queue.Pop() })
	for _, it := range taken {
		d.Index.Record(it, func(known *fleet.InstanceRecord) { known.Pooled = true })
	}
	for batch := range slices.Chunk(taken, d.Providers.Named(l.Slot.Provider).Batch()) {
		intent := d.open(fleet.Intent{
			Kind: fleet.Launch, Stage: fleet.StageStart, Provider: l.Slot.Provider, Revision: l.Revision.Number, Slot: l.Slot.Name,
			Count: len(batch), Instances: idsOf(batch), Reason: l.Reason, Cause: l.Cause,
		})
		intent.Sent = true
		d.Step.Announce(fleet.Info, "pool-start", cause.Cause{Code: cause.Takes, IDs: intent.Instances}.For(l.Cause))
		d.carryOn(intent)
	}
}

// powerOn has a launch's instances from the pool started, and returns those that go back to it.
// Each stays Pooled until it is seen to run, so that a new leader knows what is left to do.
func (d *Driver) powerOn(intent *record.Intent) (returned []string) {
	p, attempt := d.Providers.Named(intent.Provider), intent.Attempt(effect.Starting, "")
	failure := attempt.Failure
	refused := failure != nil && !attempt.Running && (failure.Class == sdk.NoCapacity || failure.NeedsPerson() || attempt.Failures >= backoff.UnknownTries)
	var due []string
	why := cause.Cause{Code: cause.NeverStarted}
	for _, id := range intent.Instances {
		it := d.Index.Named(intent, id)
		if it == nil || !it.Pooled || it.Condition == index.Gone || it.Removal != nil {
			continue
		}
		switch acceptedAt, accepted := attempt.Done[id]; {
		case it.Absence == nil && !it.Instance.Dead() && !it.Warming:
			d.Index.Record(it, func(known *fleet.InstanceRecord) {
				if known.Pooled = false; p.Info.ListLag > 0 {
					known.StartedAt = d.Step.Now
				}
			})
		case accepted && it.State == instance.Stopped && p.Shows(acceptedAt.Add(callEffect)):
			returned = append(returned, id)
		case accepted:
			p.Expect(acceptedAt)
		case !refused:
			due = append(due, id)
		case doubtsEnd(intent, attempt).IsZero() || p.Shows(doubtsEnd(intent, attempt)):
			returned, why = append(returned, id), cause.Cause{Code: cause.Quoted, Detail: failure.Message}
			if failure.Class == sdk.Invalid { // it will never start
				d.Index.Record(it, func(known *fleet.InstanceRecord) { known.Replace = true })
			}
		}
	}
	if len(due) > 0 {
		d.callBatch(intent, effect.Starting, due)
	}
	if len(returned) > 0 {
		d.Backoff.NotStarted(intent.Slot)
		d.Step.Announce(fleet.Warning, "pool-start-failed", cause.Cause{Code: cause.StartFailed, IDs: returned}.For(why))
	}
	return returned
}

func idsOf(instances []*index.Instance) []string {
	return lo.Map(instances, func(it *index.Instance, _ int) string { return it.ID })
}
