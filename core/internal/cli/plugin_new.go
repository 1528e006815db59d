package cli

import (
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/cli/scaffold"
)

func (a *app) pluginNewCommand() *cobra.Command {
	plugin := scaffold.Plugin{SDKVersion: version()}
	cmd := &cobra.Command{
		Use:       "new KIND NAME",
		Short:     "Write a working plugin, with its test and an example, to ./remuda-KIND-NAME",
		Long:      "Write a working plugin, with its test and an example, to ./remuda-KIND-NAME.\nKIND is instance, elector or state.",
		Example:   "  remuda plugin new instance mycloud --sdk ~/src/remuda",
		Args:      argsAsInUse,
		ValidArgs: scaffold.Kinds,
		RunE: func(cmd *cobra.Command, args []string) error {
			plugin.Kind, plugin.Name = args[0], args[1]
			files, err := plugin.Write()
			if err != nil {
				return err
			}
			resolved := plugin.SDKDir != ""
			if resolved {
				if err := plugin.ResolveModules(cmd.Context()); err != nil {
					a.warn("the module's requirements are not filled in yet: %v", err)
					resolved = false
				}
			}
			return a.report(writtenResult{files}, func(p *display.Printer) { drawPluginSteps(p, plugin, resolved) })
		},
	}
	cmd.Flags().StringVar(&plugin.SDKDir, "sdk", "", "build against the Remuda checkout in this `folder`")
	_ = cmd.MarkFlagDirname("sdk")
	return cmd
}

func drawPluginSteps(p *display.Printer, plugin scaffold.Plugin, resolved bool) {
	p.Line("Wrote %s. Next:\n", display.Bold.Of(plugin.Program()+"/"))
	steps := display.NewTable()
	steps.Row("  cd "+plugin.Program(), "")
	if !resolved {
		steps.Row("  go mod tidy", display.Faint.Of("# if Go cannot fetch the SDK, start again with --sdk CHECKOUT"))
	}
	steps.Row("  go test", display.Faint.Of("# the conformance suite"))
	steps.Row("  go build", "")
	steps.Row("  remuda run example.hcl --plugin-dir .", "")
	p.Table(steps)
}
