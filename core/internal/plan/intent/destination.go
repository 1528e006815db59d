package intent

import (
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/budget"
	"github.com/remuda/remuda/core/internal/plan/index"
	"github.com/remuda/remuda/core/internal/plan/record"
)

// destinations says how a removal that destroys nothing is announced, and what its hooks are told.
var destinations = map[fleet.Destination]struct {
	event  string
	code   cause.Code
	reason fleet.Reason
}{
	fleet.ToPool:    {"pool-return", cause.DrainsForPool, fleet.Retire},
	fleet.ToStandby: {"standby", cause.DrainsForStandby, fleet.ForStandby},
	fleet.ToReboot:  {"reboot", cause.DrainsForReboot, fleet.ForReboot},
}

// goAhead takes some or all of a removal's drained instances on to its destination.
func (d *Driver) goAhead(intent *record.Intent, cleared []*index.Instance) {
	if intent.To == fleet.ToDestroy && len(cleared) == len(intent.Instances) {
		d.next(intent)
		return
	}
	ahead := intent.Intent
	ahead.Instances = idsOf(cleared)
	if intent.To != fleet.ToDestroy {
		for _, it := range cleared {
			d.arrive(it, intent)
		}
	}
	d.drop(intent, ahead.Instances...)
	switch intent.To {
	case fleet.ToDestroy:
		ahead.Stage = fleet.StageDestroy
		d.carryOn(d.open(ahead))
	case fleet.ToPool:
		d.openStop(ahead.Provider, ahead.Instances)
	case fleet.ToReboot:
		ahead.Kind, ahead.Stage, ahead.To, ahead.Subject, ahead.Ailing = fleet.Reboot, fleet.StageReboot, "", nil, false
		reboot := d.open(ahead)
		reboot.Sent = true
		d.Step.Announce(fleet.Info, "reboot", reboot.About(cause.Reboots))
		d.carryOn(reboot)
	}
}

// arrive records that an instance has come to a destination where it goes on existing.
func (d *Driver) arrive(it *index.Instance, removal *record.Intent) {
	unserved := it.New
	if it.Start != nil {
		d.drop(it.Start, it.ID)
	}
	d.Index.Record(it, func(known *fleet.InstanceRecord) {
		known.Reboot, known.SkipDrain, known.SkipHandover, known.AwaitedAt = false, false, false, time.Time{}
		known.Drained, known.Pooled = removal.To == fleet.ToStandby, removal.To == fleet.ToPool
		switch {
		case removal.To == fleet.ToStandby:
			known.Standby, known.DrainedFor, known.Unserved = fleet.StandbyEntered, fleet.ForStandby, known.Unserved || unserved
		case removal.To == fleet.ToReboot && removal.Cause.Code == cause.Unhealthy:
			known.Reboots, known.RebootedAt = known.Reboots+1, d.Step.Now
		}
	})
}

// redirect gives each instance whose destination has changed a removal of its own, so that its hooks run again
// with the reason that now holds. It returns the others.
func (d *Driver) redirect(intent *record.Intent, removals []budget.Removal) []budget.Removal {
	kept, turned := lo.FilterReject(removals, func(r budget.Removal, _ int) bool { return r.To == intent.To })
	for _, r := range turned {
		next := d.removalOf(r)
		next.Stage, next.Ailing = fleet.StageDrain, intent.Ailing
		d.drop(intent, r.Instance.ID)
		d.begin(d.open(*next))
	}
	return kept
}

// drop takes instances out of an intent, and closes it if it has no others.
func (d *Driver) drop(intent *record.Intent, ids ...string) {
	if intent.Instances = lo.Without(intent.Instances, ids...); len(intent.Instances) == 0 {
		d.close(intent)
	} else {
		d.save(intent)
	}
}
