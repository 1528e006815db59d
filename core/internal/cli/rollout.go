package cli

import (
	"context"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

func (a *app) rolloutCommand() *cobra.Command {
	orders := a.orderCommands(
		order{verb: fleet.VerbPromote, end: await.EndSteady, short: "Let a rollout go on past its canary, a bake, a gate without data, or a wait for other groups",
			example: "  remuda rollout promote web --wait"},
		order{verb: fleet.VerbUndo, asks: true, end: await.EndSteady, short: "Show the difference, and roll back to an earlier revision",
			more: "Change your file to match, or the next apply rolls forward again.",
			example: `  remuda rollout undo web --wait
  remuda rollout undo web --to-revision 3`,
			flags: func(cmd *cobra.Command, command *fleet.Command) {
				cmd.Flags().IntVar(&command.Revision, "to-revision", 0, "the `number` of the revision to go back to (default the last that was proven healthy)")
			}},
		order{verb: fleet.VerbRestart, asks: true, end: await.EndSteady, short: "Replace every instance, within the update limits",
			example: "  remuda rollout restart web --wait"},
		order{verb: fleet.VerbPrune, asks: true, end: await.EndSteady, short: "Drop a group's old revisions, and their secrets with them",
			example: "  remuda rollout prune web --keep 2",
			flags: func(cmd *cobra.Command, command *fleet.Command) {
				cmd.Flags().IntVar(&command.Keep, "keep", 0, "keep the latest `N`, beside the current one")
			}},
	)
	return parent("rollout", "Follow, promote, undo or restart a group's rollout",
		append([]*cobra.Command{a.rolloutStatusCommand(), a.rolloutHistoryCommand()}, orders...)...)
}

func (a *app) rolloutStatusCommand() *cobra.Command {
	var waiting waitFlags
	var watch bool
	cmd := &cobra.Command{
		Use:   "status GROUP",
		Short: "Follow a rollout to its end, with the exit codes of remuda wait",
		Example: `  remuda rollout status web
  remuda rollout status web --watch=false   # without waiting`,
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			if watch {
				return a.awaitLatest(ctx, args[0], waiting.timeout)
			}
			group, _, err := core.Group(ctx, args[0], api.Read{Limit: lo.Ternary(a.json, 0, 1)}) // only JSON shows instances
			if err != nil {
				return err
			}
			return a.report(group, func(p *display.Printer) { drawSummary(p, group, time.Now()) })
		}),
	}
	waiting.addTimeout(cmd)
	cmd.Flags().BoolVarP(&watch, "watch", "w", true, "with --watch=false, say where the rollout stands and return")
	return cmd
}

func (a *app) rolloutHistoryCommand() *cobra.Command {
	var revision int
	cmd := &cobra.Command{
		Use:               "history GROUP",
		Short:             "List the revisions that a group can go back to, and who made them",
		Example:           "  remuda rollout history web\n  remuda rollout history web --revision 3",
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
	}
	cmd.Flags().IntVar(&revision, "revision", 0, "show what the revision with this `number` changed")
	cmd.RunE = a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
		if cmd.Flags().Changed("revision") {
			diff, err := core.RevisionDiff(ctx, args[0], revision)
			if err != nil {
				return err
			}
			return a.report(diff, func(p *display.Printer) { drawRevision(p, diff) })
		}
		history, err := core.History(ctx, args[0])
		if err != nil {
			return err
		}
		return a.report(history, func(p *display.Printer) { drawHistory(p, history) })
	})
	return cmd
}

func drawHistory(p *display.Printer, history []fleet.RevisionSummary) {
	table := display.NewTable("REVISION", "STATE", "CREATED", "ACTOR", "INSTANCES", "CAUSE", "MESSAGE", "FAILURE")
	for _, revision := range history {
		var state display.Text
		switch {
		case revision.Current && revision.RestoredBy != "":
			state = display.Green.Of("current, restored by " + revision.RestoredBy)
		case revision.Current:
			state = display.Green.Of("current")
		case revision.Failure != "":
			state = display.Red.Of("failed")
		}
		subject, _, _ := strings.Cut(revision.Message, "\n")
		table.Row(revision.Number, state, localTime(revision.CreatedAt), revision.Actor, revision.Instances, revision.Cause, fleet.Clip(subject, 60), revision.Failure)
	}
	p.Table(table)
}

func drawRevision(p *display.Printer, diff fleet.RevisionDiff) {
	switch {
	case diff.From == 0:
		p.Line("Revision %s, the oldest that is kept:", diff.Number)
	case len(diff.Diff) == 0:
		p.Line("Revision %s has the templates of revision %s.", diff.Number, diff.From)
	default:
		p.Line("Revision %s, compared with %s:", diff.Number, diff.From)
	}
	drawDiff(p, diff.Diff)
}
