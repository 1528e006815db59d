package aws

import (
	"context"
	"errors"

	"github.com/remuda/remuda/sdk"
)

// Finish attaches disks, and only then lets traffic in. Each call starts from what AWS shows,
// so it resumes whatever a crash cut short.
func (p *provider) Finish(ctx context.Context, t Template, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if len(t.Volumes) > 0 {
		if len(ids) > 1 {
			return sdk.FieldErrorf("volumes", "cannot be attached to %d instances", len(ids))
		}
		if err := p.attachVolumes(ctx, t.Volumes, ids[0]); err != nil {
			return err
		}
	}
	return advanceAll(t.TargetGroupARNs, func(group string) error { return p.join(ctx, group, ids) })
}

// Drain takes instances out of their target groups, and sees that their disks will outlive them.
// Disks stay attached: detaching a mounted one can hang, and termination frees it cleanly.
func (p *provider) Drain(ctx context.Context, t Template, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if len(t.Volumes) > 0 {
		if err := p.preserveVolumes(ctx, t.Volumes, ids); err != nil {
			return err
		}
	}
	return advanceAll(t.TargetGroupARNs, func(group string) error { return p.leave(ctx, group, ids) })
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
