package aws

import (
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// Finish attaches disks and the address, and only then lets traffic in. Each call starts from what AWS shows,
// so it resumes whatever a crash cut short.
func (p *provider) Finish(ctx context.Context, t Template, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if len(t.Volumes)+len(t.DataVolumes) > 0 || t.ElasticIP != "" {
		if len(ids) > 1 {
			return sdk.Errorf(sdk.Invalid, "a member's disks and address cannot be attached to %d instances", len(ids))
		}
		steps := []func(context.Context, Template, string) error{p.attachVolumes, p.attachDataVolumes, p.associateAddress}
		if err := advanceAll(steps, func(step func(context.Context, Template, string) error) error { return step(ctx, t, ids[0]) }); err != nil {
			return err
		}
	}
	if err := advanceAll(t.targetGroups(), func(g TargetGroup) error { return p.join(ctx, g, ids) }); err != nil || t.watchTag() == "" {
		return err
	}
	return p.setWatch(ctx, ids, t.watchTag())
}

// Drain takes instances out of their target groups, and sees that their disks will outlive them.
// Disks stay attached: detaching a mounted one can hang, and termination frees it cleanly.
func (p *provider) Drain(ctx context.Context, t Template, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := p.preserveVolumes(ctx, t, ids); err != nil {
		return err
	}
	if t.watchTag() != "" {
		if err := p.endWatch(ctx, ids); err != nil {
			return err
		}
	}
	// With no port, the instances also leave any on which someone else has registered them.
	groups := lo.Uniq(lo.Map(t.targetGroups(), func(g TargetGroup, _ int) TargetGroup { return TargetGroup{ARN: g.ARN} }))
	return advanceAll(groups, func(g TargetGroup) error { return p.leave(ctx, g, ids) })
}

// Reconfigure moves instances between target groups. They leave the old only once they serve in the new.
func (p *provider) Reconfigure(ctx context.Context, from, to Template, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	joining, leaving, err := p.targetChanges(ctx, from, to)
	if err != nil {
		return err
	}
	machines, err := p.describe(ctx, instance.Filter{IDs: ids})
	if err != nil {
		return err
	}
	// ELB refuses a whole batch for one instance that is down.
	up := lo.FilterMap(machines, func(m machine, _ int) (string, bool) { return m.ID, !m.isDown() })
	if err := advanceAll(joining, func(g TargetGroup) error { return p.join(ctx, g, up) }); err != nil {
		return err
	}
	if from.watchTag() != "" || to.watchTag() != "" {
		if err := p.setWatch(ctx, up, to.watchTag()); err != nil {
			return err
		}
	}
	return advanceAll(leaving, func(g TargetGroup) error { return p.leave(ctx, g, ids) })
}

// targetChanges returns the registrations that only the new template has, and those that only the old has.
func (p *provider) targetChanges(ctx context.Context, from, to Template) (joining, leaving []TargetGroup, err error) {
	// Where one side names a port and the other does not, they may or may not be the same registration.
	named := lo.Filter(slices.Concat(from.TargetGroups, to.TargetGroups), func(g TargetGroup, _ int) bool { return g.Port != 0 })
	var sides [2][]TargetGroup
	for i, t := range []Template{from, to} {
		for _, g := range t.targetGroups() {
			if slices.ContainsFunc(named, func(other TargetGroup) bool { return other.ARN == g.ARN }) {
				if g, err = p.withPort(ctx, g); err != nil {
					return nil, nil, err
				}
			}
			sides[i] = append(sides[i], TargetGroup{ARN: g.ARN, Port: g.Port})
		}
	}
	leaving, joining = lo.Difference(sides[0], sides[1])
	return joining, leaving, nil
}

// advanceAll takes a step for every item, so that their waits overlap. A failure outranks a wait.
func advanceAll[Item any](items []Item, step func(Item) error) error {
	var waits, failures []error
	for _, item := range items {
		if err := step(item); sdk.ClassOf(err) == sdk.Busy {
			waits = append(waits, err)
		} else if err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	return errors.Join(waits...)
}
