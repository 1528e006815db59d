package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/access"
	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/secretfile"
)

func (a *app) ledgerCommand() *cobra.Command {
	return parent("ledger", "Back up, restore, move or encrypt the ledger", a.exportCommand(), a.importCommand(), a.keygenCommand(), a.rekeyCommand())
}

func (a *app) exportCommand() *cobra.Command {
	var handoff, yes bool
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the ledger, secrets included, to FILE or standard output",
		Long: `Write the ledger, secrets included, to standard output or to a FILE that only you can read.
If the ledger is encrypted, so is the export: keep the key too.

With --handoff, this ledger then stops acting, even after a restart, so that other cores can
take its groups over. It acts again only if you import an export into it.`,
		Example: `  remuda ledger export ledger.json             # a backup
  remuda ledger export --handoff ledger.json   # a move to other cores`,
		Args: argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			file := cmp.Or(optional(args), "-")
			if _, err := os.Stat(file); err == nil && strings.HasSuffix(strings.TrimSuffix(strings.ToLower(file), ".json"), ".hcl") {
				return fmt.Errorf("%s is a configuration file, so it stays as it is; name the file to write the export to", file)
			}
			if handoff && !yes {
				a.stderr.Line("After a handoff this ledger does not act until you import an export into it. Its instances keep running, unmanaged until you import the export elsewhere and resume its groups.")
				if err := a.confirm(ctx, "Hand it off?"); err != nil {
					return err
				}
			}
			var head struct {
				Key string `json:"key"`
			}
			export := func(w io.Writer) error {
				ledger, err := core.Export(ctx, handoff)
				if err == nil {
					err = json.Unmarshal(ledger, &head)
				}
				if err == nil {
					_, err = w.Write(append(ledger, '\n'))
				}
				return err
			}
			if file == "-" {
				return export(a.stdout)
			}
			if err := secretfile.Write(file, export); err != nil {
				return err
			}
			result := struct {
				File string `json:"file"`
				Key  string `json:"key,omitempty"`
			}{file, head.Key}
			return a.report(result, func(p *display.Printer) {
				if head.Key == "" {
					p.Line("Wrote %s. It holds secrets, so only you can read it.", file)
				} else {
					p.Line("Wrote %s, encrypted. To import it, a core needs the key whose public half is %s.", file, head.Key)
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&handoff, "handoff", false, "then stop this ledger from acting until an import, to move its groups to other cores")
	a.addChangeFlags(cmd, &yes)
	return cmd
}

func (a *app) importCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Commit the groups of an export, paused, from FILE or standard input",
		Long: `Ask, and commit the groups of an export, paused. Check each with remuda status, and then
resume it. Reading the export from standard input needs --yes.`,
		Example: `  remuda ledger import ledger.json
  remuda ledger import --yes < ledger.json`,
		Args: argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, args []string) error {
			file := cmp.Or(optional(args), "-")
			if file == "-" && display.IsTerminal(a.streams.In) {
				return errors.New("name the export to import, or pipe it in")
			}
			if file == "-" && !yes {
				return errors.New("standard input holds the export, so it cannot also confirm; pass --yes, or name a file")
			}
			export, err := a.readExport(file)
			if err != nil {
				return fmt.Errorf("reading the export: %w", err)
			}
			if !yes {
				a.stderr.Line("The groups in %s will be committed to the core at %s, paused.", file, core.Address())
				if err := a.confirm(ctx, "Import them?"); err != nil {
					return err
				}
			}
			before, _ := core.Tokens(ctx) // only a warning rests on it, and an older core has none
			receipts, err := core.Import(ctx, export)
			if err != nil {
				return err
			}
			a.warnOfRestoredTokens(ctx, core, before)
			return a.report(receipts, func(p *display.Printer) {
				for _, receipt := range receipts {
					p.Paragraph(display.Green.Of("Committed: "), receipt.Message)
				}
				p.Line("Imported %s. Check each with `remuda status GROUP`, then `remuda resume GROUP`.", display.Count(len(receipts), "group"))
			})
		}),
	}
	a.addChangeFlags(cmd, &yes)
	return cmd
}

func (a *app) warnOfRestoredTokens(ctx context.Context, core *api.Client, before []access.Token) {
	after, _ := core.Tokens(ctx)
	nameOf := func(token access.Token, _ int) string { return token.Name }
	if restored := lo.Without(lo.Map(after, nameOf), lo.Map(before, nameOf)...); len(restored) > 0 {
		a.warn("the export has brought back these tokens: %s. Revoke any that was revoked after it was made", someOf(restored))
	}
}

func (a *app) readExport(name string) ([]byte, error) {
	if name == "-" {
		return readText(a.streams.In, api.MaxDocumentBytes)
	}
	return readTextFile(name, api.MaxDocumentBytes)
}
