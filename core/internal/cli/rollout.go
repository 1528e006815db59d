package cli

import (
	"context"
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
	return &cobra.Command{
		Use:               "history GROUP",
		Short:             "List the revisions that a group can go back to",
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			history, err := core.History(ctx, args[0])
			if err != nil {
				return err
			}
			return a.report(history, func(p *display.Printer) { drawHistory(p, history) })
		}),
	}
}

func drawHistory(p *display.Printer, history []fleet.RevisionSummary) {
	table := display.NewTable("REVISION", "STATE", "CREATED", "INSTANCES", "CAUSE", "FAILURE")
	for _, revision := range history {
		var state display.Text
		if revision.Current {
			state = display.Green.Of("current")
		} else if revision.Failure != "" {
			state = display.Red.Of("failed")
		}
		table.Row(revision.Number, state, revision.CreatedAt.Local().Format(time.DateTime), revision.Instances, revision.Cause, revision.Failure)
	}
	p.Table(table)
}
