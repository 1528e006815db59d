package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
)

// release is set by the linker, with -X, in builds that are made for distribution.
var release string

// version returns the release, or else the module version that Go stamped on the binary, or else "dev".
func version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "dev"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  remuda version",
		Args:    argsAsInUse,
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.report(build, func(p *display.Printer) { p.Line("remuda %s (%s, %s)", build.Version, build.Go, build.Platform) })
		},
	}
}
