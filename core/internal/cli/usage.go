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

func parent(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	cmd.AddCommand(children...)
	onlyHoldsOthers(cmd)
	return cmd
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
