package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/seal"
)

// maxKeyFileBytes is room for thousands of keys.
const maxKeyFileBytes = 1 << 20

// readLedgerKeys returns the keys in a file or, without one, those in the environment, if any.
func readLedgerKeys(file string) (seal.Keys, error) {
	source, text := seal.Variable, os.Getenv(seal.Variable)
	if strings.Contains(strings.ToUpper(file), "AGE-SECRET-KEY") { // the error for a missing file would quote it
		return nil, fmt.Errorf("--ledger-key-file takes a file's name; put a key itself in %s", seal.Variable)
	}
	if file != "" {
		content, err := readTextFile(file, maxKeyFileBytes)
		if err != nil {
			return nil, fmt.Errorf("reading --ledger-key-file: %w", err)
		}
		source, text = file, string(content)
	} else if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	keys, err := seal.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("cannot use the ledger's keys in %s: %w", source, err)
	}
	return keys, nil
}

func (a *app) keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "keygen",
		Short:   "Print a new key for encrypting the ledger and its exports",
		Example: "  (umask 077; remuda ledger keygen > ledger.key)\n  remuda run --ledger-key-file ledger.key",
		Args:    argsAsInUse,
		RunE: func(*cobra.Command, []string) error {
			var result struct {
				Key    string `json:"key"`
				Public string `json:"public"`
			}
			result.Key, result.Public = seal.NewKey()
			return a.report(result, func(p *display.Printer) {
				p.Line("%s", result.Key)
				a.stderr.Line("Keep a copy of this key: without it, neither the ledger nor an export can be read. Its public half is %s.", result.Public)
			})
		},
	}
}

func (a *app) rekeyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rekey",
		Short: "Move the ledger to the first of the cores' keys",
		Long: `Move the ledger to the first of the cores' keys. No instance is replaced.

First restart every core with the new key and then the old one. Afterwards the old one is needed only for older exports.`,
		Example: "  cat new.key old.key > ledger.key   # and restart each core\n  remuda ledger rekey",
		Args:    argsAsInUse,
		RunE: a.withCore(func(ctx context.Context, core *api.Client, _ []string) error {
			result, err := core.Rekey(ctx)
			if err != nil {
				return err
			}
			if len(result.Lacking) > 0 {
				a.warn("these cores are unreachable, and need the new key before they can lead again: %s", someOf(result.Lacking))
			}
			return a.report(result, func(p *display.Printer) {
				if result.From == result.To {
					p.Line("Nothing changed: the ledger is encrypted with the leader's first key, %s. To move it, put the new key first and restart the cores.", result.To)
					return
				}
				p.Line("%s the ledger is now encrypted with %s. Earlier exports still need %s.", display.Green.Of("Committed:"), result.To, result.From)
			})
		}),
	}
	a.addChangeFlags(cmd, new(bool))
	return cmd
}
