package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/hooks"
	"github.com/remuda/remuda/core/internal/plan"
)

// runHooks makes one try at a task's hooks, and records what each printed. peers is nil in a scaler.
func (t *tasks) runHooks(ctx context.Context, task plan.Task, peers func() []fleet.InstanceStatus, scrubber *fleet.Scrubber) outcome {
	leave, err := t.admit(ctx, t.hookSlots)
	if err != nil {
		return outcome{err: err}
	}
	defer leave()

	of := task.Subject
	subject := hooks.Subject{Group: t.name, Member: of.Member, InstanceID: of.ID, Address: of.Address, Port: of.Port, Reason: task.Reason}
	if peers != nil {
		for _, peer := range peers() {
			if peer.Member != "" && peer.Member != of.Member {
				subject.Peers = append(subject.Peers, hooks.Peer{Member: peer.Member, ID: peer.ID, Address: peer.Address, Port: peer.Port, Health: peer.Health})
			}
		}
	}
	results, err := hooks.Run(ctx, t.crew.Commands, task.Hooks, fleet.HookPoint(task.Step), subject)
	for _, result := range results {
		event := fleet.Event{
			Time: time.Now(), Level: fleet.Info, Type: "hook", Group: t.name, Instance: of.ID, Output: scrubber.Scrub(result.Output),
			Message: fmt.Sprintf("%s hook %s for %s (%s)", task.Step, result.Command, cmp.Or(of.Member, of.ID, "a new instance"), task.Reason),
		}
		if result.Err != nil {
			event.Level, event.Type = fleet.Warning, "hook-failed"
			event.Message += " failed: " + result.Err.Error()
		}
		event.Message = scrubber.Scrub(event.Message)
		t.crew.Reporter.Record(event)
	}
	if err != nil && len(results) > 0 && results[len(results)-1].Err != nil {
		err = explain(results[len(results)-1], scrubber)
	}
	return outcome{err: err}
}

// explain adds a failed hook's last line to its error, since that is all that a waiting client sees.
func explain(result hooks.Result, scrubber *fleet.Scrubber) error {
	output := strings.TrimSpace(scrubber.Scrub(result.Output))
	if last := output[strings.LastIndexByte(output, '\n')+1:]; last != "" {
		return fmt.Errorf("%w: %.200s", result.Err, last)
	}
	return result.Err
}
