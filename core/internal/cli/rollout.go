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
	cmd := parent("rollout", "Follow, promote, undo or restart a group's rollout", a.rolloutStatusCommand(), a.rolloutHistoryCommand())
	cmd.AddCommand(a.orderCommands(
		order{verb: fleet.VerbPromote, end: await.EndSteady, short: "Let a rollout go on past its canary, a bake or a gate without data"},
		order{verb: fleet.VerbUndo, asks: true, end: await.EndSteady, short: "Roll back to an earlier revision",
			flags: func(cmd *cobra.Command, command *fleet.Command) {
				cmd.Flags().IntVar(&command.Revision, "to-revision", 0, "the revision to go back to (default the one before)")
			}},
		order{verb: fleet.VerbRestart, asks: true, end: await.EndSteady, short: "Replace every instance, within the update limits"},
		order{verb: fleet.VerbPrune, asks: true, end: await.EndSteady, short: "Drop a group's old revisions, and their secrets with them",
			flags: func(cmd *cobra.Command, command *fleet.Command) {
				cmd.Flags().IntVar(&command.Keep, "keep", 0, "how many of the latest to keep, beside the current one")
			}},
	)...)
	return cmd
}

func (a *app) rolloutStatusCommand() *cobra.Command {
	var waiting waitFlags
	var watch bool
	cmd := &cobra.Command{
		Use:               "status GROUP",
		Short:             "Follow a rollout to its end, with the exit codes of remuda wait",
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
		Short:             "List the revisions that a group can go back to",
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
