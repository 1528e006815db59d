package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/hooks"
	"github.com/remuda/remuda/core/internal/plan/effect"
)

// runHooks makes one try at the hooks of one point, and records what each printed.
func (x *executor) runHooks(ctx context.Context, e effect.Hooks, peers func() []fleet.InstanceStatus, scrubber *fleet.Scrubber) error {
	of := e.Subject
	var results []hooks.Result
	err := x.admitted(ctx, func() (err error) {
		subject := hooks.Subject{Group: x.name, Member: of.Member, InstanceID: of.ID, Address: of.Address, Port: of.Port, Reason: e.Reason}
		for _, peer := range peers() {
			if peer.Member != "" && peer.Member != of.Member {
				subject.Peers = append(subject.Peers, hooks.Peer{Member: peer.Member, ID: peer.ID, Address: peer.Address, Port: peer.Port, Health: peer.Health})
			}
		}
		results, err = hooks.Run(ctx, x.manager.Commands, e.Hooks, fleet.HookPoint(e.Action), subject)
		return err
	}, x.hookSlots)
	for _, result := range results {
		event := fleet.Event{
			Time: time.Now(), Level: fleet.Info, Type: "hook", Group: x.name, Instance: of.ID, Output: scrubber.Scrub(result.Output),
			Message: fmt.Sprintf("%s hook %s for %s (%s)", e.Action, result.Command, cmp.Or(of.Member, of.ID, "a new instance"), e.Reason),
		}
		if result.Err != nil {
			event.Level, event.Type = fleet.Warning, "hook-failed"
			event.Message += " failed: " + result.Err.Error()
		}
		event.Message = scrubber.Scrub(event.Message)
		x.manager.Reporter.Record(event)
	}
	if err != nil && len(results) > 0 && results[len(results)-1].Err != nil {
		err = explain(results[len(results)-1], scrubber)
	}
	return err
}

// explain adds a failed hook's last line to its error, since that is all that a waiting client sees.
func explain(result hooks.Result, scrubber *fleet.Scrubber) error {
	output := strings.TrimSpace(scrubber.Scrub(result.Output))
	if last := output[strings.LastIndexByte(output, '\n')+1:]; last != "" {
		return fmt.Errorf("%w: %.200s", result.Err, last)
	}
	return result.Err
}
