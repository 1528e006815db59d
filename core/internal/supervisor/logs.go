package supervisor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remuda/remuda/core/internal/cause"
	"github.com/remuda/remuda/core/internal/describe"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/inventory"
	"github.com/remuda/remuda/core/internal/plan/effect"
	"github.com/remuda/remuda/sdk/instance"
)

const (
	// consolePatience is the longest that saving a console may hold a destroy up.
	consolePatience = 10 * time.Second
	// consoleLines is how much of a console is saved.
	consoleLines = 50
)

// Holder returns the provider that has lately shown an instance as a group's, or nothing.
func (m *Manager) Holder(group *fleet.Group, id string) (provider string) {
	for _, name := range group.Providers() {
		if v := m.inventories[name]; v != nil && v.Has(group.Tag(), id) {
			return name
		}
	}
	return ""
}

// Logs returns the end of what an instance has printed, without the group's secrets.
func (m *Manager) Logs(ctx context.Context, group *fleet.Group, provider, id string) (string, error) {
	source, scrubber := m.inventories[provider].Source, newSecrets(m.Sources, group).Scrubber
	if !instance.AbilitiesOf(source.Provider).Logs {
		return "", describe.Refusal(fleet.ErrConflict, group, cause.Cause{Code: cause.CannotReadLogs, Provider: provider})
	}
	text, err := readLogs(ctx, source, id, scrubber)
	if err != nil {
		return "", fleet.Refuse(fleet.ErrUnavailable, "instance.%s could not read the logs of %s: %s", provider, id, scrubber.Scrub(err.Error()))
	}
	return text, nil
}

func readLogs(ctx context.Context, source inventory.Source, id string, scrubber *fleet.Scrubber) (string, error) {
	output, err := source.Provider.(instance.LogReader).Logs(ctx, id)
	return strings.ToValidUTF8(scrubber.ScrubExcerpt(string(output)), "\uFFFD"), err
}

// saveConsole records a console if it has anything, or why it could not be read.
func (x *executor) saveConsole(e effect.SaveConsole, group *fleet.Group, scrubber *fleet.Scrubber) try {
	c := x.caller(e.Call)
	return func(ctx context.Context, _ *effect.Result) error {
		ctx, cancel := context.WithTimeout(ctx, consolePatience)
		defer cancel()
		return c.send(ctx, func() error {
			text, err := readLogs(ctx, x.manager.inventories[e.Provider].Source, e.Subject.ID, scrubber)
			event := fleet.Event{
				Time: time.Now(), Level: fleet.Warning, Type: "console", Instance: e.Subject.ID, Output: fleet.LastLines(text, consoleLines),
				Message: describe.Cause(group, cause.Cause{Code: cause.Console, ID: e.Subject.ID, Member: e.Subject.Member}),
			}
			if err != nil {
				event.Message += fmt.Sprintf(", could not be read: %s", scrubber.Scrub(err.Error()))
			}
			if err != nil || event.Output != "" {
				x.record(event)
			}
			return err
		})
	}
}
