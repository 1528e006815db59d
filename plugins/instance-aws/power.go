package aws

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"

	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

func (p *provider) PowerOff(ctx context.Context, ids []string) error { return p.stop(ctx, ids, false) }

func (p *provider) Suspend(ctx context.Context, ids []string) error { return p.stop(ctx, ids, true) }

func (p *provider) stop(ctx context.Context, ids []string, hibernate bool) error {
	return p.actOn(ctx, ids, machine.isDown, func(ids []string) error {
		request := &ec2.StopInstancesInput{InstanceIds: ids, Hibernate: lo.EmptyableToPtr(hibernate)}
		_, err := p.ec2.StopInstances(withInstanceCount(ctx, len(ids)), request, once)
		switch {
		case err == nil:
			for _, id := range ids {
				p.stopped.close(id)
				p.stopped.open(id, time.Now())
			}
			return nil
		case hasCode(err, codeUnsupported) && strings.Contains(err.Error(), "not ready to hibernate"):
			// Only the text tells a guest that is still preparing from an instance that can never stop.
			return sdk.Errorf(sdk.Busy, "%s is not ready to hibernate yet", someOf(ids))
		case hasCode(err, codeProtected):
			return protection(someOf(ids), err)
		default:
			return classify(p.orAbsent(ctx, err, ids...), "stopping %s", someOf(ids))
		}
	})
}

func (p *provider) PowerOn(ctx context.Context, ids []string) error {
	stopped, err := p.awaitingStart(ctx, ids)
	if err != nil {
		return err
	}
	// A lagging list may not show the tag, so it is taken off all.
	if err := p.untag(ctx, stopped, instance.TagWarming); err != nil {
		return err
	}
	return p.actOn(ctx, stopped, machine.isEnding, func(ids []string) error {
		if _, err := p.ec2.StartInstances(withInstanceCount(ctx, len(ids)), &ec2.StartInstancesInput{InstanceIds: ids}, once); err != nil {
			return classify(p.orAbsent(ctx, err, ids...), "starting %s", someOf(ids))
		}
		for _, id := range ids {
			p.stopped.close(id)
		}
		return nil
	})
}

// awaitingStart returns those of the instances that are stopped, and is Busy while any is on its way there.
func (p *provider) awaitingStart(ctx context.Context, ids []string) (stopped []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	asked := time.Now()
	machines, err := p.describe(ctx, instance.Filter{IDs: ids})
	for _, m := range machines {
		switch {
		case m.isEnding():
		case m.State == instance.Stopped:
			stopped = append(stopped, m.ID)
		case m.State == instance.Stopping, p.stopped.isOpen(m.ID, asked):
			return nil, sdk.Errorf(sdk.Busy, "%s is still stopping", m.ID)
		}
	}
	return stopped, err
}

// Reboot asks the guest first. EC2 resets one that has not gone down within a few minutes.
func (p *provider) Reboot(ctx context.Context, ids []string) error {
	return p.actOn(ctx, ids, machine.isDown, func(ids []string) error {
		if _, err := p.ec2.RebootInstances(ctx, &ec2.RebootInstancesInput{InstanceIds: ids}, once); err != nil {
			return classify(p.orAbsent(ctx, err, ids...), "rebooting %s", someOf(ids))
		}
		return nil
	})
}

// actOn makes a call for a batch, passing over instances that are absent or exempt. One instance can fail
// the call, and EC2 does not say what became of the others, so after a refusal each is tried alone.
func (p *provider) actOn(ctx context.Context, ids []string, exempt func(machine) bool, call func(ids []string) error) error {
	if len(ids) == 0 {
		return nil
	}
	err := call(ids)
	switch {
	case !mayBeAboutOne(err):
		return err
	case len(ids) > 1:
		return oneByOne(ids, func(id string) error { return p.actOn(ctx, []string{id}, exempt, call) })
	case hasCode(err, codeNotFound, codeMalformed):
		return nil
	case hasCode(err, "IncorrectInstanceState", "IncorrectState"):
		if found, unread := p.describe(ctx, instance.Filter{IDs: ids}); unread == nil && lo.EveryBy(found, exempt) {
			return nil
		}
	}
	return err
}

// mayBeAboutOne reports an error that the rest of a batch may not share.
func mayBeAboutOne(err error) bool { return isRefusal(err) || hasCode(err, codeProtected) }

// oneByOne gives its error a class only if every instance was refused alike, since a class denies any effect.
func oneByOne(ids []string, act func(id string) error) error {
	var refusals []error
	for _, id := range ids {
		if err := act(id); mayBeAboutOne(err) {
			refusals = append(refusals, err)
		} else if err != nil {
			return &sdk.Error{Class: sdk.Unknown, Err: err}
		}
	}
	if len(refusals) == 0 {
		return nil
	}
	kinds := lo.UniqBy(refusals, sdk.ClassOf)
	if len(refusals) == len(ids) && len(kinds) == 1 {
		return kinds[0]
	}
	return sdk.Errorf(sdk.Unknown, "%d of %d instances were refused: %w", len(refusals), len(ids), errors.Join(kinds...))
}

func (m machine) isDown() bool {
	return slices.Contains([]instance.State{instance.Stopping, instance.Stopped, instance.Gone}, m.State)
}

func (m machine) isEnding() bool { return m.shuttingDown || m.State == instance.Gone }
