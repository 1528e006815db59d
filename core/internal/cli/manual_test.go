package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remuda/remuda/internal/testkit/manual"
)

// sharedFrom is how many commands must have a flag for the manual to describe it once.
const sharedFrom = 3

// flagEntry is a flag as the manual shows it. Flags that are alike in all of this are one.
type flagEntry struct{ name, form, meaning string }

func flagEntries(flags *pflag.FlagSet) (entries []flagEntry) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value, meaning := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			meaning += fmt.Sprintf(" (default %s)", flag.DefValue)
		}
		form := strings.TrimSpace("--" + flag.Name + " " + strings.ToUpper(value))
		if flag.Shorthand != "" {
			form = "-" + flag.Shorthand + ", " + form
		}
		// Two dollar signs on a line would be drawn as a formula.
		entries = append(entries, flagEntry{"--" + flag.Name, form, strings.ReplaceAll(meaning, "$", `\$`)})
	})
	return entries
}

// ownFlags are those that a command takes and the root does not.
func ownFlags(cmd *cobra.Command) []flagEntry {
	return lo.Without(append(flagEntries(cmd.LocalFlags()), flagEntries(cmd.InheritedFlags())...), flagEntries(cmd.Root().PersistentFlags())...)
}

// listed returns the commands that get a row: not those that only hold others, nor each shell's completion.
func listed(top *cobra.Command) []*cobra.Command {
	switch top.Name() {
	case "completion":
		return []*cobra.Command{top}
	case "cluster":
		return family(top)
	}
	return slices.DeleteFunc(family(top), (*cobra.Command).HasSubCommands)
}

func commandRow(cmd *cobra.Command, shared []flagEntry) []string {
	var lines, names []string
	for _, flag := range ownFlags(cmd) {
		if slices.Contains(shared, flag) {
			names = append(names, flag.name)
		} else {
			lines = append(lines, manual.Code(flag.form)+": "+flag.meaning)
		}
	}
	use := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "remuda ")
	return []string{manual.Code(use), cmd.Short, strings.Join(lo.Compact(append(lines, manual.Code(names...))), "<br>")}
}

func TestManualHasTheCommands(t *testing.T) {
	root := newRoot()
	var all []flagEntry
	sections := map[string][]*cobra.Command{}
	for _, top := range root.Commands() {
		for _, cmd := range listed(top) {
			sections[top.GroupID], all = append(sections[top.GroupID], cmd), append(all, ownFlags(cmd)...)
		}
	}
	shared := slices.DeleteFunc(lo.Uniq(all), func(flag flagEntry) bool { return lo.Count(all, flag) < sharedFrom })

	var page strings.Builder
	for _, group := range append(root.Groups(), &cobra.Group{}) {
		rows := [][]string{{"Command", "What it does", "Flags"}}
		for _, cmd := range sections[group.ID] {
			rows = append(rows, commandRow(cmd, shared))
		}
		fmt.Fprintf(&page, "## %s\n\n%s\n", cmp.Or(group.ID, "Plugins and others"), manual.Table(rows...))
	}
	rows := [][]string{{"Flag", "Taken by", "Meaning"}}
	for _, flag := range flagEntries(root.PersistentFlags()) {
		rows = append(rows, []string{manual.Code(flag.form), "all", flag.meaning})
	}
	for _, flag := range shared {
		rows = append(rows, []string{manual.Code(flag.form), "those that name it", flag.meaning})
	}
	manual.Check(t, "reference/commands.md", "the commands' help", page.String()+"## Shared flags\n\n"+manual.Table(rows...))
}
