package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/await"
	"github.com/remuda/remuda/core/internal/cli/display"
)

const defaultTimeout = 30 * time.Minute

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
}

// addTimeout is for commands that always wait.
func (w *waitFlags) addTimeout(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&w.timeout, "timeout", defaultTimeout, "how long to wait; 0 is for ever")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if w.timeout < 0 {
			return usageError(cmd, errors.New("--timeout is negative"))
		}
		if cmd.Flags().Changed("timeout") && !cmd.Flags().Changed("wait") {
			w.wait = true
		}
		return nil
	}
}

// add is for commands that change something and may wait for it.
func (w *waitFlags) add(cmd *cobra.Command) {
	w.addTimeout(cmd)
	cmd.Flags().BoolVar(&w.wait, "wait", false, "show progress until the change has come about (--timeout implies it)")
}

func (a *app) waitCommand() *cobra.Command {
	var flags waitFlags
	cmd := &cobra.Command{
		Use:   "wait [GROUP]",
		Short: "Wait until a group, or every group, is steady",
		Long: `Wait until a group, or every group, is freshly observed steady at its latest change.
A core that restarts, or a new leader, does not end the wait. A paused group keeps it waiting.
A timeout or Ctrl-C ends the waiting, not the change.

Exit codes: 0 steady, or gone after a destroy; 1 reverted, superseded, blocked or
timed out; 3 at a canary that awaits promotion.

If a change was reverted before the wait began, the latest change is the revert itself: this
warns of it and exits 0. A script that must notice a revert should use remuda apply --wait.`,
		Example: `  remuda wait
  remuda wait web --timeout 10m`,
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.awaitLatest(cmd.Context(), optional(args), flags.timeout)
		},
	}
	flags.addTimeout(cmd)
	return cmd
}

func (a *app) awaitLatest(ctx context.Context, group string, timeout time.Duration) error {
	result, err := a.await(ctx, await.Wait{Group: group}, timeout)
	// The latest change is then the revert itself, which has come about. Scripts rely on its exit code.
	for _, progress := range result.With(await.Steady) {
		if status := progress.Status; status.Failure != nil {
			a.warn("%s: %s", status.Name, status.Failure.Message)
		}
	}
	return cmp.Or(a.printJSON(result), a.advise(err))
}

// waitResult is what --json says of a wait.
type waitResult struct {
	// Outcome is that of the group which decided the wait, or "timeout", "interrupted", "error" or, for a reboot,
	// "replaced" or "refused".
	Outcome await.Outcome `json:"outcome"`
	await.Report
}

// await shows progress, and returns an error unless every group reached its goal.
func (a *app) await(ctx context.Context, wait await.Wait, timeout time.Duration) (*waitResult, error) {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	began := time.Now()
	wait.Connect, wait.Show = a.connect, showProgress(a.human(), began)
	report, err := wait.Run(ctx)

	failed, canaries := report.With(await.Reverted, await.Superseded, await.Blocked), report.With(await.AwaitingPromotion)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &waitResult{"timeout", report}, fmt.Errorf("timed out after %s\n%s", timeout, describeWaiting(report))
	case errors.Is(err, context.Canceled):
		return &waitResult{"interrupted", report}, errors.New("stopped waiting; the core carries on, and `remuda wait` follows it again")
	case err != nil:
		return &waitResult{"error", report}, err
	case len(failed) > 0:
		return &waitResult{failed[0].Outcome, report}, failures(failed)
	case len(canaries) > 0:
		for _, canary := range lo.Uniq(lo.Map(canaries, func(p await.Progress, _ int) string { return p.Canary() })) {
			a.human().Line("The canary of %s awaits `remuda rollout promote %s`.", display.Bold.Of(canary), canary)
		}
		return &waitResult{await.AwaitingPromotion, report}, exitAwaitingPromotion
	}
	a.human().Line("%s %s", display.Green.Of(describeSuccess(report)), display.Faint.Of("("+elapsed(began)+")"))
	if len(report.Groups) > 0 && len(report.With(await.Steady)) == 0 {
		return &waitResult{await.Gone, report}, nil
	}
	return &waitResult{await.Steady, report}, nil
}

func failures(failed []await.Progress) error {
	var errs []error
	for _, progress := range failed {
		if progress.Outcome == await.Blocked {
			errs = append(errs, fmt.Errorf("%s is blocked: %s", progress.Group, progress.Detail))
		} else {
			errs = append(errs, fmt.Errorf("the change to %s was %s: %s", progress.Group, progress.Outcome, progress.Detail))
		}
	}
	return errors.Join(errs...)
}

func describeWaiting(report await.Report) string {
	var lines []string
	for _, progress := range report.With(await.Waiting) {
		lines = append(lines, describeProgress(progress, time.Now()))
	}
	if report.Trouble != "" || len(lines) == 0 {
		lines = append(lines, cmp.Or(report.Trouble, "the leader did not answer"))
	}
	return strings.Join(lines, "\n")
}

func describeSuccess(report await.Report) string {
	steady, gone := len(report.With(await.Steady)), len(report.With(await.Gone))
	short := slices.IndexFunc(report.Groups, func(p await.Progress) bool { return p.Status != nil && p.Status.AwaitingStandby })
	switch {
	case len(report.Groups) == 0:
		return "There are no groups to wait for."
	case short >= 0:
		return fmt.Sprintf("Nothing is left to wait for. In %s, %s.", report.Groups[short].Group, report.Groups[short].Detail)
	case len(report.Groups) == 1:
		return fmt.Sprintf("%s is %s.", report.Groups[0].Group, report.Groups[0].Outcome)
	case steady > 0 && gone > 0:
		return fmt.Sprintf("%s steady, %d gone.", display.Count(steady, "group"), gone)
	case len(report.Groups) == 2:
		return fmt.Sprintf("Both groups are %s.", report.Groups[0].Outcome)
	default:
		return fmt.Sprintf("All %d groups are %s.", len(report.Groups), report.Groups[0].Outcome)
	}
}
