package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func usageError(cmd *cobra.Command, err error) error {
	if strings.Contains(err.Error(), `unknown unit "d"`) {
		err = fmt.Errorf("%w; the largest unit is the hour, so 30 days are 720h", err)
	}
	return fmt.Errorf("%w\nUsage: %s\nSee `%s --help`.", err, cmd.UseLine(), cmd.CommandPath()) //nolint:staticcheck // it is shown as it is
}

// argsAsInUse checks a command's arguments against its Use line, such as "scale GROUP N" or "status [GROUP]".
func argsAsInUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	for i, name := range names {
		switch {
		case i >= len(args) && !strings.HasPrefix(name, "["):
			return usageError(cmd, fmt.Errorf("%s is missing", name))
		case i < len(args) && args[i] == "": // an unset shell variable must not come to mean "everything"
			return usageError(cmd, fmt.Errorf("%s is empty", strings.Trim(name, "[].")))
		}
	}
	if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
		return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
	}
	return nil
}

// parent makes a command that holds others. Its example is the first line of each of theirs.
func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: firstExamples(children)}
	cmd.AddCommand(children...)
	onlyHoldsOthers(cmd)
	return cmd
}

func firstExamples(commands []*cobra.Command) string {
	lines := make([]string, len(commands))
	for i, cmd := range commands {
		first, _, _ := strings.Cut(cmd.Example, "\n")
		first, _, _ = strings.Cut(first, "#")
		lines[i] = strings.TrimRight(first, " ")
	}
	return strings.Join(lines, "\n")
}

// addCobraCommands adds help and completion, with the examples that cobra leaves out.
func addCobraCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"bash": "  source <(remuda completion bash)", "zsh": "  source <(remuda completion zsh)",
		"fish": "  remuda completion fish | source", "powershell": "  remuda completion powershell | Out-String | Invoke-Expression",
	}
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Short, cmd.Use, cmd.Example = "Show a command's help, with examples", "help [COMMAND]", "  remuda help rollout undo"
		case "completion":
			for _, shell := range cmd.Commands() {
				shell.Example = examples[shell.Name()]
			}
			cmd.Short = "Print a script with which bash, zsh, fish or powershell completes commands, groups, instances and intents"
			cmd.Example = firstExamples(cmd.Commands())
			onlyHoldsOthers(cmd)
		}
	}
}

// onlyHoldsOthers has a command fail on a name that is none of its children's, where cobra would show
// help and succeed.
func onlyHoldsOthers(cmd *cobra.Command) {
	cmd.SuggestionsMinimumDistance = 2
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
		}
		return fmt.Errorf("unknown command %q; `%s --help` lists them", args[0], cmd.CommandPath())
	}
}

// optional returns the first argument, if there is one.
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
