package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

// order describes a command that changes one group.
type order struct {
	verb fleet.Verb
	// name is the command's, unless that is the verb.
	name string
	// operand is the argument after GROUP, if any: N, ID or INTENT.
	operand string
	// more follows short in the command's own help.
	short, more, example string
	asks                 bool
	// end is what --wait waits for. An order with none takes effect at once and has no --wait.
	end   await.End
	flags func(*cobra.Command, *fleet.Command)
}

func (a *app) groupCommands() []*cobra.Command {
	return a.orderCommands(
		order{verb: fleet.VerbScale, operand: "N", end: await.EndSteady, short: "Set a scaler's size, until the size in its file changes",
			more:    `An autoscaled group refuses it. "remuda apply --reset-scale" goes back to the size in the file.`,
			example: "  remuda scale web 5 --wait"},
		order{verb: fleet.VerbReplace, operand: "ID", asks: true, end: await.EndSteady, short: "Replace one instance",
			more: "It waits until the group can spare the instance, unless you give --force.",
			example: `  remuda replace web p-1f3a --wait
  remuda replace db db-0   # a member's name serves as its ID`,
			flags: func(cmd *cobra.Command, command *fleet.Command) {
				cmd.Flags().BoolVar(&command.Force, "force", false, "even if that costs a quorum its majority, or a scaler its availability")
			}},
		order{verb: fleet.VerbReboot, operand: "ID", end: await.EndSteady, short: "Drain an instance, reboot it and put it back in service",
			more: `It waits until the group can spare the instance. One that does not come back healthy is
replaced. --wait then exits 1, as it does if the provider refuses the reboot.`,
			example: `  remuda reboot web p-1f3a --wait
  remuda reboot db db-0   # a member's name serves as its ID`},
		order{verb: fleet.VerbAdopt, operand: "ID", asks: true, end: await.EndSteady, short: "Take an existing instance into a group",
			example: `  remuda adopt web i-0a1b2c3d
  remuda adopt db i-0e4f5a6b --member db-0`,
			flags: func(cmd *cobra.Command, command *fleet.Command) {
				cmd.Flags().StringVar(&command.Member, "member", "", "the `name` of the quorum member that it becomes")
			}},
		order{verb: fleet.VerbProtect, operand: "ID", short: "Keep an instance from being removed",
			example: `  remuda protect web p-1f3a
  remuda protect db db-0   # a member's name serves as its ID`},
		order{verb: fleet.VerbUnprotect, operand: "ID", end: await.EndSteady, short: "Let a protected instance be removed again",
			example: `  remuda unprotect web p-1f3a
  remuda unprotect db db-0   # a member's name serves as its ID`},
		order{verb: fleet.VerbPause, short: "Stop changing a group; its status stays live",
			example: `  remuda pause web --message "looking into the outage"`},
		order{verb: fleet.VerbResume, end: await.EndSteady, short: "Let a paused group change again",
			example: "  remuda resume web --wait"},
		order{verb: fleet.VerbAbandon, operand: "INTENT", asks: true, end: await.EndSteady, short: "Close a stuck intent, waiving the guarantees for it",
			more: `An intent is a launch or removal that is under way. "remuda status GROUP" lists them. The first
four characters of an ID are enough, if no other starts with them.`,
			example: "  remuda abandon web 1319"},
		order{verb: fleet.VerbDestroy, asks: true, end: await.EndGone, short: "Remove a group and its instances",
			example: "  remuda destroy web --wait"},
		order{verb: fleet.VerbRelease, asks: true, end: await.EndGone, short: "Forget a group and leave its instances running",
			example: "  remuda release web"},
	)
}

func (a *app) standbyCommand() *cobra.Command {
	return parent("standby", "Take an instance out of service to look into it, or put it back", a.orderCommands(
		order{verb: fleet.VerbEnterStandby, name: "enter", operand: "ID", end: await.EndSteady, short: "Drain an instance, and leave it running",
			example: `  remuda standby enter web p-1f3a --wait
  remuda standby enter db db-0   # a member's name serves as its ID`},
		order{verb: fleet.VerbExitStandby, name: "exit", operand: "ID", end: await.EndSteady, short: "Put an instance on standby back in service",
			example: `  remuda standby exit web p-1f3a --wait
  remuda standby exit db db-0   # a member's name serves as its ID`},
	)...)
}

