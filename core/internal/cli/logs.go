package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
	"github.com/remuda/remuda/core/internal/pause"
)

// logsInterval is how often logs are read while they are followed. Clouds offer no stream of a console.
const logsInterval = time.Second

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	var tail int
	cmd := &cobra.Command{
		Use:   "logs GROUP ID",
		Short: "Show the end of an instance's console or output",
		Example: `  remuda logs web p-1f3a --tail 50
  remuda logs db db-0 --follow   # a member's name serves as its ID`,
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
	}
	cmd.RunE = a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
		if tail < 0 {
			return usageError(cmd, fmt.Errorf("--tail must be 0 or more, not %d", tail))
		}
		logs, err := core.Logs(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		all := logs.Output
		if follow {
			all = wholeLines(logs)
		}
		if logs.Output = all; cmd.Flags().Changed("tail") {
			logs.Output = fleet.LastLines(all, tail)
		}
		if follow {
			return a.followLogs(ctx, args[0], logs, all)
		}
		if all == "" && !a.json {
			a.stderr.Line("The provider has no output of %s.", logs.ID)
		}
		return a.report(logs, func(p *display.Printer) { drawLogs(p, logs.Output) })
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing new lines; with --json, one object a line")
	cmd.Flags().IntVar(&tail, "tail", 0, "show only the last `N` lines (default all that the provider keeps, up to 256 KiB)")
	return cmd
}

// followLogs shows the first lines, and then those that come after seen, until the instance is gone.
func (a *app) followLogs(ctx context.Context, group string, first fleet.Logs, seen string) error {
	show := func(output string) error {
		if a.json && output != "" {
			return json.NewEncoder(a.stdout).Encode(fleet.Logs{ID: first.ID, Output: output})
		}
		drawLogs(a.stdout, output)
		return a.stdout.Err()
	}
	if err := show(first.Output); err != nil {
		return err
	}
	warn := func(lost error) { a.warn("trying again: %v", lost) }
	return a.stayConnected(ctx, func(core *api.Client) error {
		for failing := false; pause.For(ctx, logsInterval); {
			logs, err := core.Logs(ctx, group, first.ID)
			switch latest := wholeLines(logs); {
			case errors.Is(err, fleet.ErrNotFound):
				logs.Gone = true
			case errors.Is(err, fleet.ErrUnavailable) && !errors.Is(err, api.ErrUnreachable):
				if !failing {
					warn(err)
				}
			case err != nil:
				return err
			case !strings.HasPrefix(seen, latest): // a cloud may give an older copy than it did before
				if err := show(linesAfter(seen, latest)); err != nil {
					return err
				}
				seen = latest
			}
			if failing = err != nil; logs.Gone {
				a.stderr.Line("%s is gone.", first.ID)
				break
			}
		}
		return nil
	}, warn)
}

// wholeLines leaves out a last line that may yet grow.
func wholeLines(logs fleet.Logs) string {
	if logs.Gone {
		return logs.Output
	}
	return logs.Output[:strings.LastIndexByte(logs.Output, '\n')+1]
}

// linesAfter returns what a later end of a log adds to an earlier one, by where they overlap most.
// The first line of either may have been cut.
func linesAfter(earlier, later string) string {
	if added, grown := strings.CutPrefix(later, earlier); grown {
		return added
	}
	old, lines := slices.Collect(strings.Lines(earlier)), slices.Collect(strings.Lines(later))
	for n := min(len(old), len(lines)); n > 0; n-- {
		if overlap := old[len(old)-n:]; strings.HasSuffix(overlap[0], lines[0]) && slices.Equal(overlap[1:], lines[1:n]) {
			return strings.Join(lines[n:], "")
		}
	}
	return later
}

func drawLogs(p *display.Printer, output string) {
	for line := range strings.Lines(output) {
		p.Line("%s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
}
