package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/fleet"
)

// instanceID turns a member's name into the ID of its present instance. Anything else is for the core to judge.
func instanceID(ctx context.Context, core *api.Client, group, name string) string {
	status, _, _ := core.Group(ctx, group, api.Read{FromLeader: true, Limit: 1})
	if status.Kind == fleet.Quorum {
		status, _, _ = core.Group(ctx, group, api.Read{FromLeader: true})
	}
	holder, _ := lo.Find(status.Instances, func(i fleet.InstanceStatus) bool { return i.Member == name })
	return lo.CoalesceOrEmpty(holder.ID, name)
}

// awaitReboot is await for a reboot. Its group also ends up steady if the instance never comes back, or never goes down.
func (a *app) awaitReboot(id string) func(context.Context, await.Wait, time.Duration) (*waitResult, error) {
	return func(ctx context.Context, wait await.Wait, timeout time.Duration) (*waitResult, error) {
		result, err := a.await(ctx, wait, timeout)
		if err == nil {
			result.Outcome, err = a.judgeReboot(ctx, wait.Goals[0].Receipt.Group, id)
		}
		return result, err
	}
}

func (a *app) judgeReboot(ctx context.Context, group, id string) (await.Outcome, error) {
	core, err := a.connect() // the core may have restarted during the wait
	if err != nil {
		return "error", err
	}
	defer core.Close()
	status, _, err := core.Group(ctx, group, api.Read{FromLeader: true, ID: id})
	if err != nil {
		return "error", fmt.Errorf("looking for %s after its reboot: %w", id, err)
	}
	if !slices.ContainsFunc(status.Instances, func(i fleet.InstanceStatus) bool { return i.ID == id }) {
		return "replaced", fmt.Errorf("%s was replaced, and did not return from its reboot; `remuda events %s` says why", id, group)
	}
	events, err := core.Events(ctx, group)
	if err != nil {
		return "error", fmt.Errorf("reading how the reboot of %s went: %w", id, err)
	}
	last, _, _ := lo.FindLastIndexOf(events, func(e fleet.Event) bool {
		return strings.HasPrefix(e.Type, "reboot") && strings.Contains(e.Message, id)
	})
	if last.Type == "reboot-failed" {
		return "refused", errors.New(last.Message)
	}
	return await.Steady, nil
}
