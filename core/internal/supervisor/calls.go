package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/sdk"
	"github.com/remuda/remuda/sdk/instance"
)

// maxSplitCalls bounds one try at a failing batch. It is enough to single out one instance among a thousand.
const maxSplitCalls = 24

var errPaused = errors.New("the group is paused")

// call makes one try at a task's provider call.
func (t *tasks) call(ctx context.Context, task plan.Task, failures int, groupSlots chan struct{}) outcome {
	provider := t.crew.inventories[task.Provider].Source.Provider
	var result outcome
	send := func(ids []string) error {
		leave, err := t.admit(ctx, groupSlots, t.crew.calls[task.Provider])
		if err != nil {
			return err
		}
		defer leave()
		switch task.Step {
		case plan.Create:
			launch := instance.Launch[json.RawMessage]{Token: task.Intent, Count: task.Count, Tags: task.Tags, Template: task.Template}
			created, err := provider.Create(ctx, launch)
			for _, i := range created {
				result.created = append(result.created, instance.Instance{ID: i.ID, State: i.State})
			}
			return err
		case plan.Destroy:
			return provider.Destroy(ctx, ids)
		case plan.Finish:
			return provider.(instance.Finisher[json.RawMessage]).Finish(ctx, task.Template, ids)
		case plan.Drain:
			return provider.(instance.Drainer[json.RawMessage]).Drain(ctx, task.Template, ids)
		case plan.Tag:
			return provider.(instance.Tagger).Tag(ctx, ids[0], task.Tags)
		case plan.Retire:
			return provider.(instance.Retirer).Retire(ctx, t.crew.Cluster, t.name, task.Subject.Member)
		default:
			return fmt.Errorf("there is no step %q", task.Step)
		}
	}
	if len(task.IDs) == 0 {
		result.err = send(nil)
	} else {
		result.done, result.err = inParts(task, max(provider.Info().MaxBatch, 1), failures, send)
	}
	return result
}

// inParts sends a task's instances in batches, and halves a batch that fails in a way that may be the
// fault of one of them. It returns those that succeeded, and the error of the smallest batch that did not.
func inParts(task plan.Task, batch, failures int, send func(ids []string) error) (done []string, failure error) {
	// Each try starts somewhere else, so that in time every instance gets a batch without the culprits.
	start := failures * 7919 % len(task.IDs)
	parts := slices.Collect(slices.Chunk(slices.Concat(task.IDs[start:], task.IDs[:start]), batch))
	smallest := batch + 1
	for spare := maxSplitCalls; len(parts) > 0; parts = parts[1:] {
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
		if len(part) > 1 && spare > 0 && (task.Split || class == sdk.Invalid || class == sdk.Denied) {
			spare -= 2
			parts = slices.Insert(parts, 1, part[:len(part)/2], part[len(part)/2:])
		}
	}
	if len(done) == len(task.IDs) {
		failure = nil
	}
	return done, failure
}
