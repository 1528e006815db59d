package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/fleet"
)

// planFlags are shared by plan and apply.
type planFlags struct {
	variables         config.Options
	prune, resetScale bool
	targets           []string
}

func (f *planFlags) add(cmd *cobra.Command) {
	addVariableFlags(cmd, &f.variables)
	cmd.Flags().BoolVar(&f.prune, "prune", false, "destroy the groups that PATH leaves out")
	cmd.Flags().StringArrayVar(&f.targets, "target", nil, "take only this `GROUP` and those that it depends on; may repeat")
	cmd.Flags().BoolVar(&f.resetScale, "reset-scale", false, "drop sizes that were set with the scale command")
}

// given reports whether any of them was.
func (f *planFlags) given() bool {
	return f.prune || f.resetScale || len(f.targets)+len(f.variables.Vars)+len(f.variables.VarFiles) > 0
}

func (a *app) planCommand() *cobra.Command {
	var flags planFlags
	var detailedExitCode bool
	var out string
	cmd := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Show what apply would change, and why",
		Long: `Show how the files differ from the ledger, and which instances would be created, replaced
or destroyed, and why. Nothing changes.

The plan says what becomes of the data of a member that leaves. It suggests a moved block
for a new group that is like one which PATH leaves out.

Plan and apply read the files here and need no plugin. They warn if the files' providers
differ from those that the core started with.`,
		Example: `  remuda plan
  remuda plan --out release.plan --format markdown > comment.md   # for a pull request
  remuda apply release.plan`,
		Args:              argsAsInUse,
		ValidArgsFunction: completeFiles,
	}
	flags.add(cmd)
	cmd.Flags().BoolVar(&detailedExitCode, "detailed-exitcode", false, "exit 2 when there are changes")
	cmd.Flags().StringVar(&out, "out", "", "save the plan, secrets included, as a `file` for apply")
	format := a.addFormatFlag(cmd, "text", "markdown")
	cmd.RunE = a.withCore(func(ctx context.Context, core *api.Client, paths []string) error {
		plan, err := a.makePlan(ctx, core, paths, flags)
		if err == nil && cmd.Flags().Changed("out") {
			err = savePlan(out, plan)
		}
		if err != nil {
			return err
		}
		if format.word == "markdown" {
			_, _ = io.WriteString(a.stdout, markdownOf(lo.FromPtr(plan.review).Cluster, plan.preview)) // Main reports a failed write
		} else if err := a.report(plan.preview, func(p *display.Printer) { drawPreview(p, plan.preview) }); err != nil {
			return err
		}
		if out != "" {
			a.stderr.Line("Saved as %s, which holds any secrets. Apply it with `remuda apply %s`.", out, out)
		}
		if detailedExitCode && plan.preview.Changed {
			return exitChanges
		}
		return nil
	})
	return cmd
}

func (a *app) applyCommand() *cobra.Command {
	var flags planFlags
	var waiting waitFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Show the plan, ask, and commit all the groups in PATH or none",
		Long: `Show the plan for the groups in PATH, ask, and commit all of them or none. It fails if
the ledger has moved since the plan. Groups that PATH leaves out stay, unless --prune.

PATH may be a plan that "remuda plan --out" saved. That has been reviewed, so apply does not
ask. It does what the plan showed, or refuses if a group that it changes has changed since.

With --wait, the exit codes are those of remuda wait, and a reverted change gives 1. A group
only gets a warning if it was already blocked and this apply does not change it, or was
already paused, or behind a paused group, and this apply gives its instances no work.`,
		Example: `  remuda apply --wait
  remuda apply fleet.hcl --var version=2 --yes --timeout 10m   # in a script`,
		Args:              argsAsInUse,
		ValidArgsFunction: completeFiles,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, paths []string) error {
			plan, err := a.makePlan(ctx, core, paths, flags)
			if err != nil {
				return err
			}
			if !a.json || !yes {
				drawPreview(a.human(), plan.preview)
			}
			if plan.preview.Changed && !yes && plan.proposal.Review == nil {
				if err := a.confirm(ctx, "Apply this plan?"); err != nil {
					return err
				}
			}
			return a.commit(ctx, core, plan, waiting)
		}),
	}
	flags.add(cmd)
	waiting.add(cmd)
	a.addChangeFlags(cmd, &yes)
	return cmd
}

