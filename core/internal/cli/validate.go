package cli

import (
	"errors"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/config"
	"github.com/remuda/remuda/core/internal/engine"
)

type validateResult struct {
	Valid       bool               `json:"valid"`
	Groups      []string           `json:"groups"`
	Diagnostics config.Diagnostics `json:"diagnostics"`
}

func (a *app) validateCommand() *cobra.Command {
	var source engine.Source
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check files against their plugins, with no core or credentials",
		Example: `  remuda validate
  remuda validate fleet.hcl --var-file production.vars`,
		Args:              argsAsInUse,
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			source.Paths = orHere(paths)
			loaded, err := engine.Load(cmd.Context(), source, hclog.NewNullLogger())
			result := validateResult{Valid: err == nil, Groups: []string{}, Diagnostics: config.Diagnostics{}}
			if err != nil {
				if !errors.As(err, &result.Diagnostics) {
					result.Diagnostics = config.Diagnostics{{Summary: err.Error()}}
				}
				return errors.Join(err, a.printJSON(result))
			}
			for _, group := range loaded.Groups {
				result.Groups = append(result.Groups, group.Name)
			}
			return a.report(result, func(p *display.Printer) {
				p.Line("%s Cluster %s has %s and %s.", display.Green.Of("The configuration is valid."), loaded.Wiring.Cluster,
					display.Count(len(loaded.Wiring.Instances), "instance provider"), display.Count(len(loaded.Groups), "group"))
			})
		},
	}
	addVariableFlags(cmd, &source.Options)
	addPluginDirFlag(cmd, &source.PluginDirs)
	return cmd
}
