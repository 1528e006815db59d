package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

func (a *app) eventsCommand() *cobra.Command {
	var follow bool
	var from *since
	cmd := &cobra.Command{
		Use:   "events [GROUP]",
		Short: "Show what was done, and why",
		Long: `Show what was done, and why. Events include the output of hooks, and the consoles of new
instances that failed.`,
		Example: `  remuda events web --since 1h
  remuda events --follow`,
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			group := optional(args)
			events, err := core.Events(ctx, group)
			if err == nil && group != "" && len(events) == 0 {
				err = core.CheckGroup(ctx, group) // a misspelt name must not look like a quiet group
			}
			if err != nil {
				return err
			}
			events = slices.DeleteFunc(events, func(event fleet.Event) bool { return event.Time.Before(from.Time) })
			log := newEventLog(events)
			if follow {
				return a.followEvents(ctx, group, from.Time, log)
			}
			return a.report(events, func(p *display.Printer) {
				for _, event := range events {
					log.draw(p, event)
				}
				if len(events) == 0 {
					p.Line(lo.Ternary(from.IsZero(), "No events yet.", "No events since then."))
				}
			})
		}),
	}
	from = addSinceFlag(cmd)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing new events; with --json, one object a line")
	return cmd
}

func (a *app) followEvents(ctx context.Context, group string, from time.Time, log *eventLog) error {
	var last string
	return a.stayConnected(ctx, func(core *api.Client) error {
		return core.FollowEvents(ctx, group, last, func(event fleet.Event) error {
			if last = event.ID; event.Time.Before(from) {
				return nil
			}
			if a.json {
				return json.NewEncoder(a.stdout).Encode(event)
			}
			log.draw(a.stdout, event)
			return a.stdout.Err()
		})
	}, func(lost error) { a.warn("reconnecting: %v", lost) })
}

// eventLog aligns events that arrive one at a time: its columns widen and never narrow.
type eventLog struct{ groupWidth, typeWidth int }

func newEventLog(known []fleet.Event) *eventLog {
	log := &eventLog{groupWidth: 1}
	for _, event := range known {
		log.fit(event)
	}
	return log
}

func (l *eventLog) fit(event fleet.Event) {
	l.groupWidth, l.typeWidth = max(l.groupWidth, len(event.Group)), max(l.typeWidth, len(event.Type))
}

func (l *eventLog) draw(p *display.Printer, event fleet.Event) {
	l.fit(event)
	style, group := display.Cyan, event.Group
	if event.Level == fleet.Warning {
		style = display.Yellow
	}
	if group == "" {
		group = "-"
	}
	p.Line("%s  %s  %s  %s", display.Faint.Of(localTime(event.Time)), fmt.Sprintf("%-*s", l.groupWidth, group),
		style.Of(fmt.Sprintf("%-*s", l.typeWidth, event.Type)), event.Message)
	p.Paragraph(display.Faint.Of("    output: "), event.Output)
}
