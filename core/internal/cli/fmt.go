package cli

import (
	"bytes"
	"os"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/config"
)

func (a *app) fmtCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt [PATH...]",
		Short: "Rewrite files in the canonical layout, and name those that changed",
		Example: `  remuda fmt
  remuda fmt --check   # in CI`,
		Args:              argsAsInUse,
		ValidArgsFunction: completeFiles,
		RunE: func(_ *cobra.Command, paths []string) error {
			files, err := config.Find(orHere(paths))
			if err != nil {
				return err
			}
			return a.format(files, check)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing, and exit 1 if any file would change")
	return cmd
}

func (a *app) format(files []string, check bool) error {
	result := struct {
		Changed []string `json:"changed"`
	}{Changed: []string{}}
	failed := false
	for _, file := range files {
		changed, err := formatFile(file, check)
		if err != nil {
			a.showError(err)
			failed = true
		} else if changed {
			result.Changed = append(result.Changed, file)
		}
	}
	err := a.report(result, func(p *display.Printer) {
		for _, file := range result.Changed {
			p.Line("%s", file)
		}
	})
	if failed || check && len(result.Changed) > 0 {
		return exitFailure
	}
	return err
}

func formatFile(file string, check bool) (changed bool, err error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return false, err
	}
	formatted, err := config.Format(file, content)
	if err != nil || bytes.Equal(formatted, content) {
		return false, err
	}
	if check {
		return true, nil
	}
	return true, os.WriteFile(file, formatted, 0o644) // in place, which keeps links, owner and mode
}