func (a *app) orderCommands(orders ...order) []*cobra.Command {
	commands := make([]*cobra.Command, len(orders))
	for i, order := range orders {
		commands[i] = a.orderCommand(order)
	}
	return commands
}

type orderResult struct {
	fleet.Receipt
	Wait *waitResult `json:"wait,omitempty"`
}

func (a *app) orderCommand(o order) *cobra.Command {
	command := fleet.Command{Verb: o.verb}
	var waiting waitFlags
	var yes bool
	cmd := &cobra.Command{
		Use:               strings.TrimSpace(cmp.Or(o.name, string(o.verb)) + " GROUP " + o.operand),
		Short:             o.short,
		Long:              strings.TrimSpace(o.short + ".\n\n" + o.more),
		Example:           o.example,
		ValidArgsFunction: a.completeFromCore,
		Args: cobra.MatchAll(argsAsInUse, func(_ *cobra.Command, args []string) error {
			return o.readOperand(args[len(args)-1], &command)
		}),
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			if o.asks && !yes {
				if err := a.confirmOrder(ctx, core, args[0], &command); err != nil {
					return err
				}
			}
			follow := a.await
			if o.verb == fleet.VerbReboot && waiting.wait {
				follow = a.awaitReboot(instanceID(ctx, core, args[0], command.Instance))
			}
			receipt, err := core.Command(ctx, args[0], command)
			if err != nil {
				return err
			}
			a.human().Paragraph(display.Green.Of("Committed: "), receipt.Message)
			if yes {
				drawConsequences(a.human(), receipt)
			}
			result := orderResult{Receipt: receipt}
			if waiting.wait {
				result.Wait, err = follow(ctx, await.Wait{Goals: []await.Goal{{Receipt: receipt, End: o.end}}}, waiting.timeout)
			}
			return cmp.Or(a.printJSON(result), err)
		}),
	}
	a.addChangeFlags(cmd, &yes)
	if o.end != await.EitherEnd {
		waiting.add(cmd)
	}
	if o.flags != nil {
		o.flags(cmd, &command)
	}
	if o.operand == "N" {
		cmd.SetFlagErrorFunc(explainNegativeSize)
	}
	return cmd
}

func (o order) readOperand(text string, command *fleet.Command) error {
	switch o.operand {
	case "ID":
		command.Instance = text
	case "INTENT":
		command.Intent = text
	case "N":
		size, err := strconv.Atoi(text)
		if err != nil || size < 0 || size > fleet.MaxSize {
			return badSize(text)
		}
		command.Size = &size
	}
	return nil
}

func badSize(text string) error {
	return fmt.Errorf("the size must be a whole number from 0 to %d, not %q", fleet.MaxSize, text)
}

// explainNegativeSize is for "scale web -1", which reaches us as an unknown flag.
func explainNegativeSize(cmd *cobra.Command, err error) error {
	if unknown, ok := err.(interface{ GetSpecifiedShortnames() string }); ok {
		if _, notNumber := strconv.ParseFloat(unknown.GetSpecifiedShortnames(), 64); notNumber == nil {
			return badSize("-" + unknown.GetSpecifiedShortnames())
		}
	}
	return usageError(cmd, err)
}

// confirmOrder has the leader check the command and say what it would do, then asks.
func (a *app) confirmOrder(ctx context.Context, core *api.Client, group string, command *fleet.Command) error {
	dryRun := *command
	dryRun.DryRun = true
	rehearsal, err := core.Command(ctx, group, dryRun)
	if err != nil {
		return err
	}
	a.stderr.Paragraph(display.Plain.Of("This will "), rehearsal.Message)
	drawConsequences(a.stderr, rehearsal)
	if len(rehearsal.Diff) > 0 {
		command.Change = rehearsal.Change // what is agreed to is this diff
	}
	return a.confirm(ctx, "Go ahead?")
}

func drawConsequences(p *display.Printer, receipt fleet.Receipt) {
	drawDiff(p, receipt.Diff)
	for _, warning := range receipt.Warnings {
		p.Paragraph(display.Yellow.Of("Warning: "), warning)
	}
}
