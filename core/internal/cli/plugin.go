package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remuda/remuda/core/internal/api"
	"github.com/remuda/remuda/core/internal/cli/display"
	"github.com/remuda/remuda/core/internal/pluginhost"
)

const pluginNaming = "A plugin is named by its type (process), kind and type (instance-process), or path."

func (a *app) pluginCommand() *cobra.Command {
	host := new(pluginhost.Host)
	cmd := parent("plugin", "List, describe, write and test plugins",
		a.pluginListCommand(host), a.pluginSchemaCommand(host), a.pluginNewCommand(), a.pluginTestCommand(host))
	addPluginDirFlag(cmd, &host.Dirs)
	return cmd
}

func addPluginDirFlag(cmd *cobra.Command, dirs *[]string) {
	cmd.PersistentFlags().StringArrayVar(dirs, "plugin-dir", nil, "a `folder` to search for plugins, before remuda's own and PATH (repeatable)")
	_ = cmd.MarkPersistentFlagDirname("plugin-dir")
}

func (a *app) pluginListCommand(host *pluginhost.Host) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the plugins that a core here would find, and what is wrong with any",
		Example: `  remuda plugin list
  remuda plugin list --plugin-dir ./bin`,
		Args: argsAsInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			installed := api.List(host.Installed(cmd.Context()))
			return a.report(installed, func(p *display.Printer) {
				if len(installed) == 0 {
					p.Line("No plugins found. Put them beside remuda or on PATH, or name their folder with --plugin-dir.")
				}
				table := display.NewTable("KIND", "TYPE", "VERSION", "PATH")
				for _, plugin := range installed {
					table.Row(plugin.Kind, plugin.Type, plugin.Version, plugin.Path)
				}
				p.Table(table)
				for _, plugin := range installed {
					p.Paragraph(display.Red.Of("Problem: "), plugin.Problem)
				}
			})
		},
	}
}

// findPlugin resolves what a user typed: TYPE, KIND TYPE, KIND-TYPE, KIND.TYPE, a program's name, or a path.
func findPlugin(host *pluginhost.Host, words []string) (pluginhost.Plugin, error) {
	typed := strings.Join(words, "-")
	file, err := os.Stat(typed)
	if strings.ContainsRune(typed, filepath.Separator) || err == nil && file.Mode().IsRegular() && file.Mode()&0o111 != 0 {
		path, err := filepath.Abs(typed)
		_, pluginType, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), "remuda-"), "-")
		return pluginhost.Plugin{Path: path, Type: cmp.Or(pluginType, filepath.Base(path))}, err
	}
	name := strings.Replace(strings.TrimPrefix(typed, "remuda-"), ".", "-", 1)
	installed := host.Discover()
	matches := slices.DeleteFunc(slices.Clone(installed), func(p pluginhost.Plugin) bool { return name != p.Type && name != pluginName(p) })
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return pluginhost.Plugin{}, fmt.Errorf("%q could be any of %s; say which", typed, strings.Join(pluginNames(matches), ", "))
	default:
		return pluginhost.Plugin{}, fmt.Errorf("there is no plugin %q (found: %s); give its path, or its folder with --plugin-dir",
			typed, cmp.Or(strings.Join(pluginNames(installed), ", "), "none"))
	}
}

func pluginName(plugin pluginhost.Plugin) string { return string(plugin.Kind) + "-" + plugin.Type }

func pluginNames(plugins []pluginhost.Plugin) (names []string) {
	for _, plugin := range plugins {
		names = append(names, pluginName(plugin))
	}
	return names
}

func completePlugins(host *pluginhost.Host) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return pluginNames(host.Discover()), cobra.ShellCompDirectiveDefault
	}
}
