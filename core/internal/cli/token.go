package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/fleet"
)

func (a *app) tokenCommand() *cobra.Command {
	return parent("token", "Give people and programs tokens of their own", a.createTokenCommand(), a.listTokensCommand(), a.revokeTokenCommand())
}

func (a *app) createTokenCommand() *cobra.Command {
	var request access.Request
	var expires time.Duration
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token, and print its secret once",
		Long: `Make a token, and print its secret once.

A viewer reads. An operator also plans, reads logs, and steers groups that exist: scale, replace, undo and
the like. An admin does everything, and only an admin applies.`,
		Example: "  remuda token create on-call --role operator --group web --expires 720h",
		Args: cobra.MatchAll(argsAsInUse, func(cmd *cobra.Command, _ []string) error {
			switch {
			case request.Role == "":
				return usageError(cmd, errors.New("give it a --role: viewer, operator or admin"))
			case cmd.Flags().Changed("expires") && expires <= 0:
				return usageError(cmd, errors.New("--expires must be a time from now, such as 720h; leave it out for never"))
			case cmd.Flags().Changed("group") && len(request.Groups) == 0: // an unset shell variable must not come to mean "all"
				return usageError(cmd, errors.New("--group is empty"))
			}
			return nil
		}),
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			request.Name, request.Role, request.Expires = args[0], access.Role(strings.ToLower(string(request.Role))), fleet.Duration(expires)
			issued, err := core.CreateToken(ctx, request)
			if err != nil {
				return err
			}
			a.warnOfUnknown(ctx, core, issued.Groups)
			return a.report(issued, func(p *display.Printer) {
				p.Line("%s", issued.Secret)
				a.stderr.Line("That is the secret of %s, and it is not shown again. Use it as %s.", issued.Name, access.TokenVariable)
			})
		}),
	}
	cmd.Flags().StringVar((*string)(&request.Role), "role", "", "its `role`: viewer, operator or admin")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions([]string{"viewer", "operator", "admin"}, cobra.ShellCompDirectiveNoFileComp))
	cmd.Flags().StringSliceVar(&request.Groups, "group", nil, "limit it to this `group` (repeatable)")
	cmd.Flags().DurationVar(&expires, "expires", 0, "how long it lasts (default for ever)")
	a.addChangeFlags(cmd, new(bool))
	return cmd
}

// warnOfUnknown only warns, since a token may be made before its group is.
func (a *app) warnOfUnknown(ctx context.Context, core *api.Client, groups []string) {
	for _, group := range groups {
		if errors.Is(core.CheckGroup(ctx, group), fleet.ErrNotFound) {
			a.warn("there is no group %q yet", group)
		}
	}
}

func (a *app) listTokensCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the named tokens, without their secrets",
		Example: "  remuda token list --json",
		Args:    argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, _ []string) error {
			tokens, err := core.Tokens(ctx)
			if err != nil {
				return err
			}
			return a.report(tokens, func(p *display.Printer) { drawTokens(p, tokens, time.Now()) })
		}),
	}
}

func drawTokens(p *display.Printer, tokens []access.Token, now time.Time) {
	if len(tokens) == 0 {
		p.Line("No named tokens. Make one with `remuda token create NAME --role ROLE`.")
		return
	}
	table := display.NewTable("NAME", "ROLE", "GROUPS", "EXPIRES", "CREATED", "BY")
	for _, token := range tokens {
		expires := display.Plain.Of(localTime(token.ExpiresAt))
		if token.ExpiresAt.IsZero() {
			expires = display.Plain.Of("never")
		} else if token.Expired(now) {
			expires = display.Red.Of("expired")
		}
		table.Row(token.Name, token.Role, cmp.Or(someOf(token.Groups), "all"), expires, localTime(token.CreatedAt), token.CreatedBy)
	}
	p.Table(table)
}

func (a *app) revokeTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a token, and the dashboard links that were made with it",
		Example: `  remuda token revoke ci --message "it was printed in a build's log"`,
		Args:    argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			if err := core.RevokeToken(ctx, args[0]); err != nil {
				return err
			}
			result := struct {
				Revoked string `json:"revoked"`
			}{args[0]}
			return a.report(result, func(p *display.Printer) { p.Line("%s %s", display.Green.Of("Revoked:"), args[0]) })
		}),
	}
	a.addChangeFlags(cmd, new(bool))
	return cmd
}
