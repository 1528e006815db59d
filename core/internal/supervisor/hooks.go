package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/hooks"
	"github.com/remuda/remuda/core/internal/plan"
	"github.com/remuda/remuda/core/internal/plan/effect"
)

// runHooks makes one try at the hooks of one point, and records what each printed.
func (x *executor) runHooks(e effect.Hooks, peers func() []fleet.InstanceStatus, scrubber *fleet.Scrubber) try {
	return func(ctx context.Context, outcome *effect.Result) error {
		var results []hooks.Result
		err := x.admitted(ctx, func() (err error) {
			results, err = hooks.Run(ctx, x.manager.Commands, e.Hooks, x.subjectOf(e, peers()), x.progressOf(e, scrubber))
			return err
		}, x.hookSlots)
		for _, result := range results {
			x.record(x.eventOf(e, result, scrubber))
		}
		if err == nil || len(results) == 0 {
			return err
		}
		// A failed hook's last line is all that a waiting client sees.
		last := results[len(results)-1]
		outcome.FailedHook = last.Hook
		if line := lastLine(scrubber.Scrub(last.Output)); line != "" {
			return fmt.Errorf("%w: %s", last.Err, line)
		}
		return last.Err
	}
}

func (x *executor) subjectOf(e effect.Hooks, peers []fleet.InstanceStatus) hooks.Subject {
	of := e.Subject
	subject := hooks.Subject{Group: x.name(), Member: of.Member, InstanceID: of.ID, Address: of.Address, Port: of.Port, Reason: e.Reason, Successor: e.Successor}
	for _, peer := range peers {
		if peer.Member != "" && peer.Member != of.Member {
			subject.Peers = append(subject.Peers, hooks.Peer{Member: peer.Member, ID: peer.ID, Address: peer.Address, Port: peer.Port, Health: peer.Health})
		}
	}
	return subject
}

// progressOf tells the planner which hook is running, and its latest line, whenever that changes.
func (x *executor) progressOf(e effect.Hooks, scrubber *fleet.Scrubber) func(fleet.Hook, string) {
	told := effect.Progress{Key: e.Key, Name: e.Hooks[0].Name}
	return func(hook fleet.Hook, output string) {
		// A line that has not ended may end in half a secret, which scrubbing would not recognise.
		ended := output[:strings.LastIndexAny(output, lineEnds)+1]
		if progress := (effect.Progress{Key: e.Key, Name: hook.Name, Line: lastLine(scrubber.Scrub(ended))}); progress != told {
			told = progress
			x.deliver(func(inbox *plan.Changes) { inbox.Progress = append(inbox.Progress, progress) })
		}
	}
}

func (x *executor) eventOf(e effect.Hooks, result hooks.Result, scrubber *fleet.Scrubber) fleet.Event {
	name := result.Hook.Command[0]
	if result.Hook.Name != "" {
		name = strconv.Quote(result.Hook.Name)
	}
	event := fleet.Event{
		Time: time.Now(), Level: fleet.Info, Type: "hook", Instance: e.Subject.ID, Output: scrubber.Scrub(result.Output),
		Message: fmt.Sprintf("%s hook %s for %s (%s)", e.Action, name, cmp.Or(e.Subject.Member, e.Subject.ID, "a new instance"), e.Reason),
	}
	switch {
	case errors.Is(result.Err, errWithdrawn):
		event.Message += " is stopped: " + errWithdrawn.Error()
	case result.Err != nil:
		event.Level, event.Type = fleet.Warning, "hook-failed"
		event.Message += " failed: " + result.Err.Error()
	}
	event.Message = scrubber.Scrub(event.Message)
	return event
}

// lineEnds include the return with which a progress meter redraws itself.
const lineEnds = "\r\n"

func lastLine(output string) string {
	output = strings.TrimSpace(output)
	return fmt.Sprintf("%.200s", output[strings.LastIndexAny(output, lineEnds)+1:])
}
