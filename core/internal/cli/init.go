package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/cli/scaffold"
)

type writtenResult struct {
	Files []string `json:"files"`
}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a starter file that runs as it is",
		Long: `Write a starter file, remuda.hcl, in a folder that has no configuration. It runs three
web servers on this machine, and needs no cloud account.`,
		Example: `  remuda init
  remuda init demo   # in a new folder`,
		Args: argsAsInUse,
		RunE: func(_ *cobra.Command, args []string) error {
			folder := cmp.Or(optional(args), ".")
			file, err := scaffold.Starter(folder)
			if err != nil {
				return err
			}
			return a.report(writtenResult{[]string{file}}, func(p *display.Printer) {
				p.Line("Wrote %s. Next:\n", display.Bold.Of(file))
				steps := display.NewTable()
				if filepath.Clean(folder) != "." {
					steps.Row("  cd "+folder, "")
				}
				steps.Row("  remuda run", display.Faint.Of("# starts a core, and three web servers"))
				steps.Row("  remuda status web", display.Faint.Of("# in another terminal"))
				steps.Row("  remuda apply --wait", display.Faint.Of("# after editing the file"))
				steps.Row("  remuda destroy web", display.Faint.Of("# when you are done: servers outlive the core"))
				p.Table(steps)
			})
		},
	}
}
