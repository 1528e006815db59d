package index

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/core/internal/plan/step"
	"github.com/remuda/remuda/sdk/instance"
)

// Checked is one of an instance's checks, or none, and what its probes have found out.
type Checked struct {
	Check *fleet.Check
	fleet.Probe
}

// Passes reports that the latest probe passed.
func (c Checked) Passes() bool { return !c.CheckedAt.IsZero() && c.Failures == 0 }

// Fails reports a check that has failed as often as it may, or has been probed and never passed.
func (c Checked) Fails() bool { return c.Failures > 0 && (!c.Passed || c.Failures >= c.Check.Failures) }

// checks are in the order of fleet.Roles.
type checks [len(fleet.Roles)]Checked

// Checked returns the instance's check of a role.
func (f *Facts) Checked(role fleet.Role) Checked {
	if f.checks == nil {
		return Checked{}
	}
	return f.checks[slices.Index(fleet.Roles[:], role)]
}

func (f *Facts) setChecked(role fleet.Role, checked Checked) {
	f.checks = new(*cmp.Or(f.checks, &checks{}))
	f.checks[slices.Index(fleet.Roles[:], role)] = checked
}

// ReadSince reports whether each of the instance's checks has been probed since the given time.
func (f *Facts) ReadSince(since time.Time) bool {
	return f.checks == nil || !slices.ContainsFunc(f.checks[:], func(c Checked) bool {
		return c.Check != nil && (c.CheckedAt.IsZero() || c.CheckedAt.Before(since))
	})
}

// HasChecks reports an instance that is probed for more than its health.
func (f *Facts) HasChecks() bool {
	return f.checks != nil && slices.ContainsFunc(f.checks[:], func(c Checked) bool { return c.Check != nil })
}

// PassedAt returns when the older began of the probes that say that the instance is healthy and ready.
// It is zero if it has neither check.
func (f *Facts) PassedAt() time.Time {
	healthy, ready := f.Probe.CheckedAt, f.Checked(fleet.Ready).CheckedAt
	return step.Earliest(cmp.Or(healthy, ready), cmp.Or(ready, healthy))
}

// Probed takes in what the probes of one role have found out about an instance.
func (x *Index) Probed(role fleet.Role, ref fleet.Ref, probe fleet.Probe) {
	switch it := x.Find(ref); {
	case it == nil:
	case role == "" && it.Check != nil:
		it.Probe = &probe
		x.update(it)
	case role != "" && it.Checked(role).Check != nil:
		it.setChecked(role, Checked{it.Checked(role).Check, probe})
		x.update(it)
	}
}

// StopProbes ends an instance's probes, and forgets what they found.
func (it *Instance) StopProbes(now *step.Step) {
	if it.Check != nil {
		now.Do(effect.Probe{Instance: it.Instance})
	}
	for _, role := range fleet.Roles {
		if it.Checked(role).Check != nil {
			now.Do(effect.Probe{Instance: it.Instance, Role: role})
		}
	}
	it.Check, it.Probe, it.checks = nil, unprobed, nil
}

// probedAs returns the slot that has an instance's checks. An outdated one keeps those of its own revision,
// since a new check may ask for something that only the new template serves.
func (x *Index) probedAs(it *Instance) *fleet.Slot {
	if slot := cmp.Or(it.Origin.Template, it.Origin.Slot); slot != nil {
		return slot
	}
	if x.quorum {
		return unchecked
	}
	return &x.Target.Slots[0]
}

// Grace returns that of an instance's health check, or zero.
func (x *Index) Grace(it *Instance) time.Duration {
	return cmp.Or(x.probedAs(it).Health, &fleet.HealthCheck{}).Grace.Std()
}

var unchecked = &fleet.Slot{}

// checkOf returns an instance's check of a role. It does no harm to fail as leader or busy, so those two reach
// the old instances too in the very rollout that brings them.
func (x *Index) checkOf(it *Instance, role fleet.Role) *fleet.Check {
	check, target := x.probedAs(it).Checks[role], it.Origin.Slot
	switch {
	case check != nil || role == fleet.Ready:
		return check
	case target == nil && x.quorum:
		return nil
	default:
		return cmp.Or(target, &x.Target.Slots[0]).Checks[role]
	}
}

// chooseChecks has an instance probed for as long as it may be serving, or is warming for the pool.
func (x *Index) chooseChecks(it *Instance, c Class) {
	resting := c.Section != Working && !c.New || c.Rebooting && it.Start.Stage == fleet.StageReboot || c.New && c.Pooled
	if it.State != instance.Running || c.Phase > Draining || resting || it.Absence != nil && it.Address == "" {
		it.StopProbes(x.step)
		return
	}
	health := x.probedAs(it).Health
	if health != it.Check && !reflect.DeepEqual(health, it.Check) {
		it.Probe = unprobed
		x.step.Do(effect.Probe{Instance: it.Instance, Check: health})
	}
	it.Check = health
	for _, role := range fleet.Roles {
		checked, check := it.Checked(role), x.checkOf(it, role)
		if c.Section == Pool {
			check = nil
		}
		switch {
		case check == checked.Check:
			continue
		case check == nil:
			checked.Probe = fleet.Probe{}
			x.step.Do(effect.Probe{Instance: it.Instance, Role: role})
		case checked.Check == nil || !reflect.DeepEqual(check.HealthCheck, checked.Check.HealthCheck):
			checked.Probe = fleet.Probe{}
			x.step.Do(effect.Probe{Instance: it.Instance, Role: role, Check: &check.HealthCheck})
		}
		it.setChecked(role, Checked{check, checked.Probe})
	}
}

// readiness is the condition of a healthy instance.
func (it *Instance) readiness() Condition {
	switch ready := it.Checked(fleet.Ready); {
	case ready.Check == nil || ready.Passes():
		return Healthy
	case ready.CheckedAt.IsZero():
		return Unprobed
	default:
		return Unready
	}
}

// IdleBy returns when a removal stops waiting for a busy instance, or zero if none has begun to.
func (x *Index) IdleBy(it *Instance) time.Time {
	since, busy := x.store.Instance(it.Ref).AwaitedAt, it.Checked(fleet.Busy).Check
	if since.IsZero() || busy == nil {
		return time.Time{}
	}
	return since.Add(busy.MaxWait.Std())
}
