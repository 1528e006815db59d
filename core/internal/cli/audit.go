package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

// since is a flag that takes a time, or a duration before now.
type since struct{ time.Time }

func addSinceFlag(cmd *cobra.Command) *since {
	s := &since{}
	cmd.Flags().Var(s, "since", "leave out what is older than a duration, such as 24h, or than a date or RFC 3339 time")
	return s
}

func (*since) String() string { return "" }
func (*since) Type() string   { return "when" }

func (s *since) Set(text string) (err error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		s.Time = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if s.Time, err = time.ParseInLocation(layout, text, time.Local); err == nil {
			return nil
		}
	}
	return errors.New("give a duration such as 90m or 168h, a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z")
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "audit [GROUP]",
		Short:             "Show who changed what, and when",
		Example:           "  remuda audit web --since 24h",
		Args:              argsAsInUse,
		ValidArgsFunction: a.completeFromCore,
	}
	from := addSinceFlag(cmd)
	cmd.RunE = a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
		entries, err := core.Audit(ctx, optional(args), from.Time)
		if err != nil {
			return err
		}
		return a.report(entries, func(p *display.Printer) { drawAudit(p, entries) })
	})
	return cmd
}

func drawAudit(p *display.Printer, entries []fleet.AuditEntry) {
	if len(entries) == 0 {
		p.Line("No changes.")
	}
	actorWidth, actionWidth, groupWidth := 1, 1, 1
	for _, e := range entries {
		actorWidth, actionWidth, groupWidth = max(actorWidth, len(e.Actor)), max(actionWidth, len(e.Action)), max(groupWidth, len(e.Group))
	}
	for _, e := range entries {
		p.Line("%s  %s  %s  %s  %s", display.Faint.Of(localTime(e.Time)), display.Bold.Of(fmt.Sprintf("%-*s", actorWidth, e.Actor)),
			display.Cyan.Of(fmt.Sprintf("%-*s", actionWidth, e.Action)), fmt.Sprintf("%-*s", groupWidth, cmp.Or(e.Group, "-")), e.Detail)
		p.Paragraph(display.Faint.Of("    message: "), e.Message)
		drawDiff(p, e.Diff)
	}
}