// plan is a proposal, and what the leader says of it.
type plan struct {
	proposal fleet.Proposal
	preview  fleet.Preview
	review   *fleet.Review
	// locate points an error at the lines that caused it.
	locate func(error) error
}

// newPlan takes the review out of the preview, which is printed: its digests cover secrets.
func newPlan(proposal fleet.Proposal, preview fleet.Preview, locate func(error) error) plan {
	p := plan{proposal: proposal, preview: preview, review: preview.Review, locate: locate}
	p.preview.Review = nil
	return p
}

func (a *app) makePlan(ctx context.Context, core *api.Client, paths []string, flags planFlags) (plan, error) {
	switch saved, err := readSavedPlan(paths); {
	case err != nil:
		return plan{}, err
	case saved != nil && flags.given():
		return plan{}, fmt.Errorf("%s is a saved plan, whose variables and options are fixed; leave them out, or make a new plan", paths[0])
	case saved != nil:
		return replan(ctx, core, saved)
	}
	files, err := config.Load(orHere(paths), flags.variables)
	if err != nil {
		return plan{}, err
	}
	wiring, err := core.Wiring(ctx)
	if err != nil {
		return plan{}, err
	}
	if differing := differingWiring(files.Fingerprints(), wiring); len(differing) > 0 {
		a.warn("the wiring differs from the core's: %s\nApply changes only groups. Restart the core to change its wiring.", strings.Join(differing, ", "))
	}
	schemas, err := core.Schemas(ctx)
	if err != nil {
		return plan{}, err
	}
	groups, err := files.Groups(schemas)
	if err != nil {
		return plan{}, err
	}
	proposal, err := files.Propose(groups)
	if err != nil {
		return plan{}, err
	}
	proposal.Prune, proposal.ResetScale = flags.prune, flags.resetScale
	if proposal.Groups, err = a.targeted(files, groups, flags); err != nil {
		return plan{}, err
	}
	proposal.Untargeted = lo.Without(namesOf(groups), namesOf(proposal.Groups)...)
	preview, err := core.Preview(ctx, proposal)
	if err != nil {
		return plan{}, files.Locate(err)
	}
	proposal.Basis = preview.Basis
	return newPlan(proposal, preview, files.Locate), nil
}

// differingWiring names the blocks that differ. Files that hold only groups differ in nothing.
func differingWiring(ours, cores map[string]string) []string {
	if len(ours) == 0 {
		return nil
	}
	all := maps.Clone(ours)
	maps.Copy(all, cores)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(block string) bool { return ours[block] == cores[block] })
}

type applyResult struct {
	Plan     fleet.Preview   `json:"plan"`
	Receipts []fleet.Receipt `json:"receipts"`
	Wait     *waitResult     `json:"wait,omitempty"`
}

func (a *app) commit(ctx context.Context, core *api.Client, plan plan, waiting waitFlags) error {
	stuck, err := stuckBefore(ctx, core, plan.preview, waiting)
	if err != nil {
		return err
	}
	receipts, err := core.Apply(ctx, plan.proposal)
	if err != nil {
		return plan.locate(err)
	}
	result := applyResult{Plan: plan.preview, Receipts: receipts}
	switch {
	case plan.preview.Changed && waiting.wait:
		a.human().Line("%s", display.Green.Of("Applied."))
	case plan.preview.Changed:
		a.human().Line("%s Follow it with `remuda wait`.", display.Green.Of("Applied."))
	}
	if goals := a.excuse(applyGoals(plan.proposal, receipts), stuck); waiting.wait && len(goals) > 0 {
		result.Wait, err = a.await(ctx, await.Wait{Goals: goals}, waiting.timeout)
	}
	return cmp.Or(a.printJSON(result), err)
}

// applyGoals expects the proposed groups to settle, and any others, which were pruned, to go.
func applyGoals(proposal fleet.Proposal, receipts []fleet.Receipt) []await.Goal {
	ends := map[string]await.End{}
	for _, group := range proposal.Groups {
		ends[group.Name] = await.EndSteady
	}
	goals := make([]await.Goal, len(receipts))
	for i, receipt := range receipts {
		goals[i] = await.Goal{Receipt: receipt, End: cmp.Or(ends[receipt.Group], await.EndGone)}
	}
	return goals
}
