package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  argsAsInUse,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.report(build, func(p *display.Printer) { p.Line("remuda %s (%s, %s)", build.Version, build.Go, build.Platform) })
		},
	}
}
