package supervisor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// maxSplitCalls bounds one try at a failing batch. It is enough to single out one instance among a thousand.
const maxSplitCalls = 24

// caller makes calls to one provider. send runs each once there is room for it.
type caller struct {
	provider instance.Provider[json.RawMessage]
	send     func(context.Context, func() error) error
}

func (c caller) create(e effect.Create) try {
	return func(ctx context.Context, result *effect.Result) error {
		return c.send(ctx, func() error {
			created, err := c.provider.Create(ctx, instance.Launch[json.RawMessage]{Token: e.Intent, Count: e.Count, Tags: e.Tags, Template: e.Template})
			result.Created = make([]effect.Created, len(created))
			for n, i := range created {
				result.Created[n] = effect.Created{ID: i.ID, Gone: i.State == instance.Gone}
			}
			return err
		})
	}
}

func (c caller) tag(e effect.Tag) try {
	return func(ctx context.Context, _ *effect.Result) error {
		return c.send(ctx, func() error { return c.provider.(instance.Tagger).Tag(ctx, e.ID, e.Tags) })
	}
}

func (c caller) retire(e effect.Retire, cluster, group string) try {
	return func(ctx context.Context, _ *effect.Result) error {
		return c.send(ctx, func() error { return c.provider.(instance.Retirer).Retire(ctx, cluster, group, e.Member) })
	}
}

func (c caller) batch(e effect.Batch) try {
	call := func(ctx context.Context, ids []string) error {
		switch e.Action {
		case effect.Finishing:
			return c.provider.(instance.Finisher[json.RawMessage]).Finish(ctx, e.Template, ids)
		case effect.Draining:
			return c.drain(ctx, e, ids)
		case effect.Reconfiguring:
			return c.reconfigure(ctx, e, ids)
		case effect.Destroying:
			return c.provider.Destroy(ctx, ids)
		case effect.Stopping:
			return c.provider.(instance.Switcher).PowerOff(ctx, ids)
		case effect.Suspending:
			return c.provider.(instance.Suspender).Suspend(ctx, ids)
		case effect.Starting:
			return c.provider.(instance.Switcher).PowerOn(ctx, ids)
		case effect.Rebooting:
			return c.provider.(instance.Rebooter).Reboot(ctx, ids)
		default:
			return fmt.Errorf("there is no call to %s a batch", e.Action)
		}
	}
	return func(ctx context.Context, result *effect.Result) (err error) {
		result.Done, err = inParts(e, max(c.provider.Info().MaxBatch, 1), func(ids []string) error {
			return c.send(ctx, func() error { return call(ctx, ids) })
		})
		return err
	}
}

// drain takes instances out of all that they may be attached to, and waits for those together.
func (c caller) drain(ctx context.Context, e effect.Batch, ids []string) (busy error) {
	for _, fields := range slices.Concat([]fleet.Fields{nil}, e.Former) {
		switch err := c.provider.(instance.Drainer[json.RawMessage]).Drain(ctx, fields.Over(e.Template), ids); {
		case err == nil:
		case sdk.ClassOf(err) == sdk.Busy:
			busy = err
		default:
			return err
		}
	}
	return busy
}

// reconfigure starts from the oldest values, so that an instance which still has those is never left with none.
func (c caller) reconfigure(ctx context.Context, e effect.Batch, ids []string) error {
	for _, fields := range e.Former {
		if err := c.provider.(instance.Reconfigurer[json.RawMessage]).Reconfigure(ctx, fields.Over(e.Template), e.Template, ids); err != nil {
			return err
		}
	}
	return nil
}

// inParts sends an effect's instances in batches, and halves a batch that fails in a way that may be the
// fault of one of them. It returns those that succeeded, and the error of the smallest batch that did not.
func inParts(e effect.Batch, batch int, send func(ids []string) error) (done []string, failure error) {
	// Each try starts somewhere else, so that in time every instance gets a batch without the culprits.
	start := e.Failures * 7919 % len(e.IDs)
	parts := slices.Collect(slices.Chunk(slices.Concat(e.IDs[start:], e.IDs[:start]), batch))
	smallest := batch + 1
	for splits := maxSplitCalls; len(parts) > 0; parts = parts[1:] {
		part := parts[0]
		err := send(part)
		if err == nil {
			done = append(done, part...)
			continue
		}
		class := sdk.ClassOf(err)
		if len(part) < smallest {
			failure, smallest = err, len(part)
		}
		if class == sdk.Throttled {
			break
		}
		if len(part) > 1 && splits > 0 && (e.Split || class == sdk.Invalid || class == sdk.Denied) {
			splits -= 2
			parts = slices.Insert(parts, 1, part[:len(part)/2], part[len(part)/2:])
		}
	}
	if len(done) == len(e.IDs) {
		failure = nil
	}
	return done, failure
}
